"""Third-party likelihoods get answers from their own methods."""

import numpy as np
import pytest
from attrs import evolve, frozen
from numpy.testing import assert_allclose
from scipy.special import ndtr
from scipy.stats import bernoulli, kstest, weibull_min

import monoreg
from monoreg.likelihoods import Bernoulli, Gaussian, Hazard, Poisson
from monoreg.protocols import Effect, Likelihood, LinkScale
from monoreg.protocols.link import link_of
from tests.analysis.handmade import ThreeGrades, handmade, study


@frozen
class Probit(Likelihood):
    effect = Effect("shift", "risk", is_ratio=False, is_probability=True)

    def resolve(self, response, offset):
        return self

    def link_scale(self, response, offset):
        return LinkScale(0.0)

    def mean(self, eta, parameters):
        return ndtr(eta)

    def log_density(self, response, eta, parameters):
        return bernoulli.logpmf(response.y, ndtr(eta))

    def simulate(self, response, eta, parameters, rng):
        return evolve(response, y=1.0 * (rng.normal(eta) > 0))


@frozen
class Weibull(Probit):
    """The cumulative hazard is exp(eta) (t / 10)^2, and nothing is censored."""

    effect = Effect("hazard ratio", "hazard")

    def mean(self, eta, parameters):
        return np.exp(eta)

    def log_density(self, response, eta, parameters):
        expected = np.exp(eta) * (response.exit**2 - response.entry**2) / 100
        return response.y * (eta + np.log(response.exit / 50)) - expected

    def simulate(self, response, eta, parameters, rng):
        squares = response.entry**2 + 100 * rng.exponential(np.exp(-eta))
        return evolve(response, y=np.ones_like(eta), exit=np.sqrt(squares))


def test_a_link_is_found_from_the_mean_unless_it_is_declared():
    @frozen
    class Declared(Probit):
        link = "other"

    @frozen
    class Inflated(Probit):
        def mean(self, eta, parameters):
            return 0.7 * np.exp(eta)

    likelihoods = (
        Gaussian(1),
        Poisson(),
        Inflated(),
        Bernoulli(),
        Probit(),
        Declared(),
        ThreeGrades(),
    )
    links = ["identity", "log", "log", "logit", "probit", "other", "other"]
    assert list(map(link_of, likelihoods)) == links


def test_a_probit_is_no_gaussian():
    data = study().assign(ill=lambda table: table["z"] > 0)
    assert monoreg.prepare("ill ~ mono(dose) + z", data, likelihood=Probit()).unit == 1
    assert monoreg.prepare("ill ~ mono(dose) + z", data, likelihood=Gaussian(1)).unit < 0.7
    fit = handmade("ill ~ mono(dose)", likelihood=Probit())
    assert fit.contrast("dose").attrs["scale"] == "shift on the probit scale"


def test_a_hazard_of_another_shape():
    fit = handmade("Surv(years, ill) ~ mono(dose) + z", likelihood=Weibull())
    data = fit.model.data
    hazard = fit.predict(at_time=50 / 4).to_numpy()
    law = weibull_min(2, scale=10 / np.sqrt(4 * hazard))
    eta = monoreg.model.predictor.linear_predictor(fit.problem, fit.samples, fit.model.design)
    assert_allclose(4 * hazard.reshape(eta.shape), np.exp(eta))
    expected = np.where(data["ill"], law.logpdf(data["years"]), law.logsf(data["years"]))
    assert_allclose(fit.log_likelihood(), expected)
    assert_allclose(fit.predict(start=3, horizon=5), -np.expm1(law.logsf(8) - law.logsf(3)))
    replicates = fit.posterior_predictive()
    assert replicates["event"].all()
    assert kstest(law.cdf(replicates["exit"]).ravel(), "uniform").pvalue > 0.01


@pytest.mark.parametrize("likelihood", [Weibull(), Hazard()])
def test_on_a_clock_the_likelihood_is_asked_spell_by_spell(likelihood):
    formula = "Surv(years, ill) ~ mono(clock(age), dose)"
    fit = handmade(formula, likelihood=likelihood, prior="changepoints", intercept=-3)
    data = fit.model.data
    survived = np.log1p(-fit.predict(horizon="years"))
    ended = data["ill"].to_numpy() * fit.predict(at_time="years", scale="link")
    usable = survived > -15
    assert_allclose(fit.log_likelihood().where(usable), (survived + ended).where(usable), rtol=1e-6)
    first = data.loc[data["ill"] == 1, "years"].min()
    early = fit.posterior_predictive().pipe(lambda new: new["event"] * (new["exit"] <= first))
    followed = np.where(data["ill"], first, np.minimum(first, data["years"]))
    assert early.mean().item() == pytest.approx(
        fit.predict(horizon=followed).mean().item(), abs=0.012
    )
