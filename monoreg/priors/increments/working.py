"""The working likelihood of a step function, from sums over the knots above each gap."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from monoreg.compiled import Block, as_matrix, jit
from monoreg.protocols import Array, Rng

from .layout import EVENT_LENGTH, HYPER_LENGTH


class Tails(NamedTuple):
    """Sums over knots j and above. Row 0 is a constant, and the last row is empty."""

    weight: Array
    score: Array
    loadings: Array
    backup: Array
    """Room for a copy of the draw."""


def scratch_length(capacity: int, points: int, loadings: int) -> int:
    return (points + 1) * (2 + loadings) + capacity


@jit(inline=True)
def tails_of(block: Block) -> Tails:
    rows, scratch = len(block.weight) + 1, block.scratch
    end = rows * (2 + len(block.loadings))
    loadings = as_matrix(scratch[2 * rows :], len(block.loadings), rows)
    return Tails(scratch[:rows], scratch[rows : 2 * rows], loadings, scratch[end:])


@jit(inline=True)
def event_count(block: Block) -> int:
    return (block.control[0].length - HYPER_LENGTH) // EVENT_LENGTH


@jit
def _sum_tails(values: Array, tails: Array) -> None:
    total = 0.0
    for point in range(len(values) - 1, -1, -1):
        total += values[point]
        tails[point] = total


@jit
def begin(block: Block, rng: Rng) -> float:
    if block.control[0].revised:
        tails = tails_of(block)
        _sum_tails(block.score, tails.score)
        if tails.weight[0] == 0.0:  # a fresh scratch: only then are these new too
            _sum_tails(block.weight, tails.weight)
            for row in range(len(block.loadings)):
                _sum_tails(block.loadings[row], tails.loadings[row])
    return 0.0


@jit(inline=True)
def parabola_along(
    block: Block,
    events: NDArray[Any],
    gaps: tuple[int, int, int],
    shares: tuple[float, float, float],
) -> tuple[float, float]:
    """Slope and precision of the tempered working log-likelihood, in t, when the jumps at three
    increasing gaps grow by t times their shares."""
    temper, tails, count = block.control[0].temper, tails_of(block), event_count(block)
    slope = precision = 0.0
    if temper == 0.0:
        return slope, precision
    for one in range(3):
        gap, pulled = gaps[one], tails.score[gaps[one]]
        for index in range(count):
            pulled -= events[index].rise * tails.weight[max(gap, int(events[index].gap))]
        slope += shares[one] * pulled
        for other in range(3):
            precision += shares[one] * shares[other] * tails.weight[max(gap, gaps[other])]
    for row in tails.loadings:
        moved = shares[0] * row[gaps[0]] + shares[1] * row[gaps[1]] + shares[2] * row[gaps[2]]
        current = 0.0
        for index in range(count):
            current += events[index].rise * row[int(events[index].gap)]
        slope += moved * current
        precision -= moved * moved
    return temper * slope, temper * max(precision, 0.0)
