"""Adding, removing and moving one cut of a grid, with the sums of the cells on either side."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from monoreg.compiled import Block, jit, random_index
from monoreg.priors.changepoints.grid import WEIGHT, Grid, cuts_end, measure, sum_of
from monoreg.priors.changepoints.layout import first_cut
from monoreg.priors.changepoints.workspace import SPARE, add_up, open_grid, open_lineup
from monoreg.protocols import Array, Rng

BIRTH, DEATH = 1, -1


class Cut(NamedTuple):
    """A cut and the two slabs of cells that it parts. A slab has one cell in each column."""

    axis: int
    slab: int
    """The number of the lower slab, and of the cut among those of its axis."""
    position: float
    low: float
    """The neighbouring cut, or the end of the axis. `high` likewise."""
    high: float
    stride: int
    """From a cell to the next along the axis."""
    n_columns: int


@jit(inline=True)
def describe(grid: Grid, axis: int, slab: int, position: float, exists: bool) -> Cut:
    """A cut that the grid has, or one that would split a slab."""
    n_axes, count = grid.options[0].n_axes, int(grid.cuts[axis])
    at = first_cut(grid.cuts, n_axes, axis) + slab
    low = grid.cuts[at - 1] if slab > 0 else 0.0
    high = grid.cuts[at + exists] if slab + exists < count else 1.0
    stride = 1
    for later in range(axis + 1, n_axes):
        stride *= int(grid.cuts[later]) + 1
    return Cut(axis, slab, position, low, high, stride, grid.state[0].n_cells // (count + 1))


@jit(inline=True)
def pick_cut(rng: Rng, grid: Grid) -> Cut:
    """One of the grid's cuts, each with the same chance."""
    axis, slab = 0, random_index(rng, grid.state[0].n_cuts)
    position = grid.cuts[grid.options[0].n_axes + slab]
    while slab >= grid.cuts[axis]:
        slab -= int(grid.cuts[axis])
        axis += 1
    return describe(grid, axis, slab, position, exists=True)


@jit(inline=True)
def lower_cell(grid: Grid, cut: Cut, column: int) -> int:
    """The cell of the lower slab in a column. In a grid without the cut, the merged cell."""
    return column + (column // cut.stride * int(grid.cuts[cut.axis]) + cut.slab) * cut.stride


@jit(inline=True)
def regrid(source: Grid, target: Grid, cut: Cut, change: int) -> None:
    """Copy a grid with one cut more or fewer.

    Both slabs of a new cut get the old slab's levels and sums. A merged slab gets the lower's.
    """
    at = first_cut(source.cuts, source.options[0].n_axes, cut.axis) + cut.slab
    for index in range(cuts_end(source) + change):
        target.cuts[index] = source.cuts[index if index < at else index - change]
    if change == BIRTH:
        target.cuts[at] = cut.position
    target.cuts[cut.axis] += change
    measure(target)
    target.state[0].temper = source.state[0].temper
    n_slabs = int(target.cuts[cut.axis]) + 1
    _copy_slabs(source.levels, target.levels, cut, n_slabs, change, cut.stride)
    _copy_slabs(source.rises, target.rises, cut, n_slabs, change, cut.stride)
    _copy_slabs(source.sums, target.sums, cut, n_slabs, change, cut.stride * len(source.pull))


@jit
def _copy_slabs(
    source: Array, target: Array, cut: Cut, n_slabs: int, change: int, run: int
) -> None:
    """`run` numbers in a row belong to one slab. Each stretch ends after a run of the lower one."""
    start, end, lag = 0, (cut.slab + 1) * run, 0
    total = cut.n_columns // cut.stride * n_slabs * run
    while start < total:
        stop = min(end, total)
        for at in range(stop - start):
            target[np.uint64(start + at)] = source[np.uint64(start - lag + at)]
        start, end, lag = stop, end + n_slabs * run, lag + change * run


@jit(inline=True)
def hand_over(block: Block, grid: Grid, cut: Cut, old_place: int, new_place: int) -> None:
    """Move the sums of the points between two places across the cut."""
    moved = open_grid(block, SPARE).sums[: cut.n_columns * len(grid.pull)]
    order = open_lineup(block, cut.axis).order
    points = order[min(old_place, new_place) : max(old_place, new_place)]
    add_up(block, grid.cuts, points, cut.axis, moved)
    _add_to_lower(grid, cut, moved, 1.0 if new_place > old_place else -1.0)


@jit(inline=True)
def take_back(block: Block, grid: Grid, cut: Cut, old_place: int, new_place: int) -> None:
    """Undo the last `hand_over`."""
    _add_to_lower(grid, cut, open_grid(block, SPARE).sums, -1.0 if new_place > old_place else 1.0)


@jit(inline=True)
def _add_to_lower(grid: Grid, cut: Cut, moved: Array, sign: float) -> None:
    width = len(grid.pull)
    for column in range(cut.n_columns):
        lower = lower_cell(grid, cut, column) * width
        for statistic in range(width):
            amount = sign * moved[np.uint64(column * width + statistic)]
            grid.sums[np.uint64(lower + statistic)] += amount
            grid.sums[np.uint64(lower + cut.stride * width + statistic)] -= amount


@jit(inline=True)
def upper_share(grid: Grid, cut: Cut) -> float:
    """The upper slab's share of both slabs' weight, kept off 0 and 1 where data are few."""
    lower_weight, upper_weight = 0.0, 0.0
    for column in range(cut.n_columns):
        lower = lower_cell(grid, cut, column)
        lower_weight += sum_of(grid, lower, WEIGHT)
        upper_weight += sum_of(grid, lower + cut.stride, WEIGHT)
    by_width = 0.1 + 0.8 * (cut.high - cut.position) / (cut.high - cut.low)
    lower_weight, upper_weight = max(lower_weight, 0.0), max(upper_weight, 0.0)
    return (upper_weight + by_width) / (lower_weight + upper_weight + 1)
