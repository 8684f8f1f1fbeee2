"""One value per draw and row of the study: log-likelihoods and replicated outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from . import hazards
from .arrays import allocate, labelled, parameters, pick_draws, row_labels, slices
from .captions import described
from .groups import in_words
from .times import is_survival

if TYPE_CHECKING:
    import xarray as xr

_REMEDY = "Keep fewer draws with draws=."
_CHUNK_VALUES = 2**21


def log_likelihood(result: Result, *, draws: int | None = None) -> xr.DataArray:
    """The log density of each row's observed outcome: (chain, draw, obs)."""
    model, picked = result.model, pick_draws(result, draws)
    out = allocate((picked.size, len(model.data)), _REMEDY)
    for part in slices(picked.size, _CHUNK_VALUES // len(model.data)):
        which = picked.ravel()[part]
        if is_survival(model):
            out[part] = hazards.pointwise_log_likelihood(result, which)
        else:
            eta = linear_predictor(result.problem, result.samples, model.design, which)
            out[part] = model.likelihood.log_density(model.response, eta, parameters(result, which))
    obs = {"obs": row_labels(model.data.index)}
    return labelled(out, picked, obs, "log_likelihood", **_about(model, "log density"))


def posterior_predictive(
    result: Result, *, seed: int | None = None, draws: int | None = None
) -> xr.Dataset:
    """New outcomes for the study's rows: "y", or for `Surv` "exit" and "event".

    Each is (chain, draw, obs). Without a `seed`, the fit's own fixes them.
    """
    import xarray as xr

    model, picked = result.model, pick_draws(result, draws)
    try:
        rng = np.random.default_rng([result.seed if seed is None else seed, 1])
    except (TypeError, ValueError):
        raise InputError(f"seed= must be a whole number of at least 0, not {seed!r}.") from None
    names = ("exit", "event") if is_survival(model) else ("y",)
    out = allocate((len(names), picked.size, len(model.data)), _REMEDY)
    for part in slices(picked.size, _CHUNK_VALUES // len(model.data)):
        out[:, part] = _replicate(result, picked.ravel()[part], rng)
    obs = {"obs": row_labels(model.data.index)}
    about = _about(model, f"replicate of {model.response.label}")
    pairs = zip(names, out, strict=True)
    return xr.Dataset(
        {name: labelled(values, picked, obs, name, **about) for name, values in pairs}
    )


def _about(model: Model, scale: str) -> dict[str, Any]:
    return described(scale, *in_words(model, range(len(model.encoder.random_effects)), ""))


def _replicate(result: Result, which: Indices, rng: np.random.Generator) -> Array:
    model = result.model
    if is_survival(model):
        return np.array(hazards.simulate(result, which, rng))
    eta = linear_predictor(result.problem, result.samples, model.design, which)
    pairs = zip(eta, parameters(result, which), strict=True)
    return np.array([[model.likelihood.simulate(model.response, *pair, rng).y for pair in pairs]])
