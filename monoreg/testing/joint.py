"""Geweke's joint-distribution test ("Getting It Right"), through the kernel, on independent
replicates: draw a state and data, run a few sweeps, and see that the pair's law is unchanged."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from monoreg.errors import InputError
from monoreg.kernel.chain import Chain
from monoreg.kernel.plan import Plan
from monoreg.kernel.rows import pooled_rows
from monoreg.kernel.schedule import Schedule
from monoreg.kernel.working import Approximator, Cloud
from monoreg.model.predictor import linear_predictor
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Likelihood, Response, Rng

from .contracts import require_seeded
from .evidence import Features, require, require_movement, require_same_law
from .functions import Functions

_SWEEPS, _MOST_SWEEPS = 4, 100_000
_LARGEST_OUTCOME = 1e6
_NUDGE = 1e-4


def check_joint_law(
    problem: Problem, schedule: Schedule, who: str, replicates: int, rng: Rng
) -> None:
    def flattened(rng: Rng) -> Array:
        _, ends, _ = _replicate(problem, schedule, 10, rng)
        parts = ends.coefficients, ends.parameters, ends.functions[0].values
        return np.concatenate([part.ravel() for part in parts])

    require_seeded(flattened, who)
    starts, ends, responses = _replicate(problem, schedule, replicates, rng)
    functions = Functions(problem)
    functions.require_monotone(ends.functions[0], who, rng)
    before, after = (_features(problem, states, responses) for states in (starts, ends))
    require_movement(before, after, f"In {functions.label}, {who}")
    require_same_law(before, after, f"In {functions.label}, {who} does not keep the posterior")


def _replicate(
    problem: Problem, schedule: Schedule, count: int, rng: Rng
) -> tuple[Samples, Samples, list[Response]]:
    model = problem.model
    states = [problem.sample_prior(rng) for _ in range(count)]
    etas = linear_predictor(problem, Samples.end_to_end(states), model.design)
    plan, stop = Plan(schedule, 0.0).stretches(), np.zeros(1, np.int64)
    # The tuning may depend on the data, but not on the state.
    location = model.likelihood.link_scale(model.response, model.design.offset).location
    guesses = np.zeros((2, 1 + len(model.coefficient_names)))
    guesses[:, 0] = location - 0.5 * problem.unit, location + 0.5 * problem.unit
    kept = []
    for state, eta in zip(states, etas, strict=True):
        response = model.likelihood.simulate(model.response, eta, state.parameters[0, 0], rng)
        if not is_ordinary(model.likelihood, response, model.design.offset):
            continue
        rows = pooled_rows(evolve(problem, model=evolve(model, response=response)))
        chain = Chain(problem, rows, schedule, rng, stop)
        flat = tuple(np.zeros((2, sites.values.shape[1])) for sites in rows.sites)
        parameters = model.likelihood.sample_parameters(rng)
        cloud = Cloud(flat, guesses, parameters, chain.statistics, rows.offset + location)
        chain.adopt(Approximator(problem, rows).fit(cloud, damping=1.0), plan, corrected=True)
        chain.place(state)
        end = chain.run(1, _SWEEPS, _MOST_SWEEPS)
        kept.append((state, end if end.shape[1] else state, response))
    require(2 * len(kept) >= count, "The likelihood refuses most of the data that it simulates.")
    starts, ends, responses = zip(*kept, strict=True)
    return Samples.end_to_end(starts), Samples.end_to_end(ends), list(responses)


def is_ordinary(likelihood: Likelihood, response: Response, offset: Array) -> bool:
    """Leaving replicates out by their data alone keeps the test exact."""
    try:
        likelihood.resolve(response, offset)
    except InputError:
        return False
    return bool(np.abs(response.y).max() < _LARGEST_OUTCOME)


def _features(problem: Problem, states: Samples, responses: Sequence[Response]) -> Features:
    model = problem.model
    names = ["the intercept", *(f"the coefficient of {name}" for name in model.coefficient_names)]
    design = np.vstack([np.ones(len(model.response.y)), model.design.covariates])
    directions = dict(zip(names, design, strict=True))
    directions["the slope"] = model.design.placements[0].positions.mean(axis=0) - 0.5
    etas = linear_predictor(problem, states, model.design)
    return {
        **dict(zip(names, states.coefficients[0].T, strict=True)),
        **Functions(problem).features(states.functions[0]),
        **data_features(model.likelihood, responses, etas, states.parameters[0], directions),
    }


def data_features(
    likelihood: Likelihood,
    responses: Sequence[Response],
    etas: Array,
    parameters: Array,
    directions: Features,
) -> Features:
    """The likelihood's parameters, the log-likelihood, and its slopes. A slope changes sign within
    one posterior, so it shows a bias that is small beside the prior's spread."""
    own = [repr(name) for name in likelihood.parameter_names]
    shifts = np.zeros((1 + len(directions) + len(own), etas.shape[1]))
    for row, direction in enumerate(directions.values(), start=1):
        shifts[row] = _NUDGE * direction
    factors = 1 + _NUDGE * np.eye(len(shifts))[:, len(shifts) - len(own) :]
    with np.errstate(all="ignore"):
        totals = np.array(
            [
                likelihood.log_density(response, eta + shifts, values * factors).sum(axis=-1)
                for response, eta, values in zip(responses, etas, parameters, strict=True)
            ]
        ).T
        slopes = np.round((totals[1:] - totals[0]) / _NUDGE, 4)
    pulls = (f"the data's pull on {name}" for name in [*directions, *own])
    return {
        **dict(zip(own, parameters.T, strict=True)),
        "the log-likelihood": totals[0],
        **dict(zip(pulls, slopes, strict=True)),
    }
