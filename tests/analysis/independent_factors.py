"""Bayes factors by importance sampling from the prior, with the other parameters by quadrature."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_expit, logsumexp

import monoreg
from monoreg.analysis.evidence import prior_draws
from monoreg.model.predictor import term_values
from monoreg.protocols.term import SD_DEGREES

DOSES = np.array([0.0, 1.0, 2.0])
_curves = {}


def curves(fit, count):
    """The flat one, and then draws that are not, at the three doses."""
    problem, domain = fit.problem, fit.model.terms[0].domain
    if (key := (problem.priors[0], tuple(domain.ranks[0]), count)) not in _curves:
        draws = prior_draws(problem, 0, count)
        draws = draws.take(np.flatnonzero(~problem.priors[0].is_flat(domain, draws, {0: (0, 1)})))
        _curves[key] = term_values(problem, 0, draws, DOSES[None] / 2) / problem.unit
    return problem.unit * np.vstack([np.zeros(3), _curves[key]])


def _factor(logs):
    """Its decimal logarithm, and the effective number of draws."""
    weights = np.exp(logs[1:] - logs[1:].max())
    value = (logsumexp(logs[1:]) - np.log(len(weights)) - logs[0]) / np.log(10)
    return value, weights.sum() ** 2 / (weights**2).sum()


def _intercept_law(fit):
    linear, _, precision = fit.problem.intercept.natural_parameters()
    return stats.norm(linear / precision, precision**-0.5)


def binomial(events, trials, count, **options):
    data = {"dose": DOSES, "y": events, "n": [trials] * 3}
    fit = monoreg.fit("prop(y, n) ~ mono(dose)", data, **options)
    values, events, law = curves(fit, count), np.array(events), _intercept_law(fit)
    logs = np.full(len(values), -np.inf)
    for intercept in np.arange(-16, 2, 0.08):
        eta = intercept + values
        density = trials * log_expit(-eta).sum(axis=1) + eta @ events
        logs = np.logaddexp(logs, density + law.logpdf(intercept))
    return fit, *_factor(logs)


def gaussian(rises, groups, size, count, **options):
    """With `size` above 1, each of the `groups` at a dose has a random intercept."""
    rng, total = np.random.default_rng(0), 3 * groups
    means = np.repeat(rises, groups) + rng.normal(size=total)
    y = means[:, None] + (size > 1) * rng.normal(size=(total, size))
    data = pd.DataFrame({"g": np.arange(total).repeat(size), "y": y.ravel()})
    formula = "y ~ mono(dose)" + " + (1 | g)" * (size > 1)
    likelihood = monoreg.likelihoods.Gaussian(variance="constant")
    fit = monoreg.fit(formula, data.assign(dose=data.g // groups), likelihood=likelihood, **options)

    sigma = np.array([fit.model.likelihood.sample_parameters(rng)[0] for _ in range(100_000)])
    within = np.square(y - y.mean(axis=1, keepdims=True)).sum()
    weight = -total * (size - 1) * np.log(sigma) - within / (2 * sigma**2)
    variance = sigma**2 / size
    if size > 1:
        scale = fit.problem.link_scale.unit * fit.model.gaussian_terms[0].scales[0]
        variance = variance + (scale * rng.standard_t(SD_DEGREES, len(sigma))) ** 2
    mass, edges = np.histogram(np.log(variance), 400, weights=np.exp(weight - weight.max()))

    by_dose, law = y.mean(axis=1).reshape(3, groups), _intercept_law(fit)
    left = by_dose.mean(axis=1) - curves(fit, count)
    squares = groups * (by_dose.var(axis=1).sum() + 3 * left.var(axis=1))
    logs = np.full(len(left), -np.inf)
    for share, each in zip(mass, np.exp((edges[1:] + edges[:-1]) / 2), strict=True):
        if share > 0:
            wide = law.var() + each / total
            density = -(total - 1) * np.log(each) - squares / each - np.log(wide)
            density -= (left.mean(axis=1) - law.mean()) ** 2 / wide
            logs = np.logaddexp(logs, density / 2 + np.log(share))
    return fit, *_factor(logs)
