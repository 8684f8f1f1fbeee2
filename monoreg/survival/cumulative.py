"""Each row's cumulative hazard under one draw, as the sampler needs it.

Follow-up along a single clock needs no dividing. A draw's breakpoints cut its term into a grid.
Along the clock the cumulative hazard is a line in each box of that grid, so a row's integral is a
difference of two look-ups, however many breakpoints it passes. Beside a `Pace`, it has one more
look-up for each breakpoint that the row passes. Any other follow-up is divided into spells.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import fast_exp, jit
from monoreg.protocols import Array, Indices, Points

from .followup import ClockedTerm, Spells, Steps, Timeline, blank_steps, snap
from .pace import LOG_RATE, CommonTime, Pace, can_set_the_pace, reach, tallied_by_piece
from .pieces import Pieces

# Past this many boxes, dividing follow-up costs less.
_MOST_BOXES = 100_000


# In rough nanoseconds: per call, and per row by look-ups, at a pace and by dividing.
_CALL_COST, _LOOK_UP_COST, _PACE_COST, _DIVISION_COST = 40_000, 4, 15, 80


class _Totals(NamedTuple):
    """Where an integral goes: by row, and if `sums` has any rows also by run of a `Pace`."""

    at_exit: Array
    exposure: Array
    risks: Array
    """What each row counts for in `sums`."""
    sums: Array


class _Paced(NamedTuple):
    """Some rows on the time scale of a `Pace`."""

    times: Array
    """Shape (2, rows): at entry and at exit."""
    places: NDArray[np.uint32]
    """Shape (2, rows): the stratum, and the cell at exit."""

    def take(self, rows: Indices) -> _Paced:
        return _Paced(self.times.take(rows, axis=1), self.places.take(rows, axis=1))


class _Paths(NamedTuple):
    """The rows that a term covers."""

    rows: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    """Shape (axes + 1, rows): the knot or lattice cell at exit, and last the clock's at entry."""
    times: Array
    """Shape (2, rows): the clock at entry and at exit, in units of time."""
    scales: Array
    """What multiplies the term in each row. Empty if that is 1 throughout."""


