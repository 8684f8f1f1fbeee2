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

from monoreg.compiled import accept, fast_exp, fast_log, jit, random_index
from monoreg.protocols import Array, FastPath, Indices, Response, Rng
from monoreg.survival.pieces import Pieces
from monoreg.survival.times import follow_up, has_window, last_seen

from ..poisson import EVENTS, EXPOSURE
from .exposure import LAST, exposure_by_piece, exposure_statistics, rewrite_exposure

# Further labels, all 0 without a window: B, the piece in which the window closes, and how far into
# their pieces it opens and closes. It opens in the piece LAST.
WINDOW, CLOSING, OPENS, CLOSES = range(7, 11)
_STEP = 2.4


@jit(inline=True)
def _log_chance(expected: float) -> float:
    small = expected * (1.0 - 0.5 * expected)
    return fast_log(max(small if expected < 1e-5 else 1.0 - fast_exp(-expected), 1e-300))


@jit(vectorise=True)
def _log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    events, exposure, window = statistics[EVENTS], statistics[EXPOSURE], statistics[WINDOW]
    for row in range(len(out)):
        risk = fast_exp(eta[row])
        chance = _log_chance(window[row] * risk)
        out[row] = events[row] * (chance if window[row] > 0 else eta[row]) - exposure[row] * risk


@jit(inline=True)
def _overlap(statistics: Array, widths: Array, row: int, piece: int) -> float:
    end = statistics[CLOSES, row] if piece == statistics[CLOSING, row] else widths[piece]
    return end - statistics[OPENS, row] if piece == statistics[LAST, row] else end


@jit(inline=True)
def _integral(statistics: Array, widths: Array, multipliers: Array, row: int) -> float:
    total = 1e-300
    for piece in range(int(statistics[LAST, row]), int(statistics[CLOSING, row]) + 1):
        total += multipliers[piece] * _overlap(statistics, widths, row, piece)
    return total


@jit
def rewrite_windows(statistics: Array, widths: Array, multipliers: Array) -> None:
    for row in range(statistics.shape[1]):
        if statistics[WINDOW, row] > 0:
            statistics[WINDOW, row] = _integral(statistics, widths, multipliers, row)


@jit
def windows_log_likelihood(
    statistics: Array, widths: Array, multipliers: Array, eta: Array
) -> float:
    """What the windows themselves add, under other multipliers than the chain's."""
    total = 0.0
    for row in range(len(eta)):
        if statistics[WINDOW, row] > 0:
            expected = _integral(statistics, widths, multipliers, row) * fast_exp(eta[row])
            total += statistics[EVENTS, row] * _log_chance(expected)
    return total


class _Windows(NamedTuple):
    """The windows, and piece by piece those that overlap it."""

    events: Array
    expected: Array
    logs: Array
    bounds: Indices
    members: Indices
    exposures: Array
    """Per member: its overlap times exp(eta)."""


@jit(vectorise=True)
def _log_chances(expected: Array, out: Array) -> None:
    for at in range(len(expected)):
        out[at] = _log_chance(expected[at])


@jit(allocates=True)
def _windows(statistics: Array, widths: Array, multipliers: Array, eta: Array) -> _Windows:
    rows, count, bounds = np.empty(len(eta), np.int64), 0, np.zeros(len(widths) + 2, np.int64)
    for row in range(len(eta)):
        rows[count] = row
        count += statistics[WINDOW, row] > 0
    for row in rows[:count]:
        for piece in range(int(statistics[LAST, row]), int(statistics[CLOSING, row]) + 1):
            bounds[piece + 2] += 1
    for piece in range(1, len(bounds)):
        bounds[piece] += bounds[piece - 1]
    events, expected, logs = np.empty(count), np.zeros(count), np.empty(count)
    members, exposures = np.empty(bounds[-1], np.int64), np.empty(bounds[-1])
    for number in range(count):
        row = rows[number]
        events[number], risk = statistics[EVENTS, row], fast_exp(eta[row])
        for piece in range(int(statistics[LAST, row]), int(statistics[CLOSING, row]) + 1):
            at = bounds[piece + 1]
            members[at], exposures[at] = number, risk * _overlap(statistics, widths, row, piece)
            expected[number] += exposures[at] * multipliers[piece]
            bounds[piece + 1] += 1
    _log_chances(expected, logs)
    return _Windows(events, expected, logs, bounds, members, exposures)


