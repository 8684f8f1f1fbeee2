"""The compiled likelihood of events that lie in windows, and the update of its baseline.

A row adds d log(1 - exp(-B exp(eta))) - A exp(eta), where A integrates the baseline up to the
window and B over it. No event time is drawn: under current status, drawn times would say far more
than the data, and the chain would crawl.

Windows fix sums of multipliers better than any one of them. So here their weighted arithmetic mean
is 1, which leaves the intercept well determined, and two pieces trade at a constant sum.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from monoreg.compiled import accept, copy_into, fast_exp, jit
from monoreg.protocols import Array, FastPath, Indices, Response, Rng
from monoreg.survival.pieces import Pieces
from monoreg.survival.times import follow_up, has_window, last_seen

from ..poisson import EVENTS, EXPOSURE
from ..special import log_event_chance
from .exposure import (
    LAST,
    exposure_by_piece,
    exposure_statistics,
    integral_before,
    rewrite_exposure,
)

# Further labels, all 0 without a window: B, the piece in which the window closes, and how far into
# their pieces it opens and closes. It opens in the piece LAST.
WINDOW, CLOSING, OPENS, CLOSES = range(7, 11)
_STEP, _HUMP = 2.4, 0.95


@jit(vectorise=True)
def _log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    events, exposure, window = statistics[EVENTS], statistics[EXPOSURE], statistics[WINDOW]
    for row in range(len(out)):
        risk = fast_exp(eta[row])
        chance = log_event_chance(window[row] * risk)
        out[row] = events[row] * (chance if window[row] > 0 else eta[row]) - exposure[row] * risk


@jit(inline=True)
def _integral(statistics: Array, multipliers: Array, before: Array, row: int) -> float:
    """B, from the baseline's integral up to each piece."""
    opening, closing = np.uint32(statistics[LAST, row]), np.uint32(statistics[CLOSING, row])
    opens, closes = statistics[OPENS, row], statistics[CLOSES, row]
    ends = multipliers[closing] * closes - multipliers[opening] * opens
    return max(before[closing] - before[opening] + ends, 1e-300)


@jit(allocates=True)
def rewrite_windows(statistics: Array, widths: Array, multipliers: Array) -> None:
    before, window = integral_before(widths, multipliers), statistics[WINDOW]
    for row in range(len(window)):
        window[row] = (window[row] > 0) * _integral(statistics, multipliers, before, row)


@jit(allocates=True)
def windows_log_likelihood(
    statistics: Array, widths: Array, multipliers: Array, eta: Array
) -> float:
    """What the windows themselves add, under other multipliers than the chain's."""
    before, total = integral_before(widths, multipliers), 0.0
    for row in range(len(eta)):
        if statistics[WINDOW, row] > 0:
            expected = _integral(statistics, multipliers, before, row) * fast_exp(eta[row])
            total += statistics[EVENTS, row] * log_event_chance(expected)
    return total


class _Windows(NamedTuple):
    """In the order of their middles, so that those which overlap a piece lie close together."""

    events: Array
    risks: Array
    opening: Array
    closing: Array
    opens: Array
    closes: Array
    expected: Array
    logs: Array
    spans: Indices
    """For each piece, a range of the windows that holds all which overlap it."""


