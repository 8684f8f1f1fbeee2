"""How monoreg 0.1.0 ordered labels that carry numbers. Format 1 does not store that order."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from monoreg.formula.labels import DASHES

_NUMBER = r"-?(?:[1-9]\d{0,2}(?:,\d{3})+(?![\d,])|\d+(?:\.\d+)?|\.\d+)"
_BELOW = r"<=?|≤|under|below|less than|up to"
_ABOVE = r">=?|≥|over|above|more than|at least"
_BAND = re.compile(
    rf"(?P<prefix>[^\W\d]+ ?)??(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE}))? ?"
    rf"(?P<low>{_NUMBER})(?P<inner>[^\d<-]*?)"
    rf"(?:(?:-|to) ?<? ?(?P<high>{_NUMBER}))?(?P<unit>(?:\D*[^\W\d][23])?\D*)"
)
_INTERVAL = re.compile(r"[\[(](?P<low>[^,]+), ?(?P<high>[^,]+)[\])]")
_OPEN_ABOVE = re.compile(r"\+|(?:or|and) (?:more|over|above|older)|^-$")
_OPEN_BELOW = re.compile(r"(?:or|and) (?:less|fewer|under|below|younger)")
_LONGEST_LABEL = 60
_MOST_SINGLE_NUMBERS = 12


class _Band(NamedTuple):
    low: float
    high: float
    prefix: str = ""
    unit: str = ""


def band_order(labels: Sequence[str]) -> tuple[str, ...] | None:
    """The labels from low to high, or None unless their numbers settle the order."""
    bands = {}
    for label in labels:
        band = _parse(label)
        if band is None:
            return None
        bands[label] = band
    ordered = sorted(bands.values())
    overlap = any(a.high > b.low or a[:2] == b[:2] for a, b in pairwise(ordered))
    if overlap or not _are_of_one_kind(ordered):
        return None
    return tuple(sorted(bands, key=bands.__getitem__))


def _are_of_one_kind(bands: list[_Band]) -> bool:
    """False for mixed units, and for measurements with a stray "<0.5" or "12a" among them."""
    singles = [band for band in bands if band.low == band.high]
    if len(singles) == len(bands):
        affixes = {(band.prefix, band.unit) for band in bands}
        named = affixes == {("", "")} or bool(bands[0].prefix)
        return len(affixes) == 1 and (named or len(bands) <= _MOST_SINGLE_NUMBERS)
    measured = len(singles) > _MOST_SINGLE_NUMBERS or (
        len(singles) > 2 and any(band.low % 1 for band in singles)
    )
    units = {band.unit.removesuffix("s") for band in bands if band.unit}
    return not measured and len(units) <= 1 and len({band.prefix for band in bands}) == 1


def _parse(label: str) -> _Band | None:
    if len(label) > _LONGEST_LABEL:
        return None
    text = re.sub(DASHES, "-", " ".join(label.casefold().split()))
    if match := _INTERVAL.fullmatch(text):
        try:
            low, high = float(match["low"]), float(match["high"])
        except ValueError:
            return None
        return _Band(low, high) if low <= high else None
    if not (match := _BAND.fullmatch(text)):
        return None
    low, high = (
        float(part.replace(",", "")) for part in (match["low"], match["high"] or match["low"])
    )
    unit = (match["unit"] if match["high"] else match["inner"] + match["unit"]).strip()
    if match["high"]:
        if match["inner"].strip() not in ("", unit) or high < low:
            return None
    elif match["below"] or _OPEN_BELOW.search(unit):
        low = -math.inf
    elif match["above"] or _OPEN_ABOVE.search(unit):
        high = math.inf
    unit = _OPEN_BELOW.sub("", _OPEN_ABOVE.sub("", unit))
    return _Band(low, high, (match["prefix"] or "").strip(), unit.replace(" ", ""))
