"""A draw of `Increments`: its hyperparameters, then its events in order of position.

Events arrive at rate alpha. Those in the gap (knot j - 1, knot j] share that gap's jump by a flat
Dirichlet law, so the values at the knots follow equation (3), and those between are defined too.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import as_records, jit, record
from monoreg.protocols import Array, Points

from .jumps import jump_log_kernel, jump_log_normaliser

HYPER = record("alpha", "slope", "precision")
EVENT = record("position", "rise", "gap")
SETTINGS = record(
    "alpha_shape",
    "alpha_rate",
    "fixed_alpha",  # zero where alpha is learned
    "slope_shape",
    "slope_rate",
    "precision_shape",
    "precision_rate",
)
GAP = record("end", "per_slope", "guess")
"""Gap j ends at knot j. The guessed rise over it is `slope * per_slope + guess`: `per_slope` is its
width under the guessed line, and 0 under a guess of the user's."""

HYPER_LENGTH, EVENT_LENGTH, _SETTINGS_LENGTH = (
    dtype.itemsize // 8 for dtype in (HYPER, EVENT, SETTINGS)
)


class Steps(NamedTuple):
    """Views of a draw's buffer and of the settings. `hyper` and `settings` hold one record."""

    hyper: NDArray[Any]
    events: NDArray[Any]
    settings: NDArray[Any]
    gaps: NDArray[Any]


@jit(inline=True)
def unpack(draw: Array, settings: Array) -> Steps:
    return Steps(
        as_records(draw[:HYPER_LENGTH], HYPER),
        as_records(draw[HYPER_LENGTH:], EVENT),
        as_records(settings[:_SETTINGS_LENGTH], SETTINGS),
        as_records(settings[_SETTINGS_LENGTH:], GAP),
    )


def pack(hyper: Array, knots: Array, jumps: Array, counts: Any, rng: np.random.Generator) -> Array:
    """A draw with `counts[j]` events, uniform in gap j, that share `jumps[j]`."""
    gap = np.repeat(np.arange(len(knots)), counts)
    positions = np.sort(knots[gap] - rng.random(len(gap)) * (knots[gap] - knots[gap - 1]))
    shares = rng.standard_exponential(len(gap))
    rises = jumps[gap] * shares / np.bincount(gap, shares, len(knots))[gap]
    return np.concatenate([hyper, np.column_stack([positions, rises, gap]).ravel()])


@jit
def evaluate(draw: Array, settings: Array, points: Points, out: Array) -> None:
    positions = points.values[0]
    for point in range(len(out)):
        out[point] = 0.0
    for event in as_records(draw[HYPER_LENGTH:], EVENT):
        start, rise = event.position, event.rise
        for point in range(len(out)):
            out[point] += rise if positions[point] >= start else 0.0


@jit(inline=True)
def jump_shape(steps: Steps, gap: int) -> float:
    """a_j of equation (4). b_j is the precision itself."""
    hyper, own = steps.hyper[0], steps.gaps[gap]
    return hyper.precision * math.exp(hyper.slope * own.per_slope + own.guess)


@jit(inline=True)
def log_prior_of_rises(steps: Steps, count: int, first: int, last: int, normalised: bool) -> float:
    """Over the gaps of events `first` to `last`, of which there are `count` in all."""
    events = steps.events
    index, last = max(first, 0), min(last, count - 1)
    while 0 < index < count and events[index - 1].gap == events[index].gap:
        index -= 1
    total = 0.0
    while index <= last:
        gap, jump, sharing = events[index].gap, 0.0, 0
        while index < count and events[index].gap == gap:
            jump += events[index].rise
            sharing += 1
            index += 1
        shape, rate = jump_shape(steps, int(gap)), steps.hyper[0].precision
        total += jump_log_kernel(jump, shape, rate)
        if sharing > 1:
            total += math.lgamma(sharing) - (sharing - 1) * math.log(jump)
        if normalised:
            total -= jump_log_normaliser(shape, rate)
    return total
