"""Update of the cells' levels."""

from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    accept,
    draw_truncated,
    jit,
    random_index,
)
from monoreg.priors.changepoints import ChangePoints
from monoreg.priors.changepoints.grid import (
    LOADINGS,
    NO_AXIS,
    WEIGHT,
    Grid,
    assess,
    floor_of,
    residual,
    sum_of,
)
from monoreg.priors.changepoints.layout import FILTER, REJECT, is_monotone
from monoreg.priors.changepoints.workspace import CURRENT, open_grid, publish
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Rng

from .redrawing import PSEUDO_COUNT

_MOST_CELLS = 128
"""Per step, which keeps its cost in a fine grid near that of a few births."""


@jit
def _step(block: Block, rng: Rng) -> float:
    grid = open_grid(block, CURRENT)
    options, state = grid.options[0], grid.state[0]
    levels = grid.levels[: state.n_cells]
    if state.n_cuts == 0:
        return SKIPPED
    rate = 0.0 if options.normal_levels else rng.standard_gamma(state.rate_shape) / state.rate_rate
    root_precision = rng.standard_gamma(state.precision_shape) / state.precision_rate
    root_mean = state.root_mean + rng.standard_normal() / math.sqrt(root_precision * state.n_roots)
    first, direction = random_index(rng, len(levels)), 1 if rng.random() < 0.5 else -1
    outcome = REJECTED
    for turn in range(min(len(levels), _MOST_CELLS)):
        cell = (first + direction * turn) % len(levels)
        old, floor = levels[cell], floor_of(grid, cell, NO_AXIS)
        precision = sum_of(grid, cell, WEIGHT)
        for column in range(LOADINGS, len(grid.pull)):
            precision -= sum_of(grid, cell, column) ** 2
        precision = state.temper * max(precision, 0.0)
        slope = state.temper * residual(grid, cell, old, grid.pull)
        if options.normal_levels or floor == -math.inf:
            slope += root_precision * (root_mean - old)
            precision += root_precision
        else:
            slope -= rate
        low, high = -math.inf, math.inf
        if options.strategy != FILTER:
            low, high, tilt = _meet_successors(rng, grid, cell, floor, rate)
            slope += tilt
        change = 0.0
        if options.strategy == REJECT:
            change = _try_unconstrained(rng, slope, precision, low - old, high - old)
        elif low < high:
            change = draw_truncated(rng, slope, precision, low - old, high - old)
        if change != 0.0 and low <= old + change <= high:
            levels[cell], outcome = old + change, ACCEPTED
            for column in range(LOADINGS, len(grid.pull)):
                grid.pull[column] += sum_of(grid, cell, column) * change
    for cell in range(len(levels) - 1, -1, -1):
        levels[cell] -= levels[0]
    assess(grid, from_rises=False)
    publish(block, grid)
    return outcome


@jit(inline=True)
def _meet_successors(
    rng: Rng, grid: Grid, cell: int, floor: float, rate: float
) -> tuple[float, float, float]:
    """The bounds on a level, and what its successors' rises add to the slope between them."""
    levels, low, high, tilt, stride = grid.levels, floor, math.inf, 0.0, 1
    for axis in range(grid.options[0].n_axes - 1, -1, -1):
        size = int(grid.cuts[axis]) + 1
        if is_monotone(grid.options[0], axis) and cell // stride % size < size - 1:
            high = min(high, levels[cell + stride])
            rival = floor_of(grid, cell + stride, axis) if rate > 0.0 else floor
            if rival <= floor:
                tilt += rate
            elif rival < levels[cell]:
                bound = levels[cell] - rng.standard_exponential() / rate
                low = max(low, bound) if bound > rival else low
        stride *= size
    return low, high, tilt


@jit(inline=True)
def _try_unconstrained(rng: Rng, slope: float, precision: float, low: float, high: float) -> float:
    """A Metropolis-Hastings step from 0 for exp(slope t - precision t^2 / 2) on (low, high)."""
    total = precision + PSEUDO_COUNT
    change = slope / total + rng.standard_normal() / math.sqrt(total)
    # The proposal is the target times a symmetric kernel, so only its normalisers remain.
    log_ratio = 0.5 * (slope**2 - (slope - precision * change) ** 2) / total
    log_ratio += change * (0.5 * precision * change - slope)
    return change if low < change < high and accept(rng, log_ratio) else 0.0


@frozen
class GridLevels(PriorMove):
    """Update levels in turn, from a random cell in a random direction: the talk's move 3.

    The rises' rate and the normal levels' precision and mean are drawn given the levels, used for
    one sweep and dropped. A level's conditional is then a Gaussian between its neighbours, times
    exp(rate * max(level, m)) for each successor whose other predecessors reach m. A slice variable
    turns each such factor into a lower bound (Damien, Wakefield and Walker 1999).

    "propose" draws from the truncated Gaussian and "filter" from the whole one, so the ratio is 1.
    "reject" proposes from the whole one, with a pseudo-count at the present level, and accepts
    by the Metropolis-Hastings ratio, which is 0 outside the bounds.
    """

    prior = ChangePoints
    step = _step
