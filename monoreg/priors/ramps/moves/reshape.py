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
from monoreg.priors.ramps.layout import EITHER, MEAN, STRAIGHT, WARPED_MEAN, Shape
from monoreg.priors.ramps.settings import law_of, log_scale_of
from monoreg.priors.ramps.shapes import (
    draw_arm,
    draw_curve,
    draw_form,
    draw_knee,
    draw_ramp,
    order_of,
)
from monoreg.priors.ramps.working import (
    Basis,
    basis_of,
    shape_count,
)
from monoreg.protocols import Rng

from .edits import least_log_ratio, replace, toggle_axis, used_axis
from .steps import vary_step

_STEP_SHARE = 0.3  # these proposals cost next to nothing for a shape that is no step


@jit(inline=True)
def _nearby_bend(bend: float, law: Any, size: float, rng: Rng) -> float:
    """An autoregressive step, which keeps the bends' normal prior."""
    kept = 1.0 - size * size
    return kept * bend + math.sqrt(1.0 - kept**2) * law.bend_sd * rng.standard_normal()


@jit
def vary_ramp(ramp: Any, law: Any, size: float, rng: Rng) -> float:
    pick = rng.random()
    if pick < 0.35:
        draw_ramp(ramp, law, rng)
    elif pick < 0.43:
        draw_curve(ramp, law, rng)
        ramp.ranked = rng.random() < law.ranked_share
    elif pick < 0.55 and ramp.curve != STRAIGHT:
        ramp.bend = _nearby_bend(ramp.bend, law, size, rng)
    else:
        # One end moves, or the other, or both together.
        step = 0.4 * size * rng.standard_normal()
        ramp.centre += step
        ramp.reach += step * (random_index(rng, 3) - 1)
        if not (0.0 < ramp.centre < 1.0 and law.least_reach < ramp.reach < law.most_reach):
            return -math.inf
    return 0.0


@jit(inline=True)
def _vary_knee(ramp: Any, law: Any, scale: Any, size: float, rng: Rng) -> float:
    pick = rng.random()
    if pick < 0.6:
        draw_knee(ramp, scale, rng)
        if pick < 0.35:
            draw_ramp(ramp, law, rng)
        return 0.0
    ramp.knee *= math.exp(2.0 * size * rng.standard_normal())
    return 0.0 if ramp.knee and scale.least < math.log(abs(ramp.knee)) < scale.most else -math.inf


@jit(inline=True)
def _vary_arm(lead: Any, law: Any, size: float, rng: Rng) -> float:
    if rng.random() < 0.5:
        draw_arm(lead, law, rng)
    else:
        lead.warp = _nearby_bend(lead.warp, law, size, rng)
    return 0.0


@jit(inline=True)
def _vary_mean(shape: Shape, law: Any, log_sharpness: float, rng: Rng) -> float:
    """The more axes a mean has, the more of the moves go to its weights, and the narrower it is."""
    order, size = order_of(shape), math.exp(-log_sharpness * rng.random())
    pick = rng.random() * (order + 2.5 + (shape[0].form == WARPED_MEAN))
    if pick < order - 0.5:
        ramp = shape[1 + used_axis(shape, rng)]
        step, before = 1.5 * size * rng.standard_normal(), ramp.weight
        ramp.weight *= math.exp(step)
        return 2.0 * step + before - ramp.weight
    if pick < order + 2.5:
        return vary_ramp(shape[0], law, size / math.sqrt(order), rng)
    shape[0].warp = _nearby_bend(shape[0].warp, law, size, rng)
    return 0.0


@jit(inline=True)
def _vary(block: Block, basis: Basis, count: int, slot: int, rng: Rng) -> float:
    """Make the candidate a variant of a shape. Returns the log of prior times proposal ratio."""
    shape, law = basis.shapes[count], law_of(block.settings)
    copy_into(shape, basis.shapes[slot])
    size = math.exp(-basis.tuning[0].log_sharpness * rng.random() ** 2)
    if law.any_log and rng.random() < 0.4 * law.any_log:
        axis = used_axis(shape, rng)
        return _vary_knee(shape[axis + 1], law, log_scale_of(block.settings, axis), size, rng)
    if law.turn_share and rng.random() < 0.2:
        return _vary_arm(shape[0], law, size, rng)
    if rng.random() < _STEP_SHARE:
        is_led = order_of(shape) > 1 and shape[0].form > EITHER
        ramp = shape[0] if is_led else shape[1 + used_axis(shape, rng)]
        return vary_step(ramp, law, basis.tuning[0].step_size, rng)
    if len(shape) == 2:
        return vary_ramp(shape[1], law, size, rng)
    pick, is_joint = rng.random(), order_of(shape) > 1
    if pick < 0.1:
        return toggle_axis(
            basis, block.settings, count, slot, random_index(rng, len(shape) - 1), rng
        )
    if pick < 0.2 and is_joint:
        draw_form(shape[0], law, rng)
        return 0.0
    if is_joint and shape[0].form >= MEAN:
        return _vary_mean(shape, law, basis.tuning[0].log_sharpness, rng)
    ramp = shape[0] if is_joint and shape[0].form > EITHER else shape[1 + used_axis(shape, rng)]
    return vary_ramp(ramp, law, size, rng)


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
    """Replaces a shape by a variant: other ends, another curve, scale, form, share or arm, or one
    axis more or less. The old shape is withdrawn along its line, and the new one enters along
    its own.

    The ratio is that of the target's masses along the two lines, times that of prior and proposal.
    """

    prior = Ramps
    step = _step
