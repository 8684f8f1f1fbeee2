"""Gibbs steps along lines through the heights. A line's end, where a height is 0, has a mass of
its own, so the same step adds and removes functions. A further move adds or removes them all."""

from __future__ import annotations

import math
from typing import Any

from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    accept,
    dot,
    draw_truncated,
    jit,
    log_truncated_mass,
    random_index,
    small_dot,
    total,
)
from monoreg.priors.moves import PriorMove
from monoreg.protocols import Array, Rng

from .layout import NEIGHBOURS, Workspace, law_of, log_chance, workspace_of
from .prior import BasisPrior


@jit(inline=True)
def _count_used(heights: Array) -> int:
    used = 0
    for height in heights:
        used += height > 0.0
    return used


@jit(inline=True)
def _log_prior(block: Block, used: int, rise: float) -> float:
    """Of so many heights with this sum."""
    rate = used * block.draw[0]
    return log_chance(block.settings, used) + (used * math.log(rate) - rate * rise if used else 0.0)


@jit(inline=True)
def _parabola(block: Block, work: Workspace, size: int, here: float) -> tuple[float, float]:
    """The working likelihood's slope and precision on the line, at `here` before the state."""
    slope = precision = 0.0
    for one in range(size):
        member, share = int(work.members[one]), work.direction[one]
        slope += share * (work.pull[member] - small_dot(work.gram[member], block.draw[1:]))
        for other in range(size):
            precision += share * work.direction[other] * work.gram[member, int(work.members[other])]
    temper, precision = block.control[0].temper, max(precision, 0.0)
    return temper * (slope + precision * here), temper * precision


@jit(inline=True)
def _gather_neighbours(heights: Array, chosen: int, members: Array) -> int:
    """The nearest other functions that are in use."""
    size = 0
    for distance in range(1, len(heights)):
        for other in (chosen - distance, chosen + distance):
            if size < NEIGHBOURS and 0 <= other < len(heights) and heights[other] > 0.0:
                members[size] = other
                size += 1
    return size


