"""Posteriors written down by hand, from third-party components, so that answers are known."""

from functools import partialmethod

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from scipy.special import expit

from monoreg.api.fit import Fit
from monoreg.api.fitting import prepare
from monoreg.model.samples import RunStatistics, Samples
from monoreg.protocols import Draws, Effect, FunctionPrior, Likelihood, LinkScale, Program


@frozen
class Hinges(FunctionPrior):
    """A draw is (start, slope) for each axis, then the weight of the first two hinges' product."""

    on: float = 0.7

    def sample(self, domain, rng):
        starts = rng.uniform(size=domain.n_axes)
        slopes = rng.exponential(3, domain.n_axes) * (rng.uniform(size=domain.n_axes) < self.on)
        product = rng.uniform() < 0.4 if domain.n_axes > 1 else 0
        return np.r_[np.column_stack([starts, slopes]).ravel(), product]

    def program(self, domain):
        def evaluate(draw, settings, points, out):
            hinges = draw[1::2, None] * np.maximum(points.values - draw[:-1:2, None], 0)
            out[:] = hinges.sum(axis=0) + draw[-1] * hinges[:2].prod(axis=0)

        return Program(evaluate, 2 * domain.n_axes + 1)

    def is_flat(self, domain, draws, ranges):
        table = draws.values.reshape(len(draws), -1)
        flat = [
            (table[:, 2 * axis + 1] == 0) | (table[:, 2 * axis] >= high)
            for axis, (_, high) in ranges.items()
        ]
        return np.all(flat, axis=0)

    def interacts(self, domain, draws, pair):
        table = draws.values.reshape(len(draws), -1)
        return (pair == (0, 1)) & (table[:, [1, 3, -1]] > 0).all(axis=1)

    def default_moves(self, domain):
        return []


@frozen
class ThreeGrades(Likelihood):
    """A cumulative logit with fixed cuts, which predicts a vector."""

    effect = Effect("odds ratio", "probability", is_probability=True)
    categories = ("none", "mild", "severe")

    def resolve(self, response, offset):
        return self

    def link_scale(self, response, offset):
        return LinkScale(0.0)

    def mean(self, eta, parameters):
        return np.diff(expit(np.array([-np.inf, 0, 1, np.inf]) - eta[..., None]))

    def log_density(self, response, eta, parameters):
        chosen = response.y[:, None] == np.arange(3)
        return np.log((self.mean(eta, parameters) * chosen).sum(axis=-1))

    def simulate(self, response, eta, parameters, rng):
        return evolve(response, y=1.0 * np.digitize(rng.logistic(eta), [0, 1]))


class Handmade(Fit):
    """Its draws are from no posterior, so no run can add to them."""

    reruns = None
    benchmark_dose = partialmethod(Fit.benchmark_dose, given_effect=False)
    effective_dose = partialmethod(Fit.effective_dose, given_effect=False)
    threshold = partialmethod(Fit.threshold, given_effect=False)


def study(n=60, seed=0):
    rng = np.random.default_rng(seed)
    trials = rng.integers(5, 50, n)
    return pd.DataFrame(
        {
            "dose": np.r_[0, 10, rng.uniform(0, 10, n - 2)],
            "age": np.r_[40, 80, rng.uniform(40, 80, n - 2)],
            "grade": pd.Categorical.from_codes(np.arange(n) % 4, list("DBCA"), ordered=True),
            "z": rng.normal(size=n),
            "sex": rng.choice(["F", "M"], n),
            "years": rng.uniform(1, 20, n),
            "trials": trials,
            "cases": rng.binomial(trials, 0.3),
            "ill": rng.binomial(1, 0.4, n),
            "stage": rng.integers(0, 3, n),
            "centre": np.array(list("pqrstu"))[np.arange(n) % 6],
            "rater": np.arange(n) % 5,
        },
        index=rng.permutation(n) + 1000,
    )


def handmade(
    formula, data=None, likelihood=None, prior=None, shape=(2, 50), intercept=-1.0, sd=1.0
):
    """Functions drawn from the prior, beside coefficients of a moderate size."""
    data = study() if data is None else data
    problem = prepare(formula, data, likelihood=likelihood, prior=prior or Hinges())
    rng, model, count = np.random.default_rng(1), problem.model, shape[0] * shape[1]
    coefficients = rng.normal(0.3, 0.2, (*shape, 1 + len(model.coefficient_names)))
    coefficients[..., 0] += intercept
    parameters = np.array([model.likelihood.sample_parameters(rng) for _ in range(count)])
    functions = tuple(
        Draws.of([prior.sample(term.domain, rng) for _ in range(count)])
        for prior, term in zip(problem.priors, model.terms, strict=True)
    )
    samples = Samples(coefficients, parameters.reshape(*shape, parameters.shape[1]), functions)
    for term in model.gaussian_terms:
        effects = rng.normal(0, 0.5, (*shape, term.size)).astype(np.float32)
        sds = sd * rng.uniform(0.5, 1, (*shape, term.width))
        spreads = np.append(sds, rng.uniform(-0.8, 0.8, (*shape, len(term.pairs))), axis=-1)
        samples = evolve(
            samples, effects=(*samples.effects, effects), spreads=(*samples.spreads, spreads)
        )
    return Handmade(problem, samples, RunStatistics(0, 1, {}), 1, ())


def hinges(fit, term=0):
    """A term's draws as an array (chain, draw, entries)."""
    return fit.samples.functions[term].values.reshape(*fit.samples.shape, -1)
