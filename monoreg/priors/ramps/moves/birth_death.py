from __future__ import annotations

import math
from typing import Any

from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    jit,
    random_index,
)
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.layout import header_of
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.shapes import axes_of, draw_axes, draw_on_axes, set_share
from monoreg.priors.ramps.working import (
    Basis,
    basis_of,
    shape_count,
)
from monoreg.protocols import Rng

from .edits import count_alike, insert, least_log_ratio, remove, shape_rate
from .steps import place_step, placing_density

# A birth copies the axes of an existing shape, each with weight 1, or takes a fresh set, with a
# weight per axis, or all the axes in use. Sets of several axes are proposed more often than the
# prior has them.
_FRESH, _ALL_IN_USE, _JOINT_SHARE = 0.6, 0.4, 0.35


@jit(inline=True)
def _axes_in_use(basis: Basis, count: int, without: int) -> int:
    axes = 0
    for slot in range(count):
        axes |= axes_of(basis.shapes[slot]) * (slot != without)
    return axes


@jit(inline=True)
def _log_odds(block: Block, basis: Basis, law: Any, count: int, slot: int) -> float:
    """Prior over proposal for the shape in a slot, joining the others of the first `count`."""
    axes, others = axes_of(basis.shapes[slot]), count - (slot < count)
    n_axes, alike = len(block.points.values), count_alike(basis, count, axes, slot)
    rate = shape_rate(basis, law, count, axes, slot)
    proposal = alike + _FRESH * n_axes * set_share(axes, n_axes, _JOINT_SHARE)
    proposal += _ALL_IN_USE * (axes == _axes_in_use(basis, count, slot))
    proposal /= others + _FRESH * n_axes + _ALL_IN_USE * (others > 0)
    proposal *= placing_density(basis, count, slot) if n_axes == 1 else 1.0
    return math.log(header_of(block.draw).height_rate * rate / (proposal * (others + 1)))


@jit(inline=True)
def _birth(block: Block, basis: Basis, law: Any, count: int, rng: Rng) -> float:
    n_axes = len(block.points.values)
    pick = rng.random() * (count + _FRESH * n_axes + _ALL_IN_USE * (count > 0))
    if pick < count:
        axes = axes_of(basis.shapes[int(pick)])
    elif pick < count + _FRESH * n_axes:
        axes = draw_axes(n_axes, _JOINT_SHARE, rng)
    else:
        axes = _axes_in_use(basis, count, count)
    draw_on_axes(basis.shapes[count], axes, block.settings, rng)
    if n_axes == 1 and not place_step(basis, count, rng):
        return REJECTED
    least = least_log_ratio(_log_odds(block, basis, law, count, count), rng)
    return ACCEPTED if insert(block, basis, count, least, rng) > least else REJECTED


@jit(inline=True)
def _death(block: Block, basis: Basis, law: Any, count: int, rng: Rng) -> float:
    slot = random_index(rng, count)
    least = least_log_ratio(-_log_odds(block, basis, law, count, slot), rng)
    return ACCEPTED if remove(block, basis, count, slot, least) > least else REJECTED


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
    q(S) is the chance of proposing S, and lambda is the heights' rate. On a curve, q also has
    the density of a step that may be put beside another.
    """

    prior = Ramps
    step = _step
