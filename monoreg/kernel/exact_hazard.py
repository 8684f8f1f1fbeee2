"""The exact likelihood of a hazard model with clock axes, where no table can hold the data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from attrs import evolve

from monoreg.compiled import fast_exp, jit
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Response, Rng
from monoreg.survival.cumulative import cumulative_hazards
from monoreg.survival.followup import Timeline, expected_events
from monoreg.survival.times import follow_up, integral

from .rows import sites_of

# In rough nanoseconds: per call, and per row by each of the two methods.
_CALL_COST, _LOOK_UP_COST, _DIVISION_COST = 50_000, 5, 100


def spell_response(response: Response, events: Array, start: Array, stop: Array) -> Response:
    return evolve(response, y=events, rows=np.arange(len(events)), entry=start, exit=stop)


@jit(vectorise=True)
def _expected_total(eta: Array, exposure: Array) -> float:
    total = 0.0
    for row in range(len(eta)):
        total += exposure[row] * fast_exp(eta[row])
    return total


class ExactHazard:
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
        self._cumulative = cumulative_hazards(timeline, model)
        per_row = _LOOK_UP_COST if self._cumulative else _DIVISION_COST
        self.cost = _CALL_COST + per_row * len(self._events)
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
        clocked = [np.frombuffer(draw).copy() for draw in draws]
        if self._cumulative:
            exposure = self._stop - self._start
            pairs = zip(self._cumulative, clocked, strict=True)
            found = [term.integrate(draw, exposure) for term, draw in pairs]
            if None not in found:
                return sum(filter(None, found)), exposure
        cuts, logs = self._problem.model.likelihood.baseline(np.frombuffer(parameters))
        spells, (added,) = self._timeline.divide(clocked, self._start, self._stop)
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
        response = spell_response(model.response, events, spells.start, spells.stop)
        return model.likelihood.update_parameters(response, eta, parameters, rng)
