"""`check_likelihood`."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from monoreg.api.fitting import sample
from monoreg.compiled.parameters import fast_path_of
from monoreg.kernel.chain import Chain
from monoreg.kernel.schedule import schedule_moves
from monoreg.kernel.target import Target, pooled_target
from monoreg.model.predictor import anchored_values, linear_predictor
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Effect, Likelihood, Response, Rng

from .contracts import REPLICATES, component, require_round_trip, require_seeded, short_runs
from .designs import check_designs
from .evidence import critical, is_plausible, require, require_movement, require_same_law
from .examples import MILD_PRIOR, example_problem
from .joint import check_joint_law, data_features, is_ordinary
from .report import Passed, Report

_UPDATES = 4
_GRID = 400


def check_likelihood(
    likelihood: str | Likelihood,
    *,
    outcome: str | None = None,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Report:
    """Raise `CheckFailure` unless a likelihood's simulator, density, mean, fast path and
    parameter update all describe one model.

    Args:
        likelihood: A name or an instance.
        outcome: The left side of a formula on `example_table`, such as "count". By default, the
            first of the table's outcomes that the likelihood accepts.
        replicates: Four times as many find a fault of half the size.
        seed: Fixes the verdict.

    `log_density` must be the normalised density of `simulate`, and `mean` its mean. The fast path
    must match it on pooled rows. The parameters' update must keep their conditional law, and the
    whole sampler and any Poisson form the posterior. Where it allows them, weights must count as
    repeated rows, and the sampler be right in matched sets and along a clock. For `Surv`, neither
    `mean` nor the density's constant is tested, nor that constant for a continuous outcome with
    atoms.
    """
    checked: Likelihood = component("likelihood", likelihood, replicates)
    name, rng = type(checked).__name__, np.random.default_rng(seed)
    require(
        isinstance(getattr(checked, "effect", None), Effect),
        f"{name}.effect must be a monoreg.protocols.Effect.",
    )
    problem = example_problem(checked, outcome, MILD_PRIOR, "mono(x1)")
    _check_protocol(problem, name, rng)
    states = _States(problem, replicates // 2, rng)
    _check_density(states, name, rng)
    passed = [
        Passed("log_density depends on eta and the parameters as simulate does", len(states.etas))
    ]
    if problem.model.response.kind != "surv":
        if problem.model.response.kind != "means":  # whose density is that of rows unseen
            _check_normalisation(states, name, rng)
            passed.append(Passed("log_density is normalised", len(states.etas) // 8))
        _check_mean(states, name)
        passed.append(Passed("mean is the mean of simulate", len(states.etas)))
    rows = pooled_target(problem)
    if rows.fast is not None:
        _check_statistics(states, name, rng)
        passed.append(Passed("The fast path on pooled rows matches log_density"))
    if problem.model.likelihood.parameter_names:
        passed.append(_check_update(states, name, rng))
    schedule = schedule_moves(problem, rows)
    passed.append(
        check_joint_law(problem, schedule, f"the sampler with {name}", replicates // 8, rng)
    )
    if rows.fast is not None and rows.fast.poisson_form is not None and problem.unit == 1:
        gibbs = schedule_moves(problem, rows, "gibbs")[0], ()
        who = f"Gibbs on the Poisson form of {name}"
        passed.append(check_joint_law(problem, gibbs, who, replicates // 16, rng))
    passed += check_designs(checked, problem, max(replicates // 40, 20), rng)
    with short_runs():
        fit = sample(problem, chains=2, draws=20, seed=seed, max_sweeps=200)
    return Report(name, (*passed, require_round_trip(fit)))


class _States:
    """Independent draws from the prior, each with the data that it gave."""

    def __init__(self, problem: Problem, count: int, rng: Rng) -> None:
        self.problem, self.model = problem, problem.model
        self.likelihood = problem.model.likelihood
        self.each = [problem.sample_prior(rng) for _ in range(count)]
        joined = Samples.end_to_end(self.each)
        self.etas = linear_predictor(problem, joined, self.model.design)
        self.parameters = joined.parameters[0]
        self.responses = [self.simulate(index, rng) for index in range(count)]

    def simulate(self, index: int, rng: Rng) -> Response:
        template = self.model.response
        return self.likelihood.simulate(template, self.etas[index], self.parameters[index], rng)

    def with_data(self, index: int) -> Problem:
        return evolve(self.problem, model=evolve(self.model, response=self.responses[index]))

    def ordinary(self, most: int) -> list[int]:
        pairs, offset = enumerate(self.responses[:most]), self.model.design.offset
        return [index for index, data in pairs if is_ordinary(self.likelihood, data, offset)]


def _check_protocol(problem: Problem, name: str, rng: Rng) -> None:
    model = problem.model
    likelihood, response, count = model.likelihood, model.response, 3
    parameters = np.array([likelihood.sample_parameters(rng) for _ in range(count)])
    require(
        parameters.shape == (count, len(likelihood.parameter_names)),
        f"{name}.sample_parameters must return one value for each of its parameter_names.",
    )
    require_seeded(likelihood.sample_parameters, f"{name}.sample_parameters")
    location, unit = likelihood.link_scale(response, model.design.offset)
    etas = rng.normal(location, unit, (count, len(response.y)))

    observed = response.y.copy()
    simulated = likelihood.simulate(response, etas[0], parameters[0], rng)
    require(
        isinstance(simulated, Response)
        and simulated.y.shape == observed.shape
        and simulated.y.dtype == float
        and np.array_equal(response.y, observed),
        f"{name}.simulate must return a new Response, such as attrs.evolve(response, y=...), "
        "whose y holds one float per row.",
    )
    require_seeded(
        lambda rng: [
            likelihood.simulate(response, etas[0], parameters[0], rng).y for _ in range(9)
        ],
        f"{name}.simulate",
    )

    categories = (len(likelihood.categories),) if likelihood.categories else ()
    methods = [
        ("log_density", lambda *state: likelihood.log_density(response, *state), etas.shape),
        ("mean", likelihood.mean, (*etas.shape, *categories)),
    ]
    for label, method, shape in methods:
        singly = np.array([method(*state) for state in zip(etas, parameters, strict=True)])
        require(
            singly.shape == shape,
            f"{name}.{label} must give the shape {shape[1:]} here, not {singly.shape[1:]}.",
        )
        try:
            together = method(etas, parameters)
        except (ValueError, IndexError):
            together = np.empty(0)
        require(
            np.shape(together) == shape and np.allclose(together, singly, equal_nan=True),
            f"{name}.{label} must take several draws at once, with eta of shape (draws, rows) and "
            "parameters of shape (draws, parameters). Index them as parameters[..., :1].",
        )


def _check_density(states: _States, name: str, rng: Rng) -> None:
    """States are paired, and each row may defect to the rival state with the chance that Bayes'
    rule gives it. If the density is the simulator's, the traffic is the same both ways."""
    own = np.arange(len(states.etas) // 2 * 2)
    pairs = np.column_stack([own, own ^ 1])
    etas, parameters = states.etas[pairs], states.parameters[pairs]
    densities = np.array(
        list(map(states.likelihood.log_density, states.responses, etas, parameters))
    )
    require(
        np.isfinite(densities[:, 0]).all(),
        f"{name}.log_density is not finite on data from {name}.simulate.",
    )
    log_odds = densities[:, 0] - densities[:, 1]
    defects = rng.logistic(size=log_odds.shape) > log_odds
    leads = {"eta": etas[:, 0] - etas[:, 1]}
    for index, label in enumerate(states.likelihood.parameter_names):
        leads[repr(label)] = (parameters[:, 0] - parameters[:, 1])[:, index, None]
    leads["eta and the parameters"] = log_odds
    for label, lead in leads.items():
        traffic = np.sign(lead * np.ones_like(log_odds))[defects]
        score = abs(traffic.sum()) / np.sqrt(np.count_nonzero(traffic) or 1)
        require(
            score <= critical(len(leads)),
            f"{name}.log_density and {name}.simulate disagree on how the data depend on {label}, "
            f"by {score:.0f} standard errors.",
        )


def _check_normalisation(states: _States, name: str, rng: Rng) -> None:
    """At a few states, the mass of a stretch of outcomes against how often it is simulated."""
    count, template = len(states.etas) // 8, states.model.response
    for index in range(3):
        pilot, draws = (
            np.array([states.simulate(index, rng).y for _ in range(size)]) for size in (50, count)
        )
        edges = np.quantile(pilot, np.linspace(0.2, 0.8, _GRID + 1), axis=0)
        if (pilot == np.round(pilot)).all():
            low, steps = np.floor(edges[0]), np.arange(_GRID)[:, None]
            high = np.minimum(np.floor(edges[-1]), low + _GRID - 1)
            grid, widths = np.minimum(low + steps, high), low + steps <= high
        elif (widths := np.diff(edges, axis=0)).all():
            low, high, grid = edges[0], edges[-1], edges[:-1] + widths / 2
        else:
            continue  # a density with atoms can be neither summed nor integrated
        state = states.etas[index], states.parameters[index]
        densities = [states.likelihood.log_density(evolve(template, y=y), *state) for y in grid]
        mass = (np.exp(densities) * widths).sum(axis=0)
        inside = ((low <= draws) & (draws <= high)).sum(axis=0)
        row = np.abs(inside / count - mass).argmax()
        require(
            is_plausible(inside, count, mass) and mass.max() < 1.001,
            f"{name}.log_density is not the normalised density of {name}.simulate: it gives "
            f"outcomes from {low[row]:.3g} to {high[row]:.3g} the probability {mass[row]:.3f}, but "
            f"their share is {inside[row] / count:.3f}. Is a term that is free of eta missing?",
        )


def _check_mean(states: _States, name: str) -> None:
    likelihood, trials = states.likelihood, states.model.response.trials
    means = likelihood.mean(states.etas, states.parameters)
    outcomes = np.array([response.y for response in states.responses])
    if likelihood.categories:
        outcomes = outcomes[..., None] == np.arange(len(likelihood.categories))
    elif trials is not None:
        outcomes /= trials
    require(
        not likelihood.effect.is_probability or ((means >= 0) & (means <= 1)).all(),
        f"{name}.mean leaves [0, 1], though its effect says that it is a probability.",
    )
    errors = ((outcomes - means) / (np.abs(means) + np.abs(means).mean())).reshape(
        states.etas.size, -1
    )
    side = np.sign(states.etas - np.median(states.etas)).reshape(-1, 1)
    errors = np.column_stack([errors, side * errors])
    score = (np.abs(errors.sum(axis=0)) / np.sqrt((errors**2).sum(axis=0) + 1e-300)).max()
    require(
        score <= critical(errors.shape[1]),
        f"{name}.mean is not the mean of {name}.simulate, by {score:.0f} standard errors.",
    )


def _check_batches(target: Target, chain: Chain, name: str) -> None:
    eta, later = chain.predictor(), slice(len(target.rows) // 2, None)
    whole = target.log_terms(chain.statistics, chain.parameters, eta)
    batch = target.log_terms(chain.statistics[:, later].copy(), chain.parameters, eta[later])
    require(
        np.allclose(batch, whole[later]),
        f"The fast path of {name} gives a row another value in a batch of rows. "
        "A row's value must depend on its own statistics and eta alone.",
    )


def _check_statistics(states: _States, name: str, rng: Rng) -> None:
    """On pooled rows, the fast path must give the log density's differences between predictors."""
    for index in states.ordinary(20):
        problem = states.with_data(index)
        target, state = pooled_target(problem), states.each[index]
        chain = Chain(problem, target, ((), ()), rng, np.zeros(1, np.int64))
        chain.place(state)
        fast, slow = [], []
        for other in states.each[:5]:
            rows = target.rows
            at_sites = anchored_values(problem.programs[0], other.functions[0], rows.sites[0])[0]
            values = np.append(rows.coordinates.vectors(other.coefficients[0, 0]), at_sites)
            eta = rows.offset + rows.predictor(values)
            fast.append(
                target.log_terms(chain.statistics, chain.parameters, eta, marginal=True).sum()
            )
            eta = linear_predictor(problem, other, problem.model.design)[0]
            slow.append(states.likelihood.log_density(target.response, eta, chain.parameters).sum())
        _check_batches(target, chain, name)
        gap = np.ptp(np.subtract(fast, slow))
        require(
            gap <= 1e-7 * (1 + np.abs(slow).max()),
            f"The fast path of {name} and its log_density differ by {gap:.3g} in how they depend "
            "on eta. The statistics must add up over rows, and the offset must count once.",
        )


def _check_update(states: _States, name: str, rng: Rng) -> Passed:
    """Given eta, on the path that the kernel would take."""
    likelihood, offset = states.likelihood, states.model.design.offset

    def updated(index: int, rng: Rng) -> Array:
        response, eta = states.responses[index], states.etas[index]
        parameters, fast = (
            states.parameters[index].copy(),
            fast_path_of(likelihood, response, offset),
        )
        if fast is None:
            for _ in range(_UPDATES):
                parameters = likelihood.update_parameters(response, eta, parameters, rng)
        elif fast.update is not None:
            statistics = np.vstack([fast.statistics, *(() if fast.labels is None else fast.labels)])
            eta = eta - offset + (0.0 if fast.offset is None else fast.offset)
            for _ in range(_UPDATES):
                fast.update(statistics, fast.constants, parameters, eta, rng)
        return parameters

    who, kept = f"the update of {name}'s parameters", states.ordinary(len(states.etas))
    require_seeded(lambda rng: [updated(index, rng) for index in kept[:20]], who)
    responses = [states.responses[index] for index in kept]
    before, after = (
        data_features(likelihood, responses, states.etas[kept], parameters, {})
        for parameters in (states.parameters[kept], np.array([updated(at, rng) for at in kept]))
    )
    subject = who[0].upper() + who[1:]
    require_movement(before, after, subject)
    power = require_same_law(before, after, f"{subject} does not keep their conditional law")
    return Passed(f"{subject} keeps their conditional law", *power)
