"""The values over which a column's curve is shown, be it an axis, a smooth or a covariate."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from monoreg.formula.labels import label_of
from monoreg.formula.rows import NO_ROWS, Rows, given_column, new_rows
from monoreg.model import Axis, Model
from monoreg.protocols import Array
from monoreg.results.grids import grid
from monoreg.results.layout import labels
from monoreg.terms.factors import numbers_or_days

from .arrays import spread
from .columns import (
    as_in_data,
    axis_columns,
    is_numeric,
    places,
    smooths_of,
    times_columns,
)
from .levels import split_levels

_USUAL_VALUES, _MOST_KNOTS = 12, 300


def curve_columns(model: Model) -> list[str]:
    """The axes, and then the columns of smooths."""
    smoothed = (name for each in model.encoder.smooths for name in each.spec.expression.columns)
    return list(dict.fromkeys([*axis_columns(model), *smoothed]))


def modified_columns(model: Model, column: str) -> list[str]:
    """Those whose effect changes along this axis, as z does in `mono(column, times=z)`."""
    terms = (model.terms[place.term] for place in places(model, column))
    return list(dict.fromkeys(name for term in terms for name in times_columns(term)))


def acts_alone(model: Model, column: str) -> bool:
    """Whether a column has an effect besides changing that of another."""
    found = places(model, column)
    return not found or model.terms[found[0].term].times is None or bool(smooths_of(model, column))


def is_adjusted(model: Model, *columns: str) -> bool:
    """Whether a curve or surface over these columns is averaged over other columns."""
    fixed = {*columns, *split_levels(model, columns)}
    return not fixed.issuperset(model.predictors(offsets=False, groupings=False))


def is_dated(model: Model, column: str) -> bool:
    """Whether a smooth's column holds dates, whose raw values are days since 1970."""
    if not smooths_of(model, column) or is_numeric(model.data[column]):
        return False
    return bool(
        pd.to_numeric(model.data[column].iloc[:1].astype(str), errors="coerce").isna().all()
    )


def axis_of(model: Model, column: str) -> Axis:
    """A column's axis, or a free one that spans its values."""
    if found := places(model, column):
        return found[0].axis
    levels = _levels(model, column)
    low, high = (0, len(levels) - 1) if levels else np.quantile(raw_values(model, column), [0, 1])
    return Axis(column, column, "free", float(low), float(high), levels)


def _levels(model: Model, column: str) -> tuple[str, ...]:
    values = model.data[column]
    if (levels := model.covariate_levels(column)) or smooths_of(model, column):
        return levels
    if is_numeric(values) and column in model.predictors(groupings=False):
        return ()
    return tuple(map(label_of, values.drop_duplicates().sort_values().tolist()))


def raw_values(model: Model, column: str) -> Array:
    """Of the study's rows."""
    if is_dated(model, column):
        rows = new_rows(model.data, [column], model.encoder.memory)
        return numbers_or_days(smooths_of(model, column)[0].spec.expression, rows)
    if places(model, column) or _levels(model, column):
        return axis_of(model, column).numbers(model.data[column])
    return model.data[column].to_numpy(float)


def shown_values(model: Model, column: str, size: int) -> tuple[Axis, Array]:
    """A column's axis, and raw values that span it: up to `size`, or a covariate's levels."""
    if found := places(model, column):
        term, number, axis = found[0]
        return axis, grid(model.terms[term], number, size)
    if (axis := axis_of(model, column)).levels:
        return axis, np.arange(len(axis.levels), dtype=float)
    distinct = np.unique(raw_values(model, column))
    return axis, distinct[spread(len(distinct), size)]


def knots_along(model: Model, column: str) -> int:
    """About how many knots a column's smooths have over its range, a cycle's in every period."""
    counts = [0.0]
    for smooth in smooths_of(model, column):
        is_cycle = smooth.spec.period and smooth.spec.expression.is_column
        span = np.ptp(raw_values(model, column) if is_cycle else smooth.knots)
        counts.append(len(smooth.knots) * span / np.ptp(smooth.knots))
    return int(min(max(counts), _MOST_KNOTS))


def as_written(model: Model, axis: Axis, values: Array) -> list[Any]:
    """Raw values as the user would give them: numbers, levels or dates."""
    if not is_dated(model, axis.column):
        return labels(axis, values).tolist()
    moments = pd.to_datetime(values, unit="D").round("s")
    return moments.strftime("%Y-%m-%dT%H:%M:%S" if (values % 1).any() else "%Y-%m-%d").tolist()


def as_raw(model: Model, column: str, written: Any) -> Array:
    """The reverse of `as_written`."""
    if not is_dated(model, column):
        return axis_of(model, column).numbers(written)
    given = Rows({column: given_column(written, column, dated=True)}, NO_ROWS, model.encoder.memory)
    return numbers_or_days(smooths_of(model, column)[0].spec.expression, given)


def usual_values(model: Model, column: str) -> list[Any]:
    """Every level of a category, or some values that span the data."""
    axis = axis_of(model, column)
    if axis.levels:
        return (
            list(axis.levels) if places(model, column) else as_in_data(model, column, axis.levels)
        )
    if axis.clock:
        return np.linspace(axis.low, axis.high, _USUAL_VALUES).tolist()
    if is_dated(model, column):
        return as_written(model, *shown_values(model, column, _USUAL_VALUES))
    observed = model.data[column].drop_duplicates().sort_values()
    return observed.iloc[spread(len(observed), _USUAL_VALUES)].tolist()


def usual_step(model: Model, column: str) -> tuple[Any, Any]:
    """A value and a reference by which to show a column's effect: its quartiles, or its ends."""
    if is_numeric(model.data[column]) and not model.covariate_levels(column):
        low, high = model.data[column].astype(float).quantile([0.25, 0.75], "nearest").tolist()
        if low < high:
            return high, low
    values = usual_values(model, column)
    return values[-1], values[0]
