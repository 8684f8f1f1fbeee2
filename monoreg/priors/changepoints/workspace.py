"""What the moves keep in `block.scratch`: the current grid, a candidate, and the sorted points."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from monoreg.compiled import Block, copy_into, jit, record
from monoreg.protocols import Array, Rng

from .catalogue import (
    LANES,
    Catalogue,
    add_to_slabs,
    add_up,
    copy_statistics,
    count_below,
    sort_points,
)
from .grid import LOADINGS, NO_AXIS, STATE, Grid, assess, floor_of, cuts_end, measure
from .layout import OPTIONS, OPTIONS_LENGTH, first_cut, options_of

CURRENT, CANDIDATE, SPARE = range(3)

# Moves add to and subtract from the sums. Summing afresh this often keeps rounding errors small.
_STRETCHES_PER_REFRESH = 256
_HEADER = record(integers=("stretches",))
_HEADER_LENGTH, _STATE_LENGTH = len(_HEADER), len(STATE)


class Sizes(NamedTuple):
    width: int
    """Of a row of statistics."""
    grid: int
    rows: int
    table: int
    """Of one array of the catalogue."""


@jit(inline=True)
def _sizes(options: Any, n_points: int, n_loadings: int) -> Sizes:
    width = (LOADINGS + n_loadings + LANES - 1) // LANES * LANES
    longest_draw = options.n_axes + options.max_cuts + options.max_cells
    grid = _STATE_LENGTH + width + options.max_cells * width + longest_draw
    return Sizes(width, grid, n_points * width, ((options.n_axes + 1) * n_points + 1) // 2)


@jit
def scratch_length(settings: Array, n_points: int, n_loadings: int) -> int:
    sizes = _sizes(options_of(settings), n_points, n_loadings)
    return _HEADER_LENGTH + 3 * sizes.grid + sizes.rows + 3 * sizes.table


@jit(inline=True)
def _sizes_of(block: Block) -> Sizes:
    return _sizes(options_of(block.settings), len(block.weight), len(block.loadings))


@jit
def open_grid(block: Block, which: int) -> Grid:
    options, sizes = options_of(block.settings), _sizes_of(block)
    state = _HEADER_LENGTH + which * sizes.grid
    pull = state + _STATE_LENGTH
    cuts = pull + sizes.width
    levels = cuts + options.n_axes + options.max_cuts
    sums = levels + options.max_cells
    return Grid(
        block.settings[:OPTIONS_LENGTH].view(OPTIONS),
        block.scratch[state:pull].view(STATE),
        block.scratch[cuts:levels],
        block.scratch[levels:sums],
        block.scratch[sums : state + sizes.grid].reshape((options.max_cells, sizes.width)),
        block.scratch[pull:cuts],
    )


@jit
def open_points(block: Block) -> tuple[Catalogue, Array]:
    """The catalogue, and each point's row of statistics."""
    sizes, (n_axes, n_points) = _sizes_of(block), block.points.values.shape
    rest = block.scratch[_HEADER_LENGTH + 3 * sizes.grid :]
    tables = rest[sizes.rows :].view(np.uint32)[: 3 * (n_axes + 1) * n_points]
    by_table = tables.reshape((3, n_axes + 1, n_points))
    rows = rest[: sizes.rows].reshape((n_points, sizes.width))
    return Catalogue(by_table[0], by_table[1], by_table[2]), rows


@jit(inline=True)
def _read(block: Block, grid: Grid) -> None:
    n_axes = grid.options[0].n_axes
    copy_into(grid.cuts, block.draw[: first_cut(block.draw, n_axes, n_axes)])
    measure(grid)
    copy_into(grid.levels, block.draw[cuts_end(grid) : block.control[0].length])


@jit
def begin(block: Block, rng: Rng) -> float:
    """Bring the current grid in line with the draw. Unless its cuts moved, its sums stand."""
    header, control = block.scratch[:_HEADER_LENGTH].view(_HEADER)[0], block.control[0]
    grid, (catalogue, rows) = open_grid(block, CURRENT), open_points(block)
    n_axes, positions = grid.options[0].n_axes, block.points.values
    if header.stretches == 0:
        for axis in range(n_axes):
            sort_points(positions[axis], catalogue.order[axis], catalogue.place[axis])
    if header.stretches == 0 or control.revised:
        copy_statistics(block, rows)
    stale = control.revised != 0 or header.stretches % _STRETCHES_PER_REFRESH == 0
    header.stretches += 1
    for at in range(first_cut(block.draw, n_axes, n_axes)):
        stale |= grid.cuts[at] != block.draw[at]
    _read(block, grid)
    if stale:
        at = n_axes
        for axis in range(n_axes):
            slabs = catalogue.slab[axis]
            for place in range(len(slabs)):
                slabs[place] = 0
            for _ in range(int(grid.cuts[axis])):
                below = count_below(positions[axis], catalogue.order[axis], grid.cuts[at])
                add_to_slabs(slabs[below:], 1)
                at += 1
        sums = grid.sums[: grid.state[0].n_cells]
        add_up(catalogue, rows, grid.cuts, catalogue.order[0], NO_AXIS, sums)
    grid.state[0].temper = control.temper
    assess(grid)
    return 0.0


@jit
def adopt(current: Grid, candidate: Grid) -> None:
    copy_into(current.cuts, candidate.cuts[: cuts_end(candidate)])
    current.state[0] = candidate.state[0]
    copy_into(current.pull, candidate.pull)
    for cell in range(current.state[0].n_cells):
        current.levels[cell] = candidate.levels[cell]
        for column in range(len(current.pull)):
            current.sums[cell, column] = candidate.sums[cell, column]


@jit
def publish(block: Block, grid: Grid) -> None:
    """Make a grid the chain's draw."""
    block.control[0].length = cuts_end(grid) + grid.state[0].n_cells
    copy_into(block.draw, grid.cuts[: cuts_end(grid)])
    copy_into(block.draw[cuts_end(grid) :], grid.levels[: grid.state[0].n_cells])


@jit
def admits_monotone(block: Block, rng: Rng) -> float:
    """1 if the draw respects the partial order, else 0."""
    grid = open_grid(block, SPARE)
    _read(block, grid)
    for cell in range(grid.state[0].n_cells):
        if grid.levels[cell] < floor_of(grid, cell, NO_AXIS):
            return 0.0
    return 1.0
