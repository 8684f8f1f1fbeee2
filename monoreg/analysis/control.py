"""How much measurements scatter in a control group."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from monoreg.errors import InputError
from monoreg.model import Axis
from monoreg.protocols import Array, link_of
from monoreg.results.result import Result

from .arrays import n_draws, parameters, spread
from .columns import is_numeric
from .groups import unseen_sd
from .levels import rows_in

_ROWS = 64


def shifted_by_sds(
    result: Result, axis: Axis, dose: Any, group: Mapping[str, Any], mean: Array, sds: Array
) -> Array:
    """Each draw's `mean` at a dose, moved on the link scale by so many of the SDs there.

    The SD is that of subjects who share their covariates, so it includes any random effects.
    """
    model, which, link = result.model, np.arange(n_draws(result)), link_of(result.model.likelihood)
    rows = np.flatnonzero(rows_in(model, group))
    for name, value in group.items():
        if (is_given := model.data[name].iloc[rows].to_numpy() == value).any():
            rows = rows[is_given]
    column = model.data[axis.column].iloc[rows]
    doses = column.to_numpy(float) if is_numeric(column) else axis.numbers(column)
    distance = abs(doses - axis.numbers([dose]))
    rows = rows[distance == distance.min()]
    rows = rows[spread(len(rows), _ROWS)]

    own = None
    if link in ("identity", "log"):
        eta = np.repeat((np.log(mean) if link == "log" else mean)[:, None], len(rows), axis=1)
        own = model.likelihood.sd(model.response.take(rows), eta, parameters(result, which))
    if own is None:
        raise InputError(
            f"sd= needs the SD of single measurements, which the {type(model.likelihood).__name__} "
            f"likelihood does not give for {model.response.label!r}. Give another benchmark."
        )
    variance = np.square(own) * np.ones_like(eta)
    if model.encoder.random_effects:
        design = model.design_for(model.data.iloc[rows], groups="none")
        variance += unseen_sd(result, design, which) ** 2
    shift = sds * np.sqrt(variance.mean(axis=1))
    return mean * np.exp(shift) if link == "log" else mean + shift
