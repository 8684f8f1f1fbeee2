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
    copy_into,
    jit,
    random_index,
    total,
)
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.layout import MEAN, WARPED_MEAN, Shape, ends_of
from monoreg.priors.ramps.settings import law_of, log_scale_of
from monoreg.priors.ramps.shapes import (
    draw_knee,
    draw_ramp,
    is_in_prior,
    order_of,
    outermost_of,
)
from monoreg.priors.ramps.working import SECOND, Basis, basis_of, draw_on, shape_count
from monoreg.protocols import Array, Rng

from .edits import compare, exchange, least_log_ratio, used_axis
from .midpoints import carry, is_curved, midpoint, pin

_SPREAD = 0.9  # of the log of a step's size, about what the data suggest


@jit(vectorise=True, inline=True)
def _weight_within(weight: Array, column: Array) -> float:
    """That of the points at which a shape is partly risen."""
    result = 0.0
    for point in range(len(column)):
        result += weight[point] * abs(column[point]) * (1.0 - abs(column[point]))
    return result


@jit
def _log_size(block: Block, column: Array, ramp: Any, height: float, finest: float) -> float:
    """How far the working likelihood lets a ramp move: part of its width, and what a step could."""
    start, end = ends_of(ramp, law_of(block.settings))
    within = block.control[0].temper * height**2 * abs(_weight_within(block.weight, column))
    of_step = 1.75 / (6.0 + height**2 / finest)
    return math.log(0.9 * (end - start) / math.sqrt(4.0 + within) + of_step)


@jit(inline=True)
def _is_mean(shape: Shape) -> bool:
    return bool(order_of(shape) > 1 and shape[0].form >= MEAN)


@jit(inline=True)
def _shift_normal(value: float, step: float, law: Any) -> float:
    """The log ratio of a bend's or a warp's prior."""
    return -step * (value + 0.5 * step) / law.bend_sd**2


@jit
def _slide(ramp: Any, law: Any, step: float, rng: Rng) -> float:
    """Move a ramp's bend, one end or both. A curved one may keep its midpoint meanwhile."""
    start, end = ends_of(ramp, law)
    pick = rng.random() if is_curved(ramp, law) else 0.0
    if pick > 0.8:
        step *= 4.0 / (end - start)
        ramp.bend += step
        return _shift_normal(ramp.bend - step, step, law)
    is_pinned, was_sharp = pick > 0.25 and not law.convex, start == end
    widening = 0 if was_sharp else random_index(rng, 3) - 1
    middle, before = midpoint(ramp, law) if is_pinned else (0.0, 0.0)
    step *= 1.0 if not is_pinned else 2.0 if widening else 5.0
    ramp.centre, ramp.reach = ramp.centre + step, ramp.reach + step * widening
    start, end = ends_of(ramp, law)
    if (start == end) != was_sharp or not is_in_prior(ramp, law):
        return -math.inf
    return pin(ramp, law, middle) - before if is_pinned else 0.0


@jit
def _tilt(shape: Shape, axis: int, settings: Array, step: float, rng: Rng) -> float:
    """Move the scale beneath a shape's outermost ramp: a knee, a warp or an axis's share."""
    lead, ramp, law, order = shape[0], shape[axis + 1], law_of(settings), order_of(shape)
    if ramp.knee and rng.random() < (0.7 if law.turn_share else 1.0) / order**2:
        ramp.knee *= math.exp(20.0 * step)
        scale = log_scale_of(settings, axis)
        return 0.0 if scale.least < math.log(abs(ramp.knee)) < scale.most else -math.inf
    if order == 1 or (lead.form == WARPED_MEAN and rng.random() * order < 1.0):
        lead.warp += 20.0 * step
        return _shift_normal(lead.warp - 20.0 * step, 20.0 * step, law)
    before = ramp.weight
    ramp.weight *= math.exp(6.0 * step)
    return 12.0 * step + before - ramp.weight


@jit
def _rescale(shape: Shape, axis: int, settings: Array, rng: Rng) -> None:
    """Draw that scale anew."""
    lead, law, pick = shape[0], law_of(settings), rng.random()
    if order_of(shape) == 1 or pick < 0.25:
        draw_knee(shape[axis + 1], log_scale_of(settings, axis), rng)
    elif pick < 0.5:
        lead.ranked = rng.random() < law.ranked_share
    else:
        lead.form, lead.warp = MEAN + WARPED_MEAN - lead.form, law.bend_sd * rng.standard_normal()


