"""Each row's cumulative hazard under one draw, as the sampler needs it.

Where no row has a second clock beside the `Pace`, grids give it. Any other follow-up is divided
into spells.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monoreg.compiled import fast_exp, jit
from monoreg.protocols import Array, Indices

from .followup import ClockedTerm, Spells, Timeline
from .grids import Grid, Uncovered
from .pace import (
    LOG_RATE,
    CommonTime,
    Pace,
    Paced,
    Totals,
    can_set_the_pace,
    reach,
    tallied_by_piece,
)
from .pieces import Pieces

# In rough nanoseconds: per call, and per row by look-ups, at a pace and by dividing.
_CALL_COST, _LOOK_UP_COST, _PACE_COST, _DIVISION_COST = 40_000, 4, 15, 80


@jit
def _integrate_spells(spells: Spells, logs: Array, paced: Paced, pace: Pace, out: Totals) -> None:
    at_exit, exposure, risks, sums = out
    for row in range(len(exposure)):
        stratum, rate, total = paced.places[0, row], 0.0, 0.0
        for spell in range(spells.bounds[row], spells.bounds[row + 1]):
            following = fast_exp(logs[spell])
            bend, rate = rate - following, following
            total += bend * reach(pace, stratum, spells.start[spell], risks[row] * bend, sums)
        total += rate * reach(pace, stratum, paced.times[1, row], risks[row] * rate, sums)
        run = pace.run_of_cell[paced.places[1, row]]
        exposure[row] = max(total, 0.0)
        at_exit[row] = logs[spells.bounds[row + 1] - 1] + pace.runs[run, LOG_RATE]


class _Undivided:
    """A grid for each term but the one that sets the pace."""

    def __init__(
        self, timeline: Timeline, baseline: Pieces, pacing: int | None, times: Array, own: Paced
    ) -> None:
        """`own` has the rows on the baseline's time scale."""
        terms, rows = [term for _, term in timeline.terms], np.arange(times.shape[1])
        ends = [timeline.divide_by_lattice(rows, at, at, np.empty(0)).cells for at in times]
        pacer = None if pacing is None else terms[pacing]
        self._pacing, self._time = pacing, CommonTime(baseline, pacer, times[1])
        paced = Paced(times + self._time.shifts, own.places.copy())
        if pacer:
            paced.places[1] += ends[1][pacer.clock_of_axis[0]].astype(np.uint32)
        self._grids = {
            number: Grid(term, times, ends, paced)
            for number, term in enumerate(terms)
            if number != pacing
        }
        is_scaled = any(grid.is_scaled for grid in self._grids.values())
        self.has_pace = pacer is not None or len(baseline) > 1 or is_scaled
        covered = np.any([rows < 0, *(terms[number].active for number in self._grids)], axis=0)
        self._others = Uncovered(np.flatnonzero(~covered), paced)

    @classmethod
    def of(
        cls, timeline: Timeline, baseline: Pieces, times: Array, own: Paced
    ) -> _Undivided | None:
        """None if some row would still have two clocks."""
        terms = [term for _, term in timeline.terms]
        clocks, pacing = np.max(sum(term.active * len(term.clocks) for term in terms)), None
        able = [number for number, term in enumerate(terms) if can_set_the_pace(term, baseline)]
        if able and (clocks > 1 or len(baseline) > 1):
            # Passing the steps of the pace costs nothing, so it takes the clock that rows run along
            # furthest.
            pacing, clocks = min(able, key=lambda number: _length(terms[number])), clocks - 1
        return cls(timeline, baseline, pacing, times, own) if clocks <= 1 else None

    def pace(self, draws: Sequence[Array], log_multipliers: Array) -> Pace:
        draw = None if self._pacing is None else draws[self._pacing]
        return self._time.pace(log_multipliers, draw)

    def fill(self, draws: Sequence[Array], pace: Pace | None, out: Totals) -> bool:
        """False if some draw makes no small grid."""
        if pace is not None:
            self._others.integrate(pace, out)
        return all(grid.integrate(draws[number], pace, out) for number, grid in self._grids.items())


def _length(term: ClockedTerm) -> float:
    """Of its first axis, a clock, in units of time."""
    return float(np.ptp(term.clocks[0].edges) * term.clocks[0].per)


class CumulativeHazards:
    """Of all clocked terms and the baseline, over one stretch (start, stop] of each row."""

    def __init__(
        self, timeline: Timeline, baseline: Pieces, strata: Indices | None, times: Array
    ) -> None:
        """`times` has the starts and the stops."""
        self.times, self._timeline, self._pieces = times, timeline, len(baseline)
        pieces = baseline.holding(times[1], strata)
        self._paced = Paced(times, np.array([baseline.strata[pieces], pieces], np.uint32))
        self._time, self._duration = CommonTime(baseline, None, times[1]), times[1] - times[0]
        self._undivided = _Undivided.of(timeline, baseline, times, self._paced)

    @property
    def cost(self) -> float:
        per_row = _DIVISION_COST
        if self._undivided:
            per_row = _PACE_COST if self._undivided.has_pace else _LOOK_UP_COST
        return _CALL_COST + per_row * len(self._duration)

    def by_row(self, draws: Sequence[Array], log_multipliers: Array) -> tuple[Array, Array]:
        """The log hazard at each stop and the cumulative hazard, without the row's predictor."""
        out = self._integrate(draws, log_multipliers, None)[1]
        return out.at_exit, out.exposure

    def by_piece(self, draws: Sequence[Array], risks: Array) -> Array:
        """The events that each piece of the baseline would expect if its multiplier were 1."""
        pace, out = self._integrate(draws, np.zeros(self._pieces), risks)
        return tallied_by_piece(pace, out.sums, self._pieces)

    def _integrate(
        self, draws: Sequence[Array], log_multipliers: Array, risks: Array | None
    ) -> tuple[Pace | None, Totals]:
        """With `risks`, the integrals are also tallied."""
        if undivided := self._undivided:
            has_pace = undivided.has_pace or log_multipliers.any()
            pace = undivided.pace(draws, log_multipliers) if has_pace else None
            if undivided.fill(draws, pace, out := self._blank(pace, risks)):
                return pace, out
        spells, (logs,) = self._timeline.divide(draws, *self.times)
        pace = self._time.pace(log_multipliers)
        _integrate_spells(spells, logs, self._paced, pace, out := self._blank(pace, risks))
        return pace, out

    def _blank(self, pace: Pace | None, risks: Array | None) -> Totals:
        at_exit, exposure = np.zeros(len(self._duration)), self._duration.copy()
        if pace is None or risks is None:
            return Totals(at_exit, exposure, self._duration, np.empty((0, 2)))
        return Totals(at_exit, exposure, risks, np.zeros((len(pace.runs), 2)))
