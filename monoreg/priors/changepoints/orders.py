"""Linear extensions of a grid: the orders in which a monotone array's levels can fall."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from monoreg.errors import InputError
from monoreg.protocols import Indices, Rng

Shape = tuple[int, ...]
Heights = tuple[int, ...]
"""A lower set of a grid: how many cells it holds of each line along the last axis."""

MAX_LOWER_SETS = 300_000


def _smaller_sets(shape: Shape, heights: Heights) -> Iterator[Heights]:
    """The lower sets that have one cell fewer."""
    for line, later_lines in enumerate(_later_lines(shape)):
        height = heights[line]
        if height and all(heights[later] < height for later in later_lines):
            yield (*heights[:line], height - 1, *heights[line + 1 :])


@lru_cache(maxsize=256)
def _later_lines(shape: Shape) -> list[list[int]]:
    base = shape[:-1]
    strides = [math.prod(base[axis + 1 :]) for axis in range(len(base))]
    return [
        [
            line + stride
            for at, size, stride in zip(index, base, strides, strict=True)
            if at + 1 < size
        ]
        for line, index in enumerate(np.ndindex(base))
    ]


@lru_cache(maxsize=256)
def _ways_down(shape: Shape) -> dict[Heights, int]:
    """For each lower set, the number of orders in which the cells above it can be removed."""
    layer = {(shape[-1],) * math.prod(shape[:-1]): 1}
    ways = dict(layer)
    while layer:
        above, layer = layer, {}
        for heights, count in above.items():
            for rest in _smaller_sets(shape, heights):
                layer[rest] = layer.get(rest, 0) + count
        ways.update(layer)
        if len(ways) > MAX_LOWER_SETS:
            raise InputError(
                f"ChangePoints(levels='normal') cannot count the orders of a grid of "
                f"{' x '.join(map(str, shape))} cells. Use levels='rises', or a smaller pool."
            )
    return ways


def prob_monotone(shape: Shape) -> float:
    """The chance that independent levels rise along every axis: linear extensions over N!."""
    shape = tuple(sorted(size for size in shape if size > 1))
    if len(shape) <= 2:  # the hook length formula (Frame, Robinson and Thrall)
        rows, columns = (*shape, 1, 1)[:2]
        return 1 / math.prod(row + column + 1 for row, column in np.ndindex(rows, columns))
    return _ways_down(shape)[(0,) * math.prod(shape[:-1])] / math.factorial(math.prod(shape))


def random_ranks(shape: Shape, rng: Rng) -> Indices:
    """The ranks of the cells in a linear extension drawn uniformly."""
    ways, heights = _ways_down(shape), [0] * math.prod(shape[:-1])
    ranks = np.empty(math.prod(shape), np.int64)
    for rank in range(len(ranks)):
        now = ways[tuple(heights)]
        chances = [
            ways.get((*heights[:line], height + 1, *heights[line + 1 :]), 0) / now
            for line, height in enumerate(heights)
        ]
        line = rng.choice(len(heights), p=chances) if len(heights) > 1 else 0
        ranks[line * shape[-1] + heights[line]] = rank
        heights[line] += 1
    return ranks.reshape(shape)
