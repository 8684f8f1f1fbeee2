"""Time at risk, divided exactly among the cells that each person passes through.

Along a clock axis a function is constant between its breakpoints, which move to the edges of the
clock's lattice. So one draw cuts each follow-up into a few spells (start, stop] on which every
function is constant.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from monoreg.compiled import fast_exp, jit
from monoreg.errors import InputError
from monoreg.model import Clock, Design, Placement
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Indices, Mask, Points, Response

from .times import spell_response

# Times this close to an edge, relative to the clock's values, lie on it.
_ROUNDING = 1e-12


class RunningClocks(NamedTuple):
    """Clock axes on some rows. The first index of each array is the axis."""

    origins: Array
    """Each row's raw value at t = 0. Minus infinity for a row that the term does not cover."""
    pers: Array
    slacks: Array
    """In units of time."""


class Steps(NamedTuple):
    """Where one draw changes along each clock axis, padded on the right."""

    counts: Indices
    edges: Array
    cells: Indices
    """A lattice cell from the stretch before each edge, and one from after the last."""


def blank_steps(clocks: int, cells: int) -> Steps:
    shape = clocks, cells
    return Steps(np.empty(clocks, np.int64), np.empty(shape), np.empty(shape, np.int64))


class Spells(NamedTuple):
    """Stretches (start, stop] of follow-up, row by row and in order of time."""

    bounds: Indices
    """Row i has the spells from `bounds[i]` up to `bounds[i + 1]`, and at least one."""
    row: Indices
    start: Array
    stop: Array
    cells: Indices
    """Shape (clock axes, spells): a lattice cell where the functions have the spell's values."""

    def at_ends(self, events: Array) -> Array:
        """Each row's events in its last spell."""
        placed = np.zeros(len(self.row))
        placed[self.bounds[1:] - 1] = events
        return placed

    def response(self, people: Response, events: Array) -> Response:
        """A row for each spell."""
        return spell_response(people, self.row, self.at_ends(events), self.start, self.stop)

    def by_row(self, values: Array) -> Array:
        """The sum over each row's spells."""
        return np.add.reduceat(values, self.bounds[:-1])


@jit
def snap(breakpoints: Array, positions: Array, lattice: Array, steps: Steps, number: int) -> None:
    """Find the edges between cells whose positions lie on two sides of a breakpoint."""
    count, passed = 0, 0
    steps.cells[number, 0] = 0
    for cell in range(len(positions)):
        before = passed
        while passed < len(breakpoints) and breakpoints[passed] <= positions[cell]:
            passed += 1
        while passed > 0 and breakpoints[passed - 1] > positions[cell]:
            passed -= 1
        if cell > 0 and passed != before:
            steps.edges[number, count] = lattice[cell]
            count += 1
            steps.cells[number, count] = cell
    steps.counts[number] = count


@jit
def _merge(
    running: RunningClocks,
    steps: Steps,
    start: Array,
    stop: Array,
    at: Indices,
    last: Indices,
    out: Spells,
) -> None:
    """Advance each row's clocks from the stretches `at` to `last`, the earliest edge first."""
    spell = 0
    for row in range(len(start)):
        out.bounds[row], now, turning = spell, start[row], 0
        while turning >= 0:
            turning, until = -1, np.inf
            for number in range(len(at)):
                step = at[number, row]
                out.cells[number, spell] = steps.cells[number, step]
                if step < last[number, row]:
                    time = (
                        steps.edges[number, step] - running.origins[number, row]
                    ) * running.pers[number]
                    if time < until:
                        turning, until = number, time
            if turning >= 0:
                at[turning, row] += 1
            out.row[spell], out.start[spell], out.stop[spell] = row, now, min(until, stop[row])
            spell, now = spell + 1, until
    out.bounds[len(start)] = spell


