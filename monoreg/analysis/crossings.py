"""For each draw, the first point of a grid at which a curve reaches the draw's own goal."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monoreg.protocols import Array, Indices

_MOST_STEPS, _NEAR = 60, 1e-3
"""Of `root`. It takes one last step from an excess this small, both as such and as a share."""

Excess = Callable[[Indices, list[Indices]], Array]
"""How far draws are past their goals: (draws, points). It takes points of the grid, with a row for
each batch of draws, and those batches."""


class Brackets(NamedTuple):
    """Per draw, the two points between which the excess first reaches 0, and the excess there.
    They are the same point if it never does."""

    low: Indices
    high: Indices
    below: Array
    above: Array

    @classmethod
    def of(cls, points: Indices, excess: Array) -> Brackets:
        """From the excess at rising points, (draws, points). The first never counts as past."""
        past = excess >= 0
        past[:, 0] = False
        draws, after = np.arange(len(excess)), past.argmax(axis=1)
        ends = (draws, np.maximum(after - 1, 0)), (draws, after)
        points = np.broadcast_to(points, excess.shape)
        return cls(points[ends[0]], points[ends[1]], excess[ends[0]], excess[ends[1]])

    @property
    def share(self) -> Array:
        """How far from `low` to `high` a straight line would reach 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.below < 0, self.below / (self.below - self.above), 0.0)

    def narrow(self, excess: Excess, parts: int) -> None:
        """In place, to neighbouring points, by cutting each bracket into so many parts at a time.
        Draws with the same bracket are evaluated together."""
        low, high, below, above = self
        while len(draws := np.flatnonzero(high - low > 1)):
            draws = draws[np.argsort(low[draws], kind="stable")]
            lows, starts, sizes = np.unique(low[draws], return_index=True, return_counts=True)
            widths = high[draws[starts]] - lows
            count = min(parts, widths.max())
            inner = lows[:, None] + (widths[:, None] * np.arange(1, count) + count - 1) // count
            values = excess(inner, np.split(draws, starts[1:]))
            low[draws], high[draws], below[draws], above[draws] = Brackets.of(
                np.column_stack([low[draws], inner.repeat(sizes, axis=0), high[draws]]),
                np.column_stack([below[draws], values, above[draws]]),
            )


def root(
    excess: Callable[[Array, Indices], Array], low: Array, high: Array, below: Array, above: Array
) -> Array:
    """Where smooth functions cross 0, each from `below` at `low` to `above` at `high`.

    `excess` takes a point for each of some functions, and their numbers. This is false position,
    as Anderson and Björck modify it in "A new high order method of regula falsi type".
    """
    which: Indices = np.arange(len(low))
    found, allowed = np.empty(len(low)), _NEAR * np.minimum(-below, 1)
    far, last, at_far, at_last = low, high, below, above
    is_near = np.zeros(len(low), bool)
    for _ in range(_MOST_STEPS):
        share = np.divide(at_last, at_last - at_far, np.zeros(len(which)), where=at_last != 0)
        found[which] = last + share * (far - last)
        if is_near.all():
            break
        far, last, at_far, at_last = (each[~is_near] for each in (far, last, at_far, at_last))
        which = which[~is_near]
        value = excess(found[which], which)
        with np.errstate(all="ignore"):
            shrink = np.where(abs(value) < abs(at_last), 1 - value / at_last, 0.5)
        crossed = (value >= 0) != (at_last >= 0)
        far, at_far = np.where(crossed, last, far), np.where(crossed, at_last, shrink * at_far)
        last, at_last, is_near = found[which], value, abs(value) <= allowed[which]
    return found
