"""The data as points with error bars, which can be set beside a curve.

Rows are pooled by value, or in bins. Crude means would differ from a standardised curve wherever
there is confounding, so each point departs from the curve as its rows depart from their fitted
values: by observed over expected for a rate, by the odds ratio for a risk, or else by the
difference. With no other column in the model, the points are the crude means.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from monoreg.analysis.exposures import has_exposure
from monoreg.analysis.levels import group_numbers
from monoreg.analysis.observed import Observed
from monoreg.analysis.references import quantiles
from monoreg.analysis.spans import is_adjusted, knots_along, raw_values
from monoreg.analysis.times import is_survival
from monoreg.protocols import Array, Indices

_MOST_VALUES, _BINS, _ROWS_PER_BIN = 40, 12, 8


class Points(NamedTuple):
    x: Array
    y: Array
    limits: Array
    """Shape (2, points)."""
    are_groups: bool
    """Whether each stands for one value of the column, and not for a bin."""

    def draw(self, ax: Axes, colour: Any, shift: float) -> None:
        """`shift` is in points. It keeps the bars of several curves apart."""
        moved = ax.transData + ScaledTranslation(shift / 72, 0, ax.figure.dpi_scale_trans)
        strength = 0.9 if self.are_groups else 0.45
        limits = self.limits.clip(min=1e-30) if ax.get_yscale() == "log" else self.limits
        style: dict[str, Any] = {"transform": moved, "alpha": strength}
        ax.vlines(self.x, *limits, color=colour, linewidth=0.9, gid="error bars", **style)
        size = 22 if self.are_groups and len(self.x) <= _BINS else 12
        ax.scatter(self.x, self.y, size, [colour], linewidths=0, zorder=3, gid="points", **style)


def points_of(
    observed: Observed,
    column: str,
    span: Array,
    line: tuple[int, int],
    curve: Callable[[Array], Any],
    level: float,
) -> Points:
    """Those of a line: the number of its levels of `by`, and of its category of the outcome."""
    model, x = observed.model, raw_values(observed.model, column)
    is_own = (group_numbers(model, [column]) == line[0]) & (model.weights > 0)
    rows = np.flatnonzero(is_own & (x >= span[0]) & (x <= span[1]))
    if not len(rows):
        return Points(np.empty(0), np.empty(0), np.empty((2, 0)), False)
    are_groups = len(np.unique(x[is_own])) <= _MOST_VALUES
    x, weights = x[rows], model.weights[rows]
    values, bins = np.unique(x, return_inverse=True)
    if not are_groups:
        most = max(_BINS, knots_along(model, column))
        count = min(most, int(model.response.copies[rows].sum()) // _ROWS_PER_BIN)
        bins = _bins(values, np.bincount(bins, weights), count)[bins]
    count = int(bins.max()) + 1
    groups = np.full(len(is_own), count)  # the other rows make one more group
    groups[rows] = bins
    *figures, fitted, _ = (
        each[:count] for each in observed.pooled(groups, count + 1, line[1], level)
    )

    def mean(amounts: Array) -> Array:
        return np.bincount(bins, weights * amounts) / np.bincount(bins, weights)

    heights, shifted = np.array(figures), model.offset_columns and not has_exposure(model)
    if is_adjusted(model, column) or is_survival(model) or shifted or observed.is_geometric:
        heights = observed.beside(mean(curve(x)), heights, fitted)
    return Points(values if are_groups else mean(x), heights[0], heights[1:], are_groups)


def _bins(values: Array, weights: Any, count: int) -> Indices:
    """Each value's bin, of about equal weight."""
    edges = quantiles(values, weights, np.linspace(0, 1, count + 1)[1:-1])
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
