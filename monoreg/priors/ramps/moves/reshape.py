from __future__ import annotations

import math
from typing import Any

from attrs import frozen

from monoreg.compiled import (
    ACCEPTED,
    REJECTED,
    SKIPPED,
    Block,
    copy_into,
    jit,
    random_index,
)
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.settings import law_of, log_scale_of
from monoreg.priors.ramps.shapes import (
    draw_arm,
    draw_curve,
    draw_form,
    draw_knee,
    draw_ramp,
    order_of,
    outermost_of,
)
from monoreg.priors.ramps.working import (
    Basis,
    basis_of,
    shape_count,
)
from monoreg.protocols import Rng

from .edits import least_log_ratio, replace, toggle_axis, used_axis
from .steps import soften


@jit(inline=True)
def _vary_ramp(ramp: Any, law: Any, step_size: float, rng: Rng) -> float:
    pick = rng.random()
    if pick < 0.1:
        return soften(ramp, law, step_size, rng)
    if pick < 0.35:
        draw_curve(ramp, law, rng)
        ramp.ranked = rng.random() < law.ranked_share
    else:
        draw_ramp(ramp, law, rng)
    return 0.0


@jit(inline=True)
def _vary(block: Block, basis: Basis, count: int, slot: int, rng: Rng) -> float:
    """Make the candidate a variant of a shape. Returns the log of prior times proposal ratio."""
    shape, law = basis.shapes[count], law_of(block.settings)
    copy_into(shape, basis.shapes[slot])
    if len(shape) > 2 and rng.random() < 0.15:
        axis = random_index(rng, len(shape) - 1)
        return toggle_axis(basis, block.settings, count, slot, axis, rng)
    axis = used_axis(shape, rng)
    if order_of(shape) > 1 and rng.random() < 0.15:
        draw_form(shape[0], law, rng)
    elif law.turn_share and rng.random() < 0.3:
        draw_arm(shape[0], law, rng)
    elif rng.random() < 0.3 * law.any_log:
        draw_knee(shape[axis + 1], log_scale_of(block.settings, axis), rng)
        if rng.random() < 0.6:
            draw_ramp(shape[axis + 1], law, rng)
    else:
        ramp = shape[outermost_of(shape, axis)]
        return _vary_ramp(ramp, law, basis.tuning[0].step_size, rng)
    return 0.0


@jit
def _step(block: Block, rng: Rng) -> float:
    basis, count = basis_of(block), shape_count(block)
    if count == 0:
        return SKIPPED
    slot = random_index(rng, count)
    log_ratio = _vary(block, basis, count, slot, rng)
    if log_ratio == -math.inf:
        return REJECTED
    least = least_log_ratio(log_ratio, rng)
    return ACCEPTED if replace(block, basis, count, slot, least, rng) > least else REJECTED


@frozen
class RampsReshape(PriorMove):
    """Redraws a part of a shape from the prior: its ramp, curve, scale, form or arm, or one axis
    more or less. The old shape is withdrawn along its line, and the new one enters along its own.

    The ratio is that of the target's masses along the two lines, times that of prior and proposal.
    """

    prior = Ramps
    step = _step
