"""What the moves keep in `block.scratch`: the current grid, a candidate, and the sorted points.

With the points in order along each axis, a move visits only those that change cells.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import Block, as_records, copy_into, jit, record
from monoreg.protocols import Array, Rng

from .grid import (
    LANES,
    LOADINGS,
    NO_AXIS,
    SCORE,
    STATE,
    WEIGHT,
    Grid,
    assess,
    cuts_end,
    floor_of,
    measure,
)
from .layout import OPTIONS, OPTIONS_LENGTH, first_cut, options_of

CURRENT, CANDIDATE, SPARE = range(3)

# Moves add to and subtract from the sums. Summing afresh this often keeps rounding errors small.
_STRETCHES_PER_REFRESH = 256
_HEADER = record(integers=("stretches",))
_HEADER_LENGTH, _STATE_LENGTH = _HEADER.itemsize // 8, STATE.itemsize // 8


class Sizes(NamedTuple):
    width: int
    """Of a row of sums."""
    grid: int
    rows_start: int
    """After the grids comes each point's own row of sums, and then each axis's `Lineup`."""
    lineups_start: int


class Lineup(NamedTuple):
    """The points in order along one axis."""

    order: NDArray[np.uint32]
    """The point at each place."""
    place: NDArray[np.uint32]
    """Each point's place."""
    slab: NDArray[np.uint32]
    """The number of cuts at or below each place."""


@jit(inline=True)
def _sizes(settings: Array, n_points: int, n_loadings: int) -> Sizes:
    options, width = options_of(settings), (LOADINGS + n_loadings + LANES - 1) // LANES * LANES
    grid = _STATE_LENGTH + 2 * options.n_axes + options.max_cuts
    grid += width + options.max_cells * (2 + width)
    rows_start = _HEADER_LENGTH + 3 * grid
    return Sizes(width, grid, rows_start, rows_start + n_points * width)


@jit
def scratch_length(settings: Array, n_points: int, n_loadings: int) -> int:
    n_integers = (3 * options_of(settings).n_axes + 1) * n_points
    return _sizes(settings, n_points, n_loadings).lineups_start + (n_integers + 1) // 2


@jit(inline=True)
def open_grid(block: Block, which: int) -> Grid:
    options, scratch = options_of(block.settings), block.scratch
    sizes = _sizes(block.settings, len(block.weight), len(block.loadings))
    state = _HEADER_LENGTH + which * sizes.grid
    strides = state + _STATE_LENGTH
    pull = strides + options.n_axes
    cuts = pull + sizes.width
    levels = cuts + options.n_axes + options.max_cuts
    rises = levels + options.max_cells
    sums = rises + options.max_cells
    return Grid(
        as_records(block.settings[:OPTIONS_LENGTH], OPTIONS),
        as_records(scratch[state:strides], STATE),
        scratch[cuts:levels],
        scratch[levels:rises],
        scratch[rises:sums],
        scratch[sums : state + sizes.grid],
        scratch[pull:cuts],
        scratch[strides:pull].view(np.int64),
    )


@jit(inline=True)
def open_lineup(block: Block, axis: int) -> Lineup:
    count = len(block.weight)
    start = _sizes(block.settings, count, len(block.loadings)).lineups_start
    rest = block.scratch[start:].view(np.uint32)[(1 + 3 * axis) * count :]
    return Lineup(rest[:count], rest[count : 2 * count], rest[2 * count : 3 * count])


@jit(inline=True)
def place_of(block: Block, axis: int, position: float) -> int:
    """The number of points below a position."""
    positions, order = block.points.values[axis], open_lineup(block, axis).order
    base, remaining = np.uint64(0), np.uint64(len(order))
    while remaining > 1:
        half = remaining >> np.uint64(1)
        base += half * np.uint64(positions[order[base + half]] < position)
        remaining -= half
    return np.int64(base) + (positions[order[base]] < position)


@jit(inline=True)
def renumber(block: Block, axis: int, old_place: int, new_place: int) -> None:
    """Record that a cut has moved. One that is born or dies comes from or goes to the top."""
    slabs = open_lineup(block, axis).slab[min(old_place, new_place) : max(old_place, new_place)]
    for at in range(len(slabs)):
        slabs[at] = slabs[at] + 1 if new_place < old_place else slabs[at] - 1


