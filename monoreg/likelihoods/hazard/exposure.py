"""Passes over the rows of a free baseline, each of which stands for a whole follow-up."""

from __future__ import annotations

import numpy as np

from monoreg.compiled import fast_exp, jit
from monoreg.protocols import Array, Indices
from monoreg.survival.pieces import Pieces

from ..poisson import EXPOSURE

# After the events and the exposure: the rows' total weight, their weighted time into the pieces
# of entry and exit, and as labels those two pieces.
WEIGHT, INTO_FIRST, INTO_LAST, FIRST, LAST = range(2, 7)
_BATCH, _LANES = 1024, 8


def exposure_statistics(
    pieces: Pieces, first: Indices, last: Indices, start: Array, stop: Array, weight: Array
) -> list[Array]:
    """Those from the exposure on, where every multiplier is 1."""
    times = stop - start, 1.0, start - pieces.starts[first], stop - pieces.starts[last]
    return [weight * time for time in times]


@jit(allocates=True, vectorise=True)
def exposure_by_piece(statistics: Array, widths: Array, eta: Array) -> Array:
    """Each piece's time at risk, weighted by exp(eta), in one pass over the rows."""
    # Neighbouring rows often share a piece. In lanes of their own they need not wait their turn.
    sums, risks = np.zeros((len(widths), _LANES, 4)), np.empty(_BATCH)
    for start in range(0, len(eta), _BATCH):
        batch = eta[start : start + _BATCH]
        for at in range(len(batch)):
            risks[at] = fast_exp(batch[at])
        for at in range(len(batch)):
            row, lane, risk = np.uint64(start + at), at & (_LANES - 1), risks[at]
            first, last = np.uint32(statistics[FIRST, row]), np.uint32(statistics[LAST, row])
            weight = risk * statistics[WEIGHT, row]
            sums[first, lane, 0] += risk * statistics[INTO_FIRST, row]
            sums[first, lane, 1] += weight
            sums[last, lane, 2] += risk * statistics[INTO_LAST, row]
            sums[last, lane, 3] += weight
    exposure, staying = np.zeros(len(widths)), 0.0
    for piece in range(len(widths) - 1, -1, -1):
        staying *= widths[piece] > 0  # a stratum ends with a piece of no width
        time = staying * widths[piece]
        for lane in range(_LANES):
            time += sums[piece, lane, 2] - sums[piece, lane, 0]
            staying += sums[piece, lane, 3] - sums[piece, lane, 1]
        exposure[piece] = max(time, 0.0)
    return exposure


@jit(allocates=True)
def integral_before(widths: Array, multipliers: Array) -> Array:
    """Of the baseline, from the start of each piece's stratum to its own."""
    before = np.zeros(len(widths))
    for piece in range(1, len(widths)):
        if widths[piece - 1] > 0:
            before[piece] = before[piece - 1] + multipliers[piece - 1] * widths[piece - 1]
    return before


@jit(allocates=True)
def rewrite_exposure(statistics: Array, widths: Array, multipliers: Array) -> None:
    before = integral_before(widths, multipliers)
    for row in range(statistics.shape[1]):
        first, last = np.uint32(statistics[FIRST, row]), np.uint32(statistics[LAST, row])
        statistics[EXPOSURE, row] = (
            (before[last] - before[first]) * statistics[WEIGHT, row]
            + multipliers[last] * statistics[INTO_LAST, row]
            - multipliers[first] * statistics[INTO_FIRST, row]
        )
