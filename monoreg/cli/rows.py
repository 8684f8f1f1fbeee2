"""The rows of a file that a command's options ask for."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from .options import Options, chosen

if TYPE_CHECKING:
    import pandas as pd


def selected_rows(
    path: str, columns: Collection[str], text: Collection[str], options: Options
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that `file_options` select, numbered as in a spreadsheet, and all rows as typed.

    The columns `text` are read as labels, however much they look like numbers.
    """
    from monoreg.model import Condition
    from monoreg.tables.reading import read_with_copy

    conditions = [Condition.parse(condition) for condition in options["where"]]
    settings = chosen(options, "sheet", "header", "separator", "decimal", "encoding")
    if settings.get("separator") in ("tab", r"\t"):
        settings["separator"] = "\t"
    wanted = [*columns, *(name for each in conditions for name in each.columns)]
    coded = [*text, *(name for each in conditions for name in each.coded if name not in columns)]
    table, copy = read_with_copy(path, wanted, coded, **settings)
    for condition in conditions:
        table = condition.select(table)
    return table, copy


def label_columns(training: pd.DataFrame) -> list[str]:
    """Those that a fit took as labels, and that new rows must therefore give as text."""
    return [str(name) for name, column in training.items() if column.dtype.kind not in "biuf"]