@jit
def add_up(block: Block, counts: Array, points: NDArray[Any], skip: int, out: Array) -> None:
    """Sum some points' rows into `out`, by their cell in the grid of all axes but `skip`."""
    sizes = _sizes(block.settings, len(block.weight), len(block.loadings))
    rows, width = block.scratch[sizes.rows_start :], np.uint64(sizes.width)
    cells = block.scratch[sizes.lineups_start :].view(np.uint32)[: len(points)]
    for at in range(len(cells)):
        cells[at] = 0
    for axis in range(len(block.points.values)):
        if axis != skip and counts[axis] > 0.0:
            size, lineup = np.uint32(counts[axis] + 1.0), open_lineup(block, axis)
            for at in range(len(cells)):
                cells[at] = cells[at] * size + lineup.slab[lineup.place[points[at]]]
    for at in range(len(out)):
        out[at] = 0.0
    for start in range(0, sizes.width, LANES):
        for at in range(len(cells)):
            cell, point = (
                cells[at] * width + np.uint64(start),
                points[at] * width + np.uint64(start),
            )
            for lane in range(LANES):
                out[cell + np.uint64(lane)] += rows[point + np.uint64(lane)]


@jit(allocates=True)
def _sort(positions: Array, lineup: Lineup) -> None:
    for at, point in enumerate(np.argsort(positions, kind="mergesort")):
        lineup.order[at], lineup.place[point] = point, at


@jit(inline=True)
def _copy_rows(block: Block) -> None:
    sizes = _sizes(block.settings, len(block.weight), len(block.loadings))
    for point in range(len(block.weight)):
        row = np.uint64(sizes.rows_start + point * sizes.width)
        block.scratch[row + np.uint64(WEIGHT)] = block.weight[point]
        block.scratch[row + np.uint64(SCORE)] = block.score[point]
        for loading in range(len(block.loadings)):
            block.scratch[row + np.uint64(LOADINGS + loading)] = block.loadings[loading, point]


@jit(inline=True)
def _sum_afresh(block: Block, grid: Grid) -> None:
    at = n_axes = grid.options[0].n_axes
    for axis in range(n_axes):
        slabs, count, done = open_lineup(block, axis).slab, int(grid.cuts[axis]), 0
        for slab in range(count + 1):
            end = place_of(block, axis, grid.cuts[at + slab]) if slab < count else len(slabs)
            for place in range(np.uint64(done), np.uint64(end)):
                slabs[place] = slab
            done = end
        at += count
    sums = grid.sums[: grid.state[0].n_cells * len(grid.pull)]
    add_up(block, grid.cuts, open_lineup(block, n_axes - 1).order, NO_AXIS, sums)


@jit
def begin(block: Block, rng: Rng) -> float:
    header = as_records(block.scratch[:_HEADER_LENGTH], _HEADER)[0]
    revised = block.control[0].revised != 0
    if header.stretches == 0:
        for axis in range(len(block.points.values)):
            _sort(block.points.values[axis], open_lineup(block, axis))
    if header.stretches == 0 or revised:
        _copy_rows(block)
    restore(block, stale=revised or header.stretches % _STRETCHES_PER_REFRESH == 0)
    header.stretches += 1
    return 0.0


@jit
def restore(block: Block, stale: bool) -> None:
    """Bring the current grid in line with the draw. Unless its cuts moved, its sums may stand."""
    grid, control, n_axes = open_grid(block, CURRENT), block.control[0], len(block.points.values)
    end = first_cut(block.draw, n_axes, n_axes)
    for at in range(end):
        stale |= grid.cuts[at] != block.draw[at]
        grid.cuts[at] = block.draw[at]
    copy_into(grid.levels, block.draw[end : control.length])
    measure(grid)
    if stale:
        _sum_afresh(block, grid)
    grid.state[0].temper = control.temper
    assess(grid, from_rises=False)


@jit(inline=True)
def adopt(current: Grid, candidate: Grid) -> None:
    n_cells = candidate.state[0].n_cells
    current.state[0] = candidate.state[0]
    copy_into(current.cuts, candidate.cuts[: cuts_end(candidate)])
    copy_into(current.levels, candidate.levels[:n_cells])
    copy_into(current.rises, candidate.rises[:n_cells])
    copy_into(current.sums, candidate.sums[: n_cells * len(candidate.pull)])
    copy_into(current.pull, candidate.pull)


@jit(inline=True)
def publish(block: Block, grid: Grid) -> None:
    """Make a grid the chain's draw."""
    end, n_cells = cuts_end(grid), grid.state[0].n_cells
    block.control[0].length = end + n_cells
    copy_into(block.draw, grid.cuts[:end])
    copy_into(block.draw[end:], grid.levels[:n_cells])


@jit
def admits_monotone(block: Block, rng: Rng) -> float:
    """1 if the draw respects the partial order, else 0."""
    grid, n_axes = open_grid(block, SPARE), len(block.points.values)
    copy_into(grid.cuts, block.draw[:n_axes])
    copy_into(
        grid.levels, block.draw[first_cut(block.draw, n_axes, n_axes) : block.control[0].length]
    )
    measure(grid)
    for cell in range(grid.state[0].n_cells):
        if grid.levels[cell] < floor_of(grid, cell, NO_AXIS):
            return 0.0
    return 1.0
