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
from monoreg.protocols import Array, Indices

from .layout import FILTER, is_monotone

WEIGHT, SCORE, LOADINGS = range(3)
LANES = 4
"""Rows of sums are padded to a multiple of this, so that loops over them unroll."""
NO_AXIS = -1

STATE = record(
    "temper",
    "shrinkage",  # M, but at least 1
    "total_rise",
    "root_mean",  # roots are the cells with a normal level
    "root_squares",
    "curvature",  # the untempered working likelihood is pull[SCORE] - curvature / 2
    "rate_shape",  # given the levels, one rise's rate is gamma
    "rate_rate",
    "precision_shape",  # and so is the roots' precision
    "precision_rate",
    "log_density",
    integers=("n_cuts", "n_cells", "n_roots"),
)


class Grid(NamedTuple):
    """Views of buffers, each with room for the largest grid."""

    options: NDArray[Any]
    state: NDArray[Any]
    cuts: Array
    """The draw up to its levels: the counts, then the cuts."""
    levels: Array
    rises: Array
    """Each level less the largest among its predecessors. Infinite where it has none."""
    sums: Array
    """A row per cell, laid end to end, with the columns WEIGHT, SCORE, and LOADINGS onwards."""
    pull: Array
    """Each column's product with the levels."""
    strides: Indices
    """Room for one number per axis."""


@jit(inline=True)
def cuts_end(grid: Grid) -> int:
    return grid.options[0].n_axes + grid.state[0].n_cuts


@jit(inline=True)
def sum_of(grid: Grid, cell: int, column: int) -> float:
    return grid.sums[np.uint64(cell * len(grid.pull) + column)]


@jit(inline=True)
def measure(grid: Grid) -> None:
    """Set the numbers of cuts and cells from the counts."""
    n_cuts, n_cells, monotone_cuts = 0, 1, 0
    for axis in range(grid.options[0].n_axes):
        count = int(grid.cuts[axis])
        n_cuts += count
        n_cells *= count + 1
        monotone_cuts += count * is_monotone(grid.options[0], axis)
    state = grid.state[0]
    state.n_cuts, state.n_cells, state.shrinkage = n_cuts, n_cells, max(monotone_cuts, 1)


