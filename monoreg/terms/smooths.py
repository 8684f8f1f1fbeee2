"""Penalised smooths: cubic B-splines whose coefficients' second differences are normal.

See Eilers and Marx, "Flexible smoothing with B-splines and penalties", and Lang and Brezger,
"Bayesian P-splines". The differences are divided ones, so that uneven knots leave lines free.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from monoreg.errors import InputError
from monoreg.formula.factors import FactorSpec
from monoreg.formula.rows import Rows
from monoreg.formula.tree import SmoothSpec
from monoreg.protocols import Array, GaussianTerm, Indices, Slots

from .factors import Factor, fit_by, numbers_or_days, refuse_outside
from .products import Product

_ORDER = 4
_USUAL_SIZE, _SERIES_SIZE = 20, 200
_STEPS_PER_KNOT = 8
"""In an evenly spaced series, which gives weekly data six knots a year."""
_DENSITY_POWER = 0.75
"""Knots follow this power of the data's density, so a long tail gets more than its quantiles."""
_GRADING_PASSES = 4
_QUANTILES = np.linspace(0, 1, 201)


@frozen(eq=False)
class Smooth:
    spec: SmoothSpec
    by: Factor | None
    knots: Array
    """From the least value to the greatest or, in a cycle, to one period later."""
    roughness: float
    """The penalty's factor, with which an SD of 1 is a typical departure of 1 from the line."""
    centre: float
    means: Array
    """Of the values, and of each basis function, over the training rows."""

    @classmethod
    def fit(cls, spec: SmoothSpec, rows: Rows, shares: Array) -> Smooth:
        values = numbers_or_days(spec.expression, rows)
        distinct = np.unique(values)
        if spec.period:
            phases = np.round((distinct - distinct[0]) / spec.period, 9) % 1
            distinct = distinct[0] + spec.period * np.unique(phases)
        if len(distinct) == 1:
            hint = ", or correct its period" if spec.period else ""
            raise InputError(f"{spec.label!r} is constant over the rows used. Remove it{hint}.")
        if not np.isfinite(distinct[-1] - distinct[0]):
            raise InputError(f"The range of {spec.label!r} is too wide. Use larger units.")
        knots = _cyclic_knots(distinct, spec) if spec.period else _knots(distinct, spec.size)
        smooth = cls(spec, fit_by(spec.by, rows), knots, 1.0, float(values @ shares), np.empty(0))
        place, height = smooth.basis(values)
        means = np.bincount(place.ravel(), (height * shares).ravel(), smooth.size).astype(float)
        roughness = smooth._departure(np.quantile(distinct, _QUANTILES)) ** 2
        return evolve(smooth, roughness=roughness, means=means)

    @property
    def size(self) -> int:
        """The number of coefficients of one curve."""
        return len(self.knots) + (-1 if self.spec.period else _ORDER - 2)

    @property
    def n_curves(self) -> int:
        return len(self.by.levels) if self.by else 1

    @cached_property
    def gaussian(self) -> GaussianTerm:
        from scipy import sparse

        root = sparse.csr_array(self._differences)
        penalty = sparse.block_diag([self.roughness * (root.T @ root)] * self.n_curves, "csc")
        return GaussianTerm(self.spec.label, self.size * self.n_curves, (1.0,), penalty=penalty)

    @property
    def implied(self) -> list[Product]:
        """The covariates that hold what the penalty leaves free: each curve's level and line."""
        levels = [Product.of(self.by)] if self.by else []
        if self.spec.period:
            return levels
        state = {"low": float(self.knots[0]), "high": float(self.knots[-1]), "centre": self.centre}
        line = Factor(FactorSpec(self.spec.label, self.spec.expression), "line", (), state)
        return [*levels, Product.of(line), *([Product.of(line, self.by)] if self.by else [])]

    def slots(self, rows: Rows, extrapolate: str) -> Slots:
        values = numbers_or_days(self.spec.expression, rows)
        if extrapolate == "error" and not self.spec.period:
            refuse_outside(rows, self.spec.expression, values, self.knots[0], self.knots[-1])
        place, height = self.basis(np.broadcast_to(values, len(rows)))
        if self.by:
            place += self.size * self.by.places(rows)
        order = (np.arange(_ORDER)[:, None] - place[0]) % _ORDER
        place, height = np.take_along_axis(place, order, 0), np.take_along_axis(height, order, 0)
        return Slots(place.astype(np.uint32, order="C"), np.ascontiguousarray(height))

    def basis(self, values: Array) -> tuple[Indices, Array]:
        """The numbers and heights of the basis functions at each value, as (4, values)."""
        from scipy.interpolate import BSpline  # slow to import

        if not len(values):
            return np.empty((_ORDER, 0), np.int64), np.empty((_ORDER, 0))
        low, high = self.knots[[0, -1]]
        if self.spec.period:
            values = low + (values - low) % self.spec.period
        matrix = BSpline.design_matrix(values.clip(low, high), self._padded, _ORDER - 1)
        place = matrix.indices.astype(np.int64) % self.size
        return place.reshape(-1, _ORDER).T, matrix.data.reshape(-1, _ORDER).T

    def dense_basis(self, values: Array) -> Array:
        """Shape (coefficients of one curve, values)."""
        place, height = self.basis(values)
        dense = np.zeros((self.size, len(values)))
        np.put_along_axis(dense, place, height, axis=0)
        return dense

    @property
    def _padded(self) -> Array:
        if self.spec.period:
            return np.pad(self.knots, _ORDER - 1, "reflect", reflect_type="odd")
        return np.pad(self.knots, _ORDER - 1, "edge")

    @property
    def _differences(self) -> Array:
        """Second differences, and rows that pin the level and the line, which covariates hold."""
        unit = np.eye(self.size)
        if self.spec.period:
            return np.vstack([np.roll(unit, -1, 1) - 2 * unit + np.roll(unit, 1, 1), unit[0]])
        # A line's coefficients are its values at Greville's abscissae, which lie so far apart.
        steps = (self._padded[_ORDER:-1] - self._padded[1:-_ORDER]) / (_ORDER - 1)
        slopes = np.diff(unit, axis=0) / steps[:, None]
        spacing = 2 / (1 / steps[1:] + 1 / steps[:-1])
        return np.vstack([unit[0], np.diff(slopes, axis=0) * spacing[:, None], unit[-1]])

    def _departure(self, values: Array) -> float:
        """The prior's root mean square distance from the best line, or from the mean of a cycle."""
        values = np.union1d(values, self.knots)
        root = np.linalg.inv(np.linalg.qr(self._differences, mode="r"))
        curves = self.dense_basis(values).T @ root
        along = (values - self.knots[0]) / np.ptp(self.knots)
        free = np.linalg.qr(np.vander(along, 1 if self.spec.period else 2))[0]
        return float(np.linalg.norm(curves - free @ (free.T @ curves)) / np.sqrt(len(curves)))


