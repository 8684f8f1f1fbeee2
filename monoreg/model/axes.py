"""An axis, fitted to the training rows."""

from __future__ import annotations

import ast
from typing import Literal, NamedTuple

import numpy as np
from attrs import evolve

from monoreg.errors import InputError, listing
from monoreg.formula import limits
from monoreg.formula.bands import band_order
from monoreg.formula.expressions import Expression
from monoreg.formula.factors import refuse_misspellings, truth_levels
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Column, Rows
from monoreg.formula.tree import AxisSpec
from monoreg.protocols import Array
from monoreg.protocols.prior import SHAPES, TURNS

from .knots import binned, distinct, knot_ranks, mid_ranks
from .structures import Axis, Transform


class FittedAxis(NamedTuple):
    axis: Axis
    knots: Array
    ranks: Array
    positions: Array
    """Of the training rows, among the knots."""
    bounds: Array = np.empty(0)
    """Where the rows of one knot end and those of the next begin. A clock has none."""
    scales: tuple[Array, ...] = ()
    """The rows' unbinned values in [0, 1], on each scale that a covariate might repeat."""


def direction_of(
    spec: AxisSpec, falling: bool = False
) -> Literal["increasing", "decreasing", "free"]:
    """In the raw column, of which the axis may be a falling function."""
    if spec.wrappers & {"free", "either", *TURNS}:
        return "free"
    return "decreasing" if ("dec" in spec.wrappers) != falling else "increasing"


def span_of(spec: AxisSpec, low: float, high: float) -> tuple[float, float]:
    if spec.range and (spec.range[0] > low or spec.range[1] < high):
        raise InputError(
            f"{spec.column!r} runs from {low:g} to {high:g}, outside range=({spec.range[0]:g}, "
            f"{spec.range[1]:g}). Widen the range or drop those rows."
        )
    return spec.range or (low, high)


def fit_axis(spec: AxisSpec, rows: Rows, weights: Array) -> FittedAxis:
    assert spec.expression
    column = spec.expression.evaluate(rows)
    levels = _levels(spec.expression, column)
    if levels:
        if spec.range:
            raise InputError(f"{spec.column!r} has ordered levels, so range= does not apply to it.")
        raw = rows.places(column, levels, spec.column).astype(float)
    else:
        raw = rows.numbers(rows.columns[spec.column], spec.column)
    counted = raw[weights > 0]
    if counted.min() == counted.max():
        value = repr(levels[int(counted[0])]) if levels else f"{counted[0]:g}"
        raise InputError(
            f"The axis {spec.column!r} is constant: it is {value} in every row used. "
            "A trend needs at least two values, so remove the axis."
        )
    low, high = (
        (0.0, len(levels) - 1.0) if levels else span_of(spec, float(raw.min()), float(raw.max()))
    )
    if not np.isfinite(high - low):
        raise InputError(f"The range of {spec.column!r} is too wide. Use larger units.")
    values, mass, places = distinct(
        raw, weights, np.arange(high + 1) if levels else np.array([low, high])
    )
    transform, ends = None, np.array([low, high])
    if not (levels or spec.expression.is_column):
        transform = _transform(spec, rows, values)
    direction = direction_of(spec, falling=bool(transform and transform.sign < 0))
    if "rank" in spec.wrappers:
        axis = Axis(
            spec.column, spec.label, direction, low, high, levels, table=(values, mid_ranks(mass))
        )
    else:
        table = transform(ends) if transform else ends, np.array([0.0, 1.0])
        axis = Axis(
            spec.column, spec.label, direction, low, high, levels, table=table, transform=transform
        )
    axis = evolve(axis, shape=min(spec.wrappers & set(SHAPES), default=None))
    exact = axis.positions(values)
    exact[[0, -1]] = exact[[0, -1]].round()
    positions, mass, merged = distinct(exact, mass, np.empty(0))
    knots, mass, bins = binned(positions, mass)
    scales = [(raw - low) / (high - low), *([exact[places]] if transform else [])]
    bounds = ((positions[:-1] + positions[1:]) / 2)[np.diff(bins) > 0]
    return FittedAxis(
        axis, knots, knot_ranks(knots, mass), knots[bins[merged]][places], bounds, tuple(scales)
    )


def _levels(expression: Expression, column: Column) -> tuple[str, ...]:
    """An axis's ordered categories, or nothing if it is numeric."""
    if not isinstance(column, Labels):
        return ()
    name = expression.columns[0]
    if column.ordered:
        limits.at_most(limits.LEVELS, len(column.levels), repr(name), "levels", "Merge some.")
        return column.levels
    if column.truth is not None:
        return truth_levels(column)
    text = np.isnan(column.numbers)
    if not text.any() or len(column.used) > limits.LEVELS:
        return ()
    if order := band_order(column.used) or (len(column.used) == 1 and column.used):
        return order
    if len(np.unique(column.codes[~text])) > len(column.used) / 2:
        return ()  # numbers with faulty cells, which `Rows.numbers` will name
    refuse_misspellings(column.used, name, f"ordered({ast.unparse(expression.tree)}, ...)")
    raise InputError(
        f"The axis {name!r} holds text with no evident order: {listing(map(repr, column.used))}. "
        f"List its levels from low to high, as in mono(ordered({ast.unparse(expression.tree)}, "
        "'low', 'middle', 'high')), or make it an ordered categorical. For a curve per "
        f"level, write mono(x, by={ast.unparse(expression.tree)})."
    )


def _transform(spec: AxisSpec, rows: Rows, values: Array) -> Transform:
    assert spec.expression
    grid = np.union1d(values, np.linspace(values[0], values[-1], 1025))
    about = f"{spec.expression.text!r} must rise or fall steadily with {spec.column!r}"
    about += f" from {values[0]:g} to {values[-1]:g}"
    try:
        image = Transform(spec.expression, rows.memory)(grid)
    except InputError:
        raise InputError(f"{about}, but is undefined somewhere in that range.") from None
    sign = 1.0 if image[-1] > image[0] else -1.0
    steps = sign * np.diff(image)
    apart = np.diff(grid) > 1e-9 * np.maximum(abs(grid[1:]), abs(grid[:-1]))
    if (steps[apart] <= 0).any() or image[0] == image[-1]:
        raise InputError(
            f"{about}, so that answers can be given in that column's units. "
            "Add it to the table as a column of its own."
        )
    return Transform(spec.expression, rows.memory, sign)
