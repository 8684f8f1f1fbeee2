"""The table that stands in for a plain likelihood, against that likelihood."""

import numpy as np
import pytest
from attrs import frozen
from scipy import stats
from scipy.special import gammaln, log_ndtr, ndtr

import monoreg
from monoreg.api.targets import target_of
from monoreg.kernel.tabulated import tabulated
from monoreg.likelihoods import Poisson
from monoreg.protocols import LinkScale

from .helpers import estimate

DENSITIES = {
    "poisson": lambda y, eta: y * eta - np.exp(eta) - gammaln(y + 1),
    "probit": lambda y, eta: log_ndtr((2 * y - 1) * eta),
    "hurried probit": lambda y, eta: y * np.log(ndtr(eta)) + (1 - y) * np.log(1 - ndtr(eta)),
    "logit": lambda y, eta: y * eta - np.logaddexp(0, eta),
    "far": lambda y, eta: stats.logistic.logpdf(y + 2000 - eta),
    "a kink": lambda y, eta: -np.abs(y + 0.01 - eta),
    "an edge": lambda y, eta: np.where(np.abs(y + 0.01 - eta) < 3, 0.0, -np.inf),
    "heavy tails": lambda y, eta: stats.cauchy.logcdf((2 * y - 1) * eta),
    "a bound": lambda y, eta: np.where(y, eta, np.log(-np.expm1(eta))) + np.log(eta < 0),
}


@frozen
class Plain(Poisson):
    density: str = "poisson"

    def log_density(self, response, eta, parameters):
        return DENSITIES[self.density](response.y, eta)

    def fast_path(self, response, offset):
        return None


def problem_of(likelihood, most=1):
    rng = np.random.default_rng(1)
    x, z, shift = rng.uniform(size=(3, 3000))
    y = rng.poisson(np.exp(x + z + shift - 2)).clip(max=most)
    data = {"x": x, "z": z.round(1), "shift": shift.round(), "y": y, "n": 1 + (z > 0.5)}
    formula = "y ~ mono(x) + z + offset(shift)"
    return monoreg.prepare(formula, data, likelihood=likelihood, frequency="n")


@pytest.mark.parametrize("density", list(DENSITIES)[:4])
def test_the_table_gives_the_density(density):
    target = target_of(problem_of(Plain(density)))
    assert target.compiled
    eta = np.random.default_rng(2).uniform(-4, 4, len(target.rows))
    counts, outcomes = target.statistics
    y = outcomes if target.response.y[0] == 0 else 1 - outcomes
    found = target.pointwise(eta, np.empty(0), [])
    assert found == pytest.approx(counts * DENSITIES[density](y, eta), abs=1e-9)


@pytest.mark.parametrize("density", list(DENSITIES)[5:])
def test_a_density_that_no_table_fits_is_called_as_it_is(density):
    with np.errstate(all="ignore"):
        assert target_of(problem_of(Plain(density))).fast is None


def test_the_table_lies_where_the_offsets_put_the_predictor():
    response = problem_of(Poisson()).model.response
    far = Plain("far")
    offset = np.full(len(response.y), 2000.0)
    fast = tabulated(far, response, offset, LinkScale(0.0, 1.0))
    eta, found = offset + np.linspace(-9, 9, len(offset)), np.empty(len(offset))
    fast.log_likelihood(np.vstack([fast.statistics, fast.labels]), fast.constants, eta, found)
    assert found == pytest.approx(far.log_density(response, eta, None), abs=1e-8)


def test_the_posterior_is_that_of_the_built_in_likelihood():
    fits = [monoreg.sample(problem_of(each, 9), seed=1) for each in (Plain(), Poisson())]
    (mean, error), (other, other_error) = (estimate(fit.samples.coefficients) for fit in fits)
    assert np.all(np.abs(mean - other) < 4 * np.hypot(error, other_error))
