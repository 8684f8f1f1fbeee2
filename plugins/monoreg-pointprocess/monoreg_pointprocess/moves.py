"""Reversible moves on the points, with the processes' rates integrated out."""

import math
from collections.abc import Callable
from typing import ClassVar

from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    accept,
    as_matrix,
    as_records,
    jit,
    random_index,
    reflect,
    total,
)
from monoreg.protocols import Array, Move, Part, Rng

from .layout import MARK, SETTINGS, is_below, level_at, log_likelihood
from .prior import PointProcess


@jit(inline=True)
def _points(block: Block) -> tuple[Array, int]:
    """The whole buffer as a table, and the number of its rows that are in use."""
    width = len(block.points.values) + 1
    return as_matrix(block.draw, len(block.draw) // width, width), block.control[0].length // width


@jit(inline=True)
def _resolution(block: Block) -> float:
    """About the smallest change in a mark that the data would notice. It is free of the draw."""
    mean_mark = as_records(block.settings, SETTINGS)[0].mean_mark
    return 1 / math.sqrt(block.control[0].temper * total(block.weight) / 16 + mean_mark**-2)


@jit
def _settle(block: Block, count: int, log_ratio: float, rng: Rng) -> bool:
    """Accept the buffer's first `count` points as the draw, or not."""
    length = count * (len(block.points.values) + 1)
    proposed = log_likelihood(block, length)
    accepted = accept(rng, log_ratio + proposed - block.scratch[0])
    if accepted:
        block.scratch[0], block.control[0].length = proposed, length
    return accepted


@jit
def _log_birth_odds(block: Block, others: Array, point: Array) -> float:
    """The log acceptance ratio, but for the likelihood, of adding a point to the others."""
    law, n_axes, alike = as_records(block.settings, SETTINGS)[0], len(point) - 1, 0
    for row in range(len(others)):
        same = True
        for axis in range(n_axes):
            same &= (others[row, axis] > 0) == (point[axis] > 0)
        alike += same
    counts = (alike * (2**n_axes - 1) + law.shape) / ((1 + law.rate) * (len(others) + 1))
    rise, scale = point[MARK] - level_at(point, others), _resolution(block)
    near = math.exp(point[MARK] / law.mean_mark - rise / scale) if rise > 0 else 0.0
    return math.log(counts / (0.5 + 0.5 * near * law.mean_mark / scale))


@jit
def _birth_or_death(block: Block, rng: Rng) -> float:
    table, count = _points(block)
    if rng.random() < 0.5:
        if count == len(table):
            return SKIPPED
        point, n_axes = table[count], table.shape[1] - 1
        subset = 1 + random_index(rng, 2**n_axes - 1)
        for axis in range(n_axes):
            point[axis] = (subset >> axis & 1) * (1 - rng.random())
        rise = rng.standard_exponential()
        if rng.random() < 0.5:
            point[MARK] = as_records(block.settings, SETTINGS)[0].mean_mark * rise
        else:
            point[MARK] = level_at(point, table[:count]) + _resolution(block) * rise
        log_ratio, count = _log_birth_odds(block, table[:count], point), count + 1
    else:
        if count == 0:
            return SKIPPED
        doomed, count = table[random_index(rng, count)], count - 1
        point = table[count]
        for column in range(len(point)):  # the points' order means nothing
            point[column], doomed[column] = doomed[column], point[column]
        log_ratio = -_log_birth_odds(block, table[:count], point)
    return ACCEPTED if _settle(block, count, log_ratio, rng) else REJECTED


@jit
def _shift(block: Block, rng: Rng) -> float:
    table, count = _points(block)
    row, axis = random_index(rng, count), random_index(rng, table.shape[1] - 1)
    if count == 0 or table[row, axis] == 0:
        return SKIPPED
    old = table[row, axis]
    table[row, axis] = reflect(old + 0.5 * 0.02 ** rng.random() * rng.standard_normal(), 0.0, 1.0)
    if _settle(block, count, 0.0, rng):
        return ACCEPTED
    table[row, axis] = old
    return REJECTED


@jit
def _change_marks(block: Block, rng: Rng) -> float:
    table, count = _points(block)
    if count == 0:
        return SKIPPED
    chosen, alone = random_index(rng, count), rng.random() < 0.5
    mean_mark = as_records(block.settings, SETTINGS)[0].mean_mark
    change = mean_mark * (_resolution(block) / mean_mark) ** min(2 * rng.random(), 1.0)
    change *= rng.standard_normal()
    floor = 0.0 if alone else _highest_hidden(table[:count], table[chosen])
    if table[chosen, MARK] + change <= floor:
        return REJECTED
    moved = _add_to_marks(table[:count], chosen, alone, change)
    if _settle(block, count, -moved * change / mean_mark, rng):
        return ACCEPTED
    _add_to_marks(table[:count], chosen, alone, -change)
    return REJECTED


@jit
def _highest_hidden(table: Array, point: Array) -> float:
    """The highest mark among the points that this one hides, or 0."""
    highest = 0.0
    for row in range(len(table)):
        if highest < table[row, MARK] < point[MARK] and is_below(point, table[row]):
            highest = table[row, MARK]
    return highest


@jit
def _add_to_marks(table: Array, chosen: int, alone: bool, change: float) -> int:
    """For one point, or also for all those above it that it does not hide. Returns how many."""
    moved, mark = 0, table[chosen, MARK]
    for row in range(len(table)):
        follows = not alone and table[row, MARK] > mark and is_below(table[chosen], table[row])
        if row == chosen or follows:
            table[row, MARK] += change
            moved += 1
    return moved


class _PointMove(Move):
    stage = "working"
    step: ClassVar[Callable[[Block, Rng], float]]

    def applies_to(self, part: Part) -> bool:
        return isinstance(part.prior, PointProcess)

    def stepper(self, part: Part) -> Callable[[Block, Rng], float]:
        return type(self).step


@frozen
class PointBirthDeath(_PointMove):
    """Adds a point to a random one of the M processes, or removes a random one of the K points.

    A new mark comes, with equal chances, from its prior g or from just above the function: q in
    all. If its process has n points, the ratio is (M n + shape) / ((1 + rate) (K + 1)) times g / q
    (Geyer and Moller 1994, "Simulation Procedures and Likelihood Inference for Spatial Point
    Processes").
    """

    step = _birth_or_death


@frozen
class PointShift(_PointMove):
    """A reflected random walk of one point along one of its axes. Only the likelihood decides."""

    step = _shift


@frozen
class PointMarks(_PointMove):
    """A random walk of one mark, alone or with all those above it that it does not hide. It must
    then go on hiding the others, so that the reverse step moves the same marks. The ratio is their
    prior's.
    """

    step = _change_marks
