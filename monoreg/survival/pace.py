"""The part of the hazard that is one step function for all rows: the baseline, and a clock's term.

Beside another clock it only changes the pace of time, so follow-up needs no dividing for it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import jit
from monoreg.protocols import Array, Indices

from .followup import ClockedTerm
from .pieces import Pieces

START, END, RATE, BEFORE, PIECE, LOG_RATE = range(6)
"""Of a run of time with one rate. `BEFORE` is the integral up to it, within its stratum."""
_GUIDES, _FEWEST_GUIDES = 1024, 64
"""Even steps of time, over all strata and for each."""


class Pace(NamedTuple):
    """One draw of that part."""

    runs: Array
    guide: Indices
    """For each stratum and each even step of time, a run that is not past it."""
    steps_per_unit: float
    run_of_cell: Indices


class Totals(NamedTuple):
    """Where an integral goes: by row, and if `sums` has any rows also by run of a `Pace`."""

    at_exit: Array
    exposure: Array
    risks: Array
    """What each row counts for in `sums`."""
    sums: Array


class Paced(NamedTuple):
    """Some rows on the time scale of a `Pace`."""

    times: Array
    """Shape (2, rows): at entry and at exit."""
    places: NDArray[np.uint32]
    """Shape (2, rows): the stratum, and the cell at exit."""

    def take(self, rows: Indices) -> Paced:
        return Paced(self.times.take(rows, axis=1), self.places.take(rows, axis=1))


@jit(inline=True)
def reach(pace: Pace, stratum: np.uint32, time: float, weight: float, sums: Array) -> float:
    """The integral of the pace up to a time. If `sums` has a row for each run, it also tallies
    the weight of the times in it, and their weighted distance from its start."""
    run = np.uint64(pace.guide[stratum, np.uint64(time * pace.steps_per_unit)])
    while time > pace.runs[run, END]:
        run += np.uint64(1)
    spent = time - pace.runs[run, START]
    if len(sums):
        sums[run, 0] += weight
        sums[run, 1] += weight * spent
    return pace.runs[run, BEFORE] + pace.runs[run, RATE] * spent


@jit(allocates=True)
def tallied_by_piece(pace: Pace, sums: Array, pieces: int) -> Array:
    """The weighted sum of the integrals that were tallied, split among the baseline's pieces."""
    totals, beyond = np.zeros(pieces), 0.0
    for number in range(len(pace.runs) - 1, -1, -1):
        run, time = pace.runs[number], sums[number, 1]
        if run[END] < np.inf:
            time += beyond * (run[END] - run[START])
            beyond += sums[number, 0]
        else:
            beyond = sums[number, 0]
        totals[int(run[PIECE])] += max(run[RATE] * time, 0.0)
    return totals


@jit(allocates=True)
def _pace(ends: Array, pieces: Indices, logs: Array, guides: tuple[int, int], last: float) -> Pace:
    """From cells of time, of which neighbours with one rate are joined."""
    runs, run_of_cell, count = np.empty((len(ends), 6)), np.empty(len(ends), np.int64), 0
    start = before = 0.0
    for cell in range(len(ends)):
        run_of_cell[cell], following = count, min(cell + 1, len(ends) - 1)
        if cell < following and pieces[cell] == pieces[following] and logs[cell] == logs[following]:
            continue
        run, end, rate = runs[count], ends[cell], math.exp(logs[cell])
        run[START], run[END], run[RATE], run[BEFORE] = start, end, rate, before
        run[PIECE], run[LOG_RATE], count = pieces[cell], logs[cell], count + 1
        start, before = (end, before + rate * (end - start)) if end < np.inf else (0.0, 0.0)

    guide, step, at = np.empty((guides[0], guides[1] + 2), np.int64), last / guides[1], 0
    for own in guide:
        for number in range(len(own)):
            while (number - 0.01) * step > runs[at, END]:
                at += 1
            own[number] = at
        while runs[at, END] < np.inf:
            at += 1
        at += 1
    return Pace(runs[:count], guide, 1 / step, run_of_cell)


def can_set_the_pace(term: ClockedTerm, baseline: Pieces) -> bool:
    """Whether a term acts alike on all rows, and on the baseline's time scale if that varies."""
    is_uniform = term.domain.n_axes == 1 and bool((term.multiplier == 1).all())
    if not is_uniform or len(baseline) == 1:
        return is_uniform
    return len(baseline.spans) == 1 and not np.ptp(term.origins[0])


class CommonTime:
    """The time scale of the pace, which is cut into fixed cells. A cell's number is that of the
    baseline's piece plus that of the clock's cell."""

    def __init__(self, baseline: Pieces, term: ClockedTerm | None, stop: Array) -> None:
        self._term, self._ends, self._pieces = term, baseline.ends, np.arange(len(baseline))
        self.shifts = np.zeros(len(stop))
        """What each row's times lie later on this scale."""
        if term:
            clock, [origins] = term.clocks[0], term.origins
            self.shifts = (origins - origins.min()) * clock.per
            ends = np.append((clock.edges[1:-1] - origins.min()) * clock.per, baseline.ends)
            order = np.argsort(ends, kind="stable")
            is_cut = order >= len(ends) - len(baseline)
            self._ends, self._pieces = ends[order], np.cumsum(is_cut) - is_cut
            cells = np.arange(len(ends)) - self._pieces
            self._points = term.domain.points(np.append(0.0, clock.positions[cells]))
        strata = len(baseline.spans)
        self._guides = strata, max(_GUIDES // strata, _FEWEST_GUIDES)
        self._last = float((stop + self.shifts).max()) or 1.0

    def pace(self, log_multipliers: Array, draw: Array | None = None) -> Pace:
        logs = log_multipliers[self._pieces]
        if self._term and draw is not None:
            logs += self._term.values(draw, self._points)
        return _pace(self._ends, self._pieces, logs, self._guides, self._last)
