"""`monoreg.fit` as a method of a study."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.analysis.arrays import n_draws, slices, spread
from monoreg.api.fitting import fit
from monoreg.errors import ConvergenceWarning, InputError, suggestion
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices
from monoreg.registry import Kind, registry
from monoreg.results.result import Result
from monoreg.survival import hazards

from .design import Estimate, Task
from .timing import stopwatch

SCORED_DRAWS = 2000
BLOCK_ROWS = 2000
SET_BY_THE_STUDY = {"data", "seed", "n_jobs", "progress"}
COMPONENT_OPTIONS: dict[str, Kind] = {"likelihood": "likelihood", "prior": "prior", "moves": "move"}
_loaded: set[str] = set()


@frozen(init=False)
class Method:
    """Options of `monoreg.fit`. A `formula` or `likelihood` replaces the scenario's.

    It gives the posterior mean and equal-tailed intervals from up to 2,000 draws, and the
    probability that every axis is flat, `free` ones aside.
    """

    options: Mapping[str, Any]

    def __init__(self, **options: Any) -> None:
        known = [name for name in inspect.signature(fit).parameters if name not in SET_BY_THE_STUDY]
        for name in options:
            if name not in known:
                raise InputError(f"A method has no option {name!r}. {suggestion(name, known)}")
        for name in COMPONENT_OPTIONS.keys() & options.keys():
            options[name] = _components(COMPONENT_OPTIONS[name], options[name])
        self.__attrs_init__(options)

    def __call__(self, data: pd.DataFrame, task: Task) -> Estimate:
        options = {"formula": task.formula, "likelihood": task.likelihood, **self.options}
        options |= {"seed": task.seed, "n_jobs": 1, "progress": False}
        if (kind := repr([task.formula, task.likelihood, self.options])) not in _loaded:
            # A few sweeps load the libraries and compiled code, so that no replicate pays for it.
            brief: dict[str, Any] = {"chains": 1, "draws": 8, "max_sweeps": 16}
            with suppress(Exception):  # only the real fit may fail
                _quiet_fit(data, options | brief)
            _loaded.add(kind)
        elapsed = stopwatch()
        result = _quiet_fit(data, options)
        diagnostics = result.diagnostics
        seconds = elapsed()

        used = data.index.isin(result.model.data.index)
        value, lower, upper = np.ma.masked_all((3, len(data)))
        value[used], lower[used], upper[used] = _curve(result, task.level)
        return Estimate(
            value, lower, upper, _prob_flat(result), diagnostics.ess, diagnostics.converged, seconds
        )


def _quiet_fit(data: pd.DataFrame, options: Mapping[str, Any]) -> Result:
    """A study measures convergence, so it needs no warning of it."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit(data=data, **options)


def _components(kind: Kind, choice: Any) -> Any:
    """Names as instances, since workers do not know plugins that were registered by hand."""
    if isinstance(choice, str):
        return registry().create(kind, choice)
    if isinstance(choice, Mapping) and kind == "prior":
        return {term: _components(kind, prior) for term, prior in choice.items()}
    if isinstance(choice, Mapping):
        choice = list(choice.items())
    if isinstance(choice, list | tuple):
        return type(choice)(_components(kind, item) for item in choice)
    return choice


def _prob_flat(result: Result) -> float | None:
    """Along all axes that have a direction or a shape."""
    ranges = {}
    for number, term in enumerate(result.model.terms):
        pairs = enumerate(zip(term.domain.monotone, term.domain.shapes, strict=True))
        if own := {axis: (0.0, 1.0) for axis, (monotone, shape) in pairs if monotone or shape}:
            ranges[number] = own
    return float(result.problem.is_flat(result.samples, ranges).mean()) if ranges else None


def _curve(result: Result, level: float) -> Array:
    """The posterior mean and limits at each row, in memory that does not grow as draws x rows."""
    which = spread(n_draws(result), SCORED_DRAWS)
    tail = round((1 - level) / 2 * (len(which) - 1))
    blocks = []
    for rows in slices(len(result.model.data), BLOCK_ROWS):
        draws = _draws_at(result, rows, which).T.copy()
        draws.sort()  # several times as fast as np.quantile
        blocks.append([draws.mean(axis=1), draws[:, tail], draws[:, -1 - tail]])
    return np.concatenate(blocks, axis=1)


def _draws_at(result: Result, rows: slice, which: Indices) -> Array:
    """The intercept and the functions at some rows, with every other term at zero."""
    model = result.model
    design = model.design.take(rows)
    zero = model.encoder.standardization.apply(np.zeros_like(design.covariates))
    effects = tuple(slots._replace(multiplier=0 * slots.multiplier) for slots in design.effects)
    design = evolve(design, covariates=zero, offset=np.zeros_like(design.offset), effects=effects)
    if model.response.exit is not None:
        return hazards.log_hazard(result, design, model.response.exit[rows], which)
    return linear_predictor(result.problem, result.samples, design, which)
