"""Random effects, smooths, multipliers and sparse covariates, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats

import monoreg
from monoreg.api.targets import target_of
from monoreg.kernel import tuning
from monoreg.kernel.schedule import schedule_moves
from monoreg.likelihoods import Gaussian, Hazard
from monoreg.model.predictor import linear_predictor
from monoreg.model.samples import Samples
from monoreg.priors import Normal
from monoreg.protocols import Draws, GaussianTerm
from monoreg.survival import tables
from monoreg.testing import CheckFailure
from monoreg.testing.examples import MILD_PRIOR
from monoreg.testing.joint import check_joint_law

from .helpers import estimate

MIXED = [
    "mono(x) + (1 | a)",
    "mono(level) + z + (1 | b)",
    "mono(x) + (1 + z | a)",
    "mono(x) + (1 | a/b)",
    "mono(x) + (1 | a) + (1 | c)",
    "mono(x) + s(z, k=5)",
    "mono(x) + mono(level, times=z)",
    "mono(x) + C(b) + (1 | c)",
    "mono(x, by=b)",
]


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    """So that a few levels take the paths of thousands."""
    monkeypatch.setattr(tuning, "MOST_CROSSED", 1)
    monkeypatch.setattr(tuning, "FEWEST_SPARSE_COLUMNS", 3)


def table(rows=24):
    rng = np.random.default_rng(2)
    b = np.arange(rows) % 4
    data = pd.DataFrame({"a": b // 2, "b": b, "c": np.arange(rows) % 3, "level": b**2})
    data["x"], data["z"] = rng.uniform(size=rows), rng.normal(size=rows)
    data["y"] = rng.poisson(0.5 * np.exp(data.x + 0.6 * data.a - 0.4 * data.c))
    return data.assign(time=0.5, exit=rng.uniform(0.2, 1, rows), died=data.y > 0, age=5 * data.x)


def narrow(formula, likelihood, prior=None):
    problem = monoreg.prepare(
        formula, table(), likelihood=likelihood, prior=prior, intercept=Normal(0, 0.6)
    )
    terms = (evolve(each, scales=(0.5,) * each.width) for each in problem.model.gaussian_terms)
    model = evolve(problem.model, gaussian_terms=tuple(terms))
    return evolve(problem, model=model, coefficient_sd=0.4)


def from_the_prior(problem, count, rng):
    """Written apart from `GaussianTerm.sample`. A function is used ten times."""
    covariance = problem.coefficient_sd**2 * np.linalg.inv(problem.coefficient_penalty)
    beta = rng.standard_normal((count, len(covariance))) @ np.linalg.cholesky(covariance).T
    functions = [
        Draws.of([prior.sample(term.domain, rng) for _ in range(count // 10)]).take(
            np.tile(np.arange(count // 10), 10)
        )
        for prior, term in zip(problem.priors, problem.model.terms, strict=True)
    ]
    drawn, spreads = [], []
    for term in problem.model.gaussian_terms:
        sds = np.abs(0.5 * rng.standard_t(3, (count, term.width)))
        noise = rng.standard_normal((count, term.levels, term.width))
        if term.penalty is not None:
            noise = np.linalg.cholesky(np.linalg.inv(term.penalty.toarray())) @ noise
        spreads.append(sds)
        if term.n_spreads == 3:
            rho = rng.uniform(-1, 1, (count, 1))
            noise[..., 1] = rho * noise[..., 0] + np.sqrt(1 - rho**2) * noise[..., 1]
            spreads[-1] = np.c_[sds, rho]
        drawn.append((noise * sds[:, None]).reshape(1, count, -1))
    coefficients = np.c_[rng.normal(0, 0.6, count), beta][None]
    spreads = tuple(each[None] for each in spreads)
    return Samples(coefficients, np.empty((1, count, 0)), tuple(functions), tuple(drawn), spreads)


def summaries(problem, samples):
    eta = linear_predictor(problem, samples, problem.model.design.take(slice(0, 4)))
    pairs = zip(problem.priors, problem.model.terms, samples.functions, strict=True)
    flat = [prior.is_flat(term.domain, draws, {0: (0.0, 1.0)}) for prior, term, draws in pairs]
    bounded = [np.tanh(each).reshape(len(eta), -1) for each in samples.spreads]
    first = [each.reshape(len(eta), -1)[:, :2] for each in samples.effects]
    intercept = samples.coefficients[..., 0].ravel()
    return np.column_stack([eta, *flat, *bounded, *first, intercept])


@pytest.mark.parametrize("terms", MIXED)
def test_matches_importance_sampling(terms):
    problem = narrow(f"y ~ {terms} + offset(log(time))", "poisson")
    proposals = from_the_prior(problem, 100_000, np.random.default_rng(1))
    eta = linear_predictor(problem, proposals, problem.model.design)
    log_weights = eta @ problem.model.response.y - np.exp(eta.clip(max=50)).sum(axis=1)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    values = summaries(problem, proposals)
    expected = weights @ values
    clusters = (weights[:, None] * (values - expected)).reshape(10, -1, len(expected)).sum(axis=0)

    samples = monoreg.sample(problem, draws=4000, seed=2).samples
    mean, error = estimate(summaries(problem, samples).reshape(*samples.shape, -1))
    error = np.hypot(error, np.sqrt((clusters**2).sum(axis=0)))
    assert np.all(error < 0.03)
    assert np.all(np.abs(mean - expected) < 4.5 * error)


@pytest.mark.parametrize("true_sd", [0.0, 0.3, 30.0])
def test_a_normal_mixed_model_matches_quadrature_and_mixes(true_sd):
    rng, (groups, size) = np.random.default_rng(3), (40, 5)
    y = rng.normal(0, true_sd, (groups, 1)) + rng.normal(size=(groups, size))
    data, scale = {"y": y.ravel(), "g": np.repeat(np.arange(groups), size)}, y.std()
    fit = monoreg.fit(
        "y ~ (1 | g)", data, likelihood=Gaussian(scale), intercept=Normal(0, 5), draws=2000, seed=1
    )
    [term] = fit.model.gaussian_terms
    sd, sigma = np.meshgrid(np.linspace(0, 1 + 2 * true_sd, 801), np.linspace(0.6, 1.5, 201))
    means, between = y.mean(axis=1), sd**2 + sigma**2 / size
    log_density = (
        stats.t.logpdf(sd / (scale * term.scales[0]), 3)
        + stats.t.logpdf(sigma / scale, 3)
        - groups * (size - 1) * np.log(sigma)
        - np.square(y - means[:, None]).sum() / (2 * sigma**2)
        - (groups - 1) * np.log(between) / 2
        - groups * means.var() / (2 * between)
        + stats.norm.logpdf(means.mean(), 0, np.sqrt(25 + between / groups))
    )
    weights = np.exp(log_density - log_density.max()) * np.where(sd == 0, 0.5, 1)
    drawn = np.concatenate([fit.samples.spreads[0], fit.samples.parameters], axis=-1)
    mean, error = estimate(drawn)
    expected = [np.average(each, weights=weights) for each in (sd, sigma)]
    assert np.all(np.abs(mean - expected) < 4.5 * error)
    sweeps = np.prod(fit.samples.shape) * fit.statistics.thinning
    assert drawn[..., 0].var() / error[0] ** 2 > sweeps / 5


def test_with_the_likelihood_off_three_correlations_have_the_lkj_law():
    data = table().assign(g=np.arange(24) % 6)
    options = {"likelihood": "poisson", "prior_only": True, "draws": 3000, "seed": 1}
    fit = monoreg.fit("y ~ (1 + x + z | g)", data, **options)
    [term], [spreads] = fit.model.gaussian_terms, fit.samples.spreads
    root = term.root(spreads) / spreads[..., :3, None]
    correlations = (root @ root.swapaxes(-1, -2))[..., [1, 2, 2], [0, 0, 1]]
    mean, error = estimate(correlations**2)
    assert np.all(np.abs(mean - 1 / 4) < 4.5 * error)  # (1 + r) / 2 is Beta(1.5, 1.5)
    mean, error = estimate(spreads[..., :3] < stats.t.ppf(0.75, 3) * np.array(term.scales))
    assert np.all(np.abs(mean - 0.5) < 4.5 * error)


def joint_law(formula, likelihood, replicates):
    problem = narrow(formula, likelihood, MILD_PRIOR)
    schedule = schedule_moves(problem, target_of(problem))
    check_joint_law(problem, schedule, "the kernel", replicates, np.random.default_rng(0))


@pytest.mark.parametrize("terms", MIXED[2:5:2])
def test_the_joint_law_is_kept(terms):
    joint_law(f"died ~ {terms}", "bernoulli", 300)


@pytest.mark.slow
@pytest.mark.parametrize("terms", MIXED)
@pytest.mark.parametrize(
    ("outcome", "likelihood"),
    [
        ("died", "bernoulli"),
        ("y", "negbinomial"),
        ("exit", Gaussian(1.0)),
        ("Surv(exit, died)", Hazard(cuts=[0.5], spread=0.5)),
    ],
)
def test_the_joint_law_is_kept_by_each_likelihood(outcome, likelihood, terms):
    joint_law(f"{outcome} ~ {terms}", likelihood, 3000)


def test_the_joint_law_notices_a_wrong_prior_for_an_sd(monkeypatch):
    sample = GaussianTerm.sample
    monkeypatch.setattr(GaussianTerm, "sample", lambda term, unit, rng: sample(term, unit / 3, rng))
    with pytest.raises(CheckFailure, match="spread"):
        joint_law("died ~ mono(x) + (1 | a)", "bernoulli", 1000)


@pytest.mark.parametrize("terms", ["mono(clock(age)) + (1 | b)", "mono(clock(), times=z) + s(x)"])
def test_both_ways_to_divide_follow_up_agree(terms, monkeypatch):
    found = []
    for largest in (0, 10**6):
        monkeypatch.setattr(tables, "_LARGEST_TABLE", largest)
        problem = narrow(f"Surv(exit, died) ~ {terms}", "hazard", "increments")
        samples = monoreg.sample(problem, draws=700, seed=largest).samples
        [spreads], [own] = samples.spreads, samples.effects
        found.append(estimate(np.dstack([samples.coefficients, np.tanh(spreads), own[..., :2]])))
    (mean, error), (other, other_error) = found
    assert np.all(np.abs(mean - other) < 4.5 * np.hypot(error, other_error))
