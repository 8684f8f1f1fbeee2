"""Adding and removing one event, in place, with the log ratio that each contributes.

A new event splits the interval between its neighbours. Its rise comes out of theirs, in the
shares that keep the interval's weighted mean level, as far as the data outweigh the prior. The
map has unit Jacobian.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    Block,
    accept,
    copy_into,
    draw_truncated,
    jit,
    log_truncated_mass,
)
from monoreg.priors.increments.jumps import jump_log_normaliser
from monoreg.priors.increments.layout import (
    EVENT_LENGTH,
    Steps,
    jump_shape,
    log_prior_of_rises,
    unpack,
)
from monoreg.priors.increments.working import event_count, parabola_along, tails_of
from monoreg.protocols import Rng


class _Split(NamedTuple):
    """How an event between two others is paid for."""

    gaps: tuple[int, int, int]
    left_share: float
    right_share: float
    opens_gap: bool


@jit(inline=True)
def _split(block: Block, steps: Steps, left: int, gap: int, right: int) -> _Split:
    """`left` and `right` number the neighbours. A missing one pays nothing."""
    has_left, has_right = left >= 0, right < event_count(block)
    below = int(steps.events[left].gap) if has_left else 0
    above = int(steps.events[right].gap) if has_right else len(steps.gaps)
    if gap in (below, above):
        return _Split((below, gap, above), 1.0 * (gap == below), 1.0 * (gap != below), False)
    weight, temper = tails_of(block).weight, block.control[0].temper
    lower, upper = temper * (weight[below] - weight[gap]), temper * (weight[gap] - weight[above])
    whole = lower + upper + steps.hyper[0].precision
    return _Split((below, gap, above), has_left * upper / whole, has_right * lower / whole, True)


@jit(inline=True)
def _transfer(steps: Steps, split: _Split, left: int, right: int, rise: float) -> None:
    if split.left_share > 0.0:
        steps.events[left].rise += split.left_share * rise
    if split.right_share > 0.0:
        steps.events[right].rise += split.right_share * rise


@jit(inline=True)
def _weigh_birth(
    block: Block, steps: Steps, split: _Split, index: int, rise: float, rng: Rng
) -> tuple[float, float]:
    """For a birth at `index`: its rise, drawn if the one given is negative, and the log of the
    working likelihood's ratio over the proposal's density and the gap's normaliser."""
    shares = -split.left_share, 1.0, -split.right_share
    slope, precision = parabola_along(block, steps.events, split.gaps, shares)
    most = math.inf
    if split.left_share > 0.0:
        most = steps.events[index - 1].rise / split.left_share
    if split.right_share > 0.0:
        most = min(most, steps.events[index].rise / split.right_share)
    # The proposal stands a Gaussian in for the prior of the jump, from its slope and curvature.
    rate = steps.hyper[0].precision
    shape = jump_shape(steps, split.gaps[1]) if split.opens_gap else rate
    prior_precision = max(shape, rate) + 0.1
    prior_slope = shape * math.log(shape / rate)
    slope, precision = slope + prior_slope, precision + prior_precision
    if rise < 0.0:
        rise = draw_truncated(rng, slope, precision, 0.0, most)
    log_ratio = log_truncated_mass(slope, precision, 0.0, most)
    log_ratio -= rise * (prior_slope - 0.5 * prior_precision * rise)
    if split.opens_gap:
        log_ratio -= jump_log_normaliser(shape, rate)
    return rise, log_ratio


@jit(inline=True)
def _gap_of(steps: Steps, position: float) -> int:
    low, high = 1, len(steps.gaps) - 1
    while low < high:
        middle = (low + high) >> 1
        is_above = steps.gaps[middle].end < position
        low, high = (middle + 1 if is_above else low), (high if is_above else middle)
    return low


@jit
def insert(block: Block, position: float, rng: Rng) -> float:
    steps, count = unpack(block.draw, block.settings), event_count(block)
    events, gap, index = steps.events, _gap_of(steps, position), 0
    while index < count and events[index].position < position:
        index += 1
    split = _split(block, steps, index - 1, gap, index)
    rise, log_ratio = _weigh_birth(block, steps, split, index, -1.0, rng)
    log_ratio -= log_prior_of_rises(steps, count, index - 1, index, normalised=False)
    _transfer(steps, split, index - 1, index, -rise)
    for later in range(count, index, -1):
        events[later] = events[later - 1]
    events[index].position, events[index].rise, events[index].gap = position, rise, gap
    block.control[0].length += EVENT_LENGTH
    return log_ratio + log_prior_of_rises(steps, count + 1, index - 1, index + 1, normalised=False)


@jit
def remove(block: Block, index: int, rng: Rng) -> float:
    """The exact reverse of `insert`."""
    steps, count = unpack(block.draw, block.settings), event_count(block)
    events = steps.events
    rise = events[index].rise
    split = _split(block, steps, index - 1, int(events[index].gap), index + 1)
    log_ratio = -log_prior_of_rises(steps, count, index - 1, index + 1, normalised=False)
    for later in range(index, count - 1):
        events[later] = events[later + 1]
    block.control[0].length -= EVENT_LENGTH
    _transfer(steps, split, index - 1, index, rise)
    log_ratio += log_prior_of_rises(steps, count - 1, index - 1, index, normalised=False)
    return log_ratio - _weigh_birth(block, steps, split, index, rise, rng)[1]


@jit(inline=True)
def back_up(block: Block) -> int:
    length = block.control[0].length
    copy_into(tails_of(block).backup, block.draw[:length])
    return length


@jit(inline=True)
def settle(block: Block, backed_up: int, log_ratio: float, rng: Rng) -> float:
    """Accept the draw as it now is, or restore the one backed up."""
    if accept(rng, log_ratio):
        return ACCEPTED
    copy_into(block.draw, tails_of(block).backup[:backed_up])
    block.control[0].length = backed_up
    return REJECTED
