"""What the framework does for a likelihood that gives only log densities."""

import math

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen
from scipy import stats

import monoreg
from monoreg.api.targets import target_of
from monoreg.compiled import jit
from monoreg.errors import PluginError
from monoreg.likelihoods import Gaussian
from monoreg.protocols import Effect, FastPath, Likelihood, LinkScale, Parameter
from monoreg.protocols.parameters import ParameterTable
from monoreg.registry import Registry
from monoreg.testing import check_likelihood

from .helpers import distance, mean_and_error


@frozen
class StudentT(Likelihood):
    effect = Effect("difference", "mean", is_ratio=False)
    parameter_priors = (
        Parameter("sigma", stats.lognorm(0.7, scale=0.5).logpdf, low=0),
        Parameter("nu", stats.gamma(2, scale=4).logpdf, low=3),
    )

    def link_scale(self, response, offset):
        return LinkScale(0.0)

    def log_density(self, response, eta, parameters):
        from scipy.special import betaln

        sigma, nu = parameters[..., :1], parameters[..., 1:]
        scaled = np.log1p(((response.y - eta) / sigma) ** 2 / nu)
        return -betaln(nu / 2, 0.5) - np.log(sigma * np.sqrt(nu)) - (nu + 1) / 2 * scaled

    def simulate(self, response, eta, parameters, rng):
        return evolve(response, y=eta + parameters[0] * rng.standard_t(parameters[1], len(eta)))

    def mean(self, eta, parameters):
        return eta


@jit
def _student(statistics, parameters, eta, out):
    sigma, nu = parameters[0], parameters[1]
    shared = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(sigma * math.sqrt(nu))
    for row in range(len(out)):
        scaled = math.log1p(((statistics[1, row] - eta[row]) / sigma) ** 2 / nu)
        out[row] = statistics[0, row] * (shared - (nu + 1) / 2 * scaled)


@frozen
class FastStudentT(StudentT):
    def fast_path(self, response, offset):
        return FastPath(np.ones((1, len(offset))), _student, offset, response.y[None])


@frozen
class KnownError(Likelihood):
    column: str = "error"

    effect = Effect("difference", "mean", is_ratio=False)
    outcomes = ("value",)

    @property
    def further_columns(self):
        return (self.column,)

    def link_scale(self, response, offset):
        return LinkScale(0.0)

    def log_density(self, response, eta, parameters):
        error = response.columns[self.column]
        return -0.5 * ((response.y - eta) / error) ** 2 - np.log(error * math.sqrt(2 * math.pi))

    def simulate(self, response, eta, parameters, rng):
        return evolve(response, y=rng.normal(eta, response.columns[self.column]))

    def mean(self, eta, parameters):
        return eta


@frozen
class Heir(Gaussian):
    def log_density(self, response, eta, parameters):
        return stats.laplace.logpdf(response.y, eta, 1.0)


@frozen
class Exponential(StudentT):
    def log_density(self, response, eta, parameters):
        return response.y * eta - response.exit * np.exp(eta)


class Offers:
    MONOREG_PROTOCOL = 1

    @monoreg.hookimpl
    def monoreg_likelihoods(self):
        return {"known-error": KnownError}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, error = rng.random(60), rng.uniform(0.1, 1, 60)
    columns = {"y": x + error * rng.normal(size=60), "died": rng.integers(0, 2, 60), "n": 4}
    return pd.DataFrame({"x": x, "error": error, "t": 1 + x, **columns})


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        (stats.norm(5e4, 0.01), -np.inf, np.inf),
        (stats.cauchy(), -np.inf, np.inf),
        (stats.gamma(0.3, scale=1e-20), 0, np.inf),
        (stats.weibull_max(2, loc=3), -np.inf, 3),
        (stats.beta(0.5, 8, loc=-1, scale=2), -1, 1),
        (stats.uniform(2, 3), 0, np.inf),
    ],
)
def test_a_tabulated_prior_is_the_prior(law, low, high):
    table, rng = (
        ParameterTable([Parameter("a", law.logpdf, low, high)], None),
        np.random.default_rng(1),
    )
    shares = law.cdf([table.sample(rng)[0] for _ in range(500)])
    np.testing.assert_allclose(shares, np.random.default_rng(1).random(500), atol=1e-4)


def test_an_improper_prior_is_refused():
    with pytest.raises(PluginError, match=r"'sigma' does not fall away.*proper"):
        ParameterTable([Parameter("sigma", lambda sigma: -np.log(sigma), low=0)], None)