@jit(allocates=True)
def _box_points(steps: Steps, cells: Points, boxes: int) -> Points:
    """The origin, then a point in each box. The first axis varies fastest."""
    shape = (len(steps.counts), boxes + 1)
    points, stride = Points(np.zeros(shape), np.zeros(shape)), 1
    for axis in range(len(steps.counts)):
        for box in range(boxes):
            cell = steps.cells[axis, box // stride % (steps.counts[axis] + 1)]
            points.values[axis, box + 1] = cells.values[axis, cell]
            points.ranks[axis, box + 1] = cells.ranks[axis, cell]
        stride *= steps.counts[axis] + 1
    return points


@jit(allocates=True)
def _boxes(paths: _Paths, steps: Steps, clock: int) -> tuple[NDArray[np.uint32], int]:
    """Each row's box at entry and at exit, and how far apart neighbours along the clock are."""
    # What each cell of each axis adds to the number of a box.
    places, stride, along = np.empty(steps.cells.shape, np.uint32), 1, 1
    for axis in range(len(places)):
        step = 0
        for cell in range(len(places[axis])):
            step += step < steps.counts[axis] and steps.cells[axis, step + 1] == cell
            places[axis, cell] = step * stride
        along = stride if axis == clock else along
        stride *= steps.counts[axis] + 1

    cells, boxes = paths.cells, np.zeros((2, len(paths.rows)), np.uint32)
    lines, on_clock = boxes[0], places[clock]
    for axis in range(len(places)):
        for row in range(0 if axis == clock else len(lines)):
            lines[row] += places[axis, cells[axis, row]]
    for row in range(len(lines)):
        boxes[1, row] = lines[row] + on_clock[cells[clock, row]]
        lines[row] += on_clock[cells[-1, row]]
    return boxes, along


@jit(allocates=True)
def _integrate(
    paths: _Paths, steps: Steps, clock: int, logs: Array, at_exit: Array, out: Array
) -> None:
    boxes, along = _boxes(paths, steps, clock)
    slopes, intercepts = np.empty(len(logs)), np.zeros(len(logs))
    for box in range(len(logs)):
        slopes[box] = math.exp(logs[box])
        passed = box // along % (steps.counts[clock] + 1)
        if passed:
            bend = (slopes[box - along] - slopes[box]) * steps.edges[clock, passed - 1]
            intercepts[box] = intercepts[box - along] + bend

    rows, times = paths.rows, paths.times
    for row in range(len(rows)):
        first, last = boxes[0, row], boxes[1, row]
        rise = slopes[last] * times[1, row] - slopes[first] * times[0, row]
        out[rows[row]] = max(intercepts[last] - intercepts[first] + rise, 0.0)
        at_exit[rows[row]] = logs[last]


@jit(allocates=True)
def _integrate_at_pace(
    paths: _Paths, paced: _Paced, steps: Steps, clock: int, logs: Array, pace: Pace, out: _Totals
) -> None:
    boxes, along = _boxes(paths, steps, clock)
    rates, edges = np.empty(len(logs)), np.empty(len(logs))
    for number in range(len(logs)):
        rates[number] = math.exp(logs[number])
        edges[number] = steps.edges[clock, number // along % (steps.counts[clock] + 1)]
    at_exit, exposure, risks, sums = out
    rows, is_scaled, stride = paths.rows, len(paths.scales) > 0, np.uint64(along)
    for row in range(len(rows)):
        box, last = np.uint64(boxes[0, row]), np.uint64(boxes[1, row])
        start, stop, stratum = paced.times[0, row], paced.times[1, row], paced.places[0, row]
        risk, scale = risks[rows[row]], paths.scales[row] if is_scaled else 1.0
        rate, total = math.exp(scale * logs[box]) if is_scaled else rates[box], 0.0
        if start > 0:
            total -= rate * reach(pace, stratum, start, -risk * rate, sums)
        shift = start - paths.times[0, row]
        while box < last:
            time, box = min(max(edges[box] + shift, start), stop), box + stride
            following = math.exp(scale * logs[box]) if is_scaled else rates[box]
            bend, rate = rate - following, following
            total += bend * reach(pace, stratum, time, risk * bend, sums)
        exposure[rows[row]] = max(total + rate * reach(pace, stratum, stop, risk * rate, sums), 0.0)
        run = np.uint64(pace.run_of_cell[paced.places[1, row]])
        at_exit[rows[row]] = scale * logs[last] + pace.runs[run, LOG_RATE]


@jit
def _integrate_spells(spells: Spells, logs: Array, paced: _Paced, pace: Pace, out: _Totals) -> None:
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


class _Grid:
    """A term with one clock axis, on the model's own rows."""

    def __init__(self, term: ClockedTerm, times: Array, ends: list[Indices], paced: _Paced) -> None:
        """`times` has each row's start and stop, and `ends` the cells of all clocks there."""
        ((axis, clock),) = term.clocks.items()
        self._term, self._axis, knots = term, axis, term.domain.knots
        self._positions = [*knots[:axis], clock.positions, *knots[axis + 1 :]]
        most = max(map(len, self._positions))
        self._cells = term.domain.points([np.resize(each, most) for each in self._positions])
        # Time is counted from inside the data, where it keeps the most digits.
        self._edges = np.resize((clock.edges - clock.edges[1]) * clock.per, most)

        entry, exit_ = (cells[term.clock_of_axis[axis]] for cells in ends)
        cells = [*map(np.searchsorted, knots, term.rows.values), entry]
        cells[axis] = exit_
        on_clock = times + (term.origins[0] - clock.edges[1]) * clock.per
        rows = np.flatnonzero(term.active)
        rows = rows[np.lexsort([exit_[rows], entry[rows]])]  # so that branches repeat
        scales = term.multiplier[rows].astype(float)
        self.is_scaled, self._paced = bool((scales != 1).any()), paced.take(rows)
        self._paths = _Paths(
            rows.astype(np.uint32),
            np.array(cells, np.uint32).take(rows, axis=1),
            on_clock.take(rows, axis=1),
            scales if self.is_scaled else np.empty(0),
        )

    def integrate(self, draw: Array, pace: Pace | None, out: _Totals) -> bool:
        """Write the log hazard at each covered row's exit, and the integral of its exponential.
        False if this draw makes no small grid."""
        term, steps = self._term, blank_steps(*self._cells.values.shape)
        for axis, positions in enumerate(self._positions):
            if (breakpoints := term.prior.breakpoints(term.domain, draw, axis)) is None:
                return False
            snap(np.array(breakpoints, dtype=float), positions, self._edges, steps, axis)
        if (boxes := math.prod((steps.counts + 1).tolist())) > _MOST_BOXES:
            return False
        logs = term.values(draw, _box_points(steps, self._cells, boxes))
        if pace is None:
            _integrate(self._paths, steps, self._axis, logs, out.at_exit, out.exposure)
        else:
            _integrate_at_pace(self._paths, self._paced, steps, self._axis, logs, pace, out)
        return True


class _Undivided:
    """A grid for each term but the one that sets the pace."""

    def __init__(
        self, timeline: Timeline, baseline: Pieces, pacing: int | None, times: Array, own: _Paced
    ) -> None:
        """`own` has the rows on the baseline's time scale."""
        terms, rows = [term for _, term in timeline.terms], np.arange(times.shape[1])
        ends = [timeline.divide_by_lattice(rows, at, at, np.empty(0)).cells for at in times]
        pacer = None if pacing is None else terms[pacing]
        self._pacing, self._time = pacing, CommonTime(baseline, pacer, times[1])
        paced = _Paced(times + self._time.shifts, own.places.copy())
        if pacer:
            paced.places[1] += ends[1][pacer.clock_of_axis[0]].astype(np.uint32)
        self._grids = {
            number: _Grid(term, times, ends, paced)
            for number, term in enumerate(terms)
            if number != pacing
        }
        is_scaled = any(grid.is_scaled for grid in self._grids.values())
        self.has_pace = pacer is not None or len(baseline) > 1 or is_scaled
        others = np.flatnonzero(~np.any([rows < 0, *(terms[n].active for n in self._grids)], 0))
        cells, paced = np.zeros((2, len(others)), np.uint32), paced.take(others)
        self._others = _Paths(others.astype(np.uint32), cells, paced.times, np.empty(0)), paced

    @classmethod
    def of(
        cls, timeline: Timeline, baseline: Pieces, times: Array, own: _Paced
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

    def fill(self, draws: Sequence[Array], pace: Pace | None, out: _Totals) -> bool:
        """False if some draw makes no small grid."""
        if pace is not None and len(self._others[0].rows):
            level = Steps(np.zeros(1, np.int64), np.zeros((1, 1)), np.zeros((1, 1), np.int64))
            _integrate_at_pace(*self._others, level, 0, np.zeros(1), pace, out)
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
        self._paced = _Paced(times, np.array([baseline.strata[pieces], pieces], np.uint32))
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
    ) -> tuple[Pace | None, _Totals]:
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

    def _blank(self, pace: Pace | None, risks: Array | None) -> _Totals:
        at_exit, exposure = np.zeros(len(self._duration)), self._duration.copy()
        if pace is None or risks is None:
            return _Totals(at_exit, exposure, self._duration, np.empty((0, 2)))
        return _Totals(at_exit, exposure, risks, np.zeros((len(pace.runs), 2)))
