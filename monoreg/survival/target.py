"""The kernel's target for a hazard model with clock axes.

Where follow-up, cut at every edge of the lattices, pools into a small table of events and
exposure, that table is the data. Otherwise a table of sampled moments guides the working
likelihood, and the exact one is computed from the people themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve

from monoreg.compiled import fast_exp, jit
from monoreg.designs.target import SetTarget
from monoreg.errors import InputError
from monoreg.kernel.coordinates import Coordinates
from monoreg.kernel.regressors import Regressors
from monoreg.kernel.target import Current, Target, pooled_target
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Response, Rng

from .cumulative import CumulativeHazards
from .densities import is_piecewise
from .followup import Spells, Timeline
from .pieces import Pieces
from .risk_sets import RiskSets
from .tables import Tables
from .times import follow_up, has_window, last_seen, log_chance, spell_response

_DENSITY_COST = 200
"""In rough nanoseconds per row."""
_CERTAIN = 40.0
"""Nobody outlasts this cumulative hazard."""


def time_target(problem: Problem) -> Target:
    """For a response with a clock or with risk sets."""
    if problem.model.response.in_risk_sets:
        model = RiskSets.of(problem.model.response).as_matched(problem.model)
        return SetTarget(evolve(problem, model=model))
    if not problem.model.likelihood.reads_repeats:
        problem = evolve(problem, model=problem.model.repeated)
    timeline = Timeline((problem, problem.model.design))
    timeline.require_breakpoints()
    tables = Tables(problem.model, timeline)
    if not is_piecewise(problem.model):
        return AnyHazardTarget(problem, timeline, tables)
    if (table := tables.complete()) is not None:
        return pooled_target(problem, tables.design(table), tables.response(table))
    return FollowUpTarget(problem, timeline, tables)


@jit(vectorise=True)
def _pointwise(eta: Array, events: Array, at_exit: Array, exposure: Array, out: Array) -> None:
    for row in range(len(eta)):
        out[row] = events[row] * (eta[row] + at_exit[row]) - exposure[row] * fast_exp(eta[row])


class FollowUpTarget(Target):
    """A row per person, whose predictor leaves out the terms with a clock. Their follow-up is
    divided at the breakpoints of those terms' current draws."""

    def __init__(self, problem: Problem, timeline: Timeline, tables: Tables) -> None:
        model, table = problem.model, tables.sampled()
        both = Regressors.of(problem, tables.design(table, then_people=True), Coordinates(problem))
        # The parabolas are the guide's, so the base class gets its response.
        super().__init__(
            both.take(slice(len(table), None)), model.likelihood, tables.response(table), None
        )
        self._guide, self._timeline = both.take(slice(len(table))), timeline
        self._window_of = table["window"].dropna().to_numpy(np.int64)
        """For the last rows of the guide, the person in whose window each is a moment."""
        self._people = people = model.response
        self._windows = np.flatnonzero(has_window(people))
        self._events = people.y * ~has_window(people)
        cuts, _ = model.likelihood.baseline(np.ones(len(model.likelihood.parameter_names)))
        self._pieces = Pieces(cuts)
        (start, stop), seen = follow_up(people), last_seen(people)
        self._stretches = [
            CumulativeHazards(timeline, self._pieces, people.strata, np.array(times))
            for times in [(start, seen), (seen, stop)][: 1 + bool(len(self._windows))]
        ]
        """The time at risk for certain, and any windows."""
        self._by_piece = _piece_response(people, self._pieces) if not len(self._windows) else None
        self._known: dict[Any, list[tuple[Array, Array]]] = {}

    @property
    def guide(self) -> Regressors:
        return self._guide

    @property
    def cost(self) -> float:
        return sum(stretch.cost for stretch in self._stretches)

    def for_chain(self) -> Self:
        own = super().for_chain()
        own._known = {}
        return own

    def parabolas(
        self, centre: Array, step: Array, parameters: Array, statistics: Array
    ) -> tuple[Array, Array]:
        """A window's slope and curvature are shared among its moments as its event would be."""
        slope, curvature = super().parabolas(centre, step, parameters, statistics)
        people, inside = self._window_of, slice(len(slope) - len(self._window_of), None)
        expected = -slope[inside]
        total = np.bincount(people, expected)[people].clip(1e-300, _CERTAIN)
        slope[inside] = self._people.repeats[people] * expected / np.expm1(total)
        curvature[inside] = slope[inside] * (total / -np.expm1(-total) - 1)
        return slope, curvature

    def pointwise(self, eta: Array, parameters: Array, functions: Sequence[Current]) -> Array:
        clocked = [functions[term.index] for _, term in self._timeline.terms]
        key = (*(each.revision for each in clocked), *parameters)
        if (along := self._known.pop(key, None)) is None:
            draws, logs = [each.draw for each in clocked], self.likelihood.baseline(parameters)[1]
            along = [stretch.by_row(draws, logs) for stretch in self._stretches]
        # Only the last two can come again: the state, and a proposal that may become it.
        self._known = dict([*self._known.items()][-1:]) | {key: along}
        out = np.empty_like(eta)
        _pointwise(eta, self._events, *along[0], out)
        if len(rows := self._windows):
            out[rows] += log_chance(along[1][1][rows] * np.exp(eta[rows]))
        return np.multiply(out, self._people.repeats, out=out)

    def update(self, eta: Array, parameters: Array, functions: Sequence[Current], rng: Rng) -> None:
        draws = [functions[term.index].draw for _, term in self._timeline.terms]
        if not any(map(len, draws)):  # a chain starts without functions, which count as zero
            response = self._people
        elif self._by_piece is None:
            response, eta = self._in_spells(draws, eta, parameters, rng)
        else:
            response, risks = self._by_piece, np.exp(eta) * self._people.repeats
            start, stop = follow_up(response)
            eta = np.log(self._stretches[0].by_piece(draws, risks) / (stop - start) + 1e-300)
        parameters[:] = self.likelihood.update_parameters(response, eta, parameters.copy(), rng)

    def _in_spells(
        self, draws: Sequence[Array], eta: Array, parameters: Array, rng: Rng
    ) -> tuple[Response, Array]:
        """Rows with a constant predictor each. An event in a window falls in a drawn spell."""
        people = self._people
        spells, (added,) = self._timeline.divide(draws, *self._stretches[0].times)
        if not len(self._windows):
            return spells.response(people, self._events), added + eta[spells.row]

        inside, (within,) = self._timeline.divide(draws, *self._stretches[1].times)
        strata = None if people.strata is None else people.strata[inside.row]
        multipliers = np.exp(self.likelihood.baseline(parameters)[1])
        exposure = self._pieces.integral(multipliers, inside.start, inside.stop, strata)
        expected = exposure * np.exp(within + eta[inside.row])
        ending, passing = _spells_of_events(
            inside, expected, people.repeats * has_window(people), rng
        )
        parts = spells, inside, inside
        rows = np.concatenate([part.row for part in parts])
        start, stop = np.hstack([(part.start, part.stop) for part in parts])
        events = np.r_[spells.at_ends(self._events), np.zeros_like(passing), np.ones_like(ending)]
        frequency = np.r_[people.repeats[spells.row], passing, ending]
        earliest = np.r_[spells.stop, inside.stop, inside.start]
        response = spell_response(people.unweighted(), rows, events, start, stop)
        kept = np.flatnonzero(frequency > 1e-9)
        response = evolve(response, earliest=earliest, frequency=frequency).take(kept)
        return response, (np.r_[added, within, within] + eta[rows])[kept]