@jit(allocates=True)
def _by_middle(statistics: Array, pieces: int) -> Indices:
    """The rows that have a window, by a counting sort."""
    keys, starts = np.empty(statistics.shape[1], np.uint32), np.zeros(2 * pieces + 2, np.int64)
    for row in range(len(keys)):
        middle = statistics[LAST, row] + statistics[CLOSING, row]
        keys[row] = middle if statistics[WINDOW, row] > 0 else 2 * pieces
        starts[keys[row] + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    rows, count = np.empty(len(keys), np.int64), starts[2 * pieces]
    for row in range(len(keys)):
        rows[starts[keys[row]]] = row
        starts[keys[row]] += 1
    return rows[:count]


@jit(allocates=True, vectorise=True)
def _windows(statistics: Array, widths: Array, multipliers: Array, eta: Array) -> _Windows:
    rows, before = _by_middle(statistics, len(widths)), integral_before(widths, multipliers)
    parts, spans = np.empty((8, len(rows))), np.zeros((len(widths), 2), np.int64)
    out = _Windows(
        parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7], spans
    )
    reached = 0
    for at in range(len(rows)):
        row = np.uint64(rows[at])
        opening, closing = int(statistics[LAST, row]), int(statistics[CLOSING, row])
        out.events[at], out.risks[at] = statistics[EVENTS, row], eta[row]
        out.opening[at], out.closing[at] = opening, closing
        out.opens[at], out.closes[at] = statistics[OPENS, row], statistics[CLOSES, row]
        out.expected[at] = _integral(statistics, multipliers, before, row)
        while reached <= closing:
            spans[reached, 0], reached = at, reached + 1
        spans[opening, 1] = at + 1
    for piece in range(len(widths)):
        spans[piece, 1] = max(spans[piece, 1], spans[max(piece - 1, 0), 1])
        spans[piece, 0] = spans[piece, 0] if piece < reached else len(rows)
    for at in range(len(rows)):
        out.risks[at] = fast_exp(out.risks[at])
        out.expected[at] *= out.risks[at]
    for at in range(len(rows)):
        out.logs[at] = log_event_chance(out.expected[at])
    return out


class _Change(NamedTuple):
    """Of one piece's multiplier."""

    piece: float
    width: float
    amount: float


@jit(inline=True)
def _gain(windows: _Windows, at: np.uint64, change: _Change) -> float:
    """What a change adds to a window's B."""
    opening, closing, piece = windows.opening[at], windows.closing[at], change.piece
    opens, closes = windows.opens[at], windows.closes[at]
    overlap = (closes if piece == closing else change.width) - (opens if piece == opening else 0.0)
    return change.amount * overlap if (opening <= piece) & (piece <= closing) else 0.0


@jit(vectorise=True)
def _propose(
    windows: _Windows, span: tuple[int, int], one: _Change, other: _Change, out: Array
) -> float:
    """The change in a span's log-likelihood. `out` takes its expected events and their logs."""
    expected, logs, ratio = out[0], out[1], 0.0
    for at in range(np.uint64(span[0]), np.uint64(span[1])):
        gain = _gain(windows, at, one) + _gain(windows, at, other)
        expected[at] = windows.expected[at] + windows.risks[at] * gain
    for at in range(np.uint64(span[0]), np.uint64(span[1])):
        logs[at] = log_event_chance(expected[at])
        ratio += windows.events[at] * (logs[at] - windows.logs[at])
    return ratio


