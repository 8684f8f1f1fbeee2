"""The kernel's target for a hazard model with clock axes.

Where follow-up, cut at every edge of the lattices, pools into a small table of events and
exposure, that table is the data. Otherwise a table of sampled moments guides the working
likelihood, and the exact one is computed from the people themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from monoreg.compiled import fast_exp, jit
from monoreg.kernel.coordinates import Coordinates
from monoreg.kernel.regressors import Regressors
from monoreg.kernel.target import Current, Target, pooled_target
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Rng

from .cumulative import cumulative_hazards
from .followup import Timeline, expected_events
from .tables import Tables, spell_response
from .times import follow_up, integral

# In rough nanoseconds: per call, and per row by each of the two methods.
_CALL_COST, _LOOK_UP_COST, _DIVISION_COST = 30_000, 5, 100


def clock_target(problem: Problem) -> Target:
    timeline = Timeline((problem, problem.model.design))
    timeline.require_breakpoints()
    tables = Tables(problem.model, timeline)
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
        self._people, self._events = model.response, np.array(model.response.y)
        self._start, self._stop = (np.array(times) for times in follow_up(model.response))
        self._cumulative = cumulative_hazards(timeline, model)
        self._known: dict[Any, tuple[Array, Array]] = {}

    @property
    def guide(self) -> Regressors:
        return self._guide

    @property
    def cost(self) -> float:
        return _CALL_COST + len(self.rows) * (_LOOK_UP_COST if self._cumulative else _DIVISION_COST)

    def for_chain(self) -> Self:
        own = super().for_chain()
        own._known = {}
        return own

    def pointwise(self, eta: Array, parameters: Array, functions: Sequence[Current]) -> Array:
        clocked = [functions[term.index] for _, term in self._timeline.terms]
        key = (*(each.revision for each in clocked), *parameters)
        along = self._known.pop(key, None)
        along = along or self._along_clocks([each.draw for each in clocked], parameters)
        # Only the last two can come again: the state, and a proposal that may become it.
        self._known = dict([*self._known.items()][-1:]) | {key: along}
        out = np.empty_like(eta)
        _pointwise(eta, self._events, *along, out)
        return out

    def _along_clocks(self, draws: Sequence[Array], parameters: Array) -> tuple[Array, Array]:
        """What the clocked terms and the baseline add to each row's log hazard at its exit, and
        the integral of their exponential."""
        if self._cumulative:
            at_exit, exposure = np.zeros(len(self._stop)), self._stop - self._start
            pairs = zip(self._cumulative, draws, strict=True)
            if all(term.integrate(draw, at_exit, exposure) for term, draw in pairs):
                return at_exit, exposure
        cuts, logs = self.likelihood.baseline(parameters)
        spells, (added,) = self._timeline.divide(draws, self._start, self._stop)
        at_exit = added[spells.bounds[1:] - 1] + logs[np.searchsorted(cuts, self._stop)]
        exposure = integral(cuts, np.exp(logs), spells.start, spells.stop)
        return at_exit, expected_events(spells, added, exposure)

    def update(self, eta: Array, parameters: Array, functions: Sequence[Current], rng: Rng) -> None:
        draws = [functions[term.index].draw for _, term in self._timeline.terms]
        response = self._people
        if any(map(len, draws)):  # a chain starts without functions, which count as zero
            spells, (added,) = self._timeline.divide(draws, self._start, self._stop)
            eta, events = added + eta[spells.row], np.zeros_like(added)
            events[spells.bounds[1:] - 1] = self._events
            response = spell_response(response, events, spells.start, spells.stop)
        parameters[:] = self.likelihood.update_parameters(response, eta, parameters.copy(), rng)