class AnyHazardTarget(FollowUpTarget):
    """For a likelihood whose hazard has a shape of its own, such as Weibull's. Its density is
    asked for each spell."""

    def __init__(self, problem: Problem, timeline: Timeline, tables: Tables) -> None:
        if has_window(problem.model.response).any():
            raise InputError(
                "Beside a clock, events in intervals need a hazard that is constant on pieces of "
                f"time, and that of {type(problem.model.likelihood).__name__} is not. Fit with "
                "likelihood='hazard'."
            )
        super().__init__(problem, timeline, tables)
        self._by_piece = None

    @property
    def cost(self) -> float:
        return _DENSITY_COST * len(self.rows) + super().cost

    def pointwise(self, eta: Array, parameters: Array, functions: Sequence[Current]) -> Array:
        draws = [functions[term.index].draw for _, term in self._timeline.terms]
        spells, (added,) = self._timeline.divide(draws, *self._stretches[0].times)
        response = spells.response(self._people, self._events)
        densities = self.likelihood.log_density(response, added + eta[spells.row], parameters)
        return spells.by_row(densities) * self._people.repeats


def _piece_response(people: Response, pieces: Pieces) -> Response | None:
    """Each piece's events, with a row that spans it. None unless that says all about a baseline."""
    _, exits = follow_up(people)
    if len(pieces) == 1:
        return None
    strata = np.zeros(len(exits), np.int64) if people.strata is None else people.strata
    events = np.bincount(pieces.holding(exits, strata), people.y * people.repeats, len(pieces))
    rows = np.unique(strata, return_index=True)[1][pieces.strata]
    ends = np.minimum(pieces.ends, exits.max())
    return spell_response(people.unweighted(), rows, events.astype(float), pieces.starts, ends)


def _spells_of_events(
    spells: Spells, expected: Array, events: Array, rng: Rng
) -> tuple[Array, Array]:
    """Share out each row's events among its spells: how many end in each, and how many pass it."""
    copies = np.ceil(events).astype(np.int64)
    rows, first, last = (
        np.repeat(np.arange(len(events)), copies),
        spells.bounds[:-1],
        spells.bounds[1:],
    )
    reached = np.append(0.0, np.cumsum(np.minimum(expected, _CERTAIN)))
    total = (reached[last] - reached[first])[rows]
    drawn = reached[first[rows]] - np.log1p(rng.random(len(rows)) * np.expm1(-total))
    chosen = (reached.searchsorted(drawn) - 1).clip(first[rows], last[rows] - 1)
    ending = np.bincount(chosen, events[rows] / copies[rows], len(expected)).astype(float)
    ended = np.cumsum(ending)
    return ending, ended[last - 1][spells.row] - ended