def _cyclic_knots(distinct: Array, spec: SmoothSpec) -> Array:
    """Evenly spaced. A multiple of 4 keeps each coefficient in one slot around the cycle."""
    assert spec.period
    size = -(-(spec.size or min(_USUAL_SIZE, len(distinct))) // _ORDER) * _ORDER
    return distinct[0] + np.linspace(0, spec.period, size + 1)


def _knots(distinct: Array, size: int | None) -> Array:
    if size is not None:
        return _spread(distinct, size)
    gaps = np.diff(distinct)
    is_series = np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) > 0.75
    wanted = len(distinct) // _STEPS_PER_KNOT if is_series else 0
    return _graded(_spread(distinct, min(max(wanted, _USUAL_SIZE), _SERIES_SIZE)), distinct)


def _spread(distinct: Array, size: int) -> Array:
    count = max(size - (_ORDER - 2), 2)
    if len(distinct) <= count:
        return distinct
    lengths = np.diff(np.quantile(distinct, _QUANTILES)) ** (1 - _DENSITY_POWER)
    # The cap keeps the gap before an outlier from drawing all the knots.
    along = np.append(0, np.cumsum(lengths.clip(max=10 * np.median(lengths))))
    shares = np.interp(np.linspace(0, along[-1], count), along, _QUANTILES)
    return np.unique(np.quantile(distinct, shares, method="nearest"))


def _graded(knots: Array, distinct: Array) -> Array:
    """Splits intervals far wider than a neighbour, which are too stiff for the rows next to it."""
    for _ in range(_GRADING_PASSES):
        widths = np.diff(knots)
        left, inner, right = widths[:-1], knots[1:-1], widths[1:]
        rightwards, leftwards = (
            (inner + 1.5 * left)[right > 3 * left],
            (inner - 1.5 * right)[left > 3 * right],
        )
        places = np.append(
            np.searchsorted(distinct, rightwards, "right") - 1, np.searchsorted(distinct, leftwards)
        )
        knots = np.union1d(knots, distinct[places])
    return knots
