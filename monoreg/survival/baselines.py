"""The baseline of a hazard model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from monoreg.analysis.arrays import allocate, labelled, parameters, pick_draws
from monoreg.analysis.captions import described
from monoreg.analysis.groups import groups_in_words
from monoreg.errors import InputError
from monoreg.formula.frames import widened
from monoreg.protocols import Array
from monoreg.results.result import Result

from .densities import integrated
from .pieces import Pieces
from .risks import require_followed
from .times import follow_up

if TYPE_CHECKING:
    import xarray as xr


def baseline_cumulative_hazard(result: Result, times: ArrayLike | None = None) -> xr.DataArray:
    """The cumulative hazard at the low-risk end of every axis and at mean covariates.

    It is counted from the first entry, and has the dimensions (chain, draw, time), and then
    "stratum" under `strata()`. By default `times` holds the ends of the baseline's pieces.
    """
    response = result.model.response
    if response.kind != "surv" or response.clock_is_baseline:
        raise InputError(
            "A baseline belongs to a Surv() outcome with no clock axis. With a clock, the hazard "
            "over time is part of the function: use predict(new, at_time=) or horizon=."
        )
    entry, exit = follow_up(response)
    every = pick_draws(result)
    own = parameters(result, every.ravel())
    cuts, logs = result.model.likelihood.baseline(own)
    if times is None:
        times = np.union1d(cuts[(cuts > entry.min()) & (cuts < exit.max())], exit.max())
    stop = widened(times).ravel()
    if not (stop >= 0).all():
        raise InputError(f"times must be at least 0, not {stop.min():g}.")
    start = np.minimum(entry.min(), stop)
    require_followed(result, np.full_like(stop, entry.min()), stop)
    eta, labels = _level(result).reshape(-1, 1), {"time": stop}
    if response.strata is None:
        values = integrated(result.model, start, stop, np.tile(eta, len(stop)), own)
    else:
        labels["stratum"] = np.array(response.stratum_labels)
        at, strata = np.indices(shape := (len(stop), len(labels["stratum"]))).reshape(2, -1)
        values = allocate((len(eta), *shape), "Ask for fewer times.")
        values.flat[:] = Pieces(cuts).integral(np.exp(eta + logs), start[at], stop[at], strata)
    name = "baseline cumulative hazard"
    typical = groups_in_words(result.model, (), "in a typical {}")
    about = described(name, "at the low-risk end of each axis and at mean covariates", *typical)
    return labelled(values, every, labels, name, **about)


def _level(result: Result) -> Array:
    """The intercept, with each covariate and smooth at its mean."""
    model = result.model
    means = np.average(model.design.covariates, axis=1, weights=model.weights)
    level = result.samples.coefficients @ np.r_[1, means]
    for number in range(len(model.encoder.random_effects), len(model.gaussian_terms)):
        (place, multiplier), effects = model.design.effects[number], result.samples.effects[number]
        totals = np.bincount(place.ravel(), (multiplier * model.weights).ravel(), effects.shape[-1])
        level = level + effects @ totals / model.weights.sum()
    return level
