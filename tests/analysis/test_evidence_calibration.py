"""Error rates of local evidence and p-values, and Bayes factors beside independent ones.

`python -m tests.analysis.test_evidence_calibration REPLICATES NAME...` prints the figures.
"""

import sys

import numpy as np
import pytest
from scipy.special import expit

import monoreg
from tests.analysis import independent_factors

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::monoreg.ConvergenceWarning")]
DOSES = np.array([0.0, 25, 50, 75, 100])


def assay(risks):
    def simulate(rng):
        data = {"x": DOSES, "y": rng.binomial(50, risks), "n": [50] * 5}
        return "prop(y, n) ~ mono(x)", data, None

    return simulate


def counts(curve, size=400):
    def simulate(rng):
        x = np.r_[0, 100, rng.uniform(0, 100, size - 2)]
        return "y ~ mono(x)", {"x": x, "y": rng.poisson(np.exp(curve(x / 100)))}, "poisson"

    return simulate


def confounded(rng):
    z = rng.normal(size=300)
    x = np.exp(0.7 * (z + rng.normal(size=300)))
    return "y ~ mono(x) + z", {"x": x, "z": z, "y": rng.random(300) < expit(z - 2)}, None


def clustered(rng):
    g = np.arange(240) // 8
    y = rng.poisson(np.exp(0.5 + 0.6 * rng.normal(size=30)[g]))
    return "y ~ mono(x) + (1 | g)", {"x": rng.random(30)[g], "g": g, "y": y}, "poisson"


def overdispersed(rng):
    data = {"x": rng.random(150), "y": rng.negative_binomial(1.5, 0.3, 150)}
    return "y ~ mono(x)", data, "negbinomial"


NULLS = {
    "flat": assay(0.1),
    "rare": assay(0.015),
    "confounded": confounded,
    "clustered": clustered,
    "overdispersed": overdispersed,
}
# Each is flat from 0 to 50, and rises from there.
HINGES = {
    "hinge_assay": assay([0.05, 0.05, 0.05, 0.3, 0.7]),
    "hinge_counts": counts(lambda x: 4 * np.maximum(x - 0.5, 0)),
}
FACTORS = [
    (independent_factors.binomial, [3, 10, 20], 50),
    (independent_factors.binomial, [2, 10, 24], 50),
    (independent_factors.binomial, [0, 0, 20], 20),
    (independent_factors.binomial, [5, 40, 45], 50),
    (independent_factors.binomial, [20, 60, 160], 200),
    (independent_factors.gaussian, [0, 1, 2], 12, 1),
    (independent_factors.gaussian, [0, 6, 14], 5, 1),
    (independent_factors.gaussian, [0, 10, 12], 20, 1),
    (independent_factors.gaussian, [0, 2, 5], 8, 10),
]


def fits(simulate, replicates):
    """Short ones, as these questions make their own runs."""
    for seed in range(replicates):
        formula, data, likelihood = simulate(np.random.default_rng(seed))
        yield data, monoreg.fit(formula, data, likelihood=likelihood, draws=8, seed=seed)


def size(name, replicates):
    return np.mean([fit.trend().p_value <= 0.05 for _, fit in fits(NULLS[name], replicates)])


def alarms(name, replicates):
    """How often the flat stretch has a factor above 3 and above 10, and the rise one above 10."""
    found = [
        fit.trend(breaks=[0, 50, 100]).bayes_factor for _, fit in fits(HINGES[name], replicates)
    ]
    return np.mean(np.array(found)[:, [0, 0, 1]] > [3, 10, 10], axis=0)


def chance(share, replicates):
    return 2 * np.sqrt(share * (1 - share) / replicates)


@pytest.mark.parametrize("name", NULLS)
def test_size(name):
    assert size(name, 1000) <= 0.06 + chance(0.06, 1000)


@pytest.mark.parametrize("name", HINGES)
def test_a_flat_stretch_beside_a_rise(name):
    above_3, above_10, found = alarms(name, 200)
    assert above_3 <= 0.08
    assert above_10 <= 0.02
    assert found >= 0.95


@pytest.mark.parametrize("case", FACTORS)
def test_bayes_factors(case):
    fit, expected, _ = case[0](*case[1:], 120_000, seed=1)
    assert fit.trend().log10_bayes_factor == pytest.approx(expected, abs=0.15, rel=0.02)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        measure = size if name in NULLS else alarms
        print(name, measure.__name__, measure(name, int(sys.argv[1])), flush=True)
