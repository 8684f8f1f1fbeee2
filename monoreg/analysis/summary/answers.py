"""The answers to questions, as sections beside the summary's."""

from __future__ import annotations

from typing import Any

import pandas as pd

from monoreg.errors import InputError

from ..evidence import Evidence
from ..exports import PaperTable
from ..intervals import as_printed, summarize
from .sections import Section


def answer_section(answer: Any) -> Section:
    """Of draws, of evidence, or of any table."""
    if isinstance(answer, Section):
        return answer
    if isinstance(answer, Evidence):
        return table_section(
            f"Evidence for {answer.alternative}: {answer.subject}", answer.text_table()
        )
    if hasattr(answer, "dims"):
        answer = summarize(answer)
    if not isinstance(answer, pd.DataFrame):
        raise InputError(
            "answers= takes a list of what questions return, such as [fit.table(), "
            f"fit.benchmark_dose()], not {type(answer).__name__}."
        )
    title, cells = answer.attrs.get("long_name", "Table"), as_printed(answer)
    if "level" in answer.attrs and "BMD" not in cells:
        title += f" ({100 * answer.attrs['level']:g}% interval)"
    return table_section(title, PaperTable(cells).formatted())


def table_section(title: str, table: pd.DataFrame) -> Section:
    """Of a table whose cells are text."""
    table = flat(table.loc[:, (table != "").any()]).rename(columns={"subject": ""})
    cells = table.map(lambda cell: f"{cell:.10g}" if isinstance(cell, float) else str(cell))
    header, rows = tuple(map(str, table.columns)), tuple(map(tuple, cells.to_numpy()))
    return Section(title[:1].upper() + title[1:], header, rows)


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The labels as leading columns. One that is named like a figure gets a trailing _."""
    names = [f"{name}_" if name in table else name or "subject" for name in table.index.names]
    return table.rename_axis(names).reset_index()