@jit
def _pick_by_height(basis: Basis, count: int, extra: float, rng: Rng) -> tuple[int, float]:
    """A shape, as if each were taller by `extra`, and its chance."""
    heights = basis.spare[:count]
    for slot in range(count):
        heights[slot] = basis.shapes[slot, 0].weight + extra
    slot, left = 0, rng.random() * total(heights)
    while slot < count - 1 and left > heights[slot]:
        slot, left = slot + 1, left - heights[slot]
    return slot, heights[slot] / total(heights)


@jit
def _follow(block: Block, old: Shape, new: Shape, outermost: int, rng: Rng) -> float:
    """Carry the midpoint over to the new scale. A line over the whole axis has none to carry."""
    law = law_of(block.settings)
    middle, before = midpoint(old[outermost], law)
    if before == math.inf:
        return 0.0
    return pin(new[outermost], law, carry(block, old, new, outermost, middle, rng)) - before


@jit
def _creep(block: Block, old: Shape, new: Shape, axis: int, step: float, rng: Rng) -> float:
    """A small step of the outermost ramp, or of the scale beneath it."""
    law, outermost = law_of(block.settings), outermost_of(old, axis)
    has_scale = order_of(old) == 1 and (old[outermost].knee != 0.0 or law.turn_share > 0.0)
    if rng.random() >= (0.6 if _is_mean(old) else 0.15 * has_scale):
        return _slide(new[outermost], law, step, rng)
    return _tilt(new, axis, block.settings, step, rng) + _follow(block, old, new, outermost, rng)


@jit
def _leap(block: Block, old: Shape, new: Shape, axis: int, rng: Rng) -> float:
    """About the same midpoint: a fresh ramp, a fresh scale for a mean, or both on a lone axis."""
    law, outermost = law_of(block.settings), outermost_of(old, axis)
    ramp, is_lone = new[outermost], order_of(old) == 1
    is_rescaled = rng.random() < (0.6 if _is_mean(old) else 0.75 * law.any_log * is_lone)
    if is_lone or not is_rescaled:
        middle, before = midpoint(ramp, law)
        if before == math.inf:
            return -math.inf
        draw_ramp(ramp, law, rng)
        ramp.ranked = ramp.ranked if rng.random() < 0.5 else old[outermost].ranked
        if not is_rescaled:
            return pin(ramp, law, middle) - before
    _rescale(new, axis, block.settings, rng)
    return _follow(block, old, new, outermost, rng)


@jit
def _step(block: Block, rng: Rng) -> float:
    basis, count = basis_of(block), shape_count(block)
    if count == 0:
        return SKIPPED
    finest = basis.tuning[0].step_size
    extra = math.sqrt(finest)
    slot, chance = _pick_by_height(basis, count, extra, rng)
    old, new = basis.shapes[slot], basis.shapes[count]
    copy_into(new, old)
    axis = used_axis(old, rng)
    ramp, is_small = new[outermost_of(old, axis)], rng.random() < (0.75 if _is_mean(old) else 0.6)
    log_size = surprise = 0.0
    if is_small:
        surprise = rng.standard_normal()
        log_size = _log_size(block, basis.columns[slot], ramp, old[0].weight, finest)
        log_size += _SPREAD * surprise
        log_ratio = _creep(block, old, new, axis, math.exp(log_size) * rng.standard_normal(), rng)
    else:
        log_ratio = _leap(block, old, new, axis, rng)
    if not math.isfinite(log_ratio):
        return REJECTED

    gain, line = compare(block, basis, count, slot)
    if not gain > least_log_ratio(log_ratio, rng):
        return REJECTED
    # A second stage, since the chances of this shape and of this size depend on the heights.
    height = draw_on(line, rng)
    in_all = total(basis.rest[:count]) + height * total(basis.directions[SECOND][: count + 1])
    log_ratio = math.log((height + extra) / (in_all + count * extra) / chance)
    if is_small:
        back = (log_size - _log_size(block, basis.columns[count], ramp, height, finest)) / _SPREAD
        log_ratio += 0.5 * (surprise**2 - back**2)
    if not accept(rng, log_ratio):
        return REJECTED
    exchange(basis, count, slot, height)
    return ACCEPTED


@frozen
class RampsNudge(PriorMove):
    """Varies a tall shape in ways that the data hardly notice.

    It takes a small step, sized by the shape's height and the weight that it spans, or draws the
    ramp or its scale anew about the same midpoint. So an S-curve can become a bent ramp, and a
    sharp edge can turn or curve without leaving its place. Heights go as in `RampsReshape`.
    """

    prior = Ramps
    step = _step
