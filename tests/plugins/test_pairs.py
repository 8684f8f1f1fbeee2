"""Every likelihood with every prior, plugins included, from the fit to a saved file."""

import numpy as np
import pandas as pd
import pytest
from monoreg_isplines import ISplines
from monoreg_ordinal import Ordinal
from monoreg_pointprocess import PointProcess
from scipy.special import expit

import monoreg
from monoreg.likelihoods import (
    Bernoulli,
    BetaBinomial,
    Gaussian,
    Hazard,
    Lognormal,
    NegativeBinomial,
    Poisson,
)
from monoreg.priors import ChangePoints, Increments, Ramps
from monoreg.registry import registry
from tests.plugins.toys import Staircase

LIKELIHOODS = {
    "poisson": ("count", Poisson()),
    "bernoulli": ("event", Bernoulli(latent="poisson")),
    "binomial": ("prop(cases, trials)", Bernoulli()),
    "betabinomial": ("prop(cases, trials)", BetaBinomial(variation=0.2)),
    "negbinomial": ("clustered", NegativeBinomial(variation=0.5)),
    "gaussian": ("amount", Gaussian(scale=1.5)),
    "lognormal": ("weight", Lognormal(scale=1.5)),
    "hazard": ("Surv(time, died)", Hazard(cuts=(0.5, 1.0), spread=0.5)),
    "ordinal": ("grade", Ordinal(gap=1.5)),
}
PRIORS = {
    "increments": Increments(prob_null=0.4, precision=(2, 1)),
    "ramps": Ramps(prob_null=0.4, step_share=0.3),
    "changepoints": ChangePoints(prob_null=0.4, spacing="even"),
    "isplines": ISplines(pieces=4, prob_null=0.4),
    "pointprocess": PointProcess(prob_null=0.4, mean_mark=1.5),
}
RIGHT_SIDE = "mono(dose, by=group) + mono(dec(fitness)) + z"


def true_link(rows):
    rise = np.array([0.0, 0.0, 1.0, 2.0])[rows["dose"]] * (rows["group"] == "exposed")
    return (rise - 1.0 * (rows["fitness"] > 1) + 0.5 * rows["z"] - 0.75).to_numpy()


def simulated(rows):
    rng = np.random.default_rng(5)
    table = pd.DataFrame({name: rng.integers(0, 4, rows) for name in ("dose", "fitness")})
    table = table.assign(group=rng.choice(["exposed", "spared"], rows), z=rng.integers(0, 2, rows))
    eta = true_link(table)
    time = rng.exponential(np.exp(-eta))
    grade = np.searchsorted([-1.0, 0.0, 1.0], rng.logistic(eta))
    return table.assign(
        count=rng.poisson(np.exp(eta)),
        event=rng.random(rows) < expit(eta),
        cases=rng.binomial(3, expit(eta)),
        trials=3,
        clustered=rng.poisson(np.exp(eta) * rng.gamma(4, 0.25, rows)),
        amount=rng.normal(eta),
        time=np.minimum(time, 2.0),
        died=time < 2.0,
        grade=pd.Categorical.from_codes(grade, ["none", "mild", "bad", "worse"], ordered=True),
        weight=rng.lognormal(eta),
    )


TABLE = simulated(1500)
NEW = TABLE[["dose", "fitness", "group", "z"]].drop_duplicates()


def fitted(likelihood, prior):
    outcome, component = LIKELIHOODS[likelihood]
    formula = f"{outcome} ~ {RIGHT_SIDE}"
    return monoreg.fit(
        formula, TABLE, likelihood=component, prior=prior, chains=2, draws=60, seed=1
    )


def assert_recovers_the_curve(fit):
    errors = fit.predict(NEW, scale="link").mean(["chain", "draw"]) - true_link(NEW)
    assert errors.std() < 0.2 < true_link(NEW).std() / 3
    exposed, spared = fit.trend("dose").prob_flat.sel(group=["exposed", "spared"])
    assert exposed < 0.05
    assert spared > 0.1
    assert fit.trend("fitness").prob_flat < 0.05


def test_no_component_is_left_out():
    assert set(LIKELIHOODS) == set(registry().names("likelihood"))
    assert set(PRIORS) == set(registry().names("prior"))


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_pair(likelihood, prior, tmp_path):
    fit = fitted(likelihood, PRIORS[prior])
    assert_recovers_the_curve(fit)
    assert fit.trend("fitness").prior_prob_flat == pytest.approx(0.4, abs=0.01)
    assert "mono(dec(fitness))" in str(fit)
    assert [axes for axes in fit.plot("dose").axes if axes.lines]

    fit.save(tmp_path / "fit.nc")
    loaded = monoreg.load(tmp_path / "fit.nc")
    assert loaded.model.likelihood == fit.model.likelihood
    assert repr(loaded.problem.priors) == repr(fit.problem.priors)
    assert loaded.predict(NEW).identical(fit.predict(NEW))
    assert np.isfinite(loaded.predict(NEW)).all()


@pytest.mark.parametrize("likelihood", ["poisson", "ordinal"])
def test_a_prior_and_its_moves_need_no_numba(likelihood):
    fit = fitted(likelihood, Staircase(rate=1.0))
    assert_recovers_the_curve(fit)
    own, apart = (fit.trend("dose", between=(0, 1), local=local) for local in (False, True))
    assert own.prior_prob_flat[0] == pytest.approx(np.exp(-1 / 3))
    assert apart.prior_prob_flat[0] == pytest.approx(np.exp(-1))
