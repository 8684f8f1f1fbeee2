"""The prior law of the turn. It lies at 0, at 1, or inside the axis, where its distribution
function is the mean of its position and its rank."""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.compiled import as_records, jit
from monoreg.protocols import Array, Rng

from .settings import KNOT, KNOTS_START, law_of, read


@jit
def at_quantile(settings: Array, quantile: float) -> tuple[float, float]:
    """The position and the rank of the turn with this share of its law below it."""
    law = law_of(settings)
    if quantile >= 1.0 - law.top_share:
        return 1.0, 1.0
    inside = quantile - (1.0 - law.top_share - law.turn_share)
    if inside <= 0.0:
        return 0.0, 0.0
    knots, wanted = as_records(settings[KNOTS_START:], KNOT), 2.0 * inside / law.turn_share
    below, above = 0, len(knots) - 1
    while above - below > 1:
        middle = (below + above) // 2
        is_short = knots[middle].position + knots[middle].rank < wanted
        below, above = (middle, above) if is_short else (below, middle)
    low, high = knots[below], knots[above]
    wider, higher = high.position - low.position, high.rank - low.rank
    along = (wanted - low.position - low.rank) / (wider + higher)
    return min(low.position + along * wider, 1.0), min(low.rank + along * higher, 1.0)


@jit(inline=True)
def quantile_of(law: Any, header: Any, rng: Rng) -> float:
    """The reverse of `at_quantile`. An end has many quantiles, of which one is drawn."""
    bottom_share = 1.0 - law.top_share - law.turn_share
    if header.turn == 0.0:
        return float(bottom_share * rng.random())
    if header.turn == 1.0:
        return float(1.0 - law.top_share * rng.random())
    return float(bottom_share + law.turn_share * (header.turn + header.turn_rank) / 2)


def draw(settings: Array, rng: Rng) -> tuple[float, float]:
    top_share = read(settings)[0].top_share
    return (top_share, top_share) if top_share in (0, 1) else at_quantile(settings, rng.random())


def nodes(settings: Array, count: int) -> tuple[Array, Array]:
    """The turns and the weights of a quadrature, with `count` turns inside the axis."""
    law = read(settings)[0]
    bottom_share, count = 1 - law.top_share - law.turn_share, count if law.turn_share else 0
    quantiles = bottom_share + law.turn_share * (np.arange(count) + 0.5) / max(count, 1)
    inside = [at_quantile(settings, quantile)[0] for quantile in quantiles]
    weights = np.full(count, law.turn_share) / max(count, 1)
    return np.r_[0, inside, 1], np.r_[bottom_share, weights, law.top_share]
