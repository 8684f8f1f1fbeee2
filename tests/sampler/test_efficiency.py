"""Floors on effective draws per unit of counted work, which guard the sampler's tuning.

Work is the rows that passes read and the points that moves read, so no clock is involved.
"""

import numpy as np
import pytest

import monoreg
from monoreg.api.targets import target_of
from monoreg.kernel import tuning
from monoreg.kernel.plan import Plan
from monoreg.kernel.sampler import Sampler
from monoreg.model.samples import Samples
from monoreg.results.diagnostics import diagnose
from monoreg.study.scenarios import cohort, curve

ADJUSTED = "y ~ mono(x) + z1 + z2"
# Floors are per million units, and about two thirds of what is usual.
CASES = {
    "small": ("y ~ mono(x)", lambda: curve("sigmoid", "poisson", 100, 1), "poisson", 200),
    "binary": (ADJUSTED, lambda: curve("sigmoid", "bernoulli", 2000, 1, covariates=True), None, 11),
    "large": (
        ADJUSTED,
        lambda: curve("threshold", "poisson", 20_000, 1, covariates=True),
        "poisson",
        5,
    ),
    "cohort": (
        "Surv(time, event) ~ mono(age) + mono(nonhdl) + smoker",
        lambda: cohort(1, n=2000),
        None,
        12,
    ),
}


def efficiency(case, seeds=3):
    formula, data, likelihood, _ = CASES[case]
    problem, found = monoreg.prepare(formula, data(), likelihood=likelihood), []
    for seed in range(seeds):
        sampler = Sampler(problem, target_of(problem), seed=seed, n_jobs=1)
        sampler.warm_up(lambda: 2000)
        samples = Samples.side_by_side(sampler.sample(300))
        found.append(1e6 * diagnose(problem, samples).ess / sampler.work)
    return np.median(found)


@pytest.mark.parametrize("case", CASES)
def test_effective_draws_per_unit_of_work(case):
    assert efficiency(case) > CASES[case][-1]


def test_the_floors_notice_stretches_that_are_not_tuned(monkeypatch):
    monkeypatch.setattr(Plan, "_best_length", lambda *_: tuning.FIRST_LENGTH)
    assert efficiency("large") < CASES["large"][-1]


def test_the_floors_notice_sites_that_are_not_merged(monkeypatch):
    monkeypatch.setattr(tuning, "FEWEST_WORTH_MERGING", np.inf)
    assert efficiency("binary", seeds=1) < CASES["binary"][-1]
