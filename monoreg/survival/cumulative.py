"""Follow-up along a single clock, which needs no dividing.

A draw's breakpoints cut its term into a grid. Along the clock the cumulative hazard is a line in
each box of that grid, so a row's integral is a difference of two look-ups, however many
breakpoints it passes. Beside a hazard that depends on time alone, it has one more look-up for each
breakpoint that the row passes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import jit
from monoreg.protocols import Array, Indices, Points

from .common_time import CommonTime, Pace, cell_at, is_common
from .followup import ClockedTerm, Steps, Timeline, blank_steps, snap
from .pieces import Pieces

# Past this many boxes, dividing follow-up costs less.
_MOST_BOXES = 100_000


class Totals(NamedTuple):
    """Where an integral goes: by row, and if `sums` has any rows also by cell of a `Pace`."""

    at_exit: Array
    exposure: Array
    risks: Array
    """What each row counts for in `sums`."""
    sums: Array
    """For each cell, the weight of the times in it, and their weighted distance from its start."""


class _Paths(NamedTuple):
    """The rows that a term covers."""

    rows: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    """Shape (axes + 1, rows): the knot or lattice cell at exit, and last the clock's at entry."""
    times: Array
    """Shape (2, rows): the clock at entry and at exit, in units of time."""
    follow_up: Array
    """The same on the time scale of `Surv`."""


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


@jit(inline=True)
def _reach(pace: Pace, time: float, weight: float, sums: Array) -> float:
    """The integral of the pace up to a time, which is also tallied if there are `sums`."""
    cell = cell_at(pace, time)
    spent = time - pace.starts[cell]
    if len(sums):
        sums[cell, 0] += weight
        sums[cell, 1] += weight * spent
    return pace.before[cell] + pace.rates[cell] * spent