@jit(inline=True)
def floor_of(grid: Grid, cell: int, skip: int) -> float:
    """The largest level among a cell's immediate predecessors, along all axes but `skip`."""
    floor, rest, stride = -math.inf, np.uint32(cell), 1
    for axis in range(grid.options[0].n_axes - 1, -1, -1):
        size = np.uint32(grid.cuts[axis] + 1.0)
        if rest % size > 0 and axis != skip and is_monotone(grid.options[0], axis):
            floor = max(floor, grid.levels[np.uint64(cell - stride)])
        rest = np.uint32(rest // size)
        stride *= int(size)
    return floor


@jit(inline=True)
def residual(grid: Grid, cell: int, level: float, pull: Array) -> float:
    """The untempered working likelihood's slope in one cell's level, at a given `pull`."""
    total = sum_of(grid, cell, SCORE) - sum_of(grid, cell, WEIGHT) * level
    for column in range(LOADINGS, len(pull)):
        total += sum_of(grid, cell, column) * pull[column]
    return total


@jit
def assess(grid: Grid, from_rises: bool) -> bool:
    """Find the rises from the levels or the reverse, then fill `pull` and `state`.

    Levels that are found from rises start at 0, so that scaling cannot inflate their constant.
    False if the prior rules the levels out.
    """
    options, state = grid.options[0], grid.state[0]
    levels, rises, last = grid.levels, grid.rises, options.n_axes - 1
    length, along = int(grid.cuts[last]) + 1, is_monotone(options, last)
    n_roots, total_rise, least_rise, total, squares = 0, 0.0, 0.0, 0.0, 0.0
    normal, origin = options.normal_levels != 0, levels[0] * from_rises
    for start in range(0, state.n_cells, length):  # each line of cells along the last axis
        n_strides, rest, stride = 0, start // length, length
        for axis in range(last - 1, -1, -1):
            size = int(grid.cuts[axis]) + 1
            grid.strides[n_strides] = stride
            n_strides += rest % size > 0 and is_monotone(options, axis)
            rest, stride = rest // size, stride * size
        previous = -math.inf
        for cell in range(np.uint64(start), np.uint64(start + length)):
            floor, index = -math.inf, 0
            while index < n_strides:
                below = levels[cell - np.uint64(grid.strides[np.uint64(index)])]
                floor = below if below > floor else floor
                index += 1
            is_root = n_strides == 0 and previous == -math.inf
            floor = previous if previous > floor else floor
            if from_rises and not is_root:
                rise = rises[cell]
                level = levels[cell] = floor + rise
            else:
                level = levels[cell] = levels[cell] - origin
                rise = rises[cell] = level - floor
            previous = level if along else previous
            least_rise = rise if rise < least_rise else least_rise
            if normal or is_root:
                n_roots += 1
                total += level - levels[0]
                squares += (level - levels[0]) ** 2
            else:
                total_rise += rise
    if least_rise < 0.0 and options.strategy != FILTER:
        return False
    state.n_roots, state.total_rise = n_roots, total_rise
    state.root_mean, state.root_squares = levels[0] + total / n_roots, squares - total**2 / n_roots
    project(grid)
    _weigh(grid)
    return True


@jit(inline=True)
def project(grid: Grid) -> None:
    """Fill `pull` and the curvature from the levels and the sums."""
    pull, curvature = grid.pull, 0.0
    for start in range(0, len(pull), LANES):
        first = second = third = fourth = 0.0
        for cell in range(np.uint64(grid.state[0].n_cells)):
            level, row = grid.levels[cell], np.int64(cell)
            first += sum_of(grid, row, start) * level * (level if start == WEIGHT else 1.0)
            second += sum_of(grid, row, start + 1) * level
            third += sum_of(grid, row, start + 2) * level
            fourth += sum_of(grid, row, start + 3) * level
        pull[start], pull[start + 1], pull[start + 2], pull[start + 3] = (
            first,
            second,
            third,
            fourth,
        )
    for column in range(LOADINGS, len(pull)):
        curvature -= pull[column] ** 2
    grid.state[0].curvature = pull[WEIGHT] + curvature


@jit(inline=True)
def log_likelihood(grid: Grid) -> float:
    return grid.state[0].temper * (grid.pull[SCORE] - 0.5 * grid.state[0].curvature)


@jit
def _weigh(grid: Grid) -> None:
    options, state = grid.options[0], grid.state[0]
    half_freedom = 0.5 * (state.n_roots - 1)
    state.rate_shape = options.rate_shape + state.n_cells - state.n_roots
    state.rate_rate = options.rate_rate / state.shrinkage + state.total_rise
    state.precision_shape = options.precision_shape + half_freedom
    state.precision_rate = options.precision_rate + 0.5 * state.root_squares
    state.log_density = (
        log_likelihood(grid)
        + math.lgamma(state.rate_shape)
        - state.rate_shape * math.log(state.rate_rate)
        - options.rate_shape * math.log(state.shrinkage)
        + math.lgamma(state.precision_shape)
        - state.precision_shape * math.log(state.precision_rate)
        - half_freedom * math.log(2 * math.pi)
        - 0.5 * math.log(state.n_roots)
    )


@jit(inline=True)
def rescale(grid: Grid, factor: float) -> None:
    """Multiply an assessed grid's levels by a positive factor."""
    state = grid.state[0]
    for cell in range(state.n_cells):
        grid.levels[cell] *= factor
        grid.rises[cell] *= factor
    for column in range(len(grid.pull)):
        grid.pull[column] *= factor
    state.total_rise *= factor
    state.root_mean *= factor
    state.root_squares *= factor**2
    state.curvature *= factor**2
    _weigh(grid)
