"""A draw, and the compiled functions that read it.

A draw is a table with one row per point: its location, then its mark. A point's location is 0 on
the axes that its process does not use.
"""

import numpy as np

from monoreg.compiled import Block, as_matrix, jit, record, working_log_likelihood
from monoreg.protocols import Array, Draws, Indices, Mask, Points, Rng

MARK = -1
SETTINGS = record("shape", "rate", "mean_mark")


@jit(inline=True)
def is_below(point: Array, other: Array) -> bool:
    below = True
    for axis in range(len(point) - 1):
        below &= point[axis] <= other[axis]
    return below


@jit
def level_at(point: Array, table: Array) -> float:
    """The function that the points of a table make, at another point's location."""
    level = 0.0
    for row in range(len(table)):
        if table[row, MARK] > level and is_below(table[row], point):
            level = table[row, MARK]
    return level


@jit(allocates=True)
def evaluate(draw: Array, settings: Array, points: Points, out: Array) -> None:
    n_axes = len(points.values)
    table = as_matrix(draw, len(draw) // (n_axes + 1), n_axes + 1)
    raised = np.empty(len(out))
    for site in range(len(out)):
        out[site] = 0.0
    for row in range(len(table)):
        point, mark = table[row], table[row, MARK]
        if level_at(point, table) > mark:  # most points are hidden
            continue
        # The sites are the innermost loop, so that it vectorises.
        raised.fill(mark)
        for axis in range(n_axes):
            location, positions = point[axis], points.values[axis]
            for site in range(len(out)):
                raised[site] *= location <= positions[site]
        for site in range(len(out)):
            out[site] = max(out[site], raised[site])


@jit
def _find_visible(table: Array, firsts: Indices, visible: Mask) -> None:
    for draw in range(len(firsts) - 1):
        own = table[firsts[draw] : firsts[draw + 1]]
        for row in range(firsts[draw], firsts[draw + 1]):
            visible[row] = level_at(table[row], own) == table[row, MARK]


def visible_points(draws: Draws, n_axes: int) -> tuple[Indices, Array]:
    """The points with no higher mark below them, where f jumps, and the draw of each."""
    table = draws.values[draws.offsets[0] : draws.offsets[-1]].reshape(-1, n_axes + 1)
    firsts = (draws.offsets - draws.offsets[0]) // (n_axes + 1)
    visible = np.empty(len(table), bool)
    _find_visible(table, firsts, visible)
    return np.repeat(np.arange(len(draws)), np.diff(firsts))[visible], table[visible]


def scratch_length(points: int, loadings: int) -> int:
    """The current working log-likelihood, then room for a candidate's values."""
    return 1 + points


@jit
def log_likelihood(block: Block, length: int) -> float:
    """The working log-likelihood of the first `length` numbers of the block's buffer."""
    values = block.scratch[1:]
    evaluate(block.draw[:length], block.settings, block.points, values)
    return working_log_likelihood(block, values)


@jit
def begin(block: Block, rng: Rng) -> float:
    block.scratch[0] = log_likelihood(block, block.control[0].length)
    return 0.0