@jit(allocates=True)
def _split(running: RunningClocks, steps: Steps, start: Array, stop: Array) -> Spells:
    n_clocks, n_rows = running.origins.shape
    # The stretches in which each row begins and ends, counted without a branch.
    first, last = np.zeros((n_clocks, n_rows), np.int64), np.zeros((n_clocks, n_rows), np.int64)
    total = n_rows
    for number in range(n_clocks):
        origins, begins, ends = running.origins[number], first[number], last[number]
        per, slack = running.pers[number], running.slacks[number]
        for step in range(steps.counts[number]):
            edge = steps.edges[number, step]
            for row in range(n_rows):
                time = (edge - origins[row]) * per
                ends[row] += time < stop[row] - slack
                begins[row] += time < min(start[row] + slack, stop[row] - slack)
        for row in range(n_rows):
            total += ends[row] - begins[row]

    bounds, of_row = np.empty(n_rows + 1, np.int64), np.empty(total, np.int64)
    spells = Spells(
        bounds, of_row, np.empty(total), np.empty(total), np.empty((n_clocks, total), np.int64)
    )
    _merge(running, steps, start, stop, first, last, spells)
    return spells


@jit(allocates=True)
def _spell_points(
    rows: Points, lattice: Points, clock_of_axis: Indices, active: Mask, spells: Spells
) -> tuple[Points, Indices]:
    """The origin, then the point of each spell that the term covers; and those spells."""
    covered, count = np.empty(len(spells.row), np.int64), 0
    for spell in range(len(spells.row)):
        covered[count] = spell
        count += active[spells.row[spell]]
    shape = (len(clock_of_axis), count + 1)
    points = Points(np.empty(shape), np.empty(shape))
    for axis in range(len(clock_of_axis)):
        number = clock_of_axis[axis]
        source, index = (rows, spells.row) if number < 0 else (lattice, spells.cells[number])
        from_values, from_ranks = source.values[axis], source.ranks[axis]
        values, ranks = points.values[axis], points.ranks[axis]
        values[0] = ranks[0] = 0.0
        for point in range(count):
            at = index[covered[point]]
            values[point + 1], ranks[point + 1] = from_values[at], from_ranks[at]
    return points, covered[:count]


@jit
def _add_term(
    values: Array, covered: Indices, rows: Indices, multiplier: Array, out: Array
) -> None:
    for point in range(len(covered)):
        spell = covered[point]
        out[spell] += multiplier[rows[spell]] * values[point]


@jit(allocates=True, vectorise=True)
def expected_events(spells: Spells, eta: Array, exposure: Array) -> Array:
    """Each row's sum of exposure * exp(eta) over its spells."""
    expected, totals, row = np.empty(len(eta)), np.zeros(len(spells.bounds) - 1), spells.row
    for spell in range(len(eta)):
        expected[spell] = exposure[spell] * fast_exp(eta[spell])
    for spell in range(len(eta)):
        totals[row[spell]] += expected[spell]
    return totals


class ClockedTerm:
    """A term with clock axes, placed on some rows."""

    def __init__(
        self, problem: Problem, index: int, placement: Placement, first_clock: int
    ) -> None:
        term = problem.model.terms[index]
        self.index, self.name, self.domain, self.unit = index, term.name, term.domain, problem.unit
        self.prior, self.program = problem.priors[index], problem.programs[index]
        self.clocks = {at: axis.clock for at, axis in enumerate(term.axes) if axis.clock}
        self.multiplier = placement.active * (1.0 if placement.times is None else placement.times)
        self.active = self.multiplier != 0
        self.origins = [np.where(self.active, placement.origins[at], -np.inf) for at in self.clocks]
        self.rows = term.domain.points(placement.positions)
        self.clock_of_axis = np.full(len(term.axes), -1)
        self.n_cells = max(len(clock.positions) for clock in self.clocks.values())
        positions = np.zeros((len(term.axes), self.n_cells))
        for number, (axis, clock) in enumerate(self.clocks.items(), first_clock):
            self.clock_of_axis[axis] = number
            positions[axis, : len(clock.positions)] = clock.positions
        self.lattice = term.domain.points(positions)

    def find_steps(self, draw: Array, steps: Steps) -> None:
        for axis, clock in self.clocks.items():
            breakpoints = self.prior.breakpoints(self.domain, draw, axis)
            if breakpoints is None:
                raise InputError(
                    f"{self.name} has a clock axis, which needs a prior that is constant between "
                    f"breakpoints, and {type(self.prior).__name__} is not. Use "
                    "prior='changepoints' for this term, or 'increments' if it has one axis."
                )
            breakpoints = np.array(breakpoints, dtype=float)
            snap(breakpoints, clock.positions, clock.edges, steps, self.clock_of_axis[axis])

    def add_to(self, out: Array, draw: Array, spells: Spells) -> None:
        """Add the term's value on each spell."""
        points, covered = _spell_points(
            self.rows, self.lattice, self.clock_of_axis, self.active, spells
        )
        _add_term(self.values(draw, points), covered, spells.row, self.multiplier, out)

    def values(self, draw: Array, points: Points) -> Array:
        """What one draw adds to the log hazard at the points after the first, the origin."""
        values = np.empty(points.values.shape[1])
        self.program.evaluate(draw, self.program.settings, points, values)
        values -= values[0]
        values *= self.unit
        return values[1:]


