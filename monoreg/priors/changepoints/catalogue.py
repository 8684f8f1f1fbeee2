"""The working points in order along each axis, so that a move visits only those it affects."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import Block, jit
from monoreg.protocols import Array

from .grid import LOADINGS, SCORE, WEIGHT

LANES = 4
"""Rows of statistics are padded to a multiple of this, so that the loop over them unrolls."""


class Catalogue(NamedTuple):
    """Each array has a row per axis, followed by a spare row for intermediate results."""

    order: NDArray[np.uint32]
    """The point at each place in the axis's order."""
    place: NDArray[np.uint32]
    """Each point's place."""
    slab: NDArray[np.uint32]
    """The number of cuts at or below each place."""


@jit(allocates=True)
def sort_points(positions: Array, order: NDArray[Any], place: NDArray[Any]) -> None:
    ranked = np.argsort(positions, kind="mergesort")
    for at in range(len(ranked)):
        order[at] = ranked[at]
        place[ranked[at]] = at


@jit
def copy_statistics(block: Block, rows: Array) -> None:
    """Lay each point's share of the working likelihood out as one row."""
    for point in range(len(rows)):
        rows[point, WEIGHT] = block.weight[point]
        rows[point, SCORE] = block.score[point]
        for loading in range(len(block.loadings)):
            rows[point, LOADINGS + loading] = block.loadings[loading, point]


@jit(inline=True)
def count_below(positions: Array, order: NDArray[Any], cut: float) -> int:
    """The number of points that lie below a cut."""
    base, remaining = np.uint64(0), np.uint64(len(order))
    while remaining > 1:
        half = remaining >> np.uint64(1)
        base += half * np.uint64(positions[order[base + half]] < cut)
        remaining -= half
    return np.int64(base) + (positions[order[base]] < cut)


@jit(inline=True)
def add_to_slabs(slabs: NDArray[Any], change: int) -> None:
    for at in range(len(slabs)):
        slabs[at] += change


@jit
def add_up(
    catalogue: Catalogue, rows: Array, draw: Array, points: NDArray[Any], skip: int, out: Array
) -> None:
    """Sum some points' rows into `out`, by their cell in the grid of all axes but `skip`."""
    n_axes = len(catalogue.order) - 1
    cells = catalogue.slab[n_axes]
    for at in range(len(points)):
        cells[at] = 0
    for axis in range(n_axes):
        if axis != skip and draw[axis] > 0.0:
            size, slab, place = np.uint32(draw[axis] + 1.0), catalogue.slab[axis], catalogue.place[axis]
            for at in range(len(points)):
                cells[at] = cells[at] * size + slab[place[points[at]]]
    for cell in range(len(out)):
        for column in range(out.shape[1]):
            out[cell, column] = 0.0
    for first in range(0, out.shape[1], LANES):
        for at in range(len(points)):
            cell, point = cells[at], points[at]
            for lane in range(LANES):
                out[cell, np.uint64(first + lane)] += rows[point, np.uint64(first + lane)]
