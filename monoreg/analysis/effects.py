"""How large an effect is: contrasts, and means standardised to a population."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from monoreg.errors import InputError
from monoreg.model import Model, as_frame
from monoreg.model.stratified import varies_within
from monoreg.model.structures import Extrapolate
from monoreg.results.result import Result
from monoreg.survival.people import has_split_rows

from .arrays import as_typed, labelled, pick_draws
from .averaging import mean_draws
from .captions import conditions, described, effect_scale, equations
from .columns import low_risk_end, places, require_predictor
from .contribution import Contribution
from .exposures import has_exposure
from .groups import named_terms
from .levels import unfixed_levels
from .prediction import category_labels
from .quantities import Prediction, Scale
from .spans import usual_values
from .stand_ins import TOLERANCE
from .times import (
    HORIZON,
    PerRow,
    curve_times,
    listed_horizons,
    refuse_baseline_time,
)

if TYPE_CHECKING:
    import xarray as xr


def contrast(
    result: Result,
    column: str,
    at: Any = None,
    reference: Any = None,
    *,
    given: Mapping[str, Any] | None = None,
    along: Mapping[str, Any] | None = None,
    population: object = None,
    weights: PerRow = None,
    at_time: PerRow = None,
    extrapolate: Extrapolate = "error",
    tolerance: float = TOLERANCE,
) -> xr.DataArray:
    """The rate, odds or hazard ratio, or the difference in means, of `at` against `reference`.

    Where the effect depends on other columns, those left open are averaged on the link scale, so a
    ratio is a weighted geometric mean of the rows' ratios. With random effects it holds within a
    group: under a random slope, one whose effects are 0. An offset that reads the column counts,
    except for the exposure of counts. The arguments not listed are those of `standardize`.

    Args:
        column: That of an axis, a covariate, a spline or a smooth.
        at: Values in the column's own units. By default, every level or a dozen values that span
            the data. For a clock they are the values that it has reached.
        reference: By default the low-risk end, or a covariate's reference level or lowest value.
        given: Values at which to fix other columns, by name.
        along: Lists of values of other columns, by name. There is an answer at each.
        at_time: For `Surv`, the time at which other clocks stand. By default, the start.
    """
    model = result.model
    require_predictor(model, column)
    refuse_baseline_time(model, column)
    require_within_strata(model, column)
    at = _as_list(column, usual_values(model, column) if at is None else at)
    reference = compared_value(model, column, reference)
    fixed = fixed_values(model, given, [column])
    groups = _listed(model, along, "along= takes values by column, as in along={'age': [50, 60]}.")
    for name in groups.keys() & {column, *fixed}:
        raise InputError(f"{name!r} already has its values. Take it out of along=.")
    groups |= unfixed_levels(model, [column, *groups], {column: at, **fixed, **groups})
    quantity = Contribution(result, (column,), extrapolate, held=(*fixed, *groups))
    values = {column: [*at, reference], **groups}
    times = {"at_time": at_time}
    means = mean_draws(quantity, values, fixed, population, weights, times, tolerance)
    change, effect = means[:, :-1] - means[:, -1:], model.likelihood.effect
    with np.errstate(over="ignore"):
        change = np.exp(change) if effect.is_ratio else change
    labels = {column: at, **groups}
    against = f"against {equations({column: reference})}"
    about = described(
        effect_scale(model), against, *conditions(quantity, fixed, times), reference=reference
    )
    return labelled(change, pick_draws(result), labels, effect.name, **about)


def standardize(
    result: Result,
    values: Mapping[str, Any] | None = None,
    *,
    population: object = None,
    weights: PerRow = None,
    horizon: PerRow = None,
    start: PerRow = None,
    at_time: PerRow = None,
    competing: Result | None = None,
    extrapolate: Extrapolate = "error",
    tolerance: float = TOLERANCE,
) -> xr.DataArray:
    """The mean risk, rate or outcome if every row had each combination of `values`.

    Each level of `by` is standardised to the whole population, so the levels are comparable. Random
    effects are averaged over their law, unless `values` names a group. The times, `competing` and
    `extrapolate` are those of `predict`. A list of horizons that is not one for each row gives
    `risk_curve`.

    Args:
        values: A value or a list of them, by column. The rows keep their other columns.
        population: A table to average over, in place of the study's rows.
        weights: A column's name, or a number for each row. By default rows count by their trials,
            exposure or time at risk, and for the risk of `Surv` as persons, times any frequencies
            and sampling weights. A population without such columns counts equally. A pandas Series,
            a dict or an xarray with a coordinate is matched to the rows by label, as it is for the
            times, and anything else by position.
        tolerance: Where the rows are very many, a reweighted subset stands in for them, with an
            error of at most this many posterior standard deviations. The default is the Monte Carlo
            error of 2,500 independent draws, and 0 uses every row.
    """
    count = len(result.model.data if population is None else as_frame(population))
    is_curve = isinstance(horizon, list | tuple | range | np.ndarray) and np.ndim(horizon) == 1
    times = {"at_time": at_time, "start": start, "horizon": horizon}
    horizons = horizon if is_curve and np.size(horizon) not in (1, count) else None  # type: ignore[arg-type]
    return _standardize(
        result, values, population, weights, times, horizons, competing, extrapolate, tolerance
    )


def risk_curve(
    result: Result,
    values: Mapping[str, Any] | None = None,
    horizons: ArrayLike | None = None,
    *,
    start: PerRow = None,
    competing: Result | None = None,
    population: object = None,
    weights: PerRow = None,
    extrapolate: Extrapolate = "error",
    tolerance: float = TOLERANCE,
) -> xr.DataArray:
    """The risk of `standardize` over each of `horizons`, which are the last dimension.

    It is the net risk, or with `competing` the cumulative incidence. By default the horizons run
    from 0 to the end of follow-up, and the risk starts where everyone's follow-up does. The other
    arguments are those of `standardize`.
    """
    start, horizons = curve_times(result, competing, start, horizons, population is None)
    times = {"start": start}
    return _standardize(
        result, values, population, weights, times, horizons, competing, extrapolate, tolerance
    )


def _standardize(
    result: Result,
    values: Mapping[str, Any] | None,
    population: object,
    weights: PerRow,
    times: Mapping[str, PerRow],
    horizons: Any,
    competing: Result | None,
    extrapolate: Extrapolate,
    tolerance: float,
) -> xr.DataArray:
    model = result.model
    chosen = _listed(
        model, values, "Give the values by column, as in standardize({'dose': [0, 10]})."
    )
    for column in chosen:
        require_column(model, column)
    chosen |= unfixed_levels(model, list(chosen), chosen)
    curve = [] if horizons is None else listed_horizons(horizons)
    asked = {**times, "horizon": max(curve)} if curve else times
    quantity = standardized(result, asked["horizon"], competing, extrapolate, chosen)
    varied = chosen | ({HORIZON: curve} if curve else {})
    means = mean_draws(quantity, varied, {}, population, weights, asked, tolerance)
    last = {"horizon": curve} if curve else category_labels(quantity)
    labels = [*chosen.items(), *last.items()]
    is_split = asked["horizon"] is not None and has_split_rows(model.response)
    own = "the study's people" if is_split else "the study's rows"
    rows = own if population is None else "the population"
    told = {**times, "horizon": "each horizon"} if curve else times
    about = described(quantity.long_name, f"over {rows}", *conditions(quantity, {}, told))
    return labelled(means, pick_draws(result), labels, quantity.name, **about)


def standardized(
    result: Result,
    horizon: PerRow,
    competing: Result | None,
    extrapolate: Extrapolate,
    set_columns: Collection[str],
) -> Prediction:
    """What `standardize` averages. Exposure is in the weights, so counts become rates."""
    to_horizon = horizon is not None
    is_rate = has_exposure(result.model) and not to_horizon
    scale: Scale = "rate" if is_rate else "response"
    own = named_terms(result.model, set_columns)
    return Prediction(result, scale, to_horizon, competing, extrapolate, own=own, unseen="error")


def compared_value(model: Model, column: str, reference: Any) -> Any:
    if reference is None:
        found = places(model, column)
        reference = low_risk_end(found[0].axis) if found else usual_values(model, column)[0]
    return single("reference", reference)


def require_within_strata(model: Model, column: str) -> None:
    """Refuse a column whose own effect is part of each stratum's level."""
    strata, spec = model.response.strata, model.encoder.formula.strata
    if strata is None or spec is None or any(place.axis.clock for place in places(model, column)):
        return
    if not varies_within(strata, pd.factorize(model.data[column])[0]):
        raise InputError(
            f"{column!r} is constant within every stratum of {spec.label}, so the fit has no "
            f"{model.likelihood.effect.name} for it. Name it in given= or along= instead."
        )


