"""Whether a draw is flat or additive, and the prior probability that it is.

Each set S of axes has its own rate of shapes, Gamma(alpha_shape * share(S), alpha_rate). If a
fraction q_S of its shapes would break a hypothesis, the hypothesis holds with probability

    product over S of (alpha_rate / (alpha_rate + q_S)) ^ (alpha_shape * share(S)).

Where a function has a turn, q depends on it, and the probability is averaged over the turn's law.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from monoreg.priors import equations
from monoreg.protocols import Array, Domain, Draws, Indices, Mask, Ranges

from . import turns
from .layout import (
    EITHER,
    HEADER,
    HEADER_LENGTH,
    MEAN,
    N_FORMS,
    RAMP,
    STRAIGHT,
    WARPED_MEAN,
    bent,
    reach_of,
)
from .scales import ARM_SHARES, STRETCH, arm_slopes, distance, log_position
from .settings import read
from .shapes import order_share

# The sizes of the quadratures.
_WARPS, _KNEES, _TURNS, _ROUNDINGS = 80, 12, 200, 10


def _shapes(domain: Domain, draws: Draws) -> tuple[Indices, Any]:
    """The draw of each shape, and the shapes' records, of shape (shapes, 1 + axes)."""
    owner, ramps = draws.items(HEADER_LENGTH, RAMP)
    return owner[:: 1 + domain.n_axes], ramps.reshape(-1, 1 + domain.n_axes)


def _ends(law: Any, ramps: Any) -> tuple[Any, Any]:
    reach = reach_of.py_func(ramps["reach"], ramps["knee"], law.least_reach)
    return ramps["centre"] - reach, np.where(law.convex, np.inf, ramps["centre"] + reach)


def _warped(positions: Array, warp: Array) -> Any:
    return bent.py_func(positions, 1 - positions, np.exp(warp))


def _scaled(domain: Domain, axis: int, positions: Any, ranked: Any, knee: Any) -> Array:
    """Positions on the scales of ramps, with which they broadcast."""
    plain = np.where(ranked > 0, domain.rank(axis, positions), positions)
    return np.where(knee == 0, plain, log_position.py_func(positions, np.where(knee == 0, 1, knee)))


def _folded(low: Array, high: Array, turn: Array, arm: Any, warp: Any) -> tuple[Array, Array]:
    """The least and the greatest distance from the turn within a range."""
    slopes = arm_slopes.py_func(turn, arm, warp)
    at_low, at_high, nearest = (
        distance.py_func(position - turn, *slopes)
        for position in (low, high, np.clip(turn, low, high))
    )
    return nearest, np.maximum(at_low, at_high)


def _rises(
    law: Any, domain: Domain, shapes: Any, turn: Array, axis: int, low: Any, high: Any
) -> Mask:
    """Per shape, whether it varies along an axis between two positions."""
    lead, own, shares = shapes[:, 0], shapes[:, axis + 1], shapes[:, 1:]["weight"]
    if np.all(low == 0) and np.all(high == 1):
        return np.asarray(own["weight"] > 0)
    follows_lead = (np.count_nonzero(shares, axis=1) > 1) & (lead["form"] > EITHER)
    ramps = np.where(follows_lead, lead, own)
    knee = np.where(own["weight"] > 0, own["knee"], 0)
    low, high, turn = (_scaled(domain, axis, x, ramps["ranked"], knee) for x in (low, high, turn))
    if turn.any():
        low, high = _folded(low, high, turn, lead["arm"], lead["warp"])
    if (is_warped := follows_lead & (lead["form"] == WARPED_MEAN)).any():
        low, high = np.where(is_warped, _warped(np.array([low, high]), lead["warp"]), [low, high])
    # The other axes of a mean can place it anywhere that their shares allow.
    share = np.where(follows_lead & (lead["form"] >= MEAN), shares[:, axis] / shares.sum(1), 1)
    start, end = _ends(law, ramps)
    overlaps = (start < 1 - share * (1 - high)) & (end > share * low) & (low < high)
    return np.asarray(overlaps & (own["weight"] > 0))


