"""The kernel's rows for a hazard model with clock axes.

Where follow-up, cut at every edge of the lattices, pools into a small table of events and
exposure, that table is the data. Otherwise a table of sampled moments shapes the working
likelihood, and the exact one divides follow-up afresh at each draw's breakpoints.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.compiled import fast_exp, jit
from monoreg.model import Model
from monoreg.protocols import Array, Indices, Response, Rng
from monoreg.survival import follow_up, integral

from .followup import Spells, Timeline, expected_events
from .problem import Problem
from .rows import Rows, pooled_rows, sites_of

# A pass over this many rows of a table costs as much as one division of follow-up.
_TABLE_ROWS_PER_PERSON, _TABLE_ROWS_PER_CALL, _LARGEST_TABLE = 10, 30_000, 400_000
_SPELLS_AT_ONCE = 200_000
_MOMENTS_PER_EVENT, _FEWEST_MOMENTS, _MANY_MOMENTS = 20, 2000, 100_000
_GOLDEN = (math.sqrt(5) - 1) / 2


def clock_rows(problem: Problem) -> Rows:
    model = problem.model
    timeline = Timeline((problem, model.design))
    timeline.require_breakpoints()
    tables = _Tables(model, timeline)
    if (table := tables.complete()) is not None:
        return pooled_rows(evolve(problem, model=tables.as_model(table)))
    guide, exact = tables.as_model(tables.sampled()), _Exact(problem, timeline)
    placed = [
        sites_of(term.domain, placement.positions)
        for term, placement in zip(model.terms, guide.design.placements, strict=True)
    ]
    return Rows(
        tuple(points for points, _ in placed),
        np.array([index for _, index in placed]),
        guide.design.covariates,
        guide.design.offset,
        model.likelihood,
        guide.response,
        fast=None,
        exact=exact.log_likelihood,
        exact_update=exact.update_parameters,
    )


class _Tables:
    """Events and exposure by kind of person, cell of each clock, and piece of the baseline."""

    def __init__(self, model: Model, timeline: Timeline) -> None:
        self._model, self._timeline = model, timeline
        self._start, self._stop = follow_up(model.response)
        self._weight = np.exp(model.design.offset)
        self._cuts, _ = model.likelihood.baseline(np.ones(len(model.likelihood.parameter_names)))
        columns = [*model.design.covariates]
        for placement in model.design.placements:
            columns += [placement.active, *placement.positions]
        people = pd.DataFrame(dict(enumerate(columns)))
        self._kind = people.groupby(list(people)).ngroup().to_numpy()
        self._example = np.unique(self._kind, return_index=True)[1]

    def _tabulate(self, rows: Indices, spells: Spells, events: Array, time: Array) -> pd.DataFrame:
        rows = rows[spells.row]
        table = pd.DataFrame({"events": events, "exposure": time * self._weight[rows]})
        return table.groupby([self._kind[rows], *spells.cells]).sum()

    def complete(self) -> pd.DataFrame | None:
        """All of follow-up, or None if that table would be too large to pay."""
        largest = _TABLE_ROWS_PER_CALL + _TABLE_ROWS_PER_PERSON * len(self._kind)
        largest = min(largest, _LARGEST_TABLE)
        # Like people come together, so that a batch's rows are mostly new and few.
        waiting, batch, size, parts = np.argsort(self._kind), 100, 0, []
        while len(waiting) and size <= largest:
            rows, waiting = waiting[:batch], waiting[batch:]
            spells = self._timeline.divide_by_lattice(
                rows, self._start[rows], self._stop[rows], self._cuts
            )
            events = np.zeros(len(spells.row))
            events[spells.bounds[1:] - 1] = self._model.response.y[rows]
            parts.append(self._tabulate(rows, spells, events, spells.stop - spells.start))
            size += len(parts[-1])
            if size > largest or not len(waiting):
                merged = pd.concat(parts)
                parts = [merged.groupby(level=list(range(merged.index.nlevels))).sum()]
                size = len(parts[0])
            batch = min(4 * batch, 1 + _SPELLS_AT_ONCE * len(rows) // len(events))
        return parts[0] if size <= largest else None

    def sampled(self) -> pd.DataFrame:
        """Every event, and moments spread evenly over people and along their follow-up."""
        events, duration = self._model.response.y, self._stop - self._start
        wanted = _FEWEST_MOMENTS + _MOMENTS_PER_EVENT * events.sum()
        wanted = min(wanted, _MANY_MOMENTS + 4 * events.sum())
        order = np.lexsort([*self._timeline.hands.origins, self._kind])
        exposure = (duration * self._weight)[order]
        due = wanted * (exposure / exposure.sum() + 1 / len(order)) / 2
        passed = np.floor(np.cumsum(due) + 0.5).astype(np.int64)
        counts = np.diff(passed, prepend=0)
        place = np.repeat(np.arange(len(order)), counts)
        rows, within = order[place], passed[place] - np.arange(len(place)) - 1
        along = (within + (place + 0.5) * _GOLDEN % 1) / counts[place]
        moments = self._start[rows] + along * duration[rows]
        # Someone due less than one moment stands for others too.
        time = duration[rows] / np.where(due < 1, due, counts)[place]

        cases = np.flatnonzero(events)
        rows, moments = np.append(rows, cases), np.append(moments, self._stop[cases])
        spells = self._timeline.divide_by_lattice(rows, moments, moments, self._cuts)
        is_case = np.arange(len(rows)) >= len(time)
        return self._tabulate(
            rows, spells, is_case.astype(float), np.append(time, np.zeros(len(cases)))
        )

    def as_model(self, table: pd.DataFrame) -> Model:
        """A model without clocks. A row spans its piece of time; an offset sets its exposure."""
        kind, *cells, piece = (
            table.index.get_level_values(level).to_numpy() for level in range(table.index.nlevels)
        )
        design, hand_cells = self._model.design.take(self._example[kind]), iter(cells)
        placements = list(design.placements)
        for _, term in self._timeline.terms:
            placement = placements[term.index]
            positions = placement.positions.copy()
            for axis, clock in term.clocks.items():
                positions[axis] = np.where(placement.active, clock.positions[next(hand_cells)], 0.0)
            placements[term.index] = evolve(placement, positions=positions, origins={})
        exposure = table["exposure"].to_numpy()
        ends = np.concatenate([[0.0], self._cuts, [self._stop.max()]])
        width = np.where(exposure > 0, np.diff(ends)[piece], 0.0)
        offset = np.log(np.divide(exposure, width, out=np.ones(len(width)), where=exposure > 0))
        stop = ends[piece + 1]
        response = _spell_response(
            self._model.response, table["events"].to_numpy(copy=True), stop - width, stop
        )
        design = evolve(
            design,
            placements=tuple(placements),
            covariates=np.ascontiguousarray(design.covariates),
            offset=offset,
        )
        return evolve(self._model, response=response, design=design)


def _spell_response(response: Response, events: Array, start: Array, stop: Array) -> Response:
    return evolve(response, y=events, rows=np.arange(len(events)), entry=start, exit=stop)


@jit(vectorise=True)
def _expected_total(eta: Array, exposure: Array) -> float:
    total = 0.0
    for row in range(len(eta)):
        total += exposure[row] * fast_exp(eta[row])
    return total


class _Exact:
    """The likelihood with each follow-up divided at the breakpoints of the current draws."""

    def __init__(self, problem: Problem, timeline: Timeline) -> None:
        model = problem.model
        self._problem, self._timeline, self._design = problem, timeline, model.design
        self._start, self._stop = (np.array(times) for times in follow_up(model.response))
        self._events = model.response.y
        self._cases = np.flatnonzero(self._events)
        self._sites = {
            index: sites_of(model.terms[index].domain, placement.positions)
            for index, placement in enumerate(self._design.placements)
            if not placement.origins
        }
        # A proposal changes one function, so the others' work is remembered, by their draws' bytes.
        self._along_clocks = lru_cache(3)(self._integrate)
        self._fixed_term = lru_cache(3 * len(self._sites))(self._evaluate)

    def _evaluate(self, index: int, draw: bytes) -> Array:
        program, (sites, site_of) = self._problem.programs[index], self._sites[index]
        values = np.empty(sites.values.shape[1])
        program.evaluate(np.frombuffer(draw).copy(), program.settings, sites, values)
        return (self._problem.unit * (values - values[0])).take(site_of)

    def _fixed_predictor(self, draws: Sequence[Array], coefficients: Array) -> Array:
        eta = self._design.offset + coefficients[0]
        eta += np.dot(coefficients[1:], self._design.covariates)
        for index in self._sites:
            eta += self._fixed_term(index, draws[index].tobytes())
        return eta

    def _integrate(self, parameters: bytes, *draws: bytes) -> tuple[float, Array]:
        """What the clocked terms and the baseline add to the log hazards of the events, and each
        row's integral of their exponential."""
        cuts, logs = self._problem.model.likelihood.baseline(np.frombuffer(parameters))
        spells, (added,) = self._timeline.divide(
            [np.frombuffer(draw).copy() for draw in draws], self._start, self._stop
        )
        last = spells.bounds[1:][self._cases] - 1
        at_events = added[last].sum() + logs[np.searchsorted(cuts, spells.stop[last])].sum()
        exposure = integral(cuts, np.exp(logs), spells.start, spells.stop)
        return at_events, expected_events(spells, added, exposure)

    def log_likelihood(
        self, draws: Sequence[Array], coefficients: Array, parameters: Array
    ) -> float:
        clocked = (draws[term.index].tobytes() for _, term in self._timeline.terms)
        at_events, exposure = self._along_clocks(parameters.tobytes(), *clocked)
        eta = self._fixed_predictor(draws, coefficients)
        return float(at_events + eta[self._cases].sum() - _expected_total(eta, exposure))

    def update_parameters(
        self, draws: Sequence[Array], coefficients: Array, parameters: Array, rng: Rng
    ) -> Array:
        model = self._problem.model
        if not any(map(len, draws)):  # a chain starts without functions, which count as zero
            eta = self._design.offset + coefficients[0] + coefficients[1:] @ self._design.covariates
            return model.likelihood.update_parameters(model.response, eta, parameters, rng)
        clocked = [draws[term.index] for _, term in self._timeline.terms]
        spells, (eta,) = self._timeline.divide(clocked, self._start, self._stop)
        eta += self._fixed_predictor(draws, coefficients)[spells.row]
        events = np.zeros_like(eta)
        events[spells.bounds[1:] - 1] = self._events
        response = _spell_response(model.response, events, spells.start, spells.stop)
        return model.likelihood.update_parameters(response, eta, parameters, rng)
