"""Whether a draw is flat or additive, and the prior probability that it is.

Each set S of axes has its own rate of shapes, Gamma(alpha_shape * share(S), alpha_rate). If a
fraction q_S of its shapes would break a hypothesis, the hypothesis holds with probability

    product over S of (alpha_rate / (alpha_rate + q_S)) ^ (alpha_shape * share(S)).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from monoreg.priors import equations
from monoreg.protocols import Array, Domain, Draws, Indices, Mask, Ranges

from .layout import EITHER, HEADER_LENGTH, MEAN, N_FORMS, RAMP, STRAIGHT, WARPED_MEAN, bent
from .shapes import order_share

_NODES = 80


def _shapes(domain: Domain, draws: Draws) -> tuple[Indices, Any]:
    """The draw of each shape, and the shapes' records, of shape (shapes, 1 + axes)."""
    owner, ramps = draws.items(HEADER_LENGTH, RAMP)
    return owner[:: 1 + domain.n_axes], ramps.reshape(-1, 1 + domain.n_axes)


def _ends(ramps: Any) -> tuple[Any, Any]:
    reach = np.maximum(ramps["reach"], 0.0)
    return ramps["centre"] - reach, ramps["centre"] + reach


def _warped(positions: Array, warp: Array) -> Any:
    return bent.py_func(positions, 1 - positions, np.exp(warp))


def is_flat(domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
    owner, shapes = _shapes(domain, draws)
    lead, shares = shapes[:, 0], shapes[:, 1:]["weight"]
    follows_lead = (np.count_nonzero(shares, axis=1) > 1) & (lead["form"] > EITHER)
    rises = np.zeros(len(shapes), bool)
    for axis, plain in ranges.items():
        ramps = np.where(follows_lead, lead, shapes[:, axis + 1])
        low, high = np.where(ramps["ranked"][:, None] > 0, domain.rank(axis, plain), plain).T
        if (is_warped := follows_lead & (lead["form"] == WARPED_MEAN)).any():
            low, high = np.where(
                is_warped, _warped(np.array([low, high]), lead["warp"]), [low, high]
            )
        # The other axes of a mean can place it anywhere that their shares allow.
        share = np.where(follows_lead & (lead["form"] >= MEAN), shares[:, axis] / shares.sum(1), 1)
        start, end = _ends(ramps)
        overlaps = (start < 1 - share * (1 - high)) & (end > share * low) & (low < high)
        rises |= overlaps & (shares[:, axis] > 0)
    return np.bincount(owner[rises], minlength=len(draws)) == 0


def interacts(domain: Domain, draws: Draws, pair: tuple[int, int]) -> Mask:
    owner, shapes = _shapes(domain, draws)
    lead = shapes[:, 0]
    start, end = _ends(lead)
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


def prob_flat(law: Any, domain: Domain, ranges: Ranges) -> float | None:
    """For whole axes, or for one range of one axis."""
    n_axes = domain.n_axes
    ranges = {axis: (low, high) for axis, (low, high) in ranges.items() if low < high}
    if all(low <= 0 and high >= 1 for low, high in ranges.values()):
        others = n_axes - len(ranges)
        return _prob_unbroken(
            law, n_axes, lambda m: math.comb(n_axes, m) - math.comb(others, m), lambda m: 1.0
        )
    if len(ranges) > 1:
        return None
    ((axis, plain),) = ranges.items()
    # What lies below and above the range, on the plain scale and on ranks.
    margins = np.abs(np.array([plain, domain.rank(axis, plain)]) - [0, 1])
    scale_shares = np.array([1 - law.ranked_share, law.ranked_share])

    # The same once warped, at the nodes of a quadrature over the warp's normal law.
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    warped = _warped(margins[..., None], law.bend_sd * nodes)

    def misses(margins: Array, mean: float, mean_square: float) -> Any:
        """That a ramp lies within a margin shrunk by a factor with these moments."""
        inside = mean_square * margins**2 / 2 - mean * law.least_reach * margins
        return scale_shares @ inside.sum(axis=1) / (law.most_reach - law.least_reach)

    def fraction(order: int) -> float:
        plain = misses(margins, 1, 1)
        if order == 1:
            return float(1 - plain)
        # An axis's share in a mean is Beta(2, 2 order - 2).
        moments = 1 / order, 3 / (order * (2 * order + 1))
        in_means = misses(margins, *moments) + np.average(misses(warped, *moments), weights=weights)
        return float(1 - ((N_FORMS - 2) * plain + in_means) / N_FORMS)

    return _prob_unbroken(law, n_axes, lambda m: _sets_with(n_axes, 1, m), fraction)


def prob_interaction(law: Any, n_axes: int) -> float:
    spans_axis = (law.most_reach - 0.75) / (law.most_reach - law.least_reach)
    is_straight = 1 - law.bent_share - law.sigmoid_share - law.ledge_share
    is_additive = spans_axis * is_straight * 2 / N_FORMS
    return 1 - _prob_unbroken(
        law, n_axes, lambda m: _sets_with(n_axes, 2, m), lambda m: 1 - is_additive
    )
