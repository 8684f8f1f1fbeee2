"""Values that lie far from the rest of their column: codes for missing, and slips."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product, takewhile

import numpy as np

from monoreg.errors import listing
from monoreg.model import Model
from monoreg.protocols import Array, Indices, Mask

from ..captions import shown
from ..columns import numeric_columns, with_columns
from .scores import Scores

_CODE = re.compile(r"-?(9+(\.9+)?|9+[5-8]|88+|77+|666+)|-1")
# Gaps, as multiples of the range of the other values.
_CODE_GAP, _WIDE_GAP = 0.5, 3.0
_MANY_VALUES = 10
"""Among fewer, such as doses of 0, 3 and 9, even a code needs a wide gap."""
_MOST_SLIPS, _SLIP_SHARE, _FEWEST_OTHERS = 5, 0.02, 5


def extreme_values(model: Model, scores: Scores) -> Iterator[str]:
    for column, values in numeric_columns(model).items():
        distinct, counts = np.unique(values, return_counts=True)
        far, is_code = _codes(distinct), True
        if not far.any():
            far, is_code = _slips(distinct, counts), False
        if not far.any():
            continue
        rows, rest = np.isin(values, distinct[far]), distinct[~far]
        if not (is_code or _dominate(model, scores, column, rows, np.median(rest))):
            continue
        where = f"{'row' if rows.sum() == 1 else 'rows'} {listing(model.data.index[rows])}"
        remedy = (
            "That looks like a code for a missing value, and was fitted as a number. If it is one, "
            "leave those cells empty and fit again."
            if is_code
            else "That dominates the fit, and can make or hide a trend. Check it, and if it is "
            "right, compare with a fit to the other rows or on a log scale."
        )
        yield (
            f"{column!r} is {listing(map(shown, distinct[far]))} in {where}, and otherwise runs "
            f"from {shown(rest[0])} to {shown(rest[-1])}. {remedy}"
        )


def _codes(distinct: Array) -> Mask:
    """Which of the outermost values are usual codes, with a gap between them and the rest."""
    low, high = (
        len(list(takewhile(lambda value: _CODE.fullmatch(f"{value:.7g}"), inwards)))
        for inwards in (distinct, distinct[::-1])
    )
    rest = distinct[low : len(distinct) - high]
    if len(rest) < 2:
        return np.zeros(len(distinct), bool)
    least = np.ptp(rest) * (_CODE_GAP if len(rest) >= _MANY_VALUES else _WIDE_GAP)
    # A negative code needs less of a gap where all else is positive.
    below = least / 4 if rest[0] >= 0 and len(rest) >= _MANY_VALUES else least
    return (distinct >= rest[-1] + least) | (distinct <= min(rest[0] - below, -1))


def _slips(distinct: Array, counts: Indices) -> Mask:
    """Which values are few, in few rows, and beyond a wide gap."""
    for low, high in sorted(product(range(_MOST_SLIPS + 1), repeat=2), key=sum, reverse=True):
        rest = distinct[low : max(len(distinct) - high, 0)]
        if len(rest) >= _FEWEST_OTHERS:
            least = _WIDE_GAP * np.ptp(rest)
            far = np.r_[
                distinct[:low] <= rest[0] - least, distinct[len(rest) + low :] >= rest[-1] + least
            ]
            rows = counts[:low].sum() + counts[len(rest) + low :].sum()
            if far.all() and rows <= max(1, _SLIP_SHARE * counts.sum()):
                return (distinct < rest[0]) | (distinct > rest[-1])
    return np.zeros(len(distinct), bool)


def _dominate(model: Model, scores: Scores, column: str, rows: Mask, usual: float) -> bool:
    """Whether some rows hold half of the squared residuals, or of a covariate's spread."""
    squares = scores.slope**2 / scores.padded
    if squares[rows[scores.rows]].sum() > squares.sum() / 2:
        return True
    if column not in model.covariate_columns:
        return False
    tamed = model.design_for(with_columns(model.data[rows], {column: usual}), extrapolate="flat")
    covariates = model.design.covariates
    moved = ((covariates[:, rows] - tamed.covariates) ** 2).sum(axis=1)
    return bool((moved > np.einsum("cr,cr->c", covariates, covariates) / 2).any())
