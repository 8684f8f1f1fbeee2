"""Data for the rows of an example, given states."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from monoreg.designs.sets import Sets
from monoreg.model.predictor import linear_predictor
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Response, Rng
from monoreg.survival.followup import Timeline, without_clocks
from monoreg.survival.times import follow_up, inspected, spell_response


def simulate(problem: Problem, states: Samples, rng: Rng) -> Iterator[Response]:
    """One response for each draw of one chain."""
    model = problem.model
    template, likelihood = model.response, model.likelihood
    if template.clocked:
        yield from _along_clocks(problem, states, rng)
        return
    etas = linear_predictor(problem, states, model.design)
    if template.in_sets:
        sets = Sets.of(likelihood, template)
        for eta in etas:
            yield evolve(template, y=sets.simulate(eta[sets.order], rng)[np.argsort(sets.order)])
    else:
        for eta, parameters in zip(etas, states.parameters[0], strict=True):
            yield likelihood.simulate(template, eta, parameters, rng)


def _along_clocks(problem: Problem, states: Samples, rng: Rng) -> Iterator[Response]:
    """Each spell of constant eta draws its own event, and a row keeps the earliest."""
    model, timeline = problem.model, Timeline((problem, problem.model.design))
    start, stop = map(np.array, follow_up(model.response))
    for index, eta in enumerate(linear_predictor(problem, states, without_clocks(model.design))):
        draws = [states.functions[term.index][index] for _, term in timeline.terms]
        spells, (added,) = timeline.divide(draws, start, stop)
        quiet = spell_response(model.response, spells.row, 0 * added, spells.start, spells.stop)
        parameters = states.parameters[0, index]
        new = model.likelihood.simulate(quiet, added + eta[spells.row], parameters, rng)
        times = np.where(new.y > 0, follow_up(new)[1], np.inf)
        yield inspected(model.response, np.minimum.reduceat(times, spells.bounds[:-1]), stop)