def require_column(model: Model, column: str) -> None:
    """Refuse what cannot be set in every row."""
    require_predictor(model, column)
    if column not in model.predictors():
        raise InputError(f"{column!r} is the time of Surv(). Choose it with at_time= or start=.")


def fixed_values(
    model: Model, given: Mapping[str, Any] | None, varied: list[str]
) -> dict[str, Any]:
    given = _by_column(given, "given= must name a value by column, as in given={'age': 60}.")
    for column in given:
        require_predictor(model, column)
        if column in varied:
            raise InputError(f"{column!r} is what the question varies. Take it out of given=.")
    return {name: single(f"given[{name!r}]", value) for name, value in given.items()}


def _listed(model: Model, values: object, advice: str) -> dict[str, list[Any]]:
    for column in (given := _by_column(values, advice)):
        require_predictor(model, column)
    return {column: _as_list(column, listed) for column, listed in given.items()}


def _by_column(values: object, advice: str) -> dict[str, Any]:
    if not isinstance(values, Mapping | pd.Series | None):
        raise InputError(advice)
    return {} if values is None else dict(values)


def single(name: str, value: Any) -> Any:
    if np.ndim(value) != 0 or pd.isna(plain := as_typed(value)[()]):
        raise InputError(f"{name} must be one value, not {value!r}.")
    return plain


def _as_list(column: str, values: Any) -> list[Any]:
    listed = np.atleast_1d(as_typed(values))
    if listed.ndim != 1 or not len(listed) or pd.isna(listed).any():
        raise InputError(f"Give one value of {column!r} or a list of them, not {values!r}.")
    return listed.tolist()
