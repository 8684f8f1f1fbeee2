"""Columns of text or categories, and what their labels can stand for."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.protocols import Array, Indices, Mask

DASHES = "[\u2010-\u2015\u2212]"
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}


def label_of(value: Any) -> str:
    """A value as text. 2 and 2.0 get one label, since a gap turns a column's integers to floats."""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0") if value else "0"
    return str(value).strip()


def number_in(label: str) -> float:
    """The number that a label spells, or NaN."""
    return float(label) if _NUMBER.fullmatch(label) else math.nan


def loosely(label: str) -> str:
    """A label without the differences that slips in typing make."""
    plain = re.sub(DASHES, "-", unicodedata.normalize("NFKC", label).casefold())
    return "".join(plain.split()).rstrip(".")


def shared_numbers(labels: Sequence[str]) -> list[float]:
    """The numbers with several spellings, such as 250.1 and 250.10, which are therefore codes."""
    counts = Counter(number for number in map(number_in, labels) if not math.isnan(number))
    return [number for number, count in counts.items() if count > 1]


def _meaning(label: str) -> str | float:
    number = number_in(label)
    return _TRUTH.get(label.casefold(), label) if math.isnan(number) else number


@frozen(eq=False)
class Labels:
    codes: Indices
    """Each row's place in `levels`, or -1 for a gap."""
    levels: tuple[str, ...]
    declared: bool = False
    """Whether the user made these categories, so that even "1" and "2" are no numbers."""
    ordered: bool = False

    @classmethod
    def of(cls, values: Any) -> Labels:
        """From a pandas categorical, whose order is kept, or from any values, which are sorted."""
        if isinstance(values, pd.Categorical):
            codes, names = values.codes, [label_of(level) for level in values.categories]
            levels, declared, ordered = list(dict.fromkeys(names)), True, bool(values.ordered)
        else:
            numeric = values.dtype.kind in "biuf"
            codes, distinct = pd.factorize(values, sort=numeric)
            distinct = np.asarray(distinct)
            is_whole = distinct.dtype.kind in "iu"  # as the many levels of a grouping mostly are
            names = list(map(str, distinct.tolist()) if is_whole else map(label_of, distinct))
            levels, declared, ordered = names if numeric else sorted(set(names)), False, False
        place = {level: index for index, level in enumerate(filter(None, levels))}
        recode = np.array([*(place.get(name, -1) for name in names), -1])
        return cls(recode[codes], tuple(place), declared, ordered)

    @cached_property
    def used(self) -> tuple[str, ...]:
        counts = np.bincount(self.codes, minlength=len(self.levels))
        return tuple(level for level, count in zip(self.levels, counts, strict=True) if count)

    @cached_property
    def numbers(self) -> Array:
        """Each row's number, or NaN where its label spells none."""
        return np.array([number_in(level) for level in self.levels])[self.codes]

    @cached_property
    def truth(self) -> Array | None:
        """1 for yes or true and 0 for no or false, if every row has such a word."""
        words = _TRUTH | {"t": 1.0, "f": 0.0} if set(self.used) == {"T", "F"} else _TRUTH
        if any(level.casefold() not in words for level in self.used):
            return None
        return np.array([words.get(level.casefold(), 0.0) for level in self.levels])[self.codes]

    @cached_property
    def numerals(self) -> tuple[str, ...]:
        """The labels in use that spell a number."""
        return tuple(filter(_NUMBER.fullmatch, self.used))

    def spelt_unlike(self, known: Sequence[str]) -> Mask:
        """Whether a row has a numeral that is not among these, but for a final ".0"."""
        spellings = {label.removesuffix(".0") for label in known}
        odd = {label for label in self.numerals if label.removesuffix(".0") not in spellings}
        return np.array([level in odd for level in self.levels], bool)[self.codes]

    def places_in(self, levels: Sequence[str], by_value: bool = True) -> Indices:
        """Each row's place in other levels, or -1. "YES" finds "yes" and, by value, "1.0" "1"."""
        exact = {level: index for index, level in enumerate(levels)}
        alike = {
            _meaning(level): index
            for index, level in enumerate(levels)
            if by_value or not _NUMBER.fullmatch(level)
        }
        places = [exact.get(level, alike.get(_meaning(level), -1)) for level in self.levels]
        return np.array(places, dtype=np.int64)[self.codes]
