"""From a question's arguments to the settings and the population that it averages over."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.protocols import Array
from monoreg.survival.people import one_row_each

from .arrays import allocate, n_draws
from .columns import check_values, with_columns
from .exposures import has_exposure
from .population import Population
from .prediction import table_or_study
from .quantities import Prediction, Quantity
from .shifts import shifted_if_additive
from .stand_ins import stand_in
from .times import HORIZON, TIME, PerRow, per_row, with_times


def mean_draws(
    quantity: Quantity,
    values: Mapping[str, list[Any]],
    fixed: Mapping[str, Any],
    population: object,
    weights: PerRow,
    times: Mapping[str, PerRow],
    tolerance: float,
) -> Array:
    """Shape (draws, each column's values, ...), then any categories."""
    shape, which = tuple(map(len, values.values())), np.arange(n_draws(quantity.result))
    allocate((len(which), *shape), "Ask for fewer values.")
    settings = settings_table(quantity, values, fixed)
    rows = population_for(quantity, population, weights, times, settings)
    means = stand_in(rows, settings, rows.passes(len(settings)), tolerance).means(settings, which)
    return means.reshape(len(which), *shape, *means.shape[2:], order="F")


def settings_table(
    quantity: Quantity, values: Mapping[str, Any], fixed: Mapping[str, Any]
) -> pd.DataFrame:
    """Every combination of the listed values, beside the fixed ones. The first column varies
    fastest. Levels of `by` should come last, so that a tile of rows needs few terms."""
    shape = tuple(map(len, values.values()))
    grid = np.indices(shape).reshape(len(shape), math.prod(shape), order="F")
    varied = {
        column: pd.Series(listed).to_numpy()[picks]
        for (column, listed), picks in zip(values.items(), grid, strict=True)
    }
    settings = pd.DataFrame(varied | dict(fixed), index=range(math.prod(shape)))
    for column, own in settings.items():
        if column != HORIZON:
            check_values(quantity.result.model, str(column), own, quantity.extrapolate)
    return quantity.carried(settings)


def population_for(
    quantity: Quantity,
    population: object,
    weights: PerRow,
    times: Mapping[str, PerRow],
    settings: pd.DataFrame,
) -> Population:
    model = quantity.result.model
    competing = quantity.competing if isinstance(quantity, Prediction) else None
    own = table_or_study(model, population, competing)
    table = with_columns(with_times(model, own, **times), settings.iloc[0].to_dict())
    if weights is not None:
        shares = per_row(own, "weights", weights)
    elif times.get("horizon") is not None:
        shares = model.response.repeats if population is None else np.ones(len(table))
    else:
        shares = model.weights if population is None else _own_weights(model, table)
    if population is None and times.get("horizon") is not None:
        start = None if times.get("start") is None else table[TIME].to_numpy()
        shares = shares * one_row_each(model.response, start)
    if not shares.sum() > 0:
        raise InputError("The population's weights are all zero.")
    return shifted_if_additive(Population.pooled(quantity, table, shares, list(settings)), settings)


def _own_weights(model: Model, table: pd.DataFrame) -> Array:
    """A table's trials or person-time if it has them, or else 1 for each row."""
    if has_exposure(model) and all(name in table for name in model.offset_columns):
        return np.exp(model.design_for(table, extrapolate="flat", groups="none").offset)
    trials = model.response_part(table, "trials")
    return np.ones(len(table)) if trials is None else trials