@pytest.mark.parametrize("likelihood", [FastStudentT(), KnownError()])
def test_log_densities_alone_pass_the_kit(likelihood):
    check_likelihood(likelihood, replicates=1000)


@pytest.mark.parametrize("likelihood", [StudentT(), FastStudentT()])
def test_parameters_match_quadrature_on_many_rows(likelihood):
    """So many rows make the update use narrow intervals. The intercept is all but known."""
    y = 0.7 * np.random.default_rng(2).standard_t(5, 1200)
    options = {"intercept": monoreg.priors.Normal(0, 1e-6), "chains": 2, "draws": 500, "seed": 1}
    fit = monoreg.fit("y ~ 1", {"y": y}, likelihood=likelihood, **options)
    grid = np.reshape(np.meshgrid(np.linspace(0.55, 0.85, 30), np.linspace(3.1, 15, 50)), (2, -1)).T
    logs = stats.t.logpdf(y, grid[:, 1:], scale=grid[:, :1]).sum(axis=1)
    logs += sum(
        each.log_prior(at) for each, at in zip(likelihood.parameter_priors, grid.T, strict=True)
    )
    exact = np.average(grid, axis=0, weights=np.exp(logs - logs.max()))
    assert distance(mean_and_error(fit.samples.parameters), (exact, 0)) < 4
    assert "overdispersion" not in {finding.kind for finding in fit.check().findings}
    assert "nu" in str(fit).partition("on their own scale")[2]


@pytest.mark.parametrize(
    ("outcome", "likelihood", "message"),
    [
        ("Surv(t, died)", StudentT(), "would ignore its times.*'hazard'"),
        ("Interval(error, t)", Exponential(), "does not say that it takes Interval"),
        ("Surv(error, t, died)", Exponential(), "would ignore its entry times"),
        ("prop(died, n)", StudentT(), "would ignore its trials.*'binomial'"),
        ("prop(died, t)", StudentT(), "fractional number of trials"),
        ("means(y, error, n)", StudentT(), "does not say that it takes one"),
        ("estimate(y, error)", StudentT(), "does not say that it takes one"),
        ("means(y, error, n)", Heir(), "would ignore its SDs"),
        ("Surv(t, died)", KnownError(), "needs a plain value"),
        ("y", KnownError("eror"), "no column 'eror'"),
    ],
)
def test_no_part_of_an_outcome_is_ignored(table, outcome, likelihood, message):
    with pytest.raises(monoreg.InputError, match=message):
        monoreg.prepare(f"{outcome} ~ mono(x)", table, likelihood=likelihood)


def test_a_density_that_reads_the_times_needs_no_declaration(table):
    assert monoreg.prepare("Surv(n + died, died) ~ x", table, likelihood=Exponential())


@frozen(eq=False)
class ErrorsAsSetting(KnownError):
    errors: np.ndarray | None = None
    further_columns = ()

    def log_density(self, response, eta, parameters):
        return stats.norm.logpdf(response.y, eta, self.errors)


def test_equal_rows_are_pooled_on_the_plain_path():
    rng = np.random.default_rng(3)
    data = {"z": rng.integers(0, 2, 900), "y": rng.integers(0, 3, 900)}
    data["error"] = rng.choice([1.0, 2.0], 900)
    totals = []
    for likelihood, count in ((KnownError(), 12), (ErrorsAsSetting(errors=data["error"]), 900)):
        target = target_of(monoreg.prepare("y ~ z", data, likelihood=likelihood))
        assert len(target.rows) == count
        eta = target.rows.predictor(np.array([0.3, 0.5]))
        totals.append(target.pointwise(eta, np.empty(0), ()).sum())
    assert totals[0] == pytest.approx(totals[1])


def test_further_columns_follow_dropped_rows_into_a_file(table, tmp_path, monkeypatch):
    table.loc[[3, 4], "x"] = table.loc[[4, 9], "error"] = np.nan
    found = Registry()
    found.discover()
    found.register(Offers())
    monkeypatch.setattr("monoreg.registry._shared", found)
    fit = monoreg.fit("y ~ mono(x)", table, likelihood="known-error", seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = monoreg.load(tmp_path / "fit.nc")
    assert loaded.model.dropped == 3
    np.testing.assert_array_equal(loaded.model.response.columns["error"], table.dropna()["error"])
    np.testing.assert_array_equal(loaded.log_likelihood(), fit.log_likelihood())
