"""Standardised covariates, whose prior does not depend on how their span is written.

A two-valued column is only centred and scaled, so that it stays sparse. The others are made
orthonormal, to those and to each other. Independent coefficients for them are the prior of Zellner,
"On assessing prior distributions and Bayesian regression analysis with g-prior distributions".
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, compress

import numpy as np
from attrs import frozen

from monoreg.errors import InputError, listing
from monoreg.formula.rows import Rows
from monoreg.protocols import Array, Indices

from .covariates import Covariates
from .indicators import cells_of, indicator_penalty

_ROUNDING, _FACTORING = 1e-15, 1e-12
"""Bounds on a column's error: from rounding, by its size, and from the QR, by its spread."""
_AXIS_LEFT = 1e-5
"""The share of an axis's SD that the covariates must leave unexplained."""
_FAR = 10.0
"""In median distances from a column's median. A row further out counts as if it lay there."""
_CHUNK = 16_384


@frozen(eq=False)
class Standardization:
    """standardised = mapping @ (raw - centres), so raw coefficients = standardised @ mapping."""

    centres: Array
    mapping: Array
    penalty: Array
    """The prior precision of the standardised coefficients, up to a factor."""

    @classmethod
    def fit(
        cls,
        covariates: Covariates,
        matrix: Array,
        rows: Rows,
        shares: Array,
        axes: Mapping[str, Sequence[Array]],
    ) -> Standardization:
        """Refuses a covariate that the others determine, or an axis that all of them do."""
        if not len(matrix):
            return cls(np.empty(0), np.eye(0), np.eye(0))
        names, weights = covariates.names, _weights(covariates, rows, shares)
        halves, is_indicator = _ranges(matrix, names, shares)
        centres = matrix @ weights
        indicators, others = np.flatnonzero(is_indicator), np.flatnonzero(~is_indicator)
        order = np.append(indicators, others)
        is_high = (matrix > centres[:, None])[indicators]
        cell, example = cells_of(is_high)

        def scaled(which: Indices, at: Indices) -> Array:
            return (matrix[np.ix_(which, at)] - centres[which, None]) / halves[which, None]

        extra = [(name, values) for name, scales in axes.items() for values in scales]
        varying = np.empty((len(others) + len(extra), len(rows)))
        columns = ((matrix[index] - centres[index]) / halves[index] for index in others)
        for row, values in zip(varying, chain(columns, (each for _, each in extra)), strict=True):
            row[:] = values
        triangle = _triangle(partial(scaled, indicators), varying, cell, example, weights)
        labels = [*(names[index] for index in order), *(name for name, _ in extra)]
        inverse = _inverse(triangle, (centres / halves)[order], labels)

        mapping, penalty = np.diag(1 / halves), np.eye(len(names))
        mapping[np.ix_(others, order)] = inverse.T[len(indicators) :] / halves[order]
        sources = [covariates.sources[index] for index in indicators]
        # Its two values lie 2 apart once a column is standardised.
        own = 4 * indicator_penalty(is_high[:, example], sources)
        penalty[np.ix_(indicators, indicators)] = own
        return cls(centres, mapping, penalty)

    def apply(self, matrix: Array) -> Array:
        """In place, on raw columns in the shape (covariates, rows)."""
        matrix -= self.centres[:, None]
        mixed = np.count_nonzero(self.mapping, axis=1) > 1
        combined = self.mapping[mixed] @ matrix
        matrix *= np.diag(self.mapping)[:, None]
        matrix[mixed] = combined
        return matrix


def _weights(covariates: Covariates, rows: Rows, shares: Array) -> Array:
    """The rows' shares, lessened far out in a tail.

    A heavy tail would otherwise set a column's scale, and the prior would shrink its coefficient.
    """
    sample, counts = np.arange(len(rows)), shares
    if len(rows) > _CHUNK:
        sample = np.searchsorted(np.cumsum(shares), (np.arange(_CHUNK) + 0.5) / _CHUNK)
        counts = np.ones(_CHUNK)
    excess = np.ones(len(rows))
    for values in covariates.measurements(rows):
        distances = np.abs(values - _median(values[sample], counts))
        # Without the ties, which in a column of mostly zeros would leave no scale.
        if (apart := counts * (distances[sample] > 0)).any():
            np.maximum(excess, distances / (_FAR * _median(distances[sample], apart)), out=excess)
    weights = shares / excess.clip(max=1e12) ** 2
    return weights / weights.sum()


