"""Any answer as named figures, which can be the cells of one row of a table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import pandas as pd

from monoreg.errors import InputError

from .evidence import Evidence
from .intervals import summarize


def named_figures(name: str, answer: Any) -> Iterator[tuple[str, Any]]:
    """Draws give their median under `name`, and its limits with `_lower` and `_upper`."""
    if isinstance(answer, Evidence):
        yield from _of_table(name, answer.table())
    elif {"chain", "draw"} <= set(getattr(answer, "dims", ())):
        yield from _of_table(name or str(answer.name).replace(" ", "_"), summarize(answer))
    elif isinstance(answer, pd.DataFrame):
        yield from _of_table(name, answer)
    elif isinstance(answer, Mapping | pd.Series):
        for key, each in answer.items():
            yield from named_figures(_joined(name, key), each)
    elif isinstance(answer, Real | str | None) or getattr(answer, "shape", None) == ():
        yield name or "answer", answer.item() if hasattr(answer, "item") else answer
    else:
        raise InputError(
            f"ask= returned a {type(answer).__name__}. Return the answer of a question, a number "
            "or text, or a dict of those."
        )


def _of_table(name: str, table: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    if "median" in table:
        table = table.drop(columns=["mean", *table.filter(like="mcse_")], errors="ignore")
    name = name or str(table.columns.name or "").replace(" ", "_")
    is_labelled = any(table.index.names) or len(table) > 1
    for label, row in zip(table.index, table.to_dict("records"), strict=True):
        labels = (label if isinstance(label, tuple) else (label,)) if is_labelled else ()
        for figure, cell in row.items():
            yield _joined(name, *labels, "" if figure == "median" else figure) or "median", cell


def _joined(*parts: Any) -> str:
    return "_".join(f"{p:.10g}" if isinstance(p, float) else str(p) for p in parts if p != "")
