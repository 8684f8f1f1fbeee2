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
from monoreg.analysis.arrays import n_draws, parameters, slices, spread
from monoreg.analysis.columns import places
from monoreg.analysis.quantities import has_exposure
from monoreg.analysis.summary.curves import is_adjusted
from monoreg.analysis.times import is_survival
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.survival.times import follow_up

from .canvas import rows_in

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
        count = _FEWEST_DRAWS * 4 if model.response.clocked else _DRAWS
        which = spread(n_draws(result), max(_FEWEST_DRAWS, min(count, _BUDGET // len(y))))
        total = np.zeros((len(y), len(model.likelihood.categories) or 1))
        for part in slices(len(which), 2**18 // len(y)):
            if is_survival(model):
                times = follow_up(model.response)
                means = hazards.cumulative_hazard(result, model.design, *times, which[part])
            else:
                eta = linear_predictor(result.problem, result.samples, model.design, which[part])
                means = model.likelihood.mean(eta, parameters(result, which[part]))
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
        x = places(model, column)[0].axis.numbers(model.data[column])[rows]
        weights, bins = model.weights[rows], _bins(x)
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


def _bins(x: Array) -> Any:
    """Each distinct value if they are few, or else bins of about equally many rows."""
    values, bins = np.unique(x, return_inverse=True)
    if len(values) <= _MOST_VALUES:
        return bins
    edges = np.quantile(x, np.linspace(0, 1, min(_BINS, len(x) // 8) + 1)[1:-1])
    return np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
