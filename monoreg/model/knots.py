"""Weighted ranks, and the positions at which a function is fitted."""

from __future__ import annotations

import numpy as np

from monoreg.formula import limits
from monoreg.protocols import Array, Indices

_PLAIN_SHARE = 0.01


def mid_ranks(mass: Array) -> Array:
    """Of sorted distinct values with these weights, rescaled to rise strictly from 0 to 1."""
    mass = mass + 1e-12 * mass.sum()
    ranks = np.cumsum(mass) - mass / 2
    return (ranks - ranks[0]) / (ranks[-1] - ranks[0])


def knot_ranks(knots: Array, mass: Array) -> Array:
    ranks = mid_ranks(mass)
    return ranks + _PLAIN_SHARE * (knots - ranks)


def distinct(values: Array, weights: Array, also: Array) -> tuple[Array, Array, Indices]:
    """The sorted distinct values, with `also`; the weight of each; and each row's place."""
    unique, places = np.unique(np.concatenate([values, also]), return_inverse=True)
    places = places[: len(values)]
    return unique, np.bincount(places, weights, len(unique)).astype(float), places


def bins_of(positions: Array, mass: Array, each: int) -> Indices:
    """Bins of sorted positions in [0, 1]: `each` of equal weight, cut by `each` of equal width."""
    before = (np.cumsum(mass) - mass) / mass.sum()
    # The margin keeps rounding, and so the choice of units, from moving a position to another bin.
    by_weight, by_width = (
        (x * each + 1e-7).astype(np.int64).clip(max=each - 1) for x in (before, positions)
    )
    return np.concatenate([[0], np.cumsum(np.diff(by_weight + by_width) > 0)])


def binned(positions: Array, mass: Array) -> tuple[Array, Array, Indices]:
    """At most `KNOTS` knots from 0 to 1, their weights, and each position's knot."""
    if len(positions) <= limits.KNOTS:
        return positions, mass, np.arange(len(positions))
    bins = bins_of(positions, mass, limits.KNOTS // 2)
    counted = mass + 1e-12 * mass.sum()
    knots = np.bincount(bins, positions * counted) / np.bincount(bins, counted)
    knots[0], knots[-1] = 0.0, 1.0
    knots, merged = np.unique(knots.clip(0, 1), return_inverse=True)
    return knots, np.bincount(merged[bins], mass).astype(float), merged[bins]
