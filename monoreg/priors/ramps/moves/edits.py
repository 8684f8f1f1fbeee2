"""Adding, removing and replacing one shape, along the lines of `priors.ramps.working`.

Each returns its part of the log acceptance ratio, and takes effect only if that exceeds `least`.
The candidate is in the slot after the last shape.
"""

from __future__ import annotations

import math
from typing import Any

from monoreg.compiled import REJECTED, Block, copy_into, jit, random_index
from monoreg.priors.ramps.layout import EITHER, Shape
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.shapes import axes_of, draw_axis, draw_form, set_share
from monoreg.priors.ramps.working import (
    FIRST,
    SECOND,
    Basis,
    Line,
    advance_along,
    aim,
    begin,
    draw_on,
    exclude,
    include,
    line_through,
    log_mass,
    measure,
    move_last,
    shape_length,
    withdraw,
)
from monoreg.protocols import Array, Rng


@jit(inline=True)
def least_log_ratio(log_ratio: float, rng: Rng) -> float:
    """What the rest of a log ratio must exceed for a proposal to be accepted."""
    return -rng.standard_exponential() - log_ratio


@jit(inline=True)
def insert(block: Block, basis: Basis, count: int, least: float, rng: Rng) -> float:
    measure(block, basis, count)
    aim(basis, count, count, count, FIRST)
    for slot in range(count):
        basis.rest[slot] = basis.shapes[slot, 0].weight
    basis.rest[count] = 0.0
    line = line_through(basis, count + 1, FIRST)
    log_ratio = log_mass(line)
    if log_ratio > least:
        advance_along(basis, count + 1, FIRST, draw_on(line, rng))
        include(basis, count, FIRST)
        block.control[0].length += shape_length(block)
    return log_ratio


@jit(inline=True)
def remove(block: Block, basis: Basis, count: int, slot: int, least: float) -> float:
    """The last shape takes the slot."""
    withdraw(basis, count, slot)
    line = line_through(basis, count, FIRST)
    is_reachable = line.low == 0.0  # no other height went negative
    log_ratio = -log_mass(line) if is_reachable else -math.inf
    if log_ratio > least:
        advance_along(basis, count, FIRST, 0.0)
        exclude(basis, count, slot)
        move_last(basis, count - 1, slot)
        block.control[0].length -= shape_length(block)
    return log_ratio


@jit(inline=True)
def compare(block: Block, basis: Basis, count: int, slot: int) -> tuple[float, Line]:
    """The log ratio for putting the candidate in a shape's place, and the candidate's line."""
    measure(block, basis, count)
    withdraw(basis, count, slot)
    aim(basis, count, count, slot, SECOND)
    old, new = line_through(basis, count, FIRST), line_through(basis, count + 1, SECOND)
    return log_mass(new) - log_mass(old), new


@jit(inline=True)
def exchange(basis: Basis, count: int, slot: int, height: float) -> None:
    """Put it there, after `compare`."""
    advance_along(basis, count + 1, SECOND, height)
    exclude(basis, count, slot)
    include(basis, count, SECOND)
    move_last(basis, count, slot)


@jit(inline=True)
def replace(block: Block, basis: Basis, count: int, slot: int, least: float, rng: Rng) -> float:
    log_ratio, line = compare(block, basis, count, slot)
    if log_ratio > least:
        exchange(basis, count, slot, draw_on(line, rng))
    return log_ratio


@jit(inline=True)
def count_alike(basis: Basis, count: int, axes: int, without: int) -> int:
    """The number of shapes on exactly these axes."""
    alike = 0
    for slot in range(count):
        alike += slot != without and axes_of(basis.shapes[slot]) == axes
    return alike


@jit(inline=True)
def shape_rate(basis: Basis, law: Any, count: int, axes: int, without: int) -> float:
    """The prior's rate for one more shape on these axes, given the others."""
    expected = law.alpha_shape * set_share(axes, basis.shapes.shape[1] - 1, law.joint_share)
    return (expected + count_alike(basis, count, axes, without)) / (law.alpha_rate + 1.0)


@jit(inline=True)
def used_axis(shape: Shape, rng: Rng) -> int:
    while True:
        axis = random_index(rng, len(shape) - 1)
        if shape[axis + 1].weight > 0.0:
            return axis


@jit(inline=True)
def _swap_ramps(one: Any, other: Any) -> None:
    one.centre, other.centre = other.centre, one.centre
    one.reach, other.reach = other.reach, one.reach
    one.curve, other.curve = other.curve, one.curve
    one.bend, other.bend = other.bend, one.bend
    one.ranked, other.ranked = other.ranked, one.ranked


@jit(inline=True)
def toggle_axis(basis: Basis, settings: Array, count: int, slot: int, axis: int, rng: Rng) -> float:
    """Add an axis to the candidate, a copy of the shape in `slot`, or take it away. Returns the
    log of the prior's ratio. Between one axis and two, the ramp in use stays in use."""
    shape, law = basis.shapes[count], law_of(settings)
    old = axes_of(shape)
    new = old ^ (1 << axis)
    if new == 0:
        return -math.inf
    shape[axis + 1].weight = 0.0
    if (old & new) & ((old & new) - 1) == 0:
        if new > old:
            draw_form(shape[0], law, rng)
        if shape[0].form > EITHER:
            _swap_ramps(shape[0], shape[1 + used_axis(shape, rng)])
        if new < old:
            draw_form(shape[0], law, rng)
    if new > old:
        draw_axis(shape, axis, settings, rng)
    return math.log(
        shape_rate(basis, law, count, new, slot) / shape_rate(basis, law, count, old, slot)
    )


@jit(inline=True)
def can_back_up(basis: Basis, count: int) -> bool:
    """Whether so many shapes and a candidate leave room for `back_up`."""
    return 2 * (count + 1) < len(basis.shapes)


@jit(inline=True)
def back_up(block: Block) -> int:
    """Copy the draw to the far end of its buffer, and return its length."""
    length = block.control[0].length
    copy_into(block.draw[-length:], block.draw[:length])
    return length


@jit
def undo(block: Block, length: int, rng: Rng) -> float:
    copy_into(block.draw, block.draw[-length:])
    block.control[0].length = length
    begin(block, rng)
    return REJECTED