@jit
def _propose(
    windows: _Windows,
    pair: tuple[int, int],
    changes: tuple[float, float],
    touched: Indices,
    out: Array,
) -> int:
    """List the windows that two multipliers reach, with their expected events after a change."""
    members, exposures, bounds = windows.members, windows.exposures, windows.bounds
    one, other, count = bounds[pair[0]], bounds[pair[1]], 0
    while one < bounds[pair[0] + 1] or other < bounds[pair[1] + 1]:
        first = members[one] if one < bounds[pair[0] + 1] else len(touched)
        second = members[other] if other < bounds[pair[1] + 1] else len(touched)
        touched[count] = min(first, second)
        out[count] = windows.expected[touched[count]]
        if first <= second:
            out[count] += exposures[one] * changes[0]
            one += 1
        if second <= first:
            out[count] += exposures[other] * changes[1]
            other += 1
        count += 1
    return count


@jit(allocates=True)
def _update(statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng) -> None:
    """Each piece trades with the next and with a random other, by a Metropolis step in the log of
    their ratio. At a constant weighted sum, that step has no Jacobian."""
    size, spread, span = len(parameters), constants[-2], constants[-1]
    widths, exact = constants[:size], constants[size : 2 * size]
    shares, variances = constants[2 * size : 3 * size], constants[3 * size : 4 * size]
    exposure = exposure_by_piece(statistics, widths, eta)
    windows = _windows(statistics, widths, parameters, eta)
    count, total = len(windows.events), 0.0
    touched, expected, logs = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for piece in range(size):
        total += math.log(parameters[piece])
    for trade in range(2 * size):
        one = trade % size
        other = (one + 1 + (0 if trade < size else random_index(rng, size - 1))) % size
        step = _STEP * math.sqrt(variances[one] + variances[other]) * span ** rng.random()
        t, old = step * rng.standard_normal(), (parameters[one], parameters[other])
        masses = shares[one] * old[0], shares[other] * old[1]
        down = math.log((masses[0] + masses[1]) / (masses[0] * fast_exp(t) + masses[1]))
        up, shift = t + down, t + 2 * down
        new = old[0] * fast_exp(up), old[1] * fast_exp(down)
        changes = new[0] - old[0], new[1] - old[1]
        squares = up * (2 * math.log(old[0]) + up) + down * (2 * math.log(old[1]) + down)
        ratio = (shift * (2 * total + shift) / size - squares) / (2 * spread**2)
        ratio += exact[one] * up + exact[other] * down
        ratio -= exposure[one] * changes[0] + exposure[other] * changes[1]
        count = _propose(windows, (one, other), changes, touched, expected)
        _log_chances(expected[:count], logs)
        for at in range(count):
            ratio += windows.events[touched[at]] * (logs[at] - windows.logs[touched[at]])
        if min(new[0], new[1]) > 1e-300 and accept(rng, ratio):
            parameters[one], parameters[other], total = new[0], new[1], total + shift
            for at in range(count):
                windows.expected[touched[at]], windows.logs[touched[at]] = expected[at], logs[at]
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
    density = np.divide(events, stop - seen, out=np.zeros(len(seen)), where=is_open)
    variances = 1 / (exact + pieces.time_at_risk(seen, stop, strata, density) + spread**-2)
    span = pieces.mean_span(response)
    return FastPath(
        np.array([response.y, *exposure]),
        _log_likelihood,
        offset=offset,
        labels=np.array([first, last, *(is_open * label for label in window)], dtype=float),
        update=_update if len(pieces) > 1 else None,
        update_cost=10 + 30 * span * float(is_open.mean()),
        constants=np.concatenate([pieces.widths, exact, shares, variances, [spread, span]]),
        poisson_form=None if (events % 1).any() else _poisson_form,
    )
