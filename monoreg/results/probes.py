"""A few answers that are saved with a fit. A loaded fit must give them again, so that a change in
how a plugin or monoreg reads the file is an error and not a wrong curve."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from monoreg.errors import InputError
from monoreg.model.predictor import linear_predictor, term_values
from monoreg.protocols import Array

from .result import Result

_POINTS, _ROWS, _DRAWS, _BATCH = 32, 64, 8, 10_000
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71)
Probes = dict[str, Any]


def probes(result: Result) -> Probes:
    """By description. Format 2 fixes how each is computed."""
    found: Probes = {}
    for number, term in enumerate(result.model.terms):
        found[f"function {number}"] = _function(result, number)
        draws = result.samples.functions[number]
        for name, values in (
            result.problem.priors[number].hyperparameters(term.domain, draws).items()
        ):
            found[f"hyperparameter {name} of function {number}"] = np.mean(values, dtype=float)
    return found | _predictors(result)


def confirm(result: Result, saved: Mapping[str, Any], version: str) -> None:
    """A prior may come to report more or fewer hyperparameters."""
    for name, found in probes(result).items():
        if name in saved or not name.startswith("hyperparameter"):
            require_same(found, np.asarray(saved[name]), name, version)


def require_same(found: Array, saved: Array, name: str, version: str) -> None:
    size = np.abs(saved[np.isfinite(saved)]).max(initial=0.0)
    if found.shape != saved.shape or not np.allclose(found, saved, 1e-7, 1e-9 * size, True):
        raise InputError(
            f"Its draws and settings do not give back the answers that were saved ({name} "
            f"differs). It comes from monoreg {version}: use that version, and the same versions "
            "of any plugins."
        )


def _function(result: Result, number: int) -> Array:
    """For every draw, a weighted sum of its values at points scattered over the domain."""
    steps = np.arange(1.0, _POINTS + 1)
    n_axes = result.model.terms[number].domain.n_axes
    positions: Array = np.sqrt(_PRIMES[:n_axes])[:, None] * steps % 1
    positions[:, -1] = 1
    draws = result.samples.functions[number]
    batches = (draws.take(slice(first, first + _BATCH)) for first in range(0, len(draws), _BATCH))
    return np.concatenate(
        [term_values(result.problem, number, b, positions) @ steps for b in batches]
    )


def _predictors(result: Result) -> Probes:
    """Of some draws: at all the fitted rows, and at some of them encoded as new rows."""
    problem, samples, model = result.problem, result.samples, result.model
    which = _spread(int(np.prod(samples.shape)), _DRAWS)
    anew = model.design_for(model.data.iloc[_spread(len(model.data), _ROWS)], extrapolate="flat")
    fitted = linear_predictor(problem, samples, model.design, which)
    blocks = np.add.reduceat(fitted, _spread(fitted.shape[1], _ROWS), axis=1)
    eta = linear_predictor(problem, samples, anew, which)
    parameters = np.concatenate(list(samples.parameters))[which]
    with np.errstate(all="ignore"):
        means = np.asarray(model.likelihood.mean(eta, parameters), float)
    return {"fitted rows": blocks, "new rows": eta, "means": means}


def _spread(size: int, most: int) -> Any:
    return np.arange(0, size, -(-size // most))
