"""The compiled update of a free baseline, where event times are exact.

Each piece has a multiplier. Their logarithms are independent normals, less their mean weighted by
each piece's share of the events. That makes them nearly uncorrelated with the intercept.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from monoreg.compiled import jit, random_index
from monoreg.protocols import Array, FastPath, Response, Rng
from monoreg.survival.pieces import Pieces
from monoreg.survival.times import follow_up

from ..poisson import events_and_exposure, poisson_form
from ..slicing import slice_sampler
from .exposure import exposure_by_piece, exposure_statistics, rewrite_exposure

_ROWS_PER_ROUND, _MOST_ROUNDS = 5000, 4


class _Exchange(NamedTuple):
    """The law of t, where one log multiplier gains `up` t and another loses `down` t."""

    up: float
    down: float
    expected_up: float
    """The events expected in the first piece at t = 0."""
    expected_down: float
    slope: float
    precision: float


@jit
def _log_conditional(t: float, law: _Exchange) -> float:
    expected = law.expected_up * math.exp(law.up * t) + law.expected_down * math.exp(-law.down * t)
    return t * (law.slope - 0.5 * law.precision * t) - expected


_slice_exchange = slice_sampler(_log_conditional)


@jit(allocates=True)
def _redraw_multipliers(
    multipliers: Array, events: Array, exposure: Array, shares: Array, spread: float, rng: Rng
) -> None:
    """Each piece trades with a random other, which keeps the weighted mean of the logarithms."""
    pieces, logs, total = len(multipliers), np.empty(len(multipliers)), 0.0
    for piece in range(pieces):
        logs[piece] = math.log(multipliers[piece])
        total += logs[piece]
    for one in range(pieces):
        other = (one + 1 + random_index(rng, pieces - 1)) % pieces
        up = shares[other] / (shares[one] + shares[other])
        down, mean = 1.0 - up, total / pieces
        pull = up * (logs[one] - mean) - down * (logs[other] - mean)
        law = _Exchange(
            up,
            down,
            exposure[one] * multipliers[one],
            exposure[other] * multipliers[other],
            up * events[one] - down * events[other] - pull / spread**2,
            (up * up + down * down - (up - down) ** 2 / pieces) / spread**2,
        )
        information = up * up * events[one] + down * down * events[other] + law.precision
        t = _slice_exchange(0.0, 4.0 / math.sqrt(information), law, rng)
        logs[one] += up * t
        logs[other] -= down * t
        total += (up - down) * t
        multipliers[one], multipliers[other] = math.exp(logs[one]), math.exp(logs[other])


@jit(allocates=True)
def _update(statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng) -> None:
    pieces = len(parameters)
    widths, events = constants[:pieces], constants[pieces : 2 * pieces]
    shares, spread = constants[2 * pieces : 3 * pieces], constants[-1]
    exposure = exposure_by_piece(statistics, widths, eta)
    # A round leaves a correlation of about 0.3, and costs little beside a pass over many rows.
    for _ in range(min(1 + len(eta) // _ROWS_PER_ROUND, _MOST_ROUNDS)):
        _redraw_multipliers(parameters, events, exposure, shares, spread, rng)
    rewrite_exposure(statistics, widths, parameters)


def exact_path(
    response: Response, offset: Array, pieces: Pieces, shares: Array, spread: float
) -> FastPath:
    """One row per person, whose exposure is their integral of the baseline."""
    start, stop = follow_up(response)
    first, last = (pieces.holding(times, response.strata) for times in (start, stop))
    exposure = exposure_statistics(pieces, first, last, start, stop, np.exp(offset))
    events = np.bincount(last, response.y * response.repeats, len(pieces))
    return FastPath(
        np.array([response.y, *exposure]),
        events_and_exposure,
        labels=np.array([first, last], dtype=float),
        update=_update,
        update_cost=6.0,
        constants=np.concatenate([pieces.widths, events, shares, [spread]]),
        poisson_form=poisson_form,
    )
