"""How each row pulls on the fit: two derivatives of its log-likelihood."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from monoreg.designs.sets import Sets
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result
from monoreg.survival.residuals import periods_of

from ..arrays import n_draws, parameters, slices, spread
from ..columns import all_places
from ..times import is_survival

DRAWS, BLOCK, _PERIODS = 16, 2**14, 6


class Scores(NamedTuple):
    """At the posterior mean, per unit of the link scale, for pieces of rows."""

    rows: Indices
    slope: Array
    information: Array
    time: Array
    repeats: Array
    """What each piece counts for. The slope and the information include it."""

    @property
    def padded(self) -> Array:
        """The information, raised so that one event where few are expected is no outlier."""
        floor = min(self.information.sum() / self.repeats.sum(), 0.1)
        return self.information + floor * self.repeats


def scores_of(result: Result) -> Scores:
    if not is_survival(result.model):
        return _row_scores(result)
    axes = (place.axis for place in all_places(result.model))
    return _survival_scores(result, any(axis.clock and axis.direction != "free" for axis in axes))


def _row_scores(result: Result) -> Scores:
    model, which = result.model, spread(n_draws(result), DRAWS)
    count, step = len(model.data), 1e-3
    blocks = (model.design.take(part) for part in slices(count, BLOCK))
    eta = np.concatenate(
        [linear_predictor(result.problem, result.samples, b, which).mean(axis=0) for b in blocks]
    )
    unit, repeats = result.problem.unit, model.response.repeats
    if model.response.in_sets:
        sets, (slope, information) = Sets.of(model.likelihood, model.response), np.zeros((2, count))
        slope[sets.order], information[sets.order] = sets.derivatives(eta[sets.order])
        return Scores(
            np.arange(count), slope * unit, information * unit**2, np.zeros(count), repeats
        )
    own = np.median(parameters(result, which), axis=0)
    below, at, above = (
        repeats * model.likelihood.log_density(model.response, eta + move * unit, own)
        for move in (-step, 0.0, step)
    )
    information = np.maximum((2 * at - below - above) / step**2, 0.0)
    return Scores(
        np.arange(count), (above - below) / (2 * step), information, np.zeros(count), repeats
    )


def _survival_scores(result: Result, split: bool) -> Scores:
    """Observed less expected events. To follow a clock, follow-up is `split` into periods."""
    rows, _, time, observed, information, _ = periods_of(result, _PERIODS if split else 1)
    unit, repeats = result.problem.unit, result.model.response.repeats[rows]
    slope = repeats * (observed - information)
    return Scores(rows, slope * unit, repeats * information * unit**2, time, repeats)
