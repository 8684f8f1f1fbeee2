"""One value per draw and row of the study: log-likelihoods and replicated outcomes."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.designs.sets import Sets
from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result
from monoreg.survival.fitted import pointwise_log_likelihood, simulate

from .arrays import allocate, labelled, parameters, pick_draws, row_labels, slices
from .captions import described
from .groups import groups_in_words
from .times import is_survival

if TYPE_CHECKING:
    import xarray as xr

_REMEDY = "Keep fewer draws with draws=."
_CHUNK_VALUES = 2**21


def log_likelihood(result: Result, *, draws: int | None = None) -> xr.DataArray:
    """The log density of each row's observed outcome: (chain, draw, obs).

    Under `strata()` each matched set is one observation, labelled by its first row. A row with a
    frequency is repeated. The chains of an imputed table get that table's rows.

    `draws` keeps only so many of each chain. Sampling weights are ignored. Coarse times give log
    probabilities, which cannot be compared with the log densities of exact times.
    """
    picked, tables = pick_draws(result, draws), _tables(result, draws)
    units = [unit_rows(table.model) for table in tables]
    _require_equally_many(units)
    out = allocate((len(tables), picked.size // len(tables), len(units[0])), _REMEDY)
    for table, own in zip(tables, out, strict=True):
        which = pick_draws(table, draws).ravel()
        for part in slices(len(which), _CHUNK_VALUES // len(table.model.data)):
            own[part] = log_densities(table, which[part])
    obs = {"obs": _labels(result, tables[0])[units[0]]}
    about = _about(result.model, "log density")
    return labelled(out.reshape(picked.size, -1), picked, obs, "log_likelihood", **about)


def posterior_predictive(
    result: Result, *, seed: int | None = None, draws: int | None = None
) -> xr.Dataset:
    """New outcomes for the study's rows: "y", or for `Surv` "exit" and "event".

    Each is (chain, draw, obs). Without a `seed`, the fit's own fixes them. A matched set keeps its
    number of events. Frequencies and imputed tables are as in `log_likelihood`.

    A censored row keeps its censoring time, and a row with an event gets a later one from the
    Kaplan-Meier estimate of censoring. Where events lie in intervals, a new one is reported at the
    next end of any interval.
    """
    import xarray as xr

    model, picked, tables = result.model, pick_draws(result, draws), _tables(result, draws)
    try:
        rng = np.random.default_rng([result.seed if seed is None else seed, 1])
    except (TypeError, ValueError):
        raise InputError(f"seed= must be a whole number of at least 0, not {seed!r}.") from None
    _require_equally_many([table.model.data for table in tables])
    names, rows = ("exit", "event") if is_survival(model) else ("y",), len(tables[0].model.data)
    out = allocate((len(names), len(tables), picked.size // len(tables), rows), _REMEDY)
    for number, table in enumerate(tables):
        which = pick_draws(table, draws).ravel()
        for part in slices(len(which), _CHUNK_VALUES // rows):
            out[:, number, part] = replicates(table, which[part], rng)
    obs = {"obs": _labels(result, tables[0])}
    about = _about(model, f"replicate of {model.response.label}")
    pairs = zip(names, out.reshape(len(names), picked.size, rows), strict=True)
    return xr.Dataset(
        {name: labelled(values, picked, obs, name, **about) for name, values in pairs}
    )


def _tables(result: Result, draws: int | None) -> list[Result]:
    """The fit to each table, with each row as often as its frequency says."""
    tables = list(result.imputed or [result])
    if result.model.response.frequency is None:
        return tables
    remedy = f"{_REMEDY} Rows are repeated as frequency= says."
    allocate((pick_draws(result, draws).size, round(result.model.response.copies.sum())), remedy)
    return [each.on(each.model.repeated) for each in tables]


def _require_equally_many(observations: Sequence[Sized]) -> None:
    if len(set(map(len, observations))) > 1:
        raise InputError(
            "The imputed tables have different numbers of observations. Ask each of fit.imputed."
        )


def _labels(result: Result, table: Result) -> Any:
    index = table.model.data.index
    return row_labels(index.droplevel(0) if result.imputed else index)


def unit_rows(model: Model) -> Indices:
    """The first row of each independent unit of the likelihood: a matched set, or a row."""
    if not model.response.in_sets:
        return np.arange(len(model.data))
    sets = Sets.of(model.likelihood, model.response)
    return sets.order[sets.starts]


def unit_density(model: Model) -> Callable[[Array, Array], Array]:
    """From predictors (draws, rows) and parameters to log densities (draws, units)."""
    if not model.response.in_sets:
        return partial(model.likelihood.log_density, model.response)
    sets = Sets.of(model.likelihood, model.response)
    return lambda eta, _: sets.log_density(eta[:, sets.order])


def log_densities(result: Result, which: Indices) -> Array:
    """Shape (draws, units), without any weights."""
    if is_survival(result.model):
        return pointwise_log_likelihood(result, which)
    eta = linear_predictor(result.problem, result.samples, result.model.design, which)
    return unit_density(result.model)(eta, parameters(result, which))


def _about(model: Model, scale: str) -> dict[str, Any]:
    return described(scale, *groups_in_words(model, range(len(model.encoder.random_effects)), ""))


def replicates(result: Result, which: Indices, rng: np.random.Generator) -> Array:
    model = result.model
    if is_survival(model):
        return np.array(simulate(result, which, rng))
    eta = linear_predictor(result.problem, result.samples, model.design, which)
    if model.response.in_sets:
        sets, out = Sets.of(model.likelihood, model.response), np.zeros((1, *eta.shape))
        out[0][:, sets.order] = [sets.simulate(each, rng) for each in eta[:, sets.order]]
        return out
    pairs = zip(eta, parameters(result, which), strict=True)
    return np.array([[model.likelihood.simulate(model.response, *pair, rng).y for pair in pairs]])
