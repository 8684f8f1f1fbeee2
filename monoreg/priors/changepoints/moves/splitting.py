"""Monotone proposals: a slab is split, or two are merged, keeping their weighted mean.

With s the upper slab's share of the weight, a level m and a gap u become the two levels m - s u
and m + (1 - s) u. The Jacobian is 1. All columns use one s, so a merged slab is always monotone.
"""

from __future__ import annotations

import math

from monoreg.compiled import draw_truncated, jit, log_truncated_mass
from monoreg.priors.changepoints.grid import WEIGHT, Grid, floor_of, residual, sum_of
from monoreg.priors.changepoints.layout import is_monotone
from monoreg.protocols import Rng

from .cuts import Cut, lower_cell


@jit(inline=True)
def merge(fine: Grid, coarse: Grid, cut: Cut, share: float) -> None:
    """Give the coarse grid's merged slab the weighted means of the two slabs."""
    levels, merged = fine.levels, coarse.levels
    for column in range(cut.n_columns):
        lower = lower_cell(fine, cut, column)
        gap = levels[lower + cut.stride] - levels[lower]
        merged[lower_cell(coarse, cut, column)] = levels[lower] + share * gap


@jit(inline=True)
def _gap_likelihood(
    coarse: Grid, fine: Grid, cut: Cut, share: float, column: int
) -> tuple[float, float]:
    """The slope and precision of the working likelihood in one column's gap."""
    lower, mean = lower_cell(fine, cut, column), coarse.levels[lower_cell(coarse, cut, column)]
    upper = lower + cut.stride
    slope = (1 - share) * residual(fine, upper, mean, coarse.pull)
    slope -= share * residual(fine, lower, mean, coarse.pull)
    precision = (1 - share) ** 2 * sum_of(fine, upper, WEIGHT) + share**2 * sum_of(
        fine, lower, WEIGHT
    )
    return coarse.state[0].temper * slope, coarse.state[0].temper * max(precision, 0.0)


@jit
def split(rng: Rng, coarse: Grid, fine: Grid, cut: Cut, share: float, draw: bool) -> float:
    """Draw the fine grid's gaps, or read them. Gives their log density, or NaN at a dead end.

    Column by column, a gap is drawn from its cells' working likelihood times an approximation to
    the prior, between the bounds that the neighbours drawn so far allow.
    """
    options, state, levels = coarse.options[0], coarse.state[0], fine.levels
    monotone = is_monotone(options, cut.axis)
    is_first, is_last = cut.slab == 0, cut.slab == coarse.cuts[cut.axis]
    rise_rate = state.rate_shape / state.rate_rate
    root_precision = state.precision_shape / state.precision_rate
    log_density = 0.0
    for column in range(cut.n_columns):
        lower = lower_cell(fine, cut, column)
        upper, mean = lower + cut.stride, coarse.levels[lower_cell(coarse, cut, column)]
        lower_floor = floor_of(fine, lower, cut.axis)
        least = (floor_of(fine, upper, cut.axis) - mean) / (1 - share)
        most = (mean - lower_floor) / share
        if monotone:
            least = max(least, 0.0)
            if not is_first:
                most = min(most, (mean - levels[lower - cut.stride]) / share)
            if not is_last:
                most = min(most, (levels[upper + cut.stride] - mean) / (1 - share))
        if not least < most:
            return math.nan

        slope, precision = _gap_likelihood(coarse, fine, cut, share, column)
        if options.normal_levels or (not monotone and lower_floor == -math.inf):
            slope += root_precision * (1 - 2 * share) * (state.root_mean - mean)
            precision += root_precision * (share**2 + (1 - share) ** 2)
        elif monotone:
            slope -= rise_rate * (share * is_first + (1 - share) * is_last)

        if draw:
            gap = draw_truncated(rng, slope, precision, least, most)
            levels[lower], levels[upper] = mean - share * gap, mean + (1 - share) * gap
        else:
            gap = levels[upper] - levels[lower]
        log_density += gap * (slope - 0.5 * precision * gap)
        log_density -= log_truncated_mass(slope, precision, least, most)
    return log_density