@jit(allocates=True)
def _integrate_at_pace(
    paths: _Paths, steps: Steps, clock: int, logs: Array, pace: Pace, out: Totals
) -> None:
    boxes, along = _boxes(paths, steps, clock)
    slopes, edges = np.empty(len(logs)), np.empty(len(logs))
    for number in range(len(logs)):
        slopes[number] = math.exp(logs[number])
        edges[number] = steps.edges[clock, number // along % (steps.counts[clock] + 1)]
    at_exit, exposure, risks, sums = out
    rows, times, follow_up, stride = paths.rows, paths.times, paths.follow_up, np.uint64(along)
    for row in range(len(rows)):
        box, last = np.uint64(boxes[0, row]), np.uint64(boxes[1, row])
        start, stop, risk = follow_up[0, row], follow_up[1, row], risks[rows[row]]
        total = slopes[last] * _reach(pace, stop, risk * slopes[last], sums)
        if start > 0:
            total -= slopes[box] * _reach(pace, start, -risk * slopes[box], sums)
        while box < last:
            time = min(max(edges[box] - times[0, row] + start, start), stop)
            bend = slopes[box] - slopes[box + stride]
            total += bend * _reach(pace, time, risk * bend, sums)
            box += stride
        exposure[rows[row]] = max(total, 0.0)
        at_exit[rows[row]] = logs[last] + pace.logs[cell_at(pace, stop)]


class CumulativeHazard:
    """A term with one clock axis, on the model's own rows."""

    def __init__(self, term: ClockedTerm, times: Array, ends: list[Indices]) -> None:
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
        self._paths = _Paths(
            rows.astype(np.uint32),
            np.array(cells, np.uint32).take(rows, axis=1),
            on_clock.take(rows, axis=1),
            times.take(rows, axis=1),
        )

    def integrate(self, draw: Array, pace: Pace | None, out: Totals) -> bool:
        """Write the term's value at each covered row's exit, and the integral of its exponential.
        False if this draw makes no small grid."""
        term, steps = self._term, blank_steps(*self._cells.values.shape)
        for axis, positions in enumerate(self._positions):
            if (breakpoints := term.prior.breakpoints(term.domain, draw, axis)) is None:
                return False
            snap(np.array(breakpoints, dtype=float), positions, self._edges, steps, axis)
        if (boxes := math.prod((steps.counts + 1).tolist())) > _MOST_BOXES:
            return False
        values, points = np.empty(boxes + 1), _box_points(steps, self._cells, boxes)
        term.program.evaluate(draw, term.program.settings, points, values)
        logs = term.unit * (values[1:] - values[0])
        if pace is None:
            _integrate(self._paths, steps, self._axis, logs, out.at_exit, out.exposure)
        else:
            _integrate_at_pace(self._paths, steps, self._axis, logs, pace, out)
        return True


class Undivided:
    """All clocked terms and the baseline, where no row has two time scales but for time itself."""

    def __init__(
        self, timeline: Timeline, baseline: Pieces, common: list[int], times: Array
    ) -> None:
        """`common` numbers the terms that depend on time alone."""
        terms, rows = [term for _, term in timeline.terms], np.arange(times.shape[1])
        ends = [timeline.divide_by_lattice(rows, at, at, np.empty(0)).cells for at in times]
        self._own = {
            number: CumulativeHazard(term, times, ends)
            for number, term in enumerate(terms)
            if number not in common
        }
        self._common, self._duration, self._pieces = common, times[1] - times[0], len(baseline)
        self._time = CommonTime([terms[number] for number in common], baseline, times.max() or 1.0)
        others = np.flatnonzero(~np.any([rows < 0, *(terms[n].active for n in self._own)], axis=0))
        cells, own_times = np.zeros((2, len(others)), np.uint32), times.take(others, axis=1)
        self._others = _Paths(others.astype(np.uint32), cells, own_times, own_times)

    @classmethod
    def of(
        cls, timeline: Timeline, baseline: Pieces, start: Array, stop: Array
    ) -> Undivided | None:
        terms = [term for _, term in timeline.terms]
        is_alone = len(terms) == len(baseline) == 1
        common = [] if is_alone else [n for n, term in enumerate(terms) if is_common(term)]
        own = [term for number, term in enumerate(terms) if number not in common]
        clocks = sum(term.active * len(term.clocks) for term in own)
        is_scaled = any((term.multiplier[term.active] != 1).any() for term in own)
        if np.max(clocks) > 1 or is_scaled or len(baseline.spans) > 1:
            return None
        return cls(timeline, baseline, common, np.array([start, stop]))

    def _fill(self, draws: Sequence[Array], pace: Pace | None, out: Totals) -> bool:
        if pace is not None and len(self._others.rows):
            level = Steps(np.zeros(1, np.int64), np.zeros((1, 1)), np.zeros((1, 1), np.int64))
            _integrate_at_pace(self._others, level, 0, np.zeros(1), pace, out)
        return all(term.integrate(draws[number], pace, out) for number, term in self._own.items())

    def _pace(self, draws: Sequence[Array], log_multipliers: Array) -> Pace:
        return self._time.pace([draws[number] for number in self._common], log_multipliers)

    def integrals(
        self, draws: Sequence[Array], log_multipliers: Array
    ) -> tuple[Array, Array] | None:
        """Each row's log hazard at its exit and its cumulative hazard, both without its predictor.
        None if some draw makes no small grid."""
        is_level = not (self._common or log_multipliers.any())
        at_exit, exposure = np.zeros(len(self._duration)), self._duration.copy()
        out = Totals(at_exit, exposure, self._duration, np.empty((0, 2)))
        pace = None if is_level else self._pace(draws, log_multipliers)
        return (at_exit, exposure) if self._fill(draws, pace, out) else None

    def exposure_by_piece(self, draws: Sequence[Array], risks: Array) -> Array | None:
        """The events that each piece of the baseline would expect if its multiplier were 1."""
        pace, cells = self._pace(draws, np.zeros(self._pieces)), self._time.cells
        sums = np.zeros((len(cells), 2))
        if not self._fill(
            draws, pace, Totals(np.empty_like(risks), np.empty_like(risks), risks, sums)
        ):
            return None
        beyond = sums[:, 0].sum() - sums[:, 0].cumsum()
        expected = pace.rates * (beyond * cells.widths + sums[:, 1])
        return np.bincount(self._time.pieces, expected.clip(min=0), self._pieces).astype(float)
