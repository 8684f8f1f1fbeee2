"""`Program.settings` of `Ramps`: the law of a shape, each axis's log scale, and the turn's law."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.compiled import as_records, jit, record
from monoreg.protocols import Array, Domain
from monoreg.protocols.prior import CURVATURES, TURNS

from .scales import STRETCH

if TYPE_CHECKING:
    from .prior import Ramps

LAW = record(
    "alpha_shape",
    "alpha_rate",
    "height_shape",
    "height_rate",
    "least_reach",
    "most_reach",
    "bent_share",
    "sigmoid_share",
    "ledge_share",
    "bend_sd",
    "ranked_share",
    "joint_share",
    "any_log",  # the largest share of log scales among the axes
    "sign",  # of every shape
    "convex",  # 1 if every ramp is convex in the distance from the turn
    "turn_share",  # the chance that the turn lies inside the axis
    "top_share",  # and that it lies at 1
)
LOG_SCALE = record(
    "share",
    "side",  # -1 where the lowest value lies at position 1
    "least",  # the logarithm of the knee is uniform from least to most
    "most",
)
KNOT = record("position", "rank")
_LAW_LENGTH, _LOG_SCALE_LENGTH = LAW.itemsize // 8, LOG_SCALE.itemsize // 8
KNOTS_START = _LAW_LENGTH + _LOG_SCALE_LENGTH
"""Only a lone axis that may turn has its knots here."""

# A knee lies between this share of the least positive value and twice the axis's length.
_LEAST_KNEE, _MOST_KNEE = 1 / 75, 2.0
# The part of `log_share` that an axis keeps however many and even its values are.
_LEAST_NEED = 1 / 3


@jit(inline=True)
def law_of(settings: Array) -> Any:
    return as_records(settings[:_LAW_LENGTH], LAW)[0]


@jit(inline=True)
def log_scale_of(settings: Array, axis: int) -> Any:
    start = _LAW_LENGTH + axis * _LOG_SCALE_LENGTH
    return as_records(settings[start : start + _LOG_SCALE_LENGTH], LOG_SCALE)[0]


def read(settings: Array) -> tuple[Any, Any]:
    """The law and the axes' log scales, outside compiled code."""
    rest = settings[_LAW_LENGTH:]
    scales = rest[: len(rest) - len(rest) % _LOG_SCALE_LENGTH].view(LOG_SCALE)
    return settings[:_LAW_LENGTH].view(LAW)[0], scales


@lru_cache(maxsize=32)
def pack(prior: Ramps, alpha_rate: float, domain: Domain) -> Array:
    law, shape = np.zeros(1, LAW), domain.shapes[0]
    for name in {name for name in LAW.names or () if hasattr(prior, name)}:
        law[name] = getattr(prior, name)
    span = 1 / (1 - prior.step_share - prior.line_share)
    law["least_reach"], law["most_reach"] = -prior.step_share * span, 1 + prior.line_share * span
    law["alpha_rate"], (law["height_shape"], law["height_rate"]) = alpha_rate, prior.height
    law["sign"] = -1 if shape in ("concave", "peak") else 1
    law["convex"] = shape in CURVATURES
    law["turn_share"] *= shape in TURNS
    if shape in CURVATURES:  # ranks would undo the curvature, and all bends go one way
        law["ranked_share"], law["bend_sd"] = 0, prior.bend_sd / 2
    if shape in TURNS:  # the turn bends every shape, so plainer ones serve better
        law["least_reach"], law["most_reach"] = 0, STRETCH * span
        for name in ("bent_share", "sigmoid_share", "ledge_share"):
            law[name] /= 2
    law["top_share"] = shape == "concave" if all(domain.monotone) else (1 - law["turn_share"]) / 2
    scales = np.array([_log_scale(prior, domain, axis) for axis in range(domain.n_axes)], LOG_SCALE)
    law["any_log"] = scales["share"].max()
    knots: Any = np.column_stack([domain.knots[0], domain.ranks[0]]) if law["turn_share"] else []
    return np.concatenate([law.view(float), scales.view(float), np.ravel(knots)])


def _log_scale(prior: Ramps, domain: Domain, axis: int) -> tuple[float, float, float, float]:
    """It serves most where the rows leave the low end unresolved, or crowd into it."""
    knots, ranks, raw = domain.knots[axis], domain.ranks[axis], domain.raw[axis]
    side = 1.0 if raw[-1] > raw[0] else -1.0
    # The user has chosen a scale, or this one would bend against the stated shape.
    is_transformed = not np.allclose(knots, (raw - raw[0]) / (raw[-1] - raw[0]), atol=1e-4)
    if is_transformed or domain.shapes[axis] == ("convex" if side > 0 else "concave"):
        return 0.0, side, 0.0, 0.0
    if side < 0:
        knots, ranks = 1 - knots[::-1], 1 - ranks[::-1]
    skew = 0.5 - np.diff(ranks) @ (knots[1:] + knots[:-1]) / 2
    few, skewed = (ranks[1] - 0.1) / 0.1, (skew - 0.1) / 0.2  # each from 0 to 1
    need = np.clip(max(few, skewed), _LEAST_NEED, 1)
    # The least positive value, or where the positive values are many, their 5% quantile.
    lowest = max(knots[ranks <= ranks[1] + 0.05 * (1 - ranks[1])][-1], 1e-15)
    least, most = lowest * _LEAST_KNEE, _MOST_KNEE
    return prior.log_share * float(need), side, math.log(least), math.log(most)
