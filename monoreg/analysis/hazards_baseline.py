"""The baseline of a hazard model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from monoreg.errors import InputError
from monoreg.formula.frames import widened
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.survival.times import follow_up

from .arrays import labelled, parameters, pick_draws
from .captions import described
from .groups import in_words
from .hazards import integrated, require_followed

if TYPE_CHECKING:
    import xarray as xr


def baseline_cumulative_hazard(result: Result, times: ArrayLike | None = None) -> xr.DataArray:
    """The cumulative hazard at the low-risk end of every axis and at mean covariates.

    It is counted from the first entry, and has the dimensions (chain, draw, time). By default
    `times` holds the ends of the baseline's pieces.
    """
    response, samples = result.model.response, result.samples
    if response.kind != "surv" or response.clocked:
        raise InputError(
            "A baseline belongs to a Surv() outcome with no clock axis. With a clock, the hazard "
            "over time is part of the function: use predict(new, at_time=) or horizon=."
        )
    entry, exit = follow_up(response)
    cuts, _ = result.model.likelihood.baseline(samples.parameters)
    if times is None:
        times = np.append(cuts[(cuts > entry.min()) & (cuts < exit.max())], exit.max())
    stop = widened(times).ravel()
    if not (stop >= 0).all():
        raise InputError(f"times must be at least 0, not {stop.min():g}.")
    start = np.minimum(entry.min(), stop)
    require_followed(result, np.full_like(stop, entry.min()), stop)
    every = pick_draws(result)
    eta = np.tile(_level(result).reshape(-1, 1), len(stop))
    values = integrated(result.model, start, stop, eta, parameters(result, every.ravel()))
    name = "baseline cumulative hazard"
    typical = in_words(result.model, (), "in a typical {}")
    about = described(name, "at the low-risk end of each axis and at mean covariates", *typical)
    return labelled(values * (stop > start), every, {"time": stop}, name, **about)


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
