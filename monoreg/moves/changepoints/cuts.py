"""Adding, removing and moving one cut of a grid, with the sums of the cells on either side."""

from __future__ import annotations

from typing import NamedTuple

from monoreg.compiled import Block, jit, random_index
from monoreg.priors.changepoints.catalogue import add_to_slabs, add_up, count_below
from monoreg.priors.changepoints.grid import WEIGHT, Grid, cuts_end, measure
from monoreg.priors.changepoints.layout import first_cut
from monoreg.priors.changepoints.workspace import SPARE, open_grid, open_points
from monoreg.protocols import Rng

BIRTH, SHIFT, DEATH = 1, 0, -1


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


@jit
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


@jit
def pick_cut(rng: Rng, grid: Grid) -> Cut:
    """One of the grid's cuts, each with the same chance."""
    axis, slab = 0, random_index(rng, grid.state[0].n_cuts)
    position = grid.cuts[grid.options[0].n_axes + slab]
    while slab >= grid.cuts[axis]:
        slab -= int(grid.cuts[axis])
        axis += 1
    return describe(grid, axis, slab, position, slab >= 0)


@jit(inline=True)
def lower_cell(grid: Grid, cut: Cut, column: int) -> int:
    """The cell of the lower slab in a column. In a grid without the cut, the merged cell."""
    return column + (column // cut.stride * int(grid.cuts[cut.axis]) + cut.slab) * cut.stride


@jit
def regrid(source: Grid, target: Grid, cut: Cut, position: float, change: int) -> None:
    """Copy a grid with one cut born, shifted to `position` or dead.

    Both slabs of a new cut get the old slab's levels and sums. A merged slab gets the lower's.
    """
    at = first_cut(source.cuts, source.options[0].n_axes, cut.axis) + cut.slab
    for index in range(cuts_end(source) + change):
        target.cuts[index] = source.cuts[index if index < at else index - change]
    if change != DEATH:
        target.cuts[at] = position
    target.cuts[cut.axis] += change
    measure(target)
    target.state[0].temper = source.state[0].temper
    old_levels, new_levels = source.levels, target.levels
    n_slabs, cell = int(target.cuts[cut.axis]) + 1, 0
    for outer in range(cut.n_columns // cut.stride):
        for slab in range(n_slabs):
            old_slab = outer * (n_slabs - change) + (slab if slab <= cut.slab else slab - change)
            for old in range(old_slab * cut.stride, (old_slab + 1) * cut.stride):
                new_levels[cell] = old_levels[old]
                for statistic in range(len(target.pull)):
                    target.sums[cell, statistic] = source.sums[old, statistic]
                cell += 1


@jit
def place_of(block: Block, axis: int, position: float) -> int:
    """The number of points below a position."""
    return count_below(block.points.values[axis], open_points(block)[0].order[axis], position)


@jit
def hand_over(block: Block, grid: Grid, cut: Cut, old_place: int, new_place: int) -> None:
    """Move the sums of the points between two places across the cut."""
    (catalogue, rows), moved = open_points(block), open_grid(block, SPARE).sums[: cut.n_columns]
    points = catalogue.order[cut.axis][min(old_place, new_place) : max(old_place, new_place)]
    add_up(catalogue, rows, grid.cuts, points, cut.axis, moved)
    sign = 1.0 if new_place > old_place else -1.0
    for column in range(cut.n_columns):
        lower = lower_cell(grid, cut, column)
        for statistic in range(len(grid.pull)):
            grid.sums[lower, statistic] += sign * moved[column, statistic]
            grid.sums[lower + cut.stride, statistic] -= sign * moved[column, statistic]


@jit
def renumber(block: Block, axis: int, old_place: int, new_place: int) -> None:
    """Record that a cut has moved. One that is born or dies comes from or goes to the top."""
    slabs = open_points(block)[0].slab[axis][min(old_place, new_place) : max(old_place, new_place)]
    add_to_slabs(slabs, 1 if new_place < old_place else -1)


@jit
def upper_share(grid: Grid, cut: Cut, position: float) -> float:
    """The upper slab's share of both slabs' weight, kept off 0 and 1 where data are few."""
    lower_weight, upper_weight = 0.0, 0.0
    for column in range(cut.n_columns):
        lower = lower_cell(grid, cut, column)
        lower_weight += grid.sums[lower, WEIGHT]
        upper_weight += grid.sums[lower + cut.stride, WEIGHT]
    by_width = 0.1 + 0.8 * (cut.high - position) / (cut.high - cut.low)
    return (max(upper_weight, 0.0) + by_width) / (max(lower_weight, 0.0) + max(upper_weight, 0.0) + 1)
