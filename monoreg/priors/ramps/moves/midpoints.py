"""Changes to a shape that leave it half risen in the same place, which data fix most closely.

A ramp's midpoint stands in for one of its values: a curved ramp's bend, or else its centre. Its
*log weight* is that of the prior's density of the midpoint, given the other values.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from monoreg.compiled import Block, as_matrix, jit, random_index
from monoreg.priors.ramps.layout import (
    SIGMOID,
    STRAIGHT,
    Shape,
    add_shape,
    ends_of,
    header_of,
    reach_of,
)
from monoreg.priors.ramps.settings import law_of
from monoreg.priors.ramps.shapes import is_in_prior
from monoreg.priors.ramps.working import PIVOTS, basis_of
from monoreg.protocols import Array, Points, Rng


@jit(inline=True)
def is_curved(ramp: Any, law: Any) -> bool:
    start, end = ends_of(ramp, law)
    return bool(ramp.curve != STRAIGHT and start < end)


@jit
def midpoint(ramp: Any, law: Any) -> tuple[float, float]:
    """And its log weight, which is infinite for a line over the whole axis. That of a convex ramp,
    whose bend has no sign, is taken to be its centre."""
    if law.convex:
        return ramp.centre, 0.0
    start, end = ends_of(ramp, law)
    if not is_curved(ramp, law):
        clipped = int(start == 0.0) + int(end == 1.0)
        return 0.5 * (start + end), math.inf if clipped == 2 else clipped * math.log(2.0)
    power = 0.5 if ramp.curve == SIGMOID else 1.0
    share = 1.0 / (1.0 + math.exp(-power * ramp.bend))
    per_bend = power * (end - start) * share * (1.0 - share)
    log_weight = -math.log(per_bend * law.bend_sd * math.sqrt(2.0 * math.pi))
    return start + (end - start) * share, log_weight - 0.5 * (ramp.bend / law.bend_sd) ** 2


@jit
def pin(ramp: Any, law: Any, middle: float) -> float:
    """Put the midpoint there, and return its log weight: not finite if that cannot be done."""
    if is_curved(ramp, law) and not law.convex:
        start, end = ends_of(ramp, law)
        if not start < middle < end:
            return -math.inf
        ramp.bend = math.log((middle - start) / (end - middle)) * (1 + (ramp.curve == SIGMOID))
    else:
        ramp.centre = middle
        start, end = ends_of(ramp, law)
        if not law.convex and (start == 0.0 or end == 1.0):  # only the other end moves it
            reach = reach_of(ramp.reach, ramp.knee, law.least_reach)
            ramp.centre = 2.0 * middle - reach if middle < 0.5 else 2.0 * middle - 1.0 + reach
    return midpoint(ramp, law)[1] if is_in_prior(ramp, law) else -math.inf


@jit
def _positions(block: Block, shape: Shape, ramp: Any, pivots: Points, room: Array) -> None:
    """Start `room` with those of the pivots, on the scale of a shape's outermost ramp."""
    law, out = law_of(block.settings), room[:PIVOTS]
    kept = ramp.centre, ramp.reach, ramp.curve
    ramp.centre, ramp.reach, ramp.curve = 0.5, 1.0, STRAIGHT
    for pivot in range(PIVOTS):
        out[pivot] = 0.0
    add_shape(law, header_of(block.draw), shape, pivots, np.int64(0), law.sign, room[PIVOTS:], out)
    ramp.centre, ramp.reach, ramp.curve = kept


@jit
def _nearest(positions: Array, middle: float) -> int:
    nearest = 0
    for pivot in range(len(positions)):
        if abs(positions[pivot] - middle) < abs(positions[nearest] - middle):
            nearest = pivot
    return nearest


@jit
def carry(block: Block, old: Shape, new: Shape, outermost: int, middle: float, rng: Rng) -> float:
    """Where a midpoint goes when the scale beneath its ramp changes, or -1 if it cannot come back.

    Of a few working points picked at random, the nearest is a pivot that keeps its distance.
    """
    (values, ranks), room = block.points, basis_of(block).pivots
    table = as_matrix(room, 2 * len(values), PIVOTS)
    pivots, room = Points(table[: len(values)], table[len(values) :]), room[table.size :]
    for pivot in range(PIVOTS):
        point = random_index(rng, len(block.weight))
        for axis in range(len(values)):
            pivots.values[axis, pivot] = values[axis, point]
            pivots.ranks[axis, pivot] = ranks[axis, point]
    _positions(block, old, old[outermost], pivots, room)
    _positions(block, new, new[outermost], pivots, room[PIVOTS:])
    before, after = room[:PIVOTS], room[PIVOTS : 2 * PIVOTS]
    pivot = _nearest(before, middle)
    middle += after[pivot] - before[pivot]
    return middle if _nearest(after, middle) == pivot else -1.0
