"""Simulation-based calibration of whole fits, warm-up and all (Talts and others, "Validating
Bayesian inference algorithms with simulation-based calibration").

A state is drawn from the prior, and data from it. Its rank among the fit's draws must be uniform.
"""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats

import monoreg
from monoreg.api.fit import Fit
from monoreg.likelihoods import Gaussian, Hazard
from monoreg.model.predictor import term_values
from monoreg.model.samples import RunStatistics
from monoreg.priors import Increments, Normal, Ramps
from monoreg.survival import tables
from monoreg.testing.joint import is_ordinary

pytestmark = pytest.mark.slow

REPLICATES, FALSE_ALARM = 300, 1e-4
RAMPS = Ramps(prob_null=0.3, height=(12, 8))
STEPS = Increments(prob_null=0.3, alpha_shape=4.0, slope=(4.0, 4.0), precision=(20.0, 2.0))
FREE = Hazard("free", cuts=[0.2, 0.5], spread=0.5)
CASES = {
    "merged sites": ("count ~ mono(x) + z", "poisson", RAMPS),
    "surface": ("event ~ mono(x, w) + z", "bernoulli", RAMPS),
    "groups": ("count ~ mono(x, by=side) + (1 | g)", "negbinomial", STEPS),
    "levels that share a pass": ("count ~ mono(x, by=site) + z", "poisson", RAMPS),
    "an effect that a curve modifies": ("event ~ mono(z) + mono(x, times=z)", "bernoulli", RAMPS),
    "a closely fixed surface": ("time ~ mono(x, w)", Gaussian(0.35), RAMPS),
    "slopes and a smooth": ("time ~ mono(x) + s(w) + (1 + z | g)", Gaussian(1.0), RAMPS),
    "frailty": ("Surv(time, event) ~ mono(x) + z + (1 | g)", FREE, RAMPS),
    "clock": ("Surv(time, event) ~ mono(clock(w, per=1)) + z", "hazard", STEPS),
    "clock, without a table": ("Surv(time, event) ~ mono(clock(w, per=1)) + z", "hazard", STEPS),
}


def problem_of(formula, likelihood, prior, rows=200):
    rng = np.random.default_rng(0)
    x, w = rng.uniform(size=(2, rows))
    data = pd.DataFrame({"x": x, "w": w, "z": x + rng.normal(size=rows), "g": np.arange(rows) % 20})
    data["side"], data["count"] = rng.choice(["a", "b"], rows), rng.poisson(1, rows)
    data["site"] = np.arange(rows) % 6
    # One censoring time, so that new data are censored as these were, whoever has an event.
    data["event"] = np.arange(rows) % 2 == 0
    data["time"] = np.where(data["event"], rng.uniform(size=rows), 1.0)
    options = {"likelihood": likelihood, "prior": prior, "intercept": Normal(-0.5, 0.5)}
    problem = monoreg.prepare(formula, data, **options)
    terms = (evolve(each, scales=(0.3,) * each.width) for each in problem.model.gaussian_terms)
    model = evolve(problem.model, gaussian_terms=tuple(terms))
    return evolve(problem, model=model, coefficient_sd=0.4)


def features(problem, samples):
    count, model = np.prod(samples.shape), problem.model
    curves = [
        term_values(problem, index, draws, np.tile([0.3, 1.0], (term.domain.n_axes, 1)))
        for index, (term, draws) in enumerate(zip(model.terms, samples.functions, strict=True))
    ]
    arrays = [samples.coefficients, samples.parameters, *samples.spreads]
    arrays += [effects[..., :2] for effects in samples.effects]
    return np.hstack([*curves, *(each.reshape(count, -1) for each in arrays)])


def ranks(problem, replicates, analysed=lambda problem: problem):
    rng, model, found = np.random.default_rng(1), problem.model, []
    for seed in range(replicates):
        truth = problem.sample_prior(rng)
        new = (
            Fit(problem, truth, RunStatistics(0, 1, {}), seed, ())
            .posterior_predictive(seed=seed)
            .squeeze()
        )
        parts = {"exit": new["exit"].values} if "exit" in new else {}
        response = evolve(model.response, y=new["event" if parts else "y"].values, **parts)
        if is_ordinary(model.likelihood, response, model.design.offset):
            own = analysed(evolve(problem, model=evolve(model, response=response)))
            samples = monoreg.sample(own, chains=2, draws=400, seed=seed, n_jobs=1).samples
            drawn, true = features(problem, samples.every(8)), features(problem, truth)
            ties = (drawn == true).sum(axis=0) + 1  # flat draws tie
            found.append(((drawn < true).sum(axis=0) + ties * rng.random(len(ties))) / 101)
    assert len(found) > 0.8 * replicates
    return np.array(found)


def least_p_value(found):
    """For ranks that lean to one side, and for ranks too near the middle or the ends."""
    both = np.hstack([found, abs(2 * found - 1)])
    return min(stats.kstest(column, "uniform").pvalue for column in both.T) * both.shape[1]


@pytest.mark.parametrize("case", CASES)
def test_ranks_are_uniform(case, monkeypatch):
    if "without a table" in case:
        monkeypatch.setattr(tables, "_LARGEST_TABLE", 0)
    assert least_p_value(ranks(problem_of(*CASES[case]), REPLICATES)) > FALSE_ALARM


def test_a_wrong_prior_is_noticed():
    found = ranks(problem_of(*CASES["merged sites"]), 150, lambda p: evolve(p, coefficient_sd=0.1))
    assert least_p_value(found) < FALSE_ALARM
