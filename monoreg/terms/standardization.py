"""The standardised covariates, and whether they can be told apart."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from attrs import frozen

from monoreg.errors import InputError, listing
from monoreg.protocols import Array

_COLLINEAR = 1e-10
_CHUNK = 16_384


@frozen(eq=False)
class Standardization:
    """standardised = mapping @ (raw - centres), so raw coefficients = standardised @ mapping."""

    centres: Array
    mapping: Array
    penalty: Array
    """The prior precision of the standardised coefficients, up to a factor."""

    def apply(self, matrix: Array) -> Array:
        """In place, on raw columns in the shape (covariates, rows)."""
        matrix -= self.centres[:, None]
        mixed = np.count_nonzero(self.mapping, axis=1) > 1
        combined = self.mapping[mixed] @ matrix
        matrix *= np.diag(self.mapping)[:, None]
        matrix[mixed] = combined
        return matrix


def standardize(matrix: Array, names: Sequence[str], shares: Array) -> tuple[Array, Array]:
    """Centre and scale each covariate in place, and return the centres and scales.

    The scale is the weighted SD, but half the range for two values, so that a rare
    category's coefficient does not get a far wider prior than a common one's.
    """
    centres, scales = np.empty(len(names)), np.empty(len(names))
    for index, (name, column) in enumerate(zip(names, matrix, strict=True)):
        low, high = column.min(), column.max()
        half = high / 2 - low / 2
        spread = 0.0
        if half > 1e-14 * max(abs(low), abs(high)):
            two_valued = ((column == low) | (column == high)).all()
            centres[index] = column @ shares
            column /= half
            column -= centres[index] / half
            spread = math.sqrt(column**2 @ shares)
        if spread < 1e-12:
            raise InputError(
                f"The covariate {name!r} is constant over the rows used, so it cannot be told "
                "from the intercept. Remove it, or merge levels that have no rows."
            )
        scales[index] = half if two_valued else half * spread
        column /= scales[index] / half
    return centres, scales


def refuse_collinear(
    matrix: Array, names: Sequence[str], axes: Mapping[str, Sequence[Array]], shares: Array
) -> None:
    """Refuse a covariate that the earlier ones determine, or an axis that all of them do."""
    if not len(names):
        return
    extra = [(name, values) for name, scales in axes.items() for values in scales]
    correlation = _correlation([*matrix, *(values for _, values in extra)], shares > 0)
    labels, count = [*names, *(name for name, _ in extra)], len(names)
    # Cholesky by columns: what is left of the diagonal is each column's unexplained share.
    factor, left = np.zeros((len(labels), count)), np.ones(len(labels))
    for index, label in enumerate(labels):
        if left[index] < _COLLINEAR:
            before = min(index, count)
            slopes = np.linalg.solve(correlation[:before, :before], correlation[:before, index])
            partners = listing(
                repr(names[int(each)]) for each in np.flatnonzero(abs(slopes) > 1e-4)
            )
            raise InputError(
                f"The {'covariate' if index < count else 'axis'} {label!r} is collinear with "
                f"{partners}, so their effects cannot be told apart. Remove one of them."
            )
        if index < count:
            factor[:, index] = (correlation[index] - factor @ factor[index]) / math.sqrt(
                left[index]
            )
            left = left - factor[:, index] ** 2


def _correlation(columns: Sequence[Array], counted: np.ndarray) -> Array:
    """Over the rows that carry weight, each counted once: a light row still separates columns."""
    means = np.array([column @ counted for column in columns]) / counted.sum()
    gram = np.zeros((len(columns), len(columns)))
    for start in range(0, len(counted), _CHUNK):
        part = slice(start, start + _CHUNK)
        chunk = np.array([column[part] for column in columns])
        chunk -= means[:, None]
        chunk *= counted[part]
        gram += chunk @ chunk.T
    norms = np.sqrt(np.diag(gram)).clip(min=1e-150)
    return gram / norms / norms[:, None]
