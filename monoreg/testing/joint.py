"""Geweke's joint-distribution test ("Getting It Right"), through the kernel, on independent
replicates: draw a state and data, run a few sweeps, and see that the pair's law is unchanged."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from monoreg.api.targets import target_of
from monoreg.errors import InputError
from monoreg.kernel.chain import Chain
from monoreg.kernel.plan import Plan
from monoreg.kernel.schedule import Schedule
from monoreg.kernel.working import Approximator, Snapshots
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
    stop, terms = np.zeros(1, np.int64), model.gaussian_terms
    # The tuning may depend on the data, but not on the state.
    location = model.likelihood.link_scale(model.response, model.design.offset).location
    guesses = np.zeros((2, 1 + len(model.coefficient_names)))
    guesses[:, 0] = location - 0.5 * problem.unit, location + 0.5 * problem.unit
    typical = [0.5 * problem.unit * (np.arange(each.n_spreads) < each.width) for each in terms]
    spreads = np.outer([0.5, 1.5], np.concatenate([[], *typical]) + 0.2)
    kept = []
    for state, eta in zip(states, etas, strict=True):
        response = model.likelihood.simulate(model.response, eta, state.parameters[0, 0], rng)
        if not is_ordinary(model.likelihood, response, model.design.offset):
            continue
        target = target_of(evolve(problem, model=evolve(model, response=response)))
        chain, rows = Chain(problem, target, schedule, rng, stop), target.guide
        values = np.zeros((2, rows.edges[-1]))
        values[:, : rows.edges[0]] = rows.coordinates.vectors(guesses)
        parameters = model.likelihood.sample_parameters(rng)
        approximator = Approximator(problem, target)
        working = approximator.fit(Snapshots(values, spreads, parameters, chain.statistics), 1.0)
        plan = Plan(schedule, target, approximator.eliminations).updates(working)
        chain.adopt(working, plan, corrected=True)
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
        **_gaussian_features(problem, states),
        **Functions(problem).features(states.functions[0]),
        **data_features(model.likelihood, responses, etas, states.parameters[0], directions),
    }


def _gaussian_features(problem: Problem, states: Samples) -> Features:
    features: dict[str, Array] = {}
    parts = zip(problem.model.gaussian_terms, states.effects, states.spreads, strict=True)
    for term, (effects,), (spreads,) in parts:
        features |= {f"spread {n} of {term.name}": each for n, each in enumerate(spreads.T)}
        features |= {f"effect {n} of {term.name}": effects[:, n] for n in (0, term.size - 1)}
        size = np.square(effects[:, :: term.width]).mean(axis=1) / spreads[:, 0] ** 2
        features[f"the size of {term.name} beside its SD"] = size
    return features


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
