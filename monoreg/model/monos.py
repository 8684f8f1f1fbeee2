"""One `mono()` of a formula: a function for each level of `by`, which `times` multiplies."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import frozen

from monoreg.errors import InputError
from monoreg.formula.rows import Rows
from monoreg.formula.tree import AxisSpec, MonoSpec
from monoreg.protocols import Array, Domain, Response
from monoreg.terms.factors import Factor, fit_by, typical_size
from monoreg.terms.products import Product

from .axes import FittedAxis, fit_axis
from .clocks import fit_clock
from .design import Membership, Placement
from .structures import Axis, Extrapolate, Term


@frozen(eq=False)
class Mono:
    spec: MonoSpec
    axes: tuple[Axis, ...]
    domain: Domain
    bounds: tuple[Array, ...]
    """For each axis, the positions that part the training rows of one knot from the next's."""
    by: Factor | None = None
    times: Factor | None = None
    times_unit: float = 1.0
    times_centre: float = 0.0
    """Along a clock, a measurement counts from its mean, where the baseline holds."""

    @property
    def n_functions(self) -> int:
        return len(self.by.levels) if self.by else 1

    @property
    def terms(self) -> list[Term]:
        by = self.by.spec.expression.text if self.by else None
        times = self.times.spec.expression if self.times else None
        return [
            Term(self.spec.label, self.axes, self.domain, by, level, times, self.times_unit)
            for level in (self.by.levels if self.by else [None])
        ]

    @property
    def implied(self) -> list[Product]:
        """A function is 0 at its origin, so what multiplies it needs a coefficient."""
        factors = [factor for factor in (self.times, self.by) if factor]
        both = [Product.of(*factors)] if len(factors) == 2 else []
        return [*map(Product.of, factors), *both]

    def positions(self, rows: Rows, extrapolate: Extrapolate) -> Array:
        """Shape (axes, rows). Clock axes lie at 0."""
        positions = np.zeros((len(self.axes), len(rows)))
        for row, spec, axis in zip(positions, self.spec.axes, self.axes, strict=True):
            if not axis.clock:
                row[:] = axis.positions(_raw(spec, axis, rows, extrapolate))
        return positions

    def at_knots(self, positions: Array) -> Array:
        """The positions at which training rows are fitted."""
        axes = zip(self.domain.knots, self.bounds, positions, strict=True)
        return np.array([knots[np.searchsorted(bounds, row)] for knots, bounds, row in axes])

    def placements(self, positions: Array, rows: Rows) -> Iterator[Placement]:
        origins = {
            index: np.array(spec.expression.numbers(rows))
            if spec.expression
            else np.zeros(len(rows))
            for index, spec in enumerate(self.spec.axes)
            if "clock" in spec.wrappers
        }
        times = None
        if self.times:
            times = (_multiplier(self.times, rows) - self.times_centre) / self.times_unit
        levels = np.broadcast_to(self.by.places(rows) if self.by else 0, len(rows))
        if times is not None:
            levels = np.where(times == 0, -1, levels)
        membership = Membership(levels)
        for level in range(self.n_functions):
            yield Placement(positions, membership, level, origins, times)


def fit_mono(
    spec: MonoSpec, rows: Rows, response: Response, shares: Array
) -> tuple[Mono, list[FittedAxis]]:
    by = fit_by(spec.by, rows)
    times, unit, centre = None, 1.0, 0.0
    if spec.times:
        times = Factor.fit(spec.times, rows)
        if len(times.levels) > 2:
            raise InputError(
                f"times= in {spec.label!r} needs numbers or two levels, but has "
                f"{len(times.levels):,} levels. For one curve per level, write by= instead."
            )
        if len(times.levels) == 1 or not np.ptp(_multiplier(times, rows)[shares > 0]):
            raise InputError(f"times= in {spec.label!r} is constant over the rows used. Remove it.")
        values = _multiplier(times, rows)
        if (
            any("clock" in axis.wrappers for axis in spec.axes)
            and not np.isin(values, (0, 1)).all()
        ):
            centre = float(values @ shares)
        unit = typical_size(values - centre, shares)
    fitted = [
        fit_clock(axis, rows, response)
        if "clock" in axis.wrappers
        else fit_axis(axis, rows, shares)
        for axis in spec.axes
    ]
    domain = Domain(
        names=tuple(each.axis.column for each in fitted),
        monotone=tuple(each.axis.direction != "free" for each in fitted),
        clocks=tuple(each.axis.clock is not None for each in fitted),
        knots=tuple(each.knots for each in fitted),
        ranks=tuple(each.ranks for each in fitted),
        raw=tuple(each.axis.raw(each.knots) for each in fitted),
        shapes=tuple(each.axis.shape for each in fitted),
    )
    axes, bounds = tuple(each.axis for each in fitted), tuple(each.bounds for each in fitted)
    return Mono(spec, axes, domain, bounds, by, times, unit, centre), fitted


def _multiplier(times: Factor, rows: Rows) -> Array:
    [column] = times.columns(rows, reduced=True)
    return np.broadcast_to(column.astype(float), len(rows))


def _raw(spec: AxisSpec, axis: Axis, rows: Rows, extrapolate: Extrapolate) -> Array:
    assert spec.expression
    if axis.levels:
        column = (
            rows.columns[axis.column]
            if spec.expression.is_column
            else spec.expression.evaluate(rows)
        )
        return rows.places(column, axis.levels, axis.column).astype(float)
    raw = rows.numbers(rows.columns[axis.column], axis.column)
    if extrapolate == "error" and (outside := axis.outside(raw)).any():
        rows.refuse(
            outside,
            axis.column,
            f"is {raw[outside][0]:g}, outside the fitted range {axis.low:g} to {axis.high:g},",
            'Pass extrapolate="flat" to hold the curve level beyond its ends, or fit with a wider '
            "range= in mono().",
        )
    return raw
