"""Columns of text to numbers, in whichever way the file spells them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from monoreg.errors import InputError

TEXT = pd.StringDtype("pyarrow")
PADDING = " \t\r\n\u00a0\u2009\u200b\u202f\u3000\ufeff"
STORED = "\u2060"
"""Ends a number that a workbook stores as one, such as 1.234, whose point groups no thousands."""
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<NA>", "."]
# A dash or "None" is not among these, since in a table of counts it may mean 0.
MISSING_NUMBER = [*_MISSING, "na", "NAN", "null", "n.a.", "?"]
_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    f"\u2212\u00a0\u2009\u202f\u2019{STORED}", "-   '0"
)
_SPELLINGS = {
    mark: rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    for mark, group in (".,", ",.")
}
_PLAIN = r"(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|NA|)"


def is_number(cell: str) -> bool:
    return any(re.fullmatch(form, cell.translate(_PLAIN_FORMS)) for form in _SPELLINGS.values())


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    return text.str.fullmatch(pattern).to_numpy(bool)


def _numbers(spelt: pd.Series, missing: np.ndarray) -> pd.Series:
    kind = "int64" if matches(spelt, "-?[0-9]+").all() else "float64"
    return spelt.mask(missing).astype(f"{kind}[pyarrow]").astype(kind)


def _labels(text: pd.Series, missing: np.ndarray) -> pd.Series:
    tidy = text.str.replace(STORED, "").astype(object)
    return tidy.mask(missing, np.nan).infer_objects()


class Cells:
    """One column's trimmed text, indexed by row number."""

    def __init__(self, name: str, text: pd.Series) -> None:
        self.name, self.text, self.plain = name, text, text
        if (foreign := ~matches(text, "[ -~]*")).any():
            self.text = text.mask(foreign, text[foreign].str.normalize("NFC"))
            self.plain = text.mask(foreign, text[foreign].str.translate(_PLAIN_FORMS))
        self.missing = text.isin(MISSING_NUMBER).to_numpy(bool)

    @cached_property
    def fits(self) -> dict[str, np.ndarray]:
        """For each decimal mark, the cells that are numbers with it."""
        return {mark: matches(self.plain, form) for mark, form in _SPELLINGS.items()}

    @cached_property
    def is_numeric(self) -> bool:
        """Whether numbers outweigh other text."""
        number = self.fits["."] | self.fits[","]
        return bool(number.sum() > (~number & ~self.missing).sum())

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell can only be read with."""
        only = self.fits["."] != self.fits[","]
        return {mark for mark, fits in self.fits.items() if self.is_numeric and (fits & only).any()}

    def labels(self) -> pd.Series:
        """The text as typed, but for a decimal comma."""
        if not self.is_numeric:
            return _labels(self.text, self.text.isin(_MISSING).to_numpy(bool))
        with_comma = matches(self.text, "-?[0-9]+,[0-9]+") & (self.marks == {","})
        return _labels(self.text.mask(with_comma, self.text.str.replace(",", ".")), self.missing)

    def parsed(self, stated: str | None, others: Iterable[Cells], separator: str) -> pd.Series:
        """Numbers, or text. Numbers among text are respelt, so that only the faults stand out."""
        # Most columns are as programs write them, and need none of the searches below.
        if matches(self.text, _PLAIN).all() and (
            not matches(self.text, r".*\..*").any() or Cells("", self.text[:1000]).marks == {"."}
        ):
            return _numbers(self.text, self.missing)
        if not self.is_numeric:
            return self.labels()
        number, with_comma = self.fits["."] | self.fits[","], self.fits[","] & ~self.fits["."]
        either = self.fits["."] & self.fits[","] & matches(self.plain, ".*[.,].*")
        if either.any() and (stated or self._mark(either, others, separator)) == ",":
            with_comma |= either
        spelt = self.plain.str.replace("[ ']", "", regex=True)
        spelt = spelt.mask(with_comma, spelt.str.replace(".", "").str.replace(",", "."))
        spelt = spelt.str.replace(",", "")
        # Such as the id 007, or one that a float would round.
        digits = 16 if self.missing.any() else 19
        if (
            matches(spelt, f"(?:0[0-9]+|-?[0-9]{{{digits},}})").any()
            or (~number & ~self.missing).any()
        ):
            stored = matches(self.text, f".*{STORED}")
            return _labels(spelt.where(number & ~stored, self.text), self.missing)
        return _numbers(spelt, self.missing)

    def _mark(self, either: np.ndarray, others: Iterable[Cells], separator: str) -> str:
        """The decimal mark of cells such as 1,234, if the column or the file shows it."""
        unclear = self.plain[either]
        marks = self.marks or {mark for cells in others for mark in cells.marks}
        if separator == "," and not self.marks and not unclear.str.contains(",").any():
            marks = marks | {"."}  # a quoted "1,2" elsewhere may be a list, and settles nothing
        if len(marks) == 1:
            return next(iter(marks))
        cell = unclear.iloc[0]
        raise InputError(
            f"{self.name!r} has {cell} in row {unclear.index[0]}, which could be "
            f"{cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}. Give the decimal mark, as "
            "decimal='.' or decimal=','."
        )
