"""The axes of a format 1 fit. The file has their ranges, knots and ranks."""

from __future__ import annotations

import math

import numpy as np

from monoreg.formula.rows import Rows
from monoreg.formula.tree import AxisSpec, MonoSpec
from monoreg.model.axes import direction_of
from monoreg.model.knots import bins_of, distinct, mid_ranks
from monoreg.model.monos import Mono
from monoreg.model.structures import Axis, Clock, Transform
from monoreg.protocols import Array, Domain, Response

from ..container import Arrays
from .covariates import factor_of
from .levels import axis_levels

_MOST_KNOTS, _BINS = 2048, 1024


def mono_of(
    spec: MonoSpec, rows: Rows, response: Response, shares: Array, arrays: Arrays, term: str
) -> Mono:
    """`term` begins the names of the arrays of its first function."""
    knots, ranks = (
        tuple(arrays[f"{term}_{name}{axis}"] for axis in range(len(spec.axes)))
        for name in ("knots", "ranks")
    )
    axes, bounds = [], []
    for written, span, own in zip(spec.axes, arrays[f"{term}_ranges"].tolist(), knots, strict=True):
        if "clock" in written.wrappers:
            axis, between = _clock(written, span, own, rows, response), np.empty(0)
        else:
            axis, between = _axis(written, span, rows, shares)
        axes.append(axis)
        bounds.append(between)
    domain = Domain(
        names=tuple(axis.column for axis in axes),
        monotone=tuple(axis.direction != "free" for axis in axes),
        clocks=tuple(axis.clock is not None for axis in axes),
        knots=knots,
        ranks=ranks,
        raw=tuple(map(Axis.raw, axes, knots)),
    )
    by = factor_of(spec.by.as_category(), rows) if spec.by else None
    return Mono(spec, tuple(axes), domain, tuple(bounds), by)


def _axis(spec: AxisSpec, span: list[float], rows: Rows, shares: Array) -> tuple[Axis, Array]:
    """With the positions that part the rows of one knot from those of the next."""
    assert spec.expression
    column, ends = spec.expression.evaluate(rows), np.array(span)
    if levels := axis_levels(column):
        raw = rows.places(column, levels, spec.column).astype(float)
        always = np.arange(len(levels), dtype=float)
    else:
        raw, always = rows.numbers(rows.columns[spec.column], spec.column), ends
    values, mass, _ = distinct(raw, shares, always)
    transform, falling = None, False
    if not (levels or spec.expression.is_column):
        falling = bool(np.diff(Transform(spec.expression, rows.memory)(ends)) < 0)
        transform = Transform(spec.expression, rows.memory, -1.0 if falling else 1.0)
    if "rank" in spec.wrappers:
        transform, table = None, (values, mid_ranks(mass))
    else:
        table = transform(ends) if transform else ends, np.array([0.0, 1.0])
    direction = direction_of(spec, falling)
    axis = Axis(
        spec.column,
        spec.label,
        direction,
        span[0],
        span[1],
        levels,
        table=table,
        transform=transform,
    )
    exact = axis.positions(values)
    exact[[0, -1]] = exact[[0, -1]].round()
    positions, mass, _ = distinct(exact, mass, np.empty(0))
    bounds = (positions[:-1] + positions[1:]) / 2
    if len(positions) > _MOST_KNOTS:
        bounds = bounds[np.diff(bins_of(positions, mass, _BINS)) > 0]
    return axis, bounds


def _clock(spec: AxisSpec, span: list[float], knots: Array, rows: Rows, response: Response) -> Axis:
    assert response.entry is not None
    assert response.exit is not None
    per = spec.per or 1.0
    origin = spec.expression.numbers(rows) if spec.expression else np.zeros(1)
    stop = origin + response.exit / per
    low, high = float(np.min(origin + response.entry / per)), float(stop.max())
    if np.ptp(origin):
        gaps = np.diff(_distinct_times(response.exit, 0.0))
        usual = np.quantile(gaps, 0.5, method="lower")
        unit = gaps[abs(gaps - usual) <= usual / 4].mean() / per
        step = unit * max(1, math.floor((high - low) / unit / _BINS + 1e-6))
        ends = np.append(low + step * (np.arange(1, len(knots)) + 1e-7), high)
    elif len(ends := _distinct_times(stop, low)[1:]) > _MOST_KNOTS:
        bins = bins_of((ends - low) / (ends[-1] - low), np.ones(len(ends)), _BINS)
        ends = ends[np.diff(bins, append=bins[-1] + 1) > 0]
    direction = direction_of(spec)
    positions = knots[::-1].copy() if direction == "decreasing" else knots
    table = ends, 1 - positions if direction == "decreasing" else positions
    clock = Clock(per, np.r_[span[0], ends[:-1], span[1]], positions)
    return Axis(spec.column, spec.label, direction, span[0], span[1], clock=clock, table=table)


def _distinct_times(times: Array, first: float) -> Array:
    times = np.union1d(times, first)
    return times[np.diff(times, append=np.inf) > 1e-9 * np.ptp(times)]