def is_flat(law: Any, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
    owner, shapes = _shapes(domain, draws)
    turn, rises = draws.headers(HEADER)["turn"][owner], np.zeros(len(shapes), bool)
    for axis, (low, high) in ranges.items():
        rises |= _rises(law, domain, shapes, turn, axis, low, high)
    return np.bincount(owner[rises], minlength=len(draws)) == 0


def turning_points(law: Any, domain: Domain, draws: Draws) -> Array:
    owner, shapes = _shapes(domain, draws)
    turn = draws.headers(HEADER)["turn"]
    arms = [(0.0, turn[owner]), (turn[owner], 1.0)]
    rises = [_rises(law, domain, shapes, turn[owner], 0, *arm) for arm in arms]
    before, after = (np.bincount(owner[each], minlength=len(draws)) > 0 for each in rises)
    return np.select([before & after, before, after], [turn, 1.0, 0.0], np.nan)


def interacts(law: Any, domain: Domain, draws: Draws, pair: tuple[int, int]) -> Mask:
    owner, shapes = _shapes(domain, draws)
    lead = shapes[:, 0]
    start, end = _ends(law, lead)
    is_additive = (lead["form"] >= MEAN) & (lead["curve"] == STRAIGHT) & (start <= 0) & (end >= 1)
    has_both = (shapes[:, [1 + axis for axis in pair]]["weight"] > 0).all(axis=1)
    return np.bincount(owner[has_both & ~is_additive], minlength=len(draws)) > 0


def _prob_unbroken(
    law: Any, n_axes: int, sets: Callable[[int], int], fraction: Callable[[int], float]
) -> float:
    """By order: how many sets have shapes that may break a hypothesis, and what share do."""
    probability = 1.0
    for order in range(1, n_axes + 1):
        share = order_share(order, n_axes, law.joint_share)
        shape = law.alpha_shape * share * sets(order) / math.comb(n_axes, order)
        probability *= equations.prob_null(shape, law.alpha_rate, fraction(order))
    return float(probability)


def _sets_with(n_axes: int, given: int, order: int) -> int:
    return math.comb(n_axes - given, order - given) if order >= given else 0


def _normal_nodes(count: int, sd: float) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return sd * nodes, weights / weights.sum()


class _Scales(NamedTuple):
    """The scales of an axis: its values, its ranks, and a quadrature over its log scales."""

    ranked: Mask
    knees: Array
    shares: Array

    @classmethod
    def of(cls, settings: Array, axis: int) -> _Scales:
        law, log_scales = read(settings)
        log = log_scales[axis]
        nodes, weights = np.polynomial.legendre.leggauss(_KNEES)
        knees = log.side * np.exp(log.least + (log.most - log.least) * (nodes + 1) / 2)
        plain = (1 - log.share) * np.array([1 - law.ranked_share, law.ranked_share])
        shares = np.r_[plain, log.share * weights / 2]
        used = shares > 0
        return cls((np.arange(len(shares)) == 1)[used], np.r_[0, 0, knees][used], shares[used])


def _within(law: Any, knee: Any, margin: Array, mean: float = 1, mean_square: float = 1) -> Any:
    """That a ramp lies within a margin at one end, shrunk by a factor with these moments."""
    wide, steps = mean_square * margin**2 / 2, -mean * law.least_reach * margin
    inside = np.where(knee == 0, wide + steps, wide / STRETCH)
    return inside / (law.most_reach - law.least_reach)


def _prob_flat_beside(settings: Array, domain: Domain, low: Any, high: Any, turn: Array) -> Array:
    """For a range of a lone axis, given each turn."""
    law, scales = read(settings)[0], _Scales.of(settings, 0)
    warps, weights = _normal_nodes(_ROUNDINGS, law.bend_sd)
    # The dimensions are turns, scales, arms and warps.
    ranked, knees = scales.ranked[:, None, None], scales.knees[:, None, None]
    low, high, turn = (
        _scaled(domain, 0, np.reshape(x, (-1, 1, 1, 1)), ranked, knees) for x in (low, high, turn)
    )
    near, far = _folded(low, high, turn, np.arange(len(ARM_SHARES))[:, None], warps)
    misses = _within(law, knees, 1 - far) + (1 - law.convex) * _within(law, knees, near)
    fraction = 1 - np.where(near < far, misses, 1) @ weights @ ARM_SHARES @ scales.shares
    return np.asarray(equations.prob_null(law.alpha_shape, law.alpha_rate, fraction))


def prob_turn(settings: Array, domain: Domain) -> float:
    turn, weights = turns.nodes(settings, _TURNS)
    before, after, both = (
        _prob_flat_beside(settings, domain, low, high, turn)
        for low, high in [(0.0, turn), (turn, 1.0), (0.0, 1.0)]
    )
    return float(weights @ (1 - before - after + both))


def prob_flat(settings: Array, domain: Domain, ranges: Ranges) -> float | None:
    """For whole axes, or for one range of one axis."""
    law, n_axes = read(settings)[0], domain.n_axes
    ranges = {axis: (low, high) for axis, (low, high) in ranges.items() if low < high}
    if all(low <= 0 and high >= 1 for low, high in ranges.values()):
        others = n_axes - len(ranges)
        return _prob_unbroken(
            law, n_axes, lambda m: math.comb(n_axes, m) - math.comb(others, m), lambda m: 1.0
        )
    if len(ranges) > 1:
        return None
    ((axis, span),) = ranges.items()
    if domain.shapes[axis]:
        turn, weights = turns.nodes(settings, _TURNS)
        return float(weights @ _prob_flat_beside(settings, domain, *span, turn))
    # What lies below and above the range, on each scale, and the same once warped.
    scales = _Scales.of(settings, axis)
    ends = _scaled(domain, axis, np.array(span)[:, None], scales.ranked, scales.knees)
    margins = np.abs(ends - [[0], [1]])
    warps, weights = _normal_nodes(_WARPS, law.bend_sd)
    warped = _warped(margins, warps[:, None, None])

    def misses(knees: Any, margins: Array, *moments: float) -> Any:
        return _within(law, knees, margins, *moments).sum(axis=-2) @ scales.shares

    def fraction(order: int) -> float:
        own = misses(scales.knees, margins)
        if order == 1:
            return float(1 - own)
        # The lead's ramp has no knee. An axis's share in a mean is Beta(2, 2 order - 2).
        moments = 1 / order, 3 / (order * (2 * order + 1))
        in_means = misses(0, margins, *moments) + weights @ misses(0, warped, *moments)
        return float(1 - (2 * own + 2 * misses(0, margins) + in_means) / N_FORMS)

    return _prob_unbroken(law, n_axes, lambda m: _sets_with(n_axes, 1, m), fraction)


def prob_interaction(law: Any, n_axes: int) -> float:
    spans_axis = (law.most_reach - 0.75) / (law.most_reach - law.least_reach)
    is_straight = 1 - law.bent_share - law.sigmoid_share - law.ledge_share
    is_additive = spans_axis * is_straight * 2 / N_FORMS
    return 1 - _prob_unbroken(
        law, n_axes, lambda m: _sets_with(n_axes, 2, m), lambda m: 1 - is_additive
    )