def _median(values: Array, weights: Array) -> float:
    """Halfway between the middle two where they tie, so that rounding cannot pick one."""
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = order[below.searchsorted(below[-1] * np.array([0.5 - 1e-9, 0.5 + 1e-9]))]
    return float(np.sum(values[middle] / 2))


def _ranges(matrix: Array, names: Sequence[str], shares: Array) -> tuple[Array, np.ndarray]:
    """Half of each column's range, and whether it has two values."""
    halves, is_indicator = np.empty(len(names)), np.empty(len(names), bool)
    counted = slice(None) if shares.all() else shares > 0
    for index, (name, column) in enumerate(zip(names, matrix, strict=True)):
        low, high = column[counted].min(), column[counted].max()
        halves[index] = high / 2 - low / 2
        if halves[index] <= max(1e-14 * abs(low), 1e-14 * abs(high), 1e-280):
            raise InputError(
                f"The covariate {name!r} is constant over the rows used, so it cannot be told "
                "from the intercept. Remove it, or merge levels that have no rows."
            )
        if halves[index] > 1e300:
            raise InputError(f"The range of {name!r} is too wide. Use larger units.")
        is_indicator[index] = ((column == low) | (column == high)).all()
    return halves, is_indicator


def _triangle(
    indicators: Callable[[Indices], Array],
    varying: Array,
    cell: Indices,
    example: Indices,
    weights: Array,
) -> Array:
    """R of the weighted QR of the columns, once their means are taken out. It overwrites `varying`.

    The indicators come first. They are constant in each cell, so only one row of each is read.
    A matrix of products would lose the digits that tell apart the powers of a calendar year.
    """
    mass, means = np.bincount(cell, weights).astype(float), varying[:, example]
    for column, mean in zip(varying, means, strict=True):
        column -= mean[cell]  # first, so that what is constant in a cell leaves exactly 0
        rest = np.bincount(cell, column * weights) / mass.clip(min=1e-300)
        column -= rest[cell]
        mean += rest

    def between(part: slice) -> Array:
        return np.vstack([np.ones(len(mass[part])), indicators(example[part]), means[:, part]])

    triangle = np.zeros((len(between(slice(0))),) * 2)
    last = slice(len(triangle) - len(varying), None)
    triangle[last, last] = _with_rows(triangle[last, last], lambda part: varying[:, part], weights)
    triangle = _with_rows(triangle, between, mass)
    return triangle[1:, 1:] * np.copysign(1, np.diag(triangle))[1:, None]


def _with_rows(triangle: Array, columns: Callable[[slice], Array], weights: Array) -> Array:
    """R of a QR, after more weighted rows have been added, a chunk at a time."""
    for start in range(0, len(weights), _CHUNK):
        part = slice(start, start + _CHUNK)
        stacked = np.hstack([triangle.T, columns(part) * np.sqrt(weights[part])])
        triangle = np.asarray(np.linalg.qr(stacked.T, mode="r"))
    return triangle


def _inverse(triangle: Array, centres: Array, labels: Sequence[str]) -> Array:
    """Of the covariates' part. A column is collinear if only error tells it from earlier ones."""
    count, spreads = len(centres), np.linalg.norm(triangle, axis=0)
    own = triangle[:count, :count].copy()
    np.fill_diagonal(own, np.diag(own).clip(min=1e-100))
    errors = _ROUNDING * np.hypot(centres, spreads[:count]) + _FACTORING * spreads[:count]
    with np.errstate(all="ignore"):
        inverse: Array = np.linalg.inv(own).astype(float)
        is_distinct = np.append(
            errors @ np.abs(inverse) < 1,
            np.linalg.norm(triangle[count:, count:], axis=0) >= _AXIS_LEFT * spreads[count:],
        )
    if is_distinct.all():
        return inverse
    index = int(is_distinct.argmin())
    before = min(index, count)
    slopes = inverse[:before, :before] @ triangle[:before, index] * spreads[:before]
    partners = list(map(repr, compress(labels, abs(slopes) > 1e-4 * spreads[index])))
    raise InputError(
        f"The {'covariate' if index < count else 'axis'} {labels[index]!r} is collinear with "
        f"{listing(partners) or 'the intercept'}, so their effects cannot be told apart. "
        "Remove one of them."
    )
