"""A draw of `Ramps`: the heights' rate, then the shapes.

A shape is a lead record and one record per axis. Each record holds a ramp, which rises from 0 to
1 between centre - reach and centre + reach, both clipped to [0, 1]; a negative reach is a step.
The lead's `form` says how the shape's axes combine, and so which of the ramps are in use.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import as_records, jit, record
from monoreg.protocols import Array, Points

RAMP = record(
    "weight",  # the lead's is the shape's height; an axis's is its share in a mean, or 0 if unused
    "form",
    "warp",  # the bend that a warped mean gives to every axis
    "centre",
    "reach",
    "curve",
    "bend",
    "ranked",  # 1 if it acts on ranks
)
HEADER_LENGTH, RAMP_LENGTH = 1, RAMP.itemsize // 8

# Forms. A shape of one axis is a product. The last four apply the lead's ramp.
PRODUCT, EITHER, MINIMUM, MAXIMUM, MEAN, WARPED_MEAN = 0.0, 1.0, 2.0, 3.0, 4.0, 5.0
N_FORMS = 6
# Curves: t, u = t / (t + k (1 - t)), t^2 / (t^2 + k (1 - t)^2) and 1/2 + 4 (u - 1/2)^3, where
# k = exp(bend).
STRAIGHT, BENT, SIGMOID, LEDGE = range(4)

Shape = NDArray[Any]
_BATCH = 1024


@jit(inline=True)
def ends(ramp: Any) -> tuple[float, float]:
    reach = max(ramp.reach, 0.0)
    return max(ramp.centre - reach, 0.0), min(ramp.centre + reach, 1.0)


@jit(inline=True)
def bent(risen: Any, left: Any, odds: Any) -> Any:
    return risen / (risen + odds * left)


@jit(vectorise=True)
def _apply(ramp: Any, source: Array, keep: float, scale: float, add: float, out: Array) -> None:
    """out = keep * out + (scale * out + add) * ramp(source), which serves every form."""
    start, end = ends(ramp)
    steepness = 1.0 / max(end - start, 1e-14)
    if ramp.curve == STRAIGHT or end == start:
        for point in range(len(out)):
            t = min(max((source[point] - start) * steepness, 0.0), 1.0)
            out[point] = keep * out[point] + (scale * out[point] + add) * t
        return
    odds, curve = math.exp(ramp.bend), ramp.curve
    for point in range(len(out)):
        t = min(max((source[point] - start) * steepness, 0.0), 1.0)
        risen, left = (t * t, (1.0 - t) * (1.0 - t)) if curve == SIGMOID else (t, 1.0 - t)
        t = bent(risen, left, odds)
        t = 0.5 + 4.0 * (t - 0.5) * (t - 0.5) * (t - 0.5) if curve == LEDGE else t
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


@jit
def add_shape(
    shape: Shape, points: Points, first: int, height: float, work: Array, out: Array
) -> None:
    """Add height * the shape, at the points from `first` on, to `out`. `work` is as long."""
    lead, last, total, used = shape[0], first + len(out), 0.0, 0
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
        source = (points.ranks if ranked else points.values)[axis, first:last]
        if used == 1:
            _apply(ramp, source, 1.0, 0.0, height, out)
            return
        if form == PRODUCT:
            _apply(ramp, source, 0.0, 1.0, 0.0, work)
        elif form == EITHER:
            _apply(ramp, source, 1.0, -1.0, 1.0, work)
        else:
            _combine(form, ramp.weight / total, odds, source, work)
    if form > EITHER:
        _apply(lead, work, 1.0, 0.0, height, out)
    else:
        _combine(MEAN, height, odds, work, out)


@jit(allocates=True)
def evaluate(draw: Array, settings: Array, points: Points, out: Array) -> None:
    ramps, per_shape = as_records(draw[HEADER_LENGTH:], RAMP), 1 + len(points.values)
    work = np.empty(_BATCH if per_shape > 2 else 0)
    for point in range(len(out)):
        out[point] = 0.0
    for first in range(0, len(out), _BATCH):
        batch = out[first : first + _BATCH]
        for start in range(0, len(ramps), per_shape):
            shape = ramps[start : start + per_shape]
            add_shape(shape, points, first, shape[0].weight, work[: len(batch)], batch)
