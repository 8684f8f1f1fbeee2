"""The share of a population's events that an exposure accounts for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.designs.sets import Sets
from monoreg.errors import InputError
from monoreg.model.predictor import linear_predictor
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices
from monoreg.protocols.link import link_of
from monoreg.results.result import Result
from monoreg.survival.fitted import expected_counts

from .arrays import TILE_VALUES, labelled, parameters, pick_draws, slices
from .averaging import mean_draws
from .captions import conditions, described, equations
from .columns import check_values, with_columns
from .contribution import Contribution
from .effects import compared_value, require_column, require_within_strata, standardized
from .outcome import is_measured
from .stand_ins import TOLERANCE
from .times import PerRow, with_times

if TYPE_CHECKING:
    import xarray as xr

_NAME = "attributable fraction"
_MOST_VALUES, _FEWEST_DRAWS = 100_000_000, 250
"""Draws x rows over the cases, and the draws of each chain that are kept even so."""


def attributable(
    result: Result,
    column: str,
    reference: Any = None,
    *,
    case_control: bool = False,
    population: object = None,
    weights: PerRow = None,
    horizon: PerRow = None,
    start: PerRow = None,
    at_time: PerRow = None,
    competing: Result | None = None,
    extrapolate: Extrapolate = "error",
    tolerance: float = TOLERANCE,
) -> xr.DataArray:
    """The share by which the mean risk or rate would fall if every row had `column` at `reference`.

    `reference` is as in `contrast`, and the other arguments as in `standardize`. For matched sets,
    and with `case_control`, it is 1 less the mean over the cases of 1 / ratio (Bruzzi and others,
    "Estimating the population attributable risk for multiple risk factors using case-control
    data"). An odds ratio then stands for a risk ratio, as it does if the outcome is rare.
    """
    model = result.model
    require_column(model, column)
    require_within_strata(model, column)
    if is_measured(model) or model.likelihood.effect.mean == "mean" or model.likelihood.categories:
        raise InputError(
            f"An attributable fraction is a share of events; {model.response.label!r} has none. "
            f"Compare standardize() with standardize({{{column!r}: value}})."
        )
    reference = compared_value(model, column, reference)
    against = f"against {equations({column: reference})}"
    times = {"at_time": at_time, "start": start, "horizon": horizon}
    if case_control or model.response.is_conditional:
        given = times | {"population": population, "weights": weights, "competing": competing}
        for name in (name for name, value in given.items() if value is not None):
            raise InputError(f"In this design the mean is over the cases, so leave out {name}=.")
        picked, fractions = _over_cases(result, column, reference, extrapolate)
        details = ["over the study's cases"]
    else:
        quantity = standardized(result, horizon, competing, extrapolate, [column])
        as_it_is, removed = (
            mean_draws(quantity, {}, fixed, population, weights, times, tolerance)
            for fixed in ({}, {column: reference})
        )
        picked, fractions = pick_draws(result), 1 - removed / as_it_is
        rows = "the study's rows" if population is None else "the population"
        details = [f"of the {quantity.name} over {rows}", *conditions(quantity, {}, times)]
    about = described(_NAME, against, *details, reference=reference)
    return labelled(fractions, picked, {}, _NAME, **about)


def _over_cases(
    result: Result, column: str, reference: Any, extrapolate: Extrapolate
) -> tuple[Indices, Array]:
    model = result.model
    if not model.response.is_conditional and link_of(model.likelihood) != "logit":
        raise InputError("case_control=True takes a yes/no or prop() outcome with the logit link.")
    check_values(model, column, [reference], extrapolate)
    picked = pick_draws(
        result, max(_MOST_VALUES // len(model.data) // result.samples.shape[0], _FEWEST_DRAWS)
    )
    tables = result.imputed or [result]
    own = pick_draws(tables[0], picked.shape[1]).ravel()
    fractions = [_fractions(each, column, reference, extrapolate, own) for each in tables]
    return picked, np.concatenate(fractions)


def _fractions(
    result: Result, column: str, reference: Any, extrapolate: Extrapolate, which: Indices
) -> Array:
    """The cases are those that each draw expects, so that their exposure is uncertain too."""
    model, response = result.model, result.model.response
    table = with_times(model, model.data, at_time=response.exit, start=None, horizon=None)
    effect = Contribution(result, (column,), extrapolate)
    observed, removed = map(effect.rows, [table, with_columns(table, {column: reference})])
    sets = Sets.of(model.likelihood, response) if response.in_sets else None
    fractions = np.empty(len(which))
    for part in slices(len(which), TILE_VALUES // len(model.data)):
        eta = linear_predictor(result.problem, result.samples, model.design, which[part])
        spared = np.exp(effect.values(removed, which[part]) - effect.values(observed, which[part]))
        if response.in_risk_sets:
            cases = response.repeats * expected_counts(result, model.design, which[part])
        elif sets is None:
            cases = model.weights * model.likelihood.mean(eta, parameters(result, which[part]))
        else:
            cases = sets.weights * [sets.expected(each)[0] for each in eta[:, sets.order]]
            spared = spared[:, sets.order]
        fractions[part] = 1 - np.average(spared, axis=1, weights=cases)
    return fractions
