from __future__ import annotations

import math

from attrs import frozen

from monoreg.compiled import ACCEPTED, SKIPPED, Block, copy_into, jit, random_index
from monoreg.priors.moves import PriorMove
from monoreg.priors.ramps import Ramps
from monoreg.priors.ramps.layout import header_of
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.shapes import axes_of, draw_on_axes, order_of
from monoreg.priors.ramps.working import basis_of, shape_count
from monoreg.protocols import Part, Rng

from .edits import (
    back_up,
    can_back_up,
    insert,
    least_log_ratio,
    remove,
    replace,
    shape_rate,
    toggle_axis,
    undo,
    used_axis,
)


@jit
def _toggle(block: Block, slot: int, axis: int, least: float, rng: Rng) -> float:
    basis, count = basis_of(block), shape_count(block)
    copy_into(basis.shapes[count], basis.shapes[slot])
    log_odds = toggle_axis(basis, block.settings, count, slot, axis, rng)
    return log_odds + replace(block, basis, count, slot, least - log_odds, rng)


@jit
def _log_odds(block: Block, count: int, axis: int, without: int, order: int) -> float:
    """For the lone shape of a split that leaves `count`: its rate, and the chance of picking the
    merge over that of picking the split."""
    rate = shape_rate(basis_of(block), law_of(block.settings), count, 1 << axis, without)
    return math.log(header_of(block.draw).height_rate * rate * order / count)


@jit
def _split(block: Block, slot: int, rng: Rng) -> bool:
    basis, count = basis_of(block), shape_count(block)
    axis, order = used_axis(basis.shapes[slot], rng), order_of(basis.shapes[slot])
    log_ratio = _toggle(block, slot, axis, -math.inf, rng)
    least = least_log_ratio(log_ratio + _log_odds(block, count + 1, axis, count, order), rng)
    draw_on_axes(basis.shapes[count], 1 << axis, block.settings, rng)
    return insert(block, basis, count, least, rng) > least


@jit
def _merge(block: Block, slot: int, lone: int, rng: Rng) -> bool:
    basis, count = basis_of(block), shape_count(block)
    axis, order = used_axis(basis.shapes[lone], rng), order_of(basis.shapes[slot]) + 1
    log_ratio = -_log_odds(block, count, axis, lone, order)
    log_ratio += remove(block, basis, count, lone, -math.inf)
    if log_ratio == -math.inf:
        return False
    least = least_log_ratio(log_ratio, rng)
    return _toggle(block, lone if slot == count - 1 else slot, axis, least, rng) > least


@jit
def _step(block: Block, rng: Rng) -> float:
    shapes, count = basis_of(block).shapes, shape_count(block)
    is_split = rng.random() < 0.5
    if count == 0 or not can_back_up(basis_of(block), count + is_split):
        return SKIPPED
    slot = random_index(rng, count)
    lone = (slot + 1 + random_index(rng, count - 1)) % count
    if is_split and order_of(shapes[slot]) == 1:
        return SKIPPED
    if not is_split and (
        order_of(shapes[lone]) > 1 or axes_of(shapes[lone]) & axes_of(shapes[slot])
    ):
        return SKIPPED
    length = back_up(block)
    if _split(block, slot, rng) if is_split else _merge(block, slot, lone, rng):
        return ACCEPTED
    return undo(block, length, rng)


@frozen
class RampsSplitMerge(PriorMove):
    """Takes an axis out of a joint shape and gives it a shape of its own, or the reverse. This
    passes between additive and joint accounts of the data, with no state between that has both.

    A split is a reshape followed by a birth, and its ratio is the product of theirs, times the
    joint shape's number of axes over the number of shapes afterwards.
    """

    prior = Ramps
    step = _step

    def applies_to(self, part: Part) -> bool:
        return super().applies_to(part) and part.domain is not None and part.domain.n_axes > 1
