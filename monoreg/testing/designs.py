"""A likelihood under weights, in matched sets and along a clock, where it allows them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from monoreg.api.targets import target_of
from monoreg.designs.sets import Sets
from monoreg.errors import InputError
from monoreg.kernel.chain import Chain
from monoreg.kernel.schedule import schedule_moves
from monoreg.kernel.target import pooled_target
from monoreg.model.predictor import linear_predictor
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Likelihood, Rng

from .evidence import require, require_same_law
from .examples import CLOCKED, MILD_PRIOR, example_problem
from .joint import check_joint_law, data_features, is_ordinary
from .report import Passed
from .simulation import simulate

_SETTLING, _UPDATES = 8, 8


def check_designs(
    likelihood: Likelihood, problem: Problem, replicates: int, rng: Rng
) -> Iterator[Passed]:
    """`problem` is a model of independent rows with this likelihood."""
    name, resolved = type(likelihood).__name__, problem.model.likelihood
    if resolved.reads_repeats or resolved.parameter_priors:  # or else rows are really repeated
        yield _check_weights(problem, name, replicates, rng)
    is_timed, outcome = problem.model.response.kind == "surv", problem.model.response.label
    if is_timed or resolved.conditional_law:
        term = CLOCKED[1] if is_timed else "mono(x1) + strata(set)"
        try:
            special = example_problem(likelihood, outcome, MILD_PRIOR, term)
            schedule = schedule_moves(special, target_of(special))
        except InputError:
            return
        if not is_timed:
            _check_conditional_law(special, name, rng)
        yield check_joint_law(special, schedule, f"the sampler with {name}", replicates, rng)


def _check_conditional_law(problem: Problem, name: str, rng: Rng) -> None:
    """Given the sets' totals, the density must tell arrangements apart as the stated law does."""
    model, state = problem.model, problem.sample_prior(rng)
    eta, gaps = linear_predictor(problem, state, model.design)[0], []
    for response in simulate(problem, Samples.end_to_end([state] * 10), rng):
        sets = Sets.of(model.likelihood, response)
        own = model.likelihood.log_density(response, eta, state.parameters[0, 0]).sum()
        gaps.append(own - sets.log_density(eta[None, sets.order]).sum())
    require(
        np.ptp(gaps) < 1e-7,
        f"{name}.conditional_law is {model.likelihood.conditional_law!r}, but given the total of "
        "a matched set, its log_density is not that law's.",
    )


def _check_weights(problem: Problem, name: str, replicates: int, rng: Rng) -> Passed:
    """Rows with frequencies against the same rows repeated: the log-likelihood must change alike,
    and from a settled start the parameters must go on to the same law."""
    model, stop = problem.model, np.zeros(1, np.int64)
    count = 2 * replicates if model.likelihood.parameter_names else 10
    states = [problem.sample_prior(rng) for _ in range(count)]
    frequency, joined = (
        np.resize([1.0, 3.0, 5.0], len(model.response.y)),
        Samples.end_to_end(states),
    )
    kept, responses, updated = [], [], []
    for index, response in enumerate(simulate(problem, joined, rng)):
        if not is_ordinary(model.likelihood, response, model.design.offset):
            continue
        weighted = evolve(response, frequency=frequency)
        repeated, rows = weighted.repeated()
        targets = (
            pooled_target(problem, model.design.take(rows), repeated),
            target_of(evolve(problem, model=evolve(model, response=weighted))),
        )
        chains = [Chain(problem, target, ((), ()), rng, stop) for target in targets]
        state = evolve(states[index], parameters=_updated(chains[0], states[index], _SETTLING))
        updated.append([_updated(chain, state, _UPDATES)[0, 0] for chain in chains])
        kept.append(index)
        responses.append(repeated)
        changes = []
        for chain, target in zip(chains, targets, strict=True):
            eta, parameters = chain.predictor(), state.parameters[0, 0]
            at = (eta, eta + 0.3 * problem.unit)
            terms = [target.log_terms(target.statistics, parameters, e, marginal=True) for e in at]
            changes.append((terms[1] - terms[0]).sum())
        require(
            np.isclose(changes[0], changes[1], rtol=1e-6, atol=1e-6),
            f"With weights, the log-likelihood of {name} changes by {changes[1]:.4g} where that of "
            f"the repeated rows changes by {changes[0]:.4g}. The framework weighs the statistics.",
        )
    what = "Rows with weights count as that many rows"
    if not model.likelihood.parameter_names:
        return Passed(what)
    etas = linear_predictor(problem, joined, model.design.take(rows))[kept]
    both = np.array(updated).swapaxes(0, 1)
    plain, weighed = (dict(data_features(model.likelihood, responses, etas, at, {})) for at in both)
    for side in (plain, weighed):  # weights change a posterior's width more than its place
        side |= {f"the size of {key}": np.abs(side[key]) for key in side if "pull" in key}
    fault = f"With weights, the update of {name}'s parameters differs from that on repeated rows"
    return Passed(what, *require_same_law(plain, weighed, fault))


def _updated(chain: Chain, state: Samples, updates: int) -> Array:
    chain.place(state)
    for _ in range(updates):
        chain.update_likelihood()
    return chain.parameters[None, None].copy()
