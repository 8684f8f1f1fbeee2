"""Each axis's and smooth's curve as a small table."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.model import Model
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.survival.people import common_start

from ..columns import all_places, places, term_columns
from ..effects import contrast, standardize
from ..intervals import describe
from ..levels import cells
from ..references import reference_of
from ..spans import (
    acts_alone,
    as_raw,
    as_written,
    axis_of,
    curve_columns,
    is_adjusted,
    is_dated,
    modified_columns,
    shown_values,
    usual_step,
)
from ..times import is_survival

if TYPE_CHECKING:
    import xarray as xr

LEVEL = 0.95
TOLERANCE = 0.1
"""The error allowed in an average over many rows, in posterior standard deviations."""
_ALL_ROWS, _ROWS, _FEWER_ROWS, _MANY_CURVES = 12, 9, 5, 4


def curve_tables(
    result: Result, references: Mapping[str, Any] | None = None
) -> list[dict[str, Any]]:
    model = result.model
    few = len(all_places(model)) + len(model.encoder.smooths) < _MANY_CURVES
    tables = []
    for column in curve_columns(model):
        at = _shown(model, column, _ROWS if few else _FEWER_ROWS)
        if acts_alone(model, column):
            tables += _own_tables(result, column, at, reference_of(model, column, references or {}))
        for other in modified_columns(model, column):
            value, reference = usual_step(model, other)
            effect = contrast(
                result, other, value, reference, along={column: at}, tolerance=TOLERANCE
            )
            about = {"effect_of": {"column": other, "at": value}, "reference": reference}
            tables += _tables(column, at, effect.squeeze(effect.dims[2], drop=True), None, about)
    return tables


def _shown(model: Model, column: str, size: int) -> list[Any]:
    axis, values = shown_values(model, column, _ALL_ROWS + 1)
    if len(values) > _ALL_ROWS:
        axis, values = shown_values(model, column, size)
    is_exact = axis.levels or is_dated(model, column)
    return as_written(model, axis, values if is_exact else _rounded(values))


def _own_tables(result: Result, column: str, at: list[Any], reference: Any) -> list[dict[str, Any]]:
    model = result.model
    [base] = as_raw(model, column, [reference])
    raw = np.union1d(as_raw(model, column, at), base)
    at = as_written(model, axis_of(model, column), raw)
    reference = at[np.searchsorted(raw, base)]
    effect = contrast(result, column, at, reference, tolerance=TOLERANCE)
    horizon = _usual_horizon(model)
    mean = None
    has_mean = not (model.likelihood.categories or model.response.is_conditional)
    if has_mean and (horizon or not is_survival(model)):
        start = common_start(model.response) if horizon else None
        mean = standardize(result, {column: at}, horizon=horizon, start=start, tolerance=TOLERANCE)
    terms = [model.terms[place.term] for place in places(model, column)]
    others = [
        name for term in terms for name in term_columns(term) if name not in (column, term.by)
    ]
    about = {
        "horizon": horizon,
        "adjusted": is_adjusted(model, column),
        "joint_with": list(dict.fromkeys(others)),
        "reference": reference,
    }
    return _tables(column, at, effect, mean, about)


def _tables(
    column: str,
    at: list[Any],
    effect: xr.DataArray,
    mean: xr.DataArray | None,
    about: dict[str, Any],
) -> list[dict[str, Any]]:
    """One table, or one per level of `by`."""
    groups = {str(name): effect[name].to_numpy().tolist() for name in effect.dims[3:]}
    answers = {"effect": effect} if mean is None else {"mean": mean, "effect": effect}
    intervals = {name: iter(_intervals(answer)) for name, answer in answers.items()}
    tables = []
    for cell in cells(groups):
        rows = [
            {"value": value} | {name: next(each) for name, each in intervals.items()}
            for value in at
        ]
        tables.append(
            {
                "axis": column,
                "group": {by: str(level) for by, level in cell.items()},
                "mean": None if mean is None else mean.name,
                "mean_scale": None if mean is None else mean.attrs["scale"],
                "effect_of": None,
                "horizon": None,
                "adjusted": False,
                "joint_with": [],
                **about,
                "rows": rows,
            }
        )
    return tables


def _intervals(answer: xr.DataArray) -> list[Any]:
    """At each value in turn, level by level."""
    draws = np.moveaxis(answer.to_numpy(), 2, -1)
    return describe(draws.reshape(math.prod(draws.shape[:2]), -1), LEVEL).to_dict("records")


def _rounded(values: Array) -> Array:
    """Inner values lose digits that are far finer than the gaps beside them."""
    gaps = np.minimum(np.diff(values)[:-1], np.diff(values)[1:])
    pairs = zip(values[1:-1].tolist(), gaps, strict=True)
    inner = [round(value, 1 - math.floor(math.log10(gap)) + (gap >= 100)) for value, gap in pairs]
    return np.unique([values[0], *inner, values[-1]])


def _usual_horizon(model: Model) -> float | None:
    """About the median follow-up, where everyone starts at 0 and no clock is the baseline."""
    response = model.response
    if response.exit is None or response.entry is None or response.clock_is_baseline:
        return None
    usual = np.median(response.exit[response.exit > 0])
    if response.entry.any():
        if common_start(response) != 0:
            return None
        usual = np.sum(response.exit - response.entry) / np.sum(response.entry == 0)
    return min(float(f"{usual:.2g}"), float(response.exit.max()))
