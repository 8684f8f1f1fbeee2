"""A draw of `Ramps`: a header, then the shapes.

A shape is a lead record and one record per axis. Each record holds a ramp, which rises from 0 to
1 between centre - reach and centre + reach, both clipped to [0, 1]; a negative reach is a step.
The lead's `form` says how the shape's axes combine, and so which of the ramps are in use.

On a lone axis, ramps act on the distance from the header's `turn`. A monotone function has its
turn at 0, a falling one at 1, and a valley between them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import as_records, fast_log, jit, record
from monoreg.protocols import Array, Points

from .scales import STRETCH, arm_slopes, distance, log_position
from .settings import law_of

HEADER = record("height_rate", "turn", "turn_rank")
RAMP = record(
    "weight",  # the lead's is the shape's height; an axis's is its share in a mean, or 0 if unused
    "form",
    "warp",  # the bend that a warped mean gives to every axis, or the rounding at a turn
    "centre",
    "reach",
    "curve",
    "bend",
    "ranked",  # 1 if it acts on ranks
    "knee",  # an axis's c on the scale log(1 + x / c), which overrides `ranked`; 0 for none
    "arm",  # the lead's says on which sides of a turn the shape acts
)
HEADER_LENGTH, RAMP_LENGTH = HEADER.itemsize // 8, RAMP.itemsize // 8

# Forms. A shape of one axis is a product. The last four apply the lead's ramp.
PRODUCT, EITHER, MINIMUM, MAXIMUM, MEAN, WARPED_MEAN = 0.0, 1.0, 2.0, 3.0, 4.0, 5.0
N_FORMS = 6
# Curves: t, u = t / (t + k (1 - t)), t^2 / (t^2 + k (1 - t)^2) and 1/2 + 4 (u - 1/2)^3, where
# k = exp(bend). A convex ramp runs on to 1, has k = exp(|bend|), and u^2 for the last two curves.
STRAIGHT, BENT, SIGMOID, LEDGE, SQUARED = range(5)

Shape = NDArray[Any]
_BATCH = 1024


@jit(inline=True)
def header_of(draw: Array) -> Any:
    return as_records(draw[:HEADER_LENGTH], HEADER)[0]


@jit(inline=True)
def reach_of(reach: Any, knee: Any, least_reach: float) -> Any:
    """Ramps on a log scale are stretched, so that none is a step and most span their axis."""
    stretched = STRETCH * (reach - least_reach)
    return (knee == 0.0) * np.maximum(reach, 0.0) + (knee != 0.0) * stretched


@jit(inline=True)
def ends_of(ramp: Any, law: Any) -> tuple[float, float]:
    reach = reach_of(ramp.reach, ramp.knee, law.least_reach)
    return max(ramp.centre - reach, 0.0), 1.0 if law.convex else min(ramp.centre + reach, 1.0)


@jit(inline=True)
def bent(risen: Any, left: Any, odds: Any) -> Any:
    return risen / (risen + odds * left)


@jit(vectorise=True)
def _apply(
    ramp: Any, law: Any, source: Array, keep: float, scale: float, add: float, out: Array
) -> None:
    """out = keep * out + (scale * out + add) * ramp(source), which serves every form."""
    convex, (start, end) = law.convex, ends_of(ramp, law)
    steepness = 1.0 / max(end - start, 1e-14)
    if ramp.curve == STRAIGHT or end == start:
        for point in range(len(out)):
            t = min(max((source[point] - start) * steepness, 0.0), 1.0)
            out[point] = keep * out[point] + (scale * out[point] + add) * t
        return
    odds = math.exp(abs(ramp.bend) if convex else ramp.bend)
    curve = SQUARED if convex and ramp.curve != BENT else ramp.curve
    for point in range(len(out)):
        t = min(max((source[point] - start) * steepness, 0.0), 1.0)
        risen, left = (t * t, (1.0 - t) * (1.0 - t)) if curve == SIGMOID else (t, 1.0 - t)
        t = bent(risen, left, odds)
        t = 0.5 + 4.0 * (t - 0.5) * (t - 0.5) * (t - 0.5) if curve == LEDGE else t
        t = t * t if curve == SQUARED else t
        out[point] = keep * out[point] + (scale * out[point] + add) * t


@jit(vectorise=True)
def _combine(form: float, share: float, odds: float, source: Array, out: Array) -> None:
    for point in range(len(out)):
        if form == MEAN:
            out[point] += share * source[point]
        elif form == WARPED_MEAN:
            out[point] += share * bent(source[point], 1.0 - source[point], odds)
        else:
            smaller = (source[point] < out[point]) == (form == MINIMUM)
            out[point] = source[point] if smaller else out[point]


@jit(vectorise=True)
def _take_logs(knee: float, source: Array, out: Array) -> None:
    """`scales.log_position` of many points."""
    per_knee, per_span = 1.0 / abs(knee), 1.0 / fast_log(1.0 + 1.0 / abs(knee))
    for point in range(len(out)):
        rising = source[point] if knee > 0.0 else 1.0 - source[point]
        rising = fast_log(1.0 + rising * per_knee) * per_span
        out[point] = rising if knee > 0.0 else 1.0 - rising


@jit(vectorise=True)
def _fold(header: Any, shape: Shape, source: Array, out: Array) -> None:
    """The distances from the turn."""
    lead, ramp = shape[0], shape[1]
    turn = header.turn_rank if ramp.ranked else header.turn
    turn = log_position(header.turn, ramp.knee) if ramp.knee else turn
    left, right, rounding = arm_slopes(turn, lead.arm, lead.warp)
    for point in range(len(out)):
        out[point] = distance(source[point] - turn, left, right, rounding)


@jit
def add_shape(
    law: Any,
    header: Any,
    shape: Shape,
    points: Points,
    first: int,
    height: float,
    work: Array,
    out: Array,
) -> None:
    """Add height * the shape, at the points from `first` on, to `out`. `work` is twice as long."""
    lead, last, total, used = shape[0], first + len(out), 0.0, 0
    work, room = work[: len(out)], work[len(out) : 2 * len(out)]
    for axis in range(1, len(shape)):
        total += shape[axis].weight
        used += shape[axis].weight > 0.0
    form, odds = lead.form, math.exp(lead.warp) if lead.form == WARPED_MEAN else 1.0
    if used > 1:
        for point in range(len(work)):
            work[point] = 1.0 if form in (PRODUCT, MINIMUM) else 0.0
    for axis in range(len(shape) - 1):
        ramp = shape[axis + 1]
        if ramp.weight == 0.0:
            continue
        ranked = lead.ranked if used > 1 and form > EITHER else ramp.ranked
        source = (points.ranks if ranked and not ramp.knee else points.values)[axis, first:last]
        if ramp.knee:
            _take_logs(ramp.knee, source, room)
            source = room
        if header.turn:
            _fold(header, shape, source, work)
            source = work
        if used == 1:
            _apply(ramp, law, source, 1.0, 0.0, law.sign * height, out)
            return
        if form == PRODUCT:
            _apply(ramp, law, source, 0.0, 1.0, 0.0, work)
        elif form == EITHER:
            _apply(ramp, law, source, 1.0, -1.0, 1.0, work)
        else:
            _combine(form, ramp.weight / total, odds, source, work)
    if form > EITHER:
        _apply(lead, law, work, 1.0, 0.0, height, out)
    else:
        _combine(MEAN, height, odds, work, out)


@jit(allocates=True)
def evaluate(draw: Array, settings: Array, points: Points, out: Array) -> None:
    ramps, per_shape = as_records(draw[HEADER_LENGTH:], RAMP), 1 + len(points.values)
    law, header, work = law_of(settings), header_of(draw), np.empty(2 * min(len(out), _BATCH))
    for point in range(len(out)):
        out[point] = 0.0
    for first in range(0, len(out), _BATCH):
        batch = out[first : first + _BATCH]
        for start in range(0, len(ramps), per_shape):
            shape = ramps[start : start + per_shape]
            add_shape(law, header, shape, points, first, shape[0].weight, work, batch)
