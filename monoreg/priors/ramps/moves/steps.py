"""Proposals at the scale on which the data place a step, which is far finer than for a ramp."""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import jit
from monoreg.priors.ramps.shapes import is_step
from monoreg.priors.ramps.working import Basis
from monoreg.protocols import Rng

_NEARBY_SHARE = 0.5


@jit
def soften(ramp: Any, law: Any, size: float, rng: Rng) -> float:
    """Pass between a step and a very narrow ramp. Returns the log of prior times proposal ratio."""
    if ramp.knee or law.least_reach == 0.0:
        return -math.inf
    was_step = ramp.reach < 0.0
    narrow = size * rng.standard_exponential() if was_step else ramp.reach
    ramp.reach = narrow if was_step else law.least_reach * (1.0 - rng.random())
    log_ratio = narrow / size + math.log(-size / law.least_reach)
    if not narrow < min(law.most_reach, 10.0 * size):
        return -math.inf
    return log_ratio if was_step else -log_ratio


@jit(inline=True)
def _is_neighbour(basis: Basis, other: int, slot: int) -> bool:
    ramp, own = basis.shapes[other, 1], basis.shapes[slot, 1]
    return other != slot and is_step(ramp) and is_step(own) and ramp.ranked == own.ranked


@jit
def place_step(basis: Basis, count: int, rng: Rng) -> bool:
    """Perhaps put a newborn step of a curve beside another. False if it leaves the axis."""
    ramp, found, centre = basis.shapes[count, 1], 0, 0.0
    for other in range(count):
        if _is_neighbour(basis, other, count):
            found += 1
            centre = basis.shapes[other, 1].centre if rng.random() * found < 1.0 else centre
    if found and rng.random() < _NEARBY_SHARE:
        ramp.centre = centre + basis.tuning[0].step_size * rng.standard_normal()
    return 0.0 < ramp.centre < 1.0


@jit
def placing_density(basis: Basis, count: int, slot: int) -> float:
    """Of the centre of the shape in a slot, had `place_step` put it among the first `count`."""
    size, found, total = basis.tuning[0].step_size, 0, 0.0
    for other in range(count):
        if _is_neighbour(basis, other, slot):
            distance = (basis.shapes[other, 1].centre - basis.shapes[slot, 1].centre) / size
            found, total = found + 1, total + math.exp(-0.5 * distance**2)
    if not found:
        return 1.0
    return 1.0 - _NEARBY_SHARE + _NEARBY_SHARE * total / (found * size * math.sqrt(2 * math.pi))
