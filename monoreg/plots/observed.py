"""The data as points that can be set beside a curve.

Rows are pooled by value, or in bins. Crude means would differ from a standardised curve wherever
there is confounding, so each point departs from the curve as its rows depart from their fitted
values: by observed over expected for a rate, by the odds ratio for a risk, or else by the
difference. With no other column in the model, the points are the crude means.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from attrs import frozen

from monoreg.analysis import hazards
from monoreg.analysis.arrays import n_draws, slices, spread
from monoreg.analysis.columns import rows_in
from monoreg.analysis.exposures import has_exposure
from monoreg.analysis.groups import unseen_sd
from monoreg.analysis.quantities import mean_over_groups
from monoreg.analysis.spans import is_adjusted, knots_along, raw_values
from monoreg.analysis.times import is_survival
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.survival.times import follow_up

_MOST_VALUES, _BINS, _DRAWS, _FEWEST_DRAWS, _BUDGET = 40, 20, 200, 8, 4_000_000


@frozen(eq=False)
class Observed:
    result: Result
    outcomes: Array
    """Shape (rows, categories), with one column for an outcome that has none."""
    expected: Array
    """The posterior mean of the same."""

    @classmethod
    def of(cls, result: Result) -> Observed:
        model, y = result.model, result.model.response.y[:, None]
        is_costly = model.response.clocked or model.encoder.random_effects
        count = _FEWEST_DRAWS * 4 if is_costly else _DRAWS
        which = spread(n_draws(result), max(_FEWEST_DRAWS, min(count, _BUDGET // len(y))))
        total = np.zeros((len(y), len(model.likelihood.categories) or 1))
        # A group's own effect would hide how its rows depart from the curve.
        design = model.design_for(groups="none") if model.encoder.random_effects else model.design
        for part in slices(len(which), 2**18 // len(y)):
            if is_survival(model):
                times = follow_up(model.response)
                means = hazards.cumulative_hazard(result, model.design, *times, which[part])
            else:
                eta = linear_predictor(result.problem, result.samples, design, which[part])
                sd = unseen_sd(result, design, which[part]) if design.unseen else None
                means = mean_over_groups(result, eta, sd, which[part])
            total += means.sum(axis=0).reshape(total.shape)
        if model.response.trials is not None:
            total *= model.response.trials[:, None]
        if model.likelihood.categories:
            y = (y == np.arange(total.shape[1])).astype(float)
        return cls(result, y, total / len(which))

    def points(
        self, column: str, group: Mapping[str, Any], category: int, curve: Callable[[Array], Any]
    ) -> tuple[Array, Array, Array]:
        """Each point's place and height, and its weight as a share of the largest."""
        model = self.result.model
        rows = rows_in(model, group) & (model.weights > 0)
        if not rows.any():
            return np.empty(0), np.empty(0), np.empty(0)
        x = raw_values(model, column)[rows]
        most = max(_BINS, knots_along(model, column))
        weights, bins = model.weights[rows], _bins(x, most)
        totals = np.bincount(bins, weights)

        def mean(amounts: Array) -> Array:
            return np.bincount(bins, amounts) / totals

        # Counts and cases are totals already, and other outcomes have weight 1.
        height = mean(self.outcomes[rows, category])
        shifted = model.offset_columns and not has_exposure(model)
        if is_adjusted(model, column) or is_survival(model) or shifted:
            drawn, fitted = mean(weights * curve(x)), mean(self.expected[rows, category])
            height = self._beside(drawn, height, fitted)
        return mean(weights * x), height, totals / totals.max()

    def _beside(self, drawn: Array, seen: Array, fitted: Array) -> Array:
        model = self.result.model
        with np.errstate(divide="ignore", invalid="ignore"):
            if model.likelihood.effect.is_probability:
                cases = drawn * seen / fitted
                return cases / (cases + (1 - drawn) * (1 - seen) / (1 - fitted))
            if has_exposure(model) or is_survival(model):
                return drawn * seen / fitted
        return drawn + seen - fitted


def _bins(x: Array, most: int) -> Any:
    """Each distinct value if they are few, or else bins of about equally many rows."""
    values, bins = np.unique(x, return_inverse=True)
    if len(values) <= _MOST_VALUES:
        return bins
    edges = np.quantile(x, np.linspace(0, 1, min(most, len(x) // 8) + 1)[1:-1])
    return np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
