"""Where to show a function: grids of raw values that suit skewed axes as well as even ones."""

from __future__ import annotations

import numpy as np

from monoreg.model import Model, Term
from monoreg.protocols import Array
from monoreg.terms.smooths import Smooth


def written_terms(model: Model) -> dict[str, list[int]]:
    """For each term as written, the numbers of its functions: one, or one per level of `by`."""
    numbers: dict[str, list[int]] = {}
    for number, term in enumerate(model.terms):
        numbers.setdefault(term.label, []).append(number)
    return numbers


def grid(term: Term, axis: int, size: int) -> Array:
    """Up to `size` increasing raw values of a term's axis, both ends included.

    They are all of its levels or distinct values, if those are few. Otherwise they are values
    that were fitted, spread evenly on a scale halfway between the axis's own and their order.
    """
    scale, knots = term.axes[axis], term.domain.knots[axis]
    if 0 < len(scale.levels) <= size:
        return np.arange(len(scale.levels), dtype=float)
    if len(knots) > size:
        blend = (knots + np.linspace(0, 1, len(knots))) / 2
        places = np.interp(np.linspace(0, 1, size), blend, np.arange(len(knots)))
        knots = knots[np.unique(places.round().astype(int))]
    # Mapping back from positions leaves noise in the last digits.
    values = [float(f"{value:.13g}") for value in scale.raw(knots[1:-1])]
    return np.unique(np.clip([scale.low, *values, scale.high], scale.low, scale.high))


def smooth_grid(smooth: Smooth) -> Array:
    """A smooth's knots and, if those are few, the points halfway between them."""
    knots = smooth.knots
    return np.union1d(knots, (knots[1:] + knots[:-1]) / 2) if len(knots) <= 50 else knots
