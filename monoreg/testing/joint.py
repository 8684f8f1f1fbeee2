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
from monoreg.kernel.state import Records
from monoreg.kernel.target import Target
from monoreg.kernel.working import Approximator, Snapshots, Working
from monoreg.model.predictor import linear_predictor
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Likelihood, Response, Rng

from .contracts import require_seeded
from .evidence import Features, require, require_movement, require_same_law
from .functions import Functions
from .report import Passed
from .simulation import simulate

_SWEEPS, _MOST_SWEEPS = 4, 100_000
_LARGEST_OUTCOME = 1e6
_NUDGE = 1e-4
_PER_TUNING = 8


def check_joint_law(
    problem: Problem, schedule: Schedule, who: str, replicates: int, rng: Rng
) -> Passed:
    def flattened(rng: Rng) -> Array:
        _, ends, _ = _replicate(problem, schedule, 5, rng)
        parts = ends.coefficients, ends.parameters, ends.functions[0].values
        return np.concatenate([part.ravel() for part in parts])

    require_seeded(flattened, who)
    starts, ends, responses = _replicate(problem, schedule, replicates, rng)
    functions = Functions(problem)
    functions.require_monotone(ends.functions[0], who, rng)
    before, after = (_features(problem, states, responses) for states in (starts, ends))
    subject = f"In {functions.label}{' in matched sets' * problem.model.response.in_sets}, {who}"
    require_movement(before, after, subject)
    power = require_same_law(before, after, f"{subject} does not keep the posterior")
    return Passed(f"{subject} keeps the posterior", *power)


def _replicate(
    problem: Problem, schedule: Schedule, count: int, rng: Rng
) -> tuple[Samples, Samples, list[Response]]:
    """The tuning may depend on the data, but not on the state. So most replicates borrow that of
    the first few whose outcomes are most like theirs, which halves their cost."""
    model, stop = problem.model, np.zeros(1, np.int64)
    states = [problem.sample_prior(rng) for _ in range(count)]
    responses = simulate(problem, Samples.end_to_end(states), rng)
    tunings: list[tuple[Working, Records]] = []
    outcomes, kept = np.full((1 + count // _PER_TUNING, len(model.response.y)), np.inf), []
    for state, response in zip(states, responses, strict=True):
        if not is_ordinary(model.likelihood, response, model.design.offset):
            continue
        target = target_of(evolve(problem, model=evolve(model, response=response)))
        chain, own = Chain(problem, target, schedule, rng, stop), np.arcsinh(response.y)
        if response.in_spells:  # its rows depend on the data
            tuning = _tuning(problem, target, schedule, chain)
        elif len(tunings) < len(outcomes):
            outcomes[len(tunings)] = own
            tunings.append(tuning := _tuning(problem, target, schedule, chain))
        else:
            tuning = tunings[np.square(outcomes - own).sum(axis=1).argmin()]
        chain.adopt(*tuning, corrected=True)
        chain.place(state)
        end = chain.run(1, _SWEEPS, _MOST_SWEEPS)
        kept.append((state, end if end.shape[1] else state, response))
    require(2 * len(kept) >= count, "The likelihood refuses most of the data that it simulates.")
    starts, ends, ordinary = zip(*kept, strict=True)
    return Samples.end_to_end(starts), Samples.end_to_end(ends), list(ordinary)


def _tuning(
    problem: Problem, target: Target, schedule: Schedule, chain: Chain
) -> tuple[Working, Records]:
    """A working likelihood about a flat function, and a plan."""
    model, unit, rows = problem.model, problem.unit, target.guide
    guesses = np.zeros((2, 1 + len(model.coefficient_names)))
    guesses[:, 0] = problem.link_scale.location + np.array([-0.5, 0.5]) * unit
    typical = [
        0.5 * unit * (np.arange(each.n_spreads) < each.width) for each in model.gaussian_terms
    ]
    spreads = np.outer([0.5, 1.5], np.concatenate([[], *typical]) + 0.2)
    values = np.zeros((2, rows.edges[-1]))
    values[:, : rows.edges[0]] = rows.coordinates.vectors(guesses)
    parameters = model.likelihood.sample_parameters(chain.rng)
    approximator = Approximator(problem, target)
    working = approximator.fit(Snapshots(values, spreads, parameters, chain.statistics), 1.0)
    return working, Plan(schedule, target, approximator).updates(working)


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
    if model.response.clocked:  # a row's density then needs its whole course
        ends = np.array([response.exit for response in responses])
        outcomes = np.array([response.y for response in responses])
        of_data: Features = {
            "the number of events": outcomes.sum(axis=1),
            "the sum of the events' times": (outcomes * ends).sum(axis=1),
        }
    else:
        etas = linear_predictor(problem, states, model.design)
        of_data = data_features(model.likelihood, responses, etas, states.parameters[0], directions)
    return {
        **dict(zip(names, states.coefficients[0].T, strict=True)),
        **_gaussian_features(problem, states),
        **Functions(problem).features(states.functions[0]),
        **of_data,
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
