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
    jit,
    random_index,
)
from monoreg.moves.base import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.shapes import axes_of, draw_axes, draw_on_axes, law_of, set_share
from monoreg.priors.ramps.working import (
    Basis,
    advance_along,
    aim,
    basis_of,
    draw_on,
    exclude,
    include,
    line_through,
    log_mass,
    measure,
    move_last,
    shape_count,
    shape_length,
    withdraw,
)
from monoreg.protocols import Rng

# A birth copies the axes of an existing shape, each with weight 1, or takes a fresh set, or all
# the axes in use. Sets of several axes are proposed more often than the prior has them.
_FRESH, _ALL_IN_USE, _JOINT_SHARE = 1.0, 0.4, 0.35


@jit(inline=True)
def _axes_in_use(basis: Basis, count: int, without: int) -> int:
    axes = 0
    for slot in range(count):
        axes |= axes_of(basis.shapes[slot]) * (slot != without)
    return axes


@jit(inline=True)
def count_alike(basis: Basis, count: int, axes: int, without: int) -> int:
    """The number of shapes on exactly these axes."""
    alike = 0
    for slot in range(count):
        alike += slot != without and axes_of(basis.shapes[slot]) == axes
    return alike


@jit(inline=True)
def _log_odds(block: Block, basis: Basis, law: Any, count: int, slot: int) -> float:
    """Prior over proposal for the shape in a slot, joining the others of the first `count`."""
    axes, others = axes_of(basis.shapes[slot]), count - (slot < count)
    n_axes, alike = len(block.points.values), count_alike(basis, count, axes, slot)
    rate = law.alpha_shape * set_share(axes, n_axes, law.joint_share) + alike
    rate /= law.alpha_rate + 1.0
    proposal = alike + _FRESH * set_share(axes, n_axes, _JOINT_SHARE)
    proposal += _ALL_IN_USE * (axes == _axes_in_use(basis, count, slot))
    proposal /= others + _FRESH + _ALL_IN_USE * (others > 0)
    return math.log(block.draw[0] * rate / (proposal * (others + 1)))


@jit(inline=True)
def _birth(block: Block, basis: Basis, law: Any, count: int, rng: Rng) -> float:
    pick = rng.random() * (count + _FRESH + _ALL_IN_USE * (count > 0))
    if pick < count:
        axes = axes_of(basis.shapes[int(pick)])
    elif pick < count + _FRESH:
        axes = draw_axes(len(block.points.values), _JOINT_SHARE, rng)
    else:
        axes = _axes_in_use(basis, count, count)
    draw_on_axes(basis.shapes[count], axes, law, rng)
    measure(block, basis, count)
    aim(basis, count, count, count, 0)
    for slot in range(count):
        basis.rest[slot] = basis.shapes[slot, 0].weight
    basis.rest[count] = 0.0
    line = line_through(basis, count + 1, 0)
    if not accept(rng, log_mass(line) + _log_odds(block, basis, law, count, count)):
        return REJECTED
    advance_along(basis, count + 1, 0, draw_on(line, rng))
    include(basis, count, 0)
    block.control[0].length += shape_length(block)
    return ACCEPTED


@jit(inline=True)
def _death(block: Block, basis: Basis, law: Any, count: int, rng: Rng) -> float:
    slot = random_index(rng, count)
    withdraw(basis, count, slot)
    line = line_through(basis, count, 0)
    is_reachable = line.low == 0.0  # no other height went negative
    if not (
        is_reachable and accept(rng, -log_mass(line) - _log_odds(block, basis, law, count, slot))
    ):
        return REJECTED
    advance_along(basis, count, 0, 0.0)
    exclude(basis, count, slot)
    move_last(basis, count - 1, slot)
    block.control[0].length -= shape_length(block)
    return ACCEPTED


@jit
def _step(block: Block, rng: Rng) -> float:
    basis, count, law = basis_of(block), shape_count(block), law_of(block.settings)
    if rng.random() < 0.5:
        has_room = count + 1 < len(basis.shapes)
        return _birth(block, basis, law, count, rng) if has_room else SKIPPED
    return _death(block, basis, law, count, rng) if count else SKIPPED


@frozen
class RampsBirthDeath(PriorMove):
    """Adds a shape drawn from the prior, or removes one, along the shape's line.

    With the rates integrated out, a birth on the axes S among K shapes, K_S of them on S, has the
    ratio (a_S + K_S) / ((b + 1) (K + 1) q(S)) times lambda times the target's mass along the line.
    q(S) is the chance of proposing S, and lambda is the heights' rate.
    """

    prior = Ramps
    step = _step
