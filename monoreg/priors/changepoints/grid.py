"""A draw with the working likelihood's sums over each cell, and its log density.

The levels' scales and their common constant are integrated out. With R rises that add up to S,
M cuts on monotone axes, and F normal levels with a centred sum of squares Q, the levels'
differences have a density proportional to

    M^R Gamma(a + R) / (b + M S)^(a + R)  *  Gamma(c + d) / ((e + Q / 2)^(c + d) (2 pi)^d sqrt(F)),

where d = (F - 1) / 2, the rises' rate is Gamma(a, b) and the normal precision is Gamma(c, e).
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import jit, record
from monoreg.protocols import Array

from .layout import FILTER, first_cut, is_monotone

WEIGHT, SCORE, LOADINGS = range(3)
NO_AXIS = -1

STATE = record(
    "temper",
    "log_density",
    "root_mean",  # roots are the cells with a normal level
    "rate_shape",  # given the levels, one rise's rate is gamma
    "rate_rate",
    "precision_shape",  # and so is the roots' precision
    "precision_rate",
    integers=("n_cuts", "n_cells", "n_roots"),
)


class Grid(NamedTuple):
    """Views of buffers, each with room for the largest grid."""

    options: NDArray[Any]
    state: NDArray[Any]
    cuts: Array
    """The draw up to its levels: the counts, then the cuts."""
    levels: Array
    sums: Array
    """A row per cell, with the columns WEIGHT, SCORE, and LOADINGS onwards."""
    pull: Array
    """Under each column of loadings, its product with the levels."""


@jit(inline=True)
def cuts_end(grid: Grid) -> int:
    return grid.options[0].n_axes + grid.state[0].n_cuts


@jit
def measure(grid: Grid) -> None:
    """Set the numbers of cuts and cells from the draw."""
    n_axes = grid.options[0].n_axes
    grid.state[0].n_cuts = first_cut(grid.cuts, n_axes, n_axes) - n_axes
    grid.state[0].n_cells = 1
    for axis in range(n_axes):
        grid.state[0].n_cells *= int(grid.cuts[axis]) + 1


@jit(inline=True)
def floor_of(grid: Grid, cell: int, skip: int) -> float:
    """The largest level among a cell's immediate predecessors, along all axes but `skip`."""
    floor, rest, stride = -math.inf, np.uint32(cell), 1
    for axis in range(grid.options[0].n_axes - 1, -1, -1):
        size = np.uint32(grid.cuts[axis] + 1.0)
        if rest % size > 0 and axis != skip and is_monotone(grid.options[0], axis):
            floor = max(floor, grid.levels[np.uint64(cell - stride)])
        rest = np.uint32(rest // size)
        stride *= size
    return floor


@jit(inline=True)
def residual(grid: Grid, cell: int, level: float, pull: Array) -> float:
    """The untempered working likelihood's slope in one cell's level, at a given `pull`."""
    total = grid.sums[cell, SCORE] - grid.sums[cell, WEIGHT] * level
    for column in range(LOADINGS, len(pull)):
        total += grid.sums[cell, column] * pull[column]
    return total


@jit
def assess(grid: Grid) -> bool:
    """Fill `state` and `pull` from the levels. False if the prior rules the levels out."""
    options, state = grid.options[0], grid.state[0]
    levels = grid.levels[: state.n_cells]
    n_roots, total_rise, total, squares, log_likelihood = 0, 0.0, 0.0, 0.0, 0.0
    for cell in range(len(levels)):
        level, floor = levels[cell], floor_of(grid, cell, NO_AXIS)
        if not level >= floor and options.strategy != FILTER:
            return False
        if options.normal_levels or floor == -math.inf:
            n_roots += 1
            total += level - levels[0]
            squares += (level - levels[0]) ** 2
        else:
            total_rise += level - floor
        log_likelihood += level * (grid.sums[cell, SCORE] - 0.5 * grid.sums[cell, WEIGHT] * level)
    for column in range(LOADINGS, len(grid.pull)):
        pull = 0.0
        for cell in range(len(levels)):
            pull += grid.sums[cell, column] * levels[cell]
        grid.pull[column] = pull
        log_likelihood += 0.5 * pull * pull

    monotone_cuts = 0.0
    for axis in range(options.n_axes):
        monotone_cuts += grid.cuts[axis] * is_monotone(options, axis)
    shrinkage, half_freedom = max(monotone_cuts, 1.0), 0.5 * (n_roots - 1)
    state.n_roots, state.root_mean = n_roots, levels[0] + total / n_roots
    state.rate_shape = options.rate_shape + len(levels) - n_roots
    state.rate_rate = options.rate_rate / shrinkage + total_rise
    state.precision_shape = options.precision_shape + half_freedom
    state.precision_rate = options.precision_rate + 0.5 * (squares - total * total / n_roots)
    state.log_density = (
        state.temper * log_likelihood
        + math.lgamma(state.rate_shape)
        - state.rate_shape * math.log(state.rate_rate)
        - options.rate_shape * math.log(shrinkage)
        + math.lgamma(state.precision_shape)
        - state.precision_shape * math.log(state.precision_rate)
        - half_freedom * math.log(2 * math.pi)
        - 0.5 * math.log(n_roots)
    )
    return True