class Timeline:
    """The clocked terms of one model, or of competing ones, on the same rows."""

    def __init__(self, *models: tuple[Problem, Design]) -> None:
        self.terms: list[tuple[int, ClockedTerm]] = []
        """Each with the number of its model."""
        self.n_models = len(models)
        clocks: list[Clock] = []
        origins: list[Array] = []
        for number, (problem, design) in enumerate(models):
            for index, placement in enumerate(design.placements):
                if placement.origins:
                    term = ClockedTerm(problem, index, placement, len(clocks))
                    self.terms.append((number, term))
                    clocks += term.clocks.values()
                    origins += term.origins
        self.running = RunningClocks(
            np.reshape(origins, (len(clocks), len(models[0][1].offset))),
            np.array([clock.per for clock in clocks], dtype=float),
            np.array([_ROUNDING * np.abs(clock.edges).max() * clock.per for clock in clocks]),
        )
        self.clocks = clocks
        self._most_cells = max((term.n_cells for _, term in self.terms), default=0)

    def require_breakpoints(self) -> None:
        """Refuse a prior that cannot have a clock axis."""
        steps = blank_steps(len(self.clocks), self._most_cells)
        for _, term in self.terms:
            term.find_steps(term.prior.sample(term.domain, np.random.default_rng(0)), steps)

    def divide(self, draws: Sequence[Array], start: Array, stop: Array) -> tuple[Spells, Array]:
        """The spells under one draw of each of `terms`, and what the terms add to each model's
        log hazard on them, in the shape (models, spells). A row with start = stop has one spell,
        in the cell that holds that time."""
        steps = blank_steps(len(self.clocks), self._most_cells)
        for (_, term), draw in zip(self.terms, draws, strict=True):
            term.find_steps(draw, steps)
        spells = _split(self.running, steps, start, stop)
        added = np.zeros((self.n_models, len(spells.row)))
        for (number, term), draw in zip(self.terms, draws, strict=True):
            term.add_to(added[number], draw, spells)
        return spells, added

    def divide_by_lattice(self, rows: Indices, start: Array, stop: Array, cuts: Array) -> Spells:
        """Spells of these rows that end at every edge of every lattice, and at the times `cuts`.
        The last row of `cells` counts the pieces between the cuts."""
        edges = [*(clock.edges[1:-1] for clock in self.clocks), cuts]
        steps = blank_steps(len(edges), max(map(len, edges)) + 1)
        steps.cells[:] = np.arange(steps.cells.shape[1])
        for number, inner in enumerate(edges):
            steps.counts[number], steps.edges[number, : len(inner)] = len(inner), inner
        origins, pers, slacks = self.running
        origins = np.ascontiguousarray(np.vstack([origins[:, rows], np.zeros(len(rows))]))
        return _split(
            RunningClocks(origins, np.append(pers, 1.0), np.append(slacks, 0.0)), steps, start, stop
        )


def without_clocks(design: Design) -> Design:
    """A design whose linear predictor leaves out the terms that have a clock axis."""
    return evolve(
        design,
        placements=tuple(
            evolve(placement, positions=np.zeros_like(placement.positions))
            if placement.origins
            else placement
            for placement in design.placements
        ),
    )