@jit(inline=True)
def _give_way(work: Workspace, size: int, temper: float, ridge: float) -> None:
    """The direction in which `size` members best make up for the next one, by ridge regression."""
    system = work.system
    for row in range(size):
        for column in range(size + 1):
            product = work.gram[int(work.members[row]), int(work.members[column])]
            system[row, column] = temper * product + (row == column) * ridge
    for pivot in range(size):
        for row in range(size):
            factor = (row != pivot) * system[row, pivot] / system[pivot, pivot]
            for column in range(pivot, size + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        work.direction[row] = -system[row, size] / system[row, row]
    work.direction[size] = 1.0


@jit
def _redraw_height(block: Block, rng: Rng) -> float:
    work, heights, temper = workspace_of(block), block.draw[1:], block.control[0].temper
    chosen = random_index(rng, len(heights))
    here = heights[chosen]
    others = _count_used(heights) - (here > 0.0)
    rate = (others + 1) * block.draw[0]
    size = _gather_neighbours(heights, chosen, work.members)
    work.members[size] = chosen
    # A stiffer ridge now and then gets past small heights, which would block the line.
    ridge = rate**2 + temper * abs(work.gram[chosen, chosen]) * (1e-9 + rng.random() ** 12)
    _give_way(work, size, temper, ridge)

    low, high = 0.0, math.inf
    for one in range(size):
        share = work.direction[one]
        if share != 0.0:
            limit = here - heights[int(work.members[one])] / share
            low, high = (max(low, limit), high) if share > 0.0 else (low, min(high, limit))
    if not low < high:
        return SKIPPED
    slope, precision = _parabola(block, work, size + 1, here)
    growth = total(work.direction[: size + 1])
    rise, slope = total(heights) - here * growth, slope - rate * growth
    log_odds = _log_prior(block, others + 1, rise) - _log_prior(block, others, rise)
    log_odds += log_truncated_mass(slope, precision, low, high)
    is_used = low > 0.0 or rng.random() * (1.0 + math.exp(-log_odds)) < 1.0
    new = draw_truncated(rng, slope, precision, low, high) if is_used else 0.0
    for one in range(size):
        member = int(work.members[one])
        heights[member] = max(heights[member] + (new - here) * work.direction[one], 1e-300)
    heights[chosen] = new
    return ACCEPTED if new != here else REJECTED


@jit
def _share_out(block: Block, rng: Rng) -> float:
    work, heights = workspace_of(block), block.draw[1:]
    one = random_index(rng, len(heights))
    other = one + int(len(heights) ** rng.random() ** 2)
    if other >= len(heights) or heights[one] + heights[other] == 0.0:
        return SKIPPED
    here, both, rise = heights[one], heights[one] + heights[other], total(heights)
    rest = _count_used(heights) - (here > 0.0) - (heights[other] > 0.0)
    work.members[0], work.members[1], work.direction[0], work.direction[1] = one, other, 1.0, -1.0
    slope, precision = _parabola(block, work, 2, here)
    # The log masses of sharing and of giving `one` all, beside that of giving it nothing.
    shared = _log_prior(block, rest + 2, rise) - _log_prior(block, rest + 1, rise)
    shared += log_truncated_mass(slope, precision, 0.0, both)
    whole = both * (slope - 0.5 * precision * both)
    top = max(shared, whole, 0.0)
    shared, whole = math.exp(shared - top), math.exp(whole - top)
    pick = rng.random() * (shared + whole + math.exp(-top))
    if pick < shared:
        new = draw_truncated(rng, slope, precision, 0.0, both)
    else:
        new = both if pick < shared + whole else 0.0
    heights[one], heights[other] = new, both - new
    return ACCEPTED if new != here else REJECTED


@jit
def _redraw_rate(block: Block, rng: Rng) -> float:
    law, heights = law_of(block.settings), block.draw[1:]
    used = _count_used(heights)
    rate = rng.standard_gamma(law.height_shape + used) / (law.height_rate + used * total(heights))
    block.draw[0] = max(rate, 1e-100)
    return ACCEPTED


@jit(inline=True)
def _multiply(heights: Array, factor: float) -> None:
    for one in range(len(heights)):
        heights[one] *= factor


@jit(inline=True)
def _draw_shares(heights: Array, rng: Rng) -> None:
    """Turn heights of 0 into shares of a rise of 1, from the prior of a sum that is not flat."""
    wanted = 1 + random_index(rng, len(heights))
    for one in range(len(heights)):
        if rng.random() * (len(heights) - one) < wanted:
            heights[one], wanted = rng.standard_exponential(), wanted - 1
    _multiply(heights, 1.0 / total(heights))


@jit(inline=True)
def _stand_in_rate(law: Any) -> float:
    """Of the exponential law that stands in for the whole rise's prior in its proposal."""
    return law.height_shape / law.height_rate


@jit(inline=True)
def _rise_proposal(block: Block) -> tuple[float, float]:
    """The slope and precision of the whole rise, if the heights keep their shares of it."""
    work, heights, temper = workspace_of(block), block.draw[1:], block.control[0].temper
    rise, square = total(heights), 0.0
    for one in range(len(heights)):
        if heights[one] > 0.0:
            square += heights[one] * dot(heights, work.gram[one])
    slope = temper * dot(heights, work.pull) / rise - _stand_in_rate(law_of(block.settings))
    return slope, temper * max(square, 0.0) / rise**2


@jit(inline=True)
def _log_odds_of_rising(block: Block, slope: float, precision: float) -> float:
    """The log acceptance ratio of a step from flat to these heights."""
    law, heights = law_of(block.settings), block.draw[1:]
    used, rise, shape = _count_used(heights), total(heights), law.height_shape
    # With the heights' rate integrated out, this has a beta prime law.
    scaled = used * rise / law.height_rate
    log_prior = used * math.log(scaled) - (used + shape) * math.log1p(scaled) - math.log(rise)
    log_prior += math.lgamma(used + shape) - math.lgamma(used) - math.lgamma(shape)
    log_null = log_chance(block.settings, 0)
    log_prior += math.log(-math.expm1(log_null)) - log_null
    log_mass = log_truncated_mass(slope, precision, 0.0, math.inf)
    return log_prior + _stand_in_rate(law) * rise + log_mass


@jit
def _switch(block: Block, rng: Rng) -> float:
    heights = block.draw[1:]
    is_birth = total(heights) == 0.0
    if is_birth:
        _draw_shares(heights, rng)
    slope, precision = _rise_proposal(block)
    if is_birth:
        _multiply(heights, draw_truncated(rng, slope, precision, 0.0, math.inf))
    log_odds = _log_odds_of_rising(block, slope, precision)
    is_accepted = accept(rng, log_odds if is_birth else -log_odds)
    if is_accepted != is_birth:
        for one in range(len(heights)):
            heights[one] = 0.0
    return _redraw_rate(block, rng) if is_accepted else REJECTED


@frozen
class BasisHeight(PriorMove):
    """Redraws one height, which may be 0, while its neighbours make up for the change."""

    prior = BasisPrior
    step = _redraw_height


@frozen
class BasisShare(PriorMove):
    """Shares the sum of two heights out anew. Either function may get all of it."""

    prior = BasisPrior
    step = _share_out


@frozen
class BasisSwitch(PriorMove):
    """Passes between flat and not flat in one step, however many functions are in use.

    The functions and their shares come from the prior, and the whole rise from the working
    likelihood. The heights' rate is integrated out, and redrawn on acceptance.
    """

    prior = BasisPrior
    step = _switch


@frozen
class BasisScale(PriorMove):
    """Redraws the heights' rate from its conditional law."""

    stage = "prior"
    prior = BasisPrior
    step = _redraw_rate
