"""A draw is the heights' rate, then one height per function: 0 if it is left out."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from monoreg.compiled import Block, as_matrix, as_records, dot, jit, record, small_dot
from monoreg.protocols import Array, Points, Rng

from .table import Table

LAW = record("height_shape", "height_rate", "n_functions", "grid_length")
_LAW_LENGTH = LAW.itemsize // 8
NEIGHBOURS = 8
"""The most heights that give way to one that changes."""


def pack(height: tuple[float, float], log_chances: Array, table: Table) -> Array:
    sizes = table.values.shape[::-1]
    return np.concatenate([height, sizes, log_chances, table.grid, table.values.ravel()])


@jit(inline=True)
def law_of(settings: Array) -> Any:
    return as_records(settings[:_LAW_LENGTH], LAW)[0]


@jit(inline=True)
def log_chance(settings: Array, used: int) -> float:
    """Of one particular set of so many functions."""
    return settings[_LAW_LENGTH + used]


@jit(inline=True)
def _table_of(settings: Array) -> Table:
    count, size = int(law_of(settings).n_functions), int(law_of(settings).grid_length)
    rest = settings[_LAW_LENGTH + count + 1 :]
    return Table(rest[:size], as_matrix(rest[size:], size, count))


@jit(inline=True)
def _locate(grid: Array, x: float) -> tuple[int, float]:
    """The cell of x, and how far along it x lies."""
    cell, span = 0, len(grid) - 1
    while span > 1:
        cell += span // 2 * (grid[cell + span // 2] <= x)
        span -= span // 2
    return cell, (x - grid[cell]) / (grid[cell + 1] - grid[cell])


@jit
def evaluate(draw: Array, settings: Array, points: Points, out: Array) -> None:
    (grid, values), heights = _table_of(settings), draw[1:]
    for point in range(len(out)):
        cell, along = _locate(grid, points.values[0, point])
        left = small_dot(heights, values[cell])
        out[point] = left + along * (small_dot(heights, values[cell + 1]) - left)


class Workspace(NamedTuple):
    """The working log-likelihood of heights h is temper * (pull . h - h . gram h / 2)."""

    is_filled: Array
    """One number, which is 0 until `gram` and `at_points` are known."""
    pull: Array
    gram: Array
    members: Array
    """The functions whose heights change along a line."""
    direction: Array
    system: Array
    """Room for the equations of that direction."""
    at_points: Array
    """Each function's values at the working points."""


def scratch_length(count: int, points: int, loadings: int) -> int:
    return 1 + count * (1 + count + points) + (NEIGHBOURS + 1) * (2 + NEIGHBOURS)


@jit(inline=True)
def workspace_of(block: Block) -> Workspace:
    count, most = len(block.draw) - 1, NEIGHBOURS + 1
    line = block.scratch[1 + count * (1 + count) :]
    return Workspace(
        block.scratch[:1],
        block.scratch[1 : 1 + count],
        as_matrix(block.scratch[1 + count :], count, count),
        line[:most],
        line[most : 2 * most],
        as_matrix(line[2 * most :], NEIGHBOURS, most),
        as_matrix(line[most * (2 + NEIGHBOURS) :], count, len(block.weight)),
    )


@jit(vectorise=True)
def _fill_gram(block: Block) -> None:
    (grid, values), work = _table_of(block.settings), workspace_of(block)
    count, at_points = len(work.pull), work.at_points
    for point in range(len(block.weight)):
        cell, along = _locate(grid, block.points.values[0, point])
        for one in range(count):
            left = values[cell, one]
            at_points[one, point] = left + along * (values[cell + 1, one] - left)
    for one in range(count):
        for other in range(one + 1):
            product = 0.0
            for point in range(len(block.weight)):
                product += block.weight[point] * at_points[one, point] * at_points[other, point]
            work.gram[one, other] = work.gram[other, one] = product
    for loading in block.loadings:
        for one in range(count):
            work.pull[one] = dot(loading, at_points[one])
        for one in range(count):
            for other in range(count):
                work.gram[one, other] -= work.pull[one] * work.pull[other]


@jit
def begin(block: Block, rng: Rng) -> float:
    work = workspace_of(block)
    is_new = not work.is_filled[0]
    if is_new:
        _fill_gram(block)
        work.is_filled[0] = 1.0
    if is_new or block.control[0].revised:
        for one in range(len(work.pull)):
            work.pull[one] = dot(block.score, work.at_points[one])
    return 0.0
