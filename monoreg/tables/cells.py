"""Columns of text to numbers, in whichever way the file spells them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from monoreg.errors import InputError

TEXT = "string[pyarrow]"
PADDING = " \t\r\n\u00a0\u2009\u200b\u202f\u3000\ufeff"
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "<NA>", "."]
# A dash or "None" is not among these, since in a table of counts it may mean 0.
_MISSING_NUMBER = [*_MISSING, "na", "NAN", "null", "n.a.", "?"]
_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u00a0\u2009\u202f\u2019", "-   '"
)


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_SPELLINGS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = r"(?:-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|NA|)"
_ANY_NUMBER = re.compile("|".join(_SPELLINGS.values()))


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell.translate(_PLAIN_FORMS)))


def is_missing(cell: str) -> bool:
    return cell in _MISSING_NUMBER


def _flags(answers: pd.Series) -> np.ndarray:
    return answers.to_numpy(bool)


def _numbers(spelt: pd.Series, missing: np.ndarray) -> pd.Series:
    if missing.any() or any(_flags(spelt.str.contains(sign, regex=False)).any() for sign in ".eE+"):
        numbers = (spelt.mask(missing) if missing.any() else spelt).astype("float64[pyarrow]")
        return pd.Series(numbers.to_numpy(float, na_value=np.nan), spelt.index)
    return spelt.astype("int64[pyarrow]").astype(np.int64)


class PlainCells:
    """A column of numbers as programs write them, which need none of `Cells`' searches."""

    def __init__(self, name: str, text: pd.Series, marks: set[str]) -> None:
        self.name, self.text, self.marks = name, text, marks

    def parsed(self, stated: str | None, others: Iterable[Column], separator: str) -> pd.Series:
        return _numbers(self.text, _flags(self.text.isin(["", "NA"])))


def cells_of(name: str, text: pd.Series) -> Column:
    if _flags(text.str.fullmatch(_PLAIN)).all():
        if not _flags(text.str.contains(".", regex=False)).any():
            return PlainCells(name, text, set())
        if not _flags(text.iloc[:1000].str.fullmatch(f"(?:{_SPELLINGS[',']}|NA|)")).all():
            return PlainCells(name, text, {"."})
    return Cells(name, text)


class Cells:
    """One column's trimmed text, indexed by row number."""

    def __init__(self, name: str, text: pd.Series) -> None:
        self.name, self.text, self.plain = name, text, text
        if (foreign := _flags(text.str.contains("[^ -~]"))).any():
            self.text = text.mask(foreign, text[foreign].str.normalize("NFC"))
            self.plain = text.mask(foreign, text[foreign].str.translate(_PLAIN_FORMS))
        self.fits = {
            mark: _flags(self.plain.str.fullmatch(form)) for mark, form in _SPELLINGS.items()
        }
        self.number = self.fits["."] | self.fits[","]
        self.missing = _flags(text.isin(_MISSING_NUMBER))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether numbers outweigh other text."""
        return bool(self.number.sum() > (~self.number & ~self.missing).sum())

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell can only be read with."""
        only = self.fits["."] != self.fits[","]
        return {mark for mark, fits in self.fits.items() if self.is_numeric and (fits & only).any()}

    def parsed(self, stated: str | None, others: Iterable[Column], separator: str) -> pd.Series:
        """Numbers, or text. Numbers among text are respelt, so that only the faults stand out."""
        if not self.is_numeric:
            gaps = _flags(self.text.isin(_MISSING))
            values = self.text.astype(object).mask(gaps, np.nan)
            return values.infer_objects()
        with_comma = self.fits[","] & ~self.fits["."]
        either = self.fits["."] & self.fits[","]
        either[either] = _flags(self.plain[either].str.contains("[.,]"))
        if either.any() and (stated or self._mark(either, others, separator)) == ",":
            with_comma |= either
        spelt = self.plain.str.replace("[ ']", "", regex=True)
        if with_comma.any():
            swapped = spelt.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
            spelt = spelt.mask(with_comma, swapped)
        spelt = spelt.str.replace(",", "", regex=False)
        is_code = _flags(
            spelt.str.fullmatch("(?:0[0-9]+|-?[0-9]{19,})")
        ).any()  # such as the id 007
        if is_code or not (self.number | self.missing).all():
            text = spelt.where(self.number, self.text).astype(object)
            return text.mask(self.missing, np.nan).infer_objects()
        return _numbers(spelt, self.missing)

    def _mark(self, either: np.ndarray, others: Iterable[Column], separator: str) -> str:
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


Column = Cells | PlainCells
