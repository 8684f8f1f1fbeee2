"""Each axis's curve as a small table."""

from __future__ import annotations

import math
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.model import Axis, Model
from monoreg.protocols import Array
from monoreg.results.grids import grid
from monoreg.results.layout import labels
from monoreg.results.result import Result

from ..columns import all_places, places
from ..effects import contrast, standardize
from ..intervals import describe
from ..times import is_survival

if TYPE_CHECKING:
    import xarray as xr

LEVEL = 0.95
TOLERANCE = 0.1
"""The error allowed in an average over many rows, in posterior standard deviations."""
_ALL_ROWS, _ROWS, _FEWER_ROWS, _MANY_CURVES = 12, 9, 5, 4


def axis_columns(model: Model) -> list[str]:
    return list(dict.fromkeys(place.axis.column for place in all_places(model)))


def shown_values(model: Model, column: str, size: int) -> tuple[Axis, Array]:
    """A column's axis, and up to `size` raw values that span it."""
    term, number, axis = places(model, column)[0]
    return axis, grid(model.terms[term], number, size)


def is_adjusted(model: Model, *columns: str) -> bool:
    """Whether a curve or surface over these columns is averaged over other columns."""
    fixed = {*columns, *(model.terms[p.term].by for name in columns for p in places(model, name))}
    return not fixed.issuperset(model.predictors(offsets=False))


def curve_tables(result: Result) -> list[dict[str, Any]]:
    model = result.model
    size = _ROWS if len(all_places(model)) < _MANY_CURVES else _FEWER_ROWS
    return [table for column in axis_columns(model) for table in _tables(result, column, size)]


def _tables(result: Result, column: str, size: int) -> list[dict[str, Any]]:
    """One table, or one per level of `by`."""
    model = result.model
    axis, values = shown_values(model, column, _ALL_ROWS + 1)
    if len(values) > _ALL_ROWS:
        axis, values = shown_values(model, column, size)
    at = labels(axis, values if axis.levels else _rounded(values)).tolist()
    effect = contrast(result, column, at, tolerance=TOLERANCE)
    horizon = _usual_horizon(model)
    mean = None
    if not model.likelihood.categories and (horizon or not is_survival(model)):
        mean = standardize(result, {column: at}, horizon=horizon, tolerance=TOLERANCE)

    term = model.terms[places(model, column)[0].term]
    groups = {str(name): effect[name].to_numpy().tolist() for name in effect.dims[3:]}
    tables = []
    for cell in product(*(range(len(levels)) for levels in groups.values())):
        rows = [{"value": value} for value in at]
        for name, answer in (("mean", mean), ("effect", effect)):
            if answer is not None:
                for row, interval in zip(rows, _intervals(answer, cell), strict=True):
                    row[name] = interval
        tables.append(
            {
                "axis": column,
                "group": {by: str(groups[by][n]) for by, n in zip(groups, cell, strict=True)},
                "mean": None if mean is None else mean.name,
                "mean_scale": None if mean is None else mean.attrs["scale"],
                "horizon": horizon,
                "adjusted": is_adjusted(model, column),
                "joint_with": [other.column for other in term.axes if other.column != column],
                "reference": np.asarray(effect.attrs["reference"]).item(),
                "rows": rows,
            }
        )
    return tables


def _intervals(answer: xr.DataArray, cell: tuple[int, ...]) -> list[Any]:
    draws = answer.isel(dict(zip(answer.dims[3:], cell, strict=True))).to_numpy()
    return describe(draws.reshape(-1, draws.shape[2]), LEVEL).to_dict("records")


def _rounded(values: Array) -> Array:
    """Inner values lose digits that are far finer than the gaps beside them."""
    gaps = np.minimum(np.diff(values)[:-1], np.diff(values)[1:])
    pairs = zip(values[1:-1].tolist(), gaps, strict=True)
    inner = [round(value, 1 - math.floor(math.log10(gap)) + (gap >= 100)) for value, gap in pairs]
    return np.unique([values[0], *inner, values[-1]])


def _usual_horizon(model: Model) -> float | None:
    """About the median follow-up, where all rows start at 0 and no clock runs."""
    response = model.response
    if response.exit is None or response.clocked or np.any(response.entry):
        return None
    median = float(np.median(response.exit[response.exit > 0]))
    return min(float(f"{median:.2g}"), float(response.exit.max()))
