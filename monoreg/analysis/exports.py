"""A table whose labels stay text in CSV, HTML and LaTeX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

from monoreg.printable import printable

from .intervals import CaptionedTable
from .numerals import estimate, number

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        # After the \\ that ends a line, these would be read as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


class PaperTable(CaptionedTable):
    """A DataFrame whose writers take every label as text. So do tables made from it."""

    @property
    def _constructor(self) -> type[PaperTable]:
        return PaperTable

    def formatted(self) -> PaperTable:
        """As text to print, with each estimate and its limits in one cell: 2.37 (1.80 to 3.10)."""
        table = self.map(_text).astype(object)
        for place, name in reversed(list(enumerate(self.columns[:-2]))):
            if list(self.columns[place + 1 : place + 3]) in (
                ["lower", "upper"],
                [f"{name}_lower", f"{name}_upper"],
            ):
                triples = self.iloc[:, place : place + 3].itertuples(index=False)
                table[name] = [_with_limits(*triple) for triple in triples]
                table = table.drop(columns=self.columns[place + 1 : place + 3])
        if "at" in table:
            table["at"] = self["at"].map(lambda at: f"{at:.12g}" if isinstance(at, float) else at)
        return PaperTable(table).__finalize__(self)

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        """As in pandas. Text that a spreadsheet would run, such as "=1+1", gets a leading '."""
        from monoreg.tables.writing import spreadsheet_text

        return self._with_text(spreadsheet_text, options).to_csv(*arguments, **options)

    def to_html(self, *arguments: Any, **options: Any) -> Any:
        """As in pandas, with three significant digits unless `float_format` is given."""
        return super().to_html(*arguments, **{"float_format": number, "na_rep": ""} | options)

    def to_latex(self, *arguments: Any, escape: bool = True, **options: Any) -> Any:
        """As in pandas, with three significant digits, and with all text escaped."""
        table = self._with_text(_latex if escape else str, options)
        if escape and isinstance(options.get("caption"), str):
            options["caption"] = _latex(options["caption"])
        defaults = {"float_format": number, "na_rep": "", "escape": False}
        if any(table.index.names) and options.get("index", True) and "columns" not in options:
            # pandas would give the labels' names a header line of their own.
            table = table.reset_index(allow_duplicates=True)
            labels = table.iloc[:, : self.index.nlevels].map(_label)
            table.isetitem(list(range(self.index.nlevels)), labels)
            options["index"] = False
        return table.to_latex(*arguments, **defaults | options)

    def _with_text(self, change: Callable[[str], str], options: dict[str, Any]) -> pd.DataFrame:
        """A plain table with all its text changed. So are the columns that `options` choose."""

        def changed(cell: Any) -> Any:
            return change(cell) if isinstance(cell, str) else cell

        table = pd.DataFrame(self, copy=True)
        for place, (_, column) in enumerate(self.items()):
            if column.dtype.kind == "O":
                table.isetitem(place, column.map(changed))
        if options.get("columns") is not None:
            options["columns"] = list(map(changed, options["columns"]))
        table = table.rename(index=changed, columns=changed)
        return table.rename_axis(index=changed, columns=changed)


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def _label(cell: Any) -> Any:
    return f"{cell:.12g}" if isinstance(cell, float) else cell


def _text(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool | str):
        return str(cell)
    return f"{cell:,}" if isinstance(cell, int) else number(cell)


def _with_limits(middle: Any, lower: Any, upper: Any) -> str:
    if pd.isna(lower):
        return _text(middle)
    if any(isinstance(each, str) for each in (middle, lower, upper)):
        return f"{middle} ({lower} to {upper})"
    return "{} ({})".format(*estimate(middle, lower, upper))
