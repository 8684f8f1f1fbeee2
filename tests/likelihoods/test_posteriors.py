"""Each likelihood's posterior against importance sampling, with scipy's densities."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import special, stats

import monoreg
from monoreg.intercepts import LogGamma, Normal
from monoreg.likelihoods import (
    Bernoulli,
    BetaBinomial,
    Gaussian,
    Hazard,
    Lognormal,
    NegativeBinomial,
)
from monoreg.likelihoods.hazard import ridges
from monoreg.model.predictor import linear_predictor, term_values
from monoreg.model.samples import Samples
from monoreg.protocols import Draws, Response
from monoreg.survival import tables

from .helpers import distance, log_likelihood_by_hand, mean_and_error, weighted_mean_and_error

DATA = pd.DataFrame(
    {
        "x": [0, 0, 0, 1, 1, 1, 2, 2, 2, 2],
        "z": [0, 0, 1, 0, 1, 1, 0, 0, 1, 1],
        "w": [1, 2, 1, 1, 2, 2, 1, 1, 1, 2],
        "count": [0, 3, 1, 0, 7, 1, 4, 1, 2, 9],
        "yes": [0, 1, 0, 0, 1, 1, 1, 0, 1, 1],
        "cases": [0, 1, 1, 0, 3, 2, 2, 0, 3, 4],
        "trials": [2, 3, 3, 1, 4, 3, 2, 0, 4, 4],
        "value": [-0.8, 1.1, 0.2, -0.3, 2.4, 0.9, 1.5, 0.1, 1.2, 2.6],
        "entry": [0, 0, 0.5, 0, 0, 1, 0, 0.5, 0, 0],
        "exit": [2, 1.5, 2, 1, 0.5, 1.5, 0.5, 1, 1, 0.5],
        "age": [0, 0.5, 0, 1, 1, 0, 0.5, 1, 0, 1],
        "late": [2, 2, 2, 1, 0, 2, 0, 1, 1, 0],
    }
)
PROPOSALS, FUNCTIONS, SPREAD, SHARES = 60_000, 10_000, 0.6, (0.2, 0.5, 0.3)
# The references take the times as exact, though they look rounded.
CONSTANT = Hazard("constant", rounding="none")
FREE = Hazard("free", cuts=[0.5, 1], spread=SPREAD, shares=SHARES, rounding="none")


def prepare(formula, likelihood):
    problem = monoreg.prepare(
        formula, DATA, likelihood=likelihood, prior="increments", intercept=Normal(0, 0.5)
    )
    return evolve(problem, coefficient_sd=0.4 * np.append(problem.coefficient_root, 1)[0])


@cache
def prior_functions(axis):
    """The increments prior depends on the knots alone, so all the cases share these."""
    problem, rng = prepare(f"Surv(exit, yes) ~ mono({axis})", None), np.random.default_rng(1)
    domain = problem.model.terms[0].domain
    return Draws.of([problem.priors[0].sample(domain, rng) for _ in range(FUNCTIONS)])


def proposals(axis, parameters):
    rng = np.random.default_rng(2)
    coefficients = rng.normal(0, [0.5, 0.4], (1, PROPOSALS, 2))
    functions = prior_functions(axis).take(np.arange(PROPOSALS) % FUNCTIONS)
    return Samples(coefficients, parameters(rng).reshape(1, PROPOSALS, -1), (functions,))


def quantities(problem, samples):
    rises = term_values(problem, 0, samples.functions[0], np.array([[0.5, 1.0]]))
    rises = rises.reshape(*samples.shape, 2)
    logs = np.log(samples.parameters)
    values = np.dstack([samples.coefficients, rises, rises == 0, logs])
    return np.dstack([np.tanh(values), np.tanh(values) ** 2])


def disagreement(problem, prior, log_weights, draws=2500, **options):
    fit = monoreg.sample(problem, draws=draws, seed=3, max_sweeps=10_000, **options)
    mean, error = weighted_mean_and_error(quantities(problem, prior)[0], log_weights)
    reference = mean, error * np.sqrt(2)  # allows for each function being proposed several times
    return distance(mean_and_error(quantities(problem, fit.samples)), reference)


def nothing(rng):
    return np.empty(0)


def multipliers(rng):
    logs = rng.normal(0, SPREAD, (PROPOSALS, 3))
    return np.exp(logs - (logs @ SHARES)[:, None])


def poisson(eta, _):
    return stats.poisson.logpmf(DATA["count"], np.exp(eta))


def bernoulli(eta, _):
    return stats.bernoulli.logpmf(DATA["yes"], special.expit(eta))


def binomial(eta, _):
    return stats.binom.logpmf(DATA["cases"], DATA["trials"], special.expit(eta))


def negbinomial(eta, dispersion):
    return stats.nbinom.logpmf(DATA["count"], 1 / dispersion, 1 / (1 + dispersion * np.exp(eta)))


def gaussian(eta, sigma):
    return stats.norm.logpdf(DATA["value"].to_numpy(), eta, sigma)


def betabinomial(eta, dispersion):
    risk, size = special.expit(eta), 1 / dispersion - 1
    return stats.betabinom.logpmf(DATA["cases"], DATA["trials"], risk * size, (1 - risk) * size)


def probit(eta, _):
    return stats.binom.logpmf(DATA["cases"], DATA["trials"], special.ndtr(eta))


def lognormal(eta, sigma):
    return stats.lognorm.logpdf(DATA["exit"].to_numpy(), sigma, scale=np.exp(eta))


CASES = {
    "betabinomial": (
        "prop(cases, trials)",
        BetaBinomial(0.7),
        betabinomial,
        lambda rng: 1 / (1 + (0.002 + rng.exponential(0.7, PROPOSALS)) ** -2),
    ),
    "probit": ("prop(cases, trials)", Bernoulli(link="probit"), probit, nothing),
    "lognormal": (
        "exit",
        Lognormal(1.0),
        lognormal,
        lambda rng: np.abs(rng.standard_t(30, PROPOSALS)),
    ),
    "poisson": ("count", "poisson", poisson, nothing),
    "bernoulli": ("yes", Bernoulli(), bernoulli, nothing),
    "bernoulli, latent": ("yes", Bernoulli(latent="poisson"), bernoulli, nothing),
    "binomial": ("prop(cases, trials)", "binomial", binomial, nothing),
    "binomial, latent": ("prop(cases, trials)", Bernoulli(latent="poisson"), binomial, nothing),
    "negbinomial": (
        "count",
        NegativeBinomial(0.7),
        negbinomial,
        lambda rng: rng.exponential(0.7, PROPOSALS) ** 2,
    ),
    "gaussian": (
        "value",
        Gaussian(0.5),
        gaussian,
        lambda rng: 0.5 * np.abs(rng.standard_t(3, PROPOSALS)),
    ),
}


def case(name):
    outcome, likelihood, log_density, parameters = CASES[name]
    problem = prepare(f"{outcome} ~ mono(x) + z + offset(log(w))", likelihood)
    prior = proposals("x", parameters)
    eta = linear_predictor(problem, prior, problem.model.design).clip(max=30)
    return problem, prior, eta, log_density(eta, prior.parameters[0])


@pytest.mark.parametrize("name", CASES)
def test_posterior_and_density(name):
    problem, prior, eta, densities = case(name)
    assert disagreement(problem, prior, densities.sum(axis=1)) < 4.5
    model, usual = problem.model, np.flatnonzero(densities.min(axis=1) > -15)[:500]
    own = model.likelihood.log_density(model.response, eta[usual], prior.parameters[0, usual])
    np.testing.assert_allclose(own, densities[usual], atol=1e-5)


@pytest.mark.parametrize(
    "name", ["poisson", "binomial", pytest.param("binomial, latent", marks=pytest.mark.slow)]
)
def test_poisson_form_serves_the_gibbs_sweep(name):
    problem, prior, _, densities = case(name)
    assert disagreement(problem, prior, densities.sum(axis=1), 1000, moves="gibbs") < 4.5


def test_a_tempered_likelihood_would_be_noticed():
    problem, prior, _, densities = case("poisson")
    assert disagreement(problem, prior, 0.8 * densities.sum(axis=1)) > 4.5


@pytest.mark.parametrize("likelihood", [CONSTANT, FREE], ids=["constant", "free"])
@pytest.mark.parametrize(
    ("axis", "largest_table"), [("x", 0), ("clock(age, per=1)", 1000), ("clock(age, per=1)", 0)]
)
def test_hazard_posterior(likelihood, axis, largest_table, monkeypatch):
    monkeypatch.setattr(tables, "_LARGEST_TABLE", largest_table)
    problem = prepare(f"Surv(entry, exit, yes) ~ mono({axis}) + z + offset(-log(w))", likelihood)
    prior = proposals(axis, multipliers if likelihood.cuts else nothing)
    with np.errstate(over="ignore"):
        log_weights = log_likelihood_by_hand(problem, prior).sum(axis=1)
    assert disagreement(problem, prior, log_weights, 1000) < 4.5


@pytest.mark.parametrize("intercept", [Normal(0, 0.5), LogGamma(60, 80)], ids=["normal", "gamma"])
def test_a_ridge_of_the_baseline_keeps_the_posterior(intercept, monkeypatch):
    monkeypatch.setattr(ridges, "_LEAST_RATIO", 0.0)
    problem = prepare("Surv(entry, exit, yes) ~ mono(x) + late", FREE)
    problem, prior = evolve(problem, intercept=intercept), proposals("x", multipliers)
    rng = np.random.default_rng(4)
    prior.coefficients[0, :, 0] = [intercept.sample(rng) for _ in range(PROPOSALS)]
    with np.errstate(over="ignore"):
        log_weights = log_likelihood_by_hand(problem, prior).sum(axis=1)
    assert disagreement(problem, prior, log_weights) < 4.5


@pytest.mark.parametrize(("mean", "dispersion"), [(0.3, 2), (3, 1e-9), (1e4, 1e-4), (1e9, 0.1)])
def test_the_dispersion_of_many_rows_matches_quadrature(mean, dispersion):
    rng = np.random.default_rng(5)
    eta = np.log(mean) + rng.normal(0, 0.5, 1500)
    counts = rng.poisson(np.exp(eta) * rng.gamma(1 / dispersion, dispersion, len(eta)))
    response = Response("value", "count", counts.astype(float), np.arange(len(eta)))
    fast = NegativeBinomial().fast_path(response, np.zeros_like(eta))
    parameters, logs = np.ones(1), []
    for _ in range(2050):
        fast.update(fast.statistics, fast.constants, parameters, eta, rng)
        logs.append(np.log(parameters[0]))
    logs = np.array(logs[50:])

    grid = logs.mean() + logs.std() * np.linspace(-7, 7, 281)
    size = np.exp(-grid[:, None])
    density = stats.nbinom.logpmf(counts, size, size / (size + np.exp(eta))).sum(axis=1)
    weights = special.softmax(density + grid / 2 - np.exp(grid / 2))
    centre = weights @ grid
    found = mean_and_error(np.dstack([logs, np.abs(logs - centre)]))
    assert distance(found, ([centre, weights @ np.abs(grid - centre)], 0)) < 4.5
    assert np.mean(np.diff(logs) != 0) > 0.95
