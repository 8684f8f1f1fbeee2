"""Confirms a format 1 fit against the answers that its file holds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monoreg.model.predictor import linear_predictor, term_values
from monoreg.protocols import Array

from ..container import Arrays
from ..grids import written_terms
from ..integrity import require
from ..probes import require_same
from ..result import Result

if TYPE_CHECKING:
    import xarray as xr

_ROWS = 16


def confirm(result: Result, arrays: Arrays, posterior: xr.Dataset, version: str) -> None:
    problem, samples, model = result.problem, result.samples, result.model
    eta = linear_predictor(
        problem, samples, model.design, np.array([0, np.prod(samples.shape) - 1])
    )
    require_same(eta[:, :: -(-eta.shape[1] // _ROWS)], arrays["check_link"], "check_link", version)
    require(tuple(np.ravel(posterior.get("coef", ()))) == model.coefficient_names, "covariates")

    # Only the copy of the posterior has every draw of each function.
    saved = {array.attrs["long_name"]: array for array in posterior.data_vars.values()}
    for label, numbers in written_terms(model).items():
        curves = saved[f"intercept + {label}"]
        positions = _positions(result, numbers[0], curves)
        values = curves.to_numpy().reshape(-1, len(numbers), positions.shape[1])
        for level, number in enumerate(numbers):
            found = term_values(problem, number, samples.functions[number], positions)
            found += values[:, level, :1] - found[:, :1]
            require_same(found, values[:, level], model.terms[number].name, version)


def _positions(result: Result, number: int, curves: xr.DataArray) -> Array:
    """Up to three axes have a grid, and more have a list of points."""
    axes = result.model.terms[number].axes
    if len(axes) > 3:
        lines = [each.values for name, each in curves.coords.items() if name not in curves.dims]
    else:
        grids = (curves[name].values for name in curves.dims[-len(axes) :])
        lines = [grid.ravel() for grid in np.meshgrid(*grids, indexing="ij")]
    return np.array(
        [
            axis.positions([axis.levels.index(each) for each in line] if axis.levels else line)
            for axis, line in zip(axes, lines, strict=True)
        ]
    )
