"""The conditional likelihood against sums over every arrangement."""

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp
from scipy.stats import multinomial

from monoreg.designs.sets import Sets
from monoreg.likelihoods import Bernoulli, Poisson
from monoreg.protocols import Response


def one_set(y, trials=None, likelihood=None):
    y, kind = np.asarray(y, float), "value" if trials is None else "prop"
    strata = np.zeros(len(y), np.int64)
    response = Response(kind, "y", y, np.arange(len(y)), trials=trials, strata=strata)
    return Sets.of(likelihood or Bernoulli(), response)


def by_convolution(y, trials, eta):
    """In logs, one trial at a time."""
    total = int(y.sum())
    sums = np.r_[0.0, np.full(total, -np.inf)]
    for value in np.repeat(eta, trials.astype(int)):
        sums[1:] = np.logaddexp(sums[1:], sums[:-1] + value)
    orders = gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)
    return y @ eta + orders.sum() - sums[-1]


@pytest.mark.parametrize("spread", [0.0, 1.0, 6.0])
@pytest.mark.parametrize(
    ("rows", "most_trials", "share"),
    [(2, 1, 0.5), (6, 1, 0.35), (40, 1, 0.97), (60, 1, 0.4), (420, 1, 0.5), (3000, 1, 0.01),
     (3000, 1, 0.3), (2, 4, 0.5), (5, 30, 0.2), (3, 2000, 0.4)],
)  # fmt: skip
def test_binomial_sets_of_any_size(rows, most_trials, share, spread):
    rng = np.random.default_rng(rows)
    trials, eta = rng.integers(1, most_trials + 1, rows) * 1.0, 900 + rng.normal(0, spread, rows)
    cases = rng.permutation(np.repeat(np.arange(rows), trials.astype(int)))
    y = np.bincount(cases[: round(share * trials.sum())], minlength=rows) * 1.0
    sets = one_set(y, trials)
    exact = by_convolution(y, trials, eta - 900)
    assert sets.log_density(eta[None])[0, 0] == pytest.approx(exact, abs=2e-8)

    step = 1e-3 * np.eye(1, rows)[0]
    below, above = (by_convolution(y, trials, eta - 900 + each) for each in (-step, step))
    means, weight = sets.expected(eta)
    assert y[0] - means[0] == pytest.approx((above - below) / 2e-3, abs=1e-4)
    curvature = weight[0] - weight[0] ** 2 / weight.sum()
    assert curvature == pytest.approx((2 * exact - above - below) / 1e-6, rel=0.25, abs=1e-3)


def test_counts_are_multinomial():
    y, eta = np.array([3, 0, 7, 1]), np.array([0.2, -1, 1.5, 0])
    exact = multinomial.logpmf(y, y.sum(), np.exp(eta - logsumexp(eta)))
    assert one_set(y, likelihood=Poisson()).log_density(eta[None])[0, 0] == pytest.approx(exact)


@pytest.mark.parametrize("likelihood", [Bernoulli(), Poisson()])
def test_replicates_follow_the_conditional_law(likelihood):
    sets, rng = one_set([1, 1, 0, 0, 1], likelihood=likelihood), np.random.default_rng(0)
    eta = np.array([2.0, 0, -1, 0.5, 1])
    drawn = np.array([sets.simulate(eta, rng) for _ in range(3000)])
    assert (drawn.sum(axis=1) == 3).all()
    assert drawn.mean(axis=0) == pytest.approx(sets.expected(eta)[0], abs=0.05)
