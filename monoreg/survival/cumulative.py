"""Follow-up along a single clock, which needs no dividing.

A draw's breakpoints cut its term into a grid. Along the clock the cumulative hazard is a line in
each box of that grid, so a row's integral is a difference of two look-ups, however many
breakpoints it passes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import jit
from monoreg.model import Model
from monoreg.protocols import Array, Indices, Points

from .followup import ClockedTerm, Steps, Timeline, blank_steps, snap

# Past this many boxes, dividing follow-up costs less.
_MOST_BOXES = 100_000


class _Paths(NamedTuple):
    """The rows that a term covers."""

    rows: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    """Shape (axes + 1, rows): the knot or lattice cell at exit, and last the clock's at entry."""
    times: Array
    """Shape (2, rows): the clock at entry and at exit, in units of time."""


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
def _integrate(
    paths: _Paths, steps: Steps, clock: int, logs: Array, at_exit: Array, out: Array
) -> None:
    # What each cell of each axis adds to the number of a box.
    places, stride, along = np.empty(steps.cells.shape, np.uint32), 1, 1
    for axis in range(len(places)):
        step = 0
        for cell in range(len(places[axis])):
            step += step < steps.counts[axis] and steps.cells[axis, step + 1] == cell
            places[axis, cell] = step * stride
        along = stride if axis == clock else along
        stride *= steps.counts[axis] + 1

    slopes, intercepts = np.empty(len(logs)), np.zeros(len(logs))
    for box in range(len(logs)):
        slopes[box] = math.exp(logs[box])
        passed = box // along % (steps.counts[clock] + 1)
        if passed:
            bend = (slopes[box - along] - slopes[box]) * steps.edges[clock, passed - 1]
            intercepts[box] = intercepts[box - along] + bend

    rows, cells, times = paths
    lines = np.zeros(len(rows), np.uint32)
    for axis in range(len(places)):
        for row in range(0 if axis == clock else len(rows)):
            lines[row] += places[axis, cells[axis, row]]
    on_clock, entries, exits = places[clock], cells[-1], cells[clock]
    for row in range(len(rows)):
        first, last = lines[row] + on_clock[entries[row]], lines[row] + on_clock[exits[row]]
        rise = slopes[last] * times[1, row] - slopes[first] * times[0, row]
        out[rows[row]] = max(intercepts[last] - intercepts[first] + rise, 0.0)
        at_exit[rows[row]] = logs[last]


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

        entry, exit_ = (cells[term.hand_of_axis[axis]] for cells in ends)
        cells = [*map(np.searchsorted, knots, term.rows.values), entry]
        cells[axis] = exit_
        times = times + (term.origins[0] - clock.edges[1]) * clock.per
        rows = np.flatnonzero(term.active)
        self._paths = _Paths(
            rows.astype(np.uint32),
            np.array(cells, np.uint32).take(rows, axis=1),
            times.take(rows, axis=1),
        )

    def integrate(self, draw: Array, at_exit: Array, out: Array) -> bool:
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
        _integrate(self._paths, steps, self._axis, logs, at_exit, out)
        return True


def cumulative_hazards(
    timeline: Timeline, model: Model, start: Array, stop: Array
) -> list[CumulativeHazard]:
    """One for each clocked term, or none if some row's hazard runs along several time scales."""
    likelihood, clocks = model.likelihood, np.isfinite(timeline.hands.origins).sum(axis=0)
    if clocks.max() > 1 or likelihood.parameter_names or likelihood.baseline(np.empty(0))[1].any():
        return []
    if any((term.multiplier[term.active] != 1).any() for _, term in timeline.terms):
        return []
    rows = np.arange(len(model.response.y))
    ends = [
        timeline.divide_by_lattice(rows, times, times, np.empty(0)).cells for times in (start, stop)
    ]
    return [CumulativeHazard(term, np.array([start, stop]), ends) for _, term in timeline.terms]
