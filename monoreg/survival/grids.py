"""Follow-up along a single clock, which needs no dividing.

A draw's breakpoints cut its term into a grid. Along the clock the cumulative hazard is a line in
each box of that grid, so a row's integral is a difference of two look-ups, however many
breakpoints it passes. Beside a `Pace`, it has one more look-up for each breakpoint that it passes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import jit
from monoreg.protocols import Array, Indices, Points

from .followup import ClockedTerm, Steps, blank_steps, snap
from .pace import LOG_RATE, Pace, Paced, Totals, reach

# Past this many boxes, dividing follow-up costs less.
_MOST_BOXES = 100_000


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
    paths: _Paths, paced: Paced, steps: Steps, clock: int, logs: Array, pace: Pace, out: Totals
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


class Grid:
    """A term with one clock axis, on the model's own rows."""

    def __init__(self, term: ClockedTerm, times: Array, ends: list[Indices], paced: Paced) -> None:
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

    def integrate(self, draw: Array, pace: Pace | None, out: Totals) -> bool:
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


class Uncovered:
    """The rows that no grid covers, which have the pace alone."""

    def __init__(self, rows: Indices, paced: Paced) -> None:
        self._paced, cells = paced.take(rows), np.zeros((2, len(rows)), np.uint32)
        self._paths = _Paths(rows.astype(np.uint32), cells, self._paced.times, np.empty(0))
        self._level = Steps(np.zeros(1, np.int64), np.zeros((1, 1)), np.zeros((1, 1), np.int64))

    def integrate(self, pace: Pace, out: Totals) -> None:
        if len(self._paths.rows):
            _integrate_at_pace(self._paths, self._paced, self._level, 0, np.zeros(1), pace, out)
