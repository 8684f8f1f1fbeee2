"""The baseline of a hazard model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from monoreg.errors import InputError
from monoreg.results.result import Result
from monoreg.survival.times import follow_up, integral

from .arrays import labelled
from .hazards import require_followed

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
    cuts, logs = result.model.likelihood.baseline(samples.parameters)
    if times is None:
        times = np.append(cuts[(cuts > entry.min()) & (cuts < exit.max())], exit.max())
    stop = np.array(times, dtype=float).ravel()
    if not (stop >= 0).all():
        raise InputError(f"times must be at least 0, not {stop.min():g}.")
    start = np.minimum(entry.min(), stop)
    require_followed(result, np.full_like(stop, entry.min()), stop)
    hazards = np.concatenate(np.exp(logs + samples.coefficients[..., :1]))
    every = np.arange(len(hazards)).reshape(samples.shape)
    values = integral(cuts, hazards, start, stop)
    return labelled(values, every, {"time": stop}, "baseline cumulative hazard")
