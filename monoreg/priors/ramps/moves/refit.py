from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np
from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    accept,
    copy_into,
    jit,
    random_index,
)
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.shapes import draw_on_axes
from monoreg.priors.ramps.working import Basis, basis_of, begin, measure, shape_count, shape_length
from monoreg.protocols import Part, Rng

from .newton import GEOMETRY, SPARE_SLOTS, draw_from, log_density, log_target, read, solve
from .reshape import vary_ramp
from .steps import is_step

_BIRTH_SHARE = 0.2  # and as many deaths
_BOLDEST, _MEEKEST = 0.5, 0.04
_FREE_LOSS = 5.0  # a first stage refuses proposals whose target falls by much more
_LONE_AXIS = np.int64(1)


@jit
def _pick_helper(basis: Basis, count: int, old: int, rng: Rng) -> int:
    """One of the shapes that stay, in proportion to its height."""
    helper, total = -1, 0.0
    for slot in range(count):
        if slot != old:
            total += basis.shapes[slot, 0].weight
            helper = slot if rng.random() * total <= basis.shapes[slot, 0].weight else helper
    return helper


@jit
def _log_chance(values: Any, count: int, old: int, helper: int) -> float:
    """Of `_pick_helper`, at the heights among `values`."""
    total = 0.0
    for slot in range(count):
        total += values[GEOMETRY + slot] * (slot != old)
    return math.log(values[GEOMETRY + helper] / total)


@jit
def _step(block: Block, rng: Rng) -> float:
    basis, count, law = basis_of(block), shape_count(block), law_of(block.settings)
    pick, shapes = rng.random(), basis.shapes
    is_birth, is_death = pick < _BIRTH_SHARE, pick > 1.0 - _BIRTH_SHARE
    largest = count + is_birth
    if largest < 2 or largest + SPARE_SLOTS > len(shapes):
        return SKIPPED
    old, new = -1 if is_birth else random_index(rng, count), -1 if is_death else count
    helper = _pick_helper(basis, count, old, rng)
    if is_step(shapes[helper, 1]):
        return SKIPPED
    log_ratio = math.log(block.draw[0] * (law.alpha_shape + largest - 1) / (law.alpha_rate + 1.0))
    log_ratio = (is_birth - is_death) * (log_ratio - math.log(largest))
    copy_into(shapes[count], shapes[max(old, 0)])
    if is_birth:
        draw_on_axes(shapes[count], _LONE_AXIS, block.settings, rng)
    elif not is_death:
        size = _BOLDEST * (_MEEKEST / _BOLDEST) ** rng.random()
        if vary_ramp(shapes[count, 1], law, size, rng) == -math.inf:
            return REJECTED
    measure(block, basis, count)

    before, after, mode = basis.images[-1], basis.images[-2], basis.images[-3]
    read(basis, count, helper, before)
    if not solve(block, basis, count, helper, old, new, before, mode):
        return REJECTED
    log_ratio -= draw_from(basis, count, old, new, mode, after, rng)
    change = log_target(block, basis, count, helper, after)
    if change == -math.inf:
        return REJECTED
    change -= log_target(block, basis, count, helper, before)
    first = math.copysign(max(abs(change) - _FREE_LOSS, 0.0), change)
    if not (accept(rng, first) and solve(block, basis, count, helper, new, old, after, mode)):
        return REJECTED
    log_ratio += log_density(basis, count, new, old, mode, before) + change - first
    log_ratio += _log_chance(after, count, old, helper) - _log_chance(before, count, old, helper)
    if not accept(rng, log_ratio):
        return REJECTED

    ramp = shapes[helper, 1]
    ramp.centre, ramp.reach, ramp.bend = after[0], after[1], after[2]
    for slot in range(count + 1):
        shapes[slot, 0].weight = after[GEOMETRY + slot]
    if not is_birth:
        copy_into(shapes[old], shapes[count - is_death])
    block.control[0].length += (is_birth - is_death) * shape_length(block)
    begin(block, rng)
    return ACCEPTED


@frozen
class RampsRefit(PriorMove):
    """Adds, removes or varies one shape of a curve, and refits all heights and the ramp of one
    other shape to make up for it. Where the data fix a curve closely, its shapes can only change
    together.

    The refitted values are drawn around the mode that Gauss-Newton steps reach, and the ratio has
    their density both ways (Tjelmeland and Hegstad, "Mode jumping proposals in MCMC").
    """

    prior = Ramps
    step = _step
    cost: ClassVar[float] = 12.0
    least_information: ClassVar[float] = 5000.0

    def applies_to(self, part: Part) -> bool:
        return super().applies_to(part) and part.domain is not None and part.domain.n_axes == 1