@jit
def _reach(spans: Indices, one: int, other: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Two ranges of windows that do not meet, and hold all which overlap either piece."""
    early, late = spans[min(one, other)], spans[max(one, other)]
    return (early[0], early[1]), (max(early[1], late[0]), late[1])


@jit
def _bactrian(rng: Rng) -> float:
    """A symmetric step of variance 1 that is seldom short (Yang and Rodriguez 2013, "Searching for
    efficient Markov chain Monte Carlo proposal kernels")."""
    hump = _HUMP if rng.random() < 0.5 else -_HUMP
    return hump + math.sqrt(1 - _HUMP**2) * rng.standard_normal()


@jit(allocates=True)
def _update(statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng) -> None:
    """Each piece trades with the next and with one at a random distance, by a Metropolis step in
    the log of their ratio. At a constant weighted sum, that step has no Jacobian."""
    size, spread, span = len(parameters), constants[-2], constants[-1]
    widths, exact = constants[:size], constants[size : 2 * size]
    shares, variances = constants[2 * size : 3 * size], constants[3 * size : 4 * size]
    exposure = exposure_by_piece(statistics, widths, eta)
    windows = _windows(statistics, widths, parameters, eta)
    proposed, total = np.empty((2, len(windows.events))), 0.0
    for piece in range(size):
        total += math.log(parameters[piece])
    for trade in range(2 * size):
        distance = 1 if trade < size else min(int(size ** rng.random() + 0.5), size - 1)
        one, other = trade % size, (trade + distance) % size
        step = _STEP * math.sqrt((variances[one] + variances[other]) * span ** rng.random())
        t, old = step * _bactrian(rng), (parameters[one], parameters[other])
        masses = shares[one] * old[0], shares[other] * old[1]
        down = math.log((masses[0] + masses[1]) / (masses[0] * fast_exp(t) + masses[1]))
        up, shift = t + down, t + 2 * down
        new = old[0] * fast_exp(up), old[1] * fast_exp(down)
        first = _Change(float(one), widths[one], new[0] - old[0])
        second = _Change(float(other), widths[other], new[1] - old[1])
        squares = up * (2 * math.log(old[0]) + up) + down * (2 * math.log(old[1]) + down)
        ratio = (shift * (2 * total + shift) / size - squares) / (2 * spread**2)
        ratio += exact[one] * up + exact[other] * down
        ratio -= exposure[one] * first.amount + exposure[other] * second.amount
        reach = _reach(windows.spans, one, other)
        for each in reach:
            ratio += _propose(windows, each, first, second, proposed)
        if min(new[0], new[1]) > 1e-300 and accept(rng, ratio):
            parameters[one], parameters[other], total = new[0], new[1], total + shift
            for start, stop in reach:
                copy_into(windows.expected[start:stop], proposed[0][start:stop])
                copy_into(windows.logs[start:stop], proposed[1][start:stop])
    rewrite_exposure(statistics, widths, parameters)
    rewrite_windows(statistics, widths, parameters)


def _poisson_form(
    statistics: Array, parameters: Array, eta: Array, rng: Rng
) -> tuple[Array, Array]:
    """With each event drawn at some point of its window."""
    counts = np.rint(statistics[EVENTS] * (statistics[WINDOW] > 0)).astype(np.int64)
    rows = np.repeat(np.arange(len(eta)), counts)
    risk = np.exp(eta[rows])
    used = -np.log1p(rng.random(len(rows)) * np.expm1(-statistics[WINDOW, rows] * risk)) / risk
    return statistics[EVENTS], statistics[EXPOSURE] + np.bincount(rows, used, len(eta))


def window_path(
    response: Response, offset: Array, pieces: Pieces, shares: Array, spread: float
) -> FastPath:
    (start, stop), seen, strata = follow_up(response), last_seen(response), response.strata
    is_open, events = has_window(response), response.y * response.repeats
    first, closing = pieces.holding(start, strata), pieces.holding(stop, strata)
    last = np.where(is_open, pieces.holding(seen, strata, "right"), closing)
    exposure = exposure_statistics(pieces, first, last, start, seen, np.ones(len(seen)))
    window = stop - seen, closing, seen - pieces.starts[last], stop - pieces.starts[closing]

    exact = np.bincount(closing, events * ~is_open, len(pieces))
    # A window says as much about a piece as the square of its share in it.
    extent = (stop - seen) * (1 + closing - last)
    density = np.divide(events, extent, out=np.zeros(len(seen)), where=is_open)
    variances = 1 / (exact + pieces.time_at_risk(seen, stop, strata, density) + spread**-2)
    span = pieces.mean_span(response)
    return FastPath(
        np.array([response.y, *exposure]),
        _log_likelihood,
        offset=offset,
        labels=np.array([first, last, *(is_open * label for label in window)], dtype=float),
        update=_update if len(pieces) > 1 else None,
        update_cost=15 + 10 * span * float(is_open.mean()),
        constants=np.concatenate([pieces.widths, exact, shares, variances, [spread, span]]),
        poisson_form=None if (events % 1).any() else _poisson_form,
    )
