"""Whole fits against importance sampling from the prior, and against the prior's closed forms."""

import numpy as np
import pytest

import monoreg
from monoreg.model.predictor import linear_predictor
from monoreg.model.samples import Samples
from monoreg.priors import Increments, LogGamma, Normal, Ramps
from monoreg.protocols import Draws

from .helpers import estimate, is_flat


def weak_data(rows, seed):
    """Little information, for the importance weights' sake, however many rows hold it."""
    rng = np.random.default_rng(seed)
    x, w = rng.uniform(size=(2, rows))
    x, z = x**2, x + rng.normal(size=rows)
    time = np.full(rows, 12 / rows)
    group = rng.choice(["a", "b"], rows)
    y = rng.poisson(time * np.exp(1.2 * x + 0.8 * (w > 0.5) - 0.5))
    return {"x": x, "w": w, "z": z, "g": group, "time": time, "y": y}


def from_the_prior(problem, count, rng):
    """Independent draws. Coefficients come from a narrower normal, with the weights to match."""
    narrow, wide = 0.6, problem.coefficient_sd
    beta = rng.normal(0, narrow, (count, len(problem.model.coefficient_names)))
    intercept = [problem.intercept.sample(rng) for _ in range(count)]
    functions = []
    for prior, term in zip(problem.priors, problem.model.terms, strict=True):
        pool = Draws.of([prior.sample(term.domain, rng) for _ in range(count // 10)])
        functions.append(pool.take(np.tile(np.arange(len(pool)), 10)))
    samples = Samples(np.c_[intercept, beta][None], np.empty((1, count, 0)), tuple(functions))
    return samples, (beta**2).sum(axis=1) * (narrow**-2 - wide**-2) / 2


def summaries(problem, samples):
    eta = linear_predictor(problem, samples, problem.model.design.take(slice(0, 4)))
    flat = [
        prior.is_flat(term.domain, draws, {axis: (0.0, 1.0)})
        for prior, term, draws in zip(
            problem.priors, problem.model.terms, samples.functions, strict=True
        )
        for axis in range(term.domain.n_axes)
    ]
    prior, domain = problem.priors[0], problem.model.terms[0].domain
    if domain.n_axes > 1:
        flat.append(prior.interacts(domain, samples.functions[0], (0, 1)))
    return np.column_stack([eta, *flat, samples.coefficients.reshape(len(eta), -1)])


@pytest.mark.parametrize(
    ("terms", "prior", "rows"),
    [
        ("mono(x) + z", "ramps", 12),
        ("mono(x) + z", "ramps", 160),  # enough points to be merged
        ("mono(x, w)", "ramps", 160),
        ("mono(x, w, z)", Ramps(prob_null=0.2, height=(20, 4), joint_share=0.4), 160),
        ("mono(x) + mono(w) + z", {"x": "ramps", "w": "increments"}, 160),
        ("mono(x, by=g)", Increments(rate="bonferroni", guess=np.sqrt), 30),
    ],
)
def test_matches_importance_sampling(terms, prior, rows):
    problem = monoreg.prepare(
        f"y ~ {terms} + offset(log(time))",
        weak_data(rows, 3),
        likelihood="poisson",
        prior=prior,
        intercept=Normal(0, 0.7),
    )
    proposals, log_weights = from_the_prior(problem, 200_000, np.random.default_rng(1))
    eta = linear_predictor(problem, proposals, problem.model.design)
    log_weights += eta @ problem.model.response.y - np.exp(eta.clip(max=50)).sum(axis=1)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    values = summaries(problem, proposals)
    expected = weights @ values
    # Each function was used ten times, so the errors add up within those clusters.
    clusters = (weights[:, None] * (values - expected)).reshape(10, -1, len(expected)).sum(axis=0)
    expected_error = np.sqrt((clusters**2).sum(axis=0))

    samples = monoreg.sample(problem, draws=6000, seed=2).samples
    mean, error = estimate(summaries(problem, samples).reshape(*samples.shape, -1))
    assert np.all(np.hypot(error, expected_error) < 0.03)
    assert np.all(np.abs(mean - expected) < 4.5 * np.hypot(error, expected_error))


@pytest.mark.parametrize(
    ("term", "prior", "moves"),
    [
        ("mono(x)", Increments(prob_null=0.3, alpha_shape=2.0), None),
        ("mono(x)", Increments(rate="bonferroni"), None),
        ("mono(x)", Increments(), ["gibbs"]),
        ("mono(x)", Ramps(), None),
        ("mono(x, w, dec(z))", Ramps(prob_null=0.2, joint_share=0.8), None),
    ],
)
def test_with_the_likelihood_off_the_closed_forms_return(term, prior, moves):
    fit = monoreg.fit(
        f"y ~ {term}",
        weak_data(10, 1),
        likelihood="poisson",
        prior=prior,
        intercept=LogGamma(2, 3),
        moves=moves,
        prior_only=True,
        draws=1000 if moves else 8000,
        seed=1,
    )
    domain, resolved = fit.model.terms[0].domain, fit.problem.priors[0]
    whole = dict.fromkeys(range(domain.n_axes), (0.0, 1.0))
    assert resolved.prob_flat(domain, whole) == pytest.approx(prior.prob_null)
    for ranges in (whole, {0: (0.0, 1.0)}, {0: (0.1, 0.35)}, {0: (0.8, 1.0)}):
        mean, error = estimate(is_flat(fit, ranges))
        assert abs(mean - resolved.prob_flat(domain, ranges)) < 4 * error
    mean, error = estimate(np.exp(fit.posterior["intercept"]))
    assert abs(mean - 2 / 3) < 4 * error
    if domain.n_axes > 1:
        interacts = resolved.interacts(domain, fit.samples.functions[0], (0, 2))
        mean, error = estimate(interacts.reshape(fit.samples.shape))
        assert abs(mean - resolved.prob_interaction(domain, (0, 2))) < 4 * error
