"""What each likelihood refuses, and awkward data that it must fit."""

import numpy as np
import pytest

import monoreg
from monoreg.likelihoods import Bernoulli, Gaussian, Hazard, NegativeBinomial
from monoreg.results.mixing import rhat_and_ess

from .helpers import distance, mean_and_error

X = np.arange(6.0)
GOOD = {"x": X, "y": [0, 1, 0, 1, 1, 1], "m": [3] * 6, "t0": [0] * 6, "t": X + 1}


@pytest.mark.parametrize(
    ("outcome", "likelihood", "change", "message"),
    [
        ("y", "poisson", {"y": -1}, "'y' has a negative count in row 3"),
        ("y", "negbinomial", {"y": 0.5}, "'y' has a fractional count in row 3.*offset"),
        ("y", "poisson", {"y": 1e20}, "above 1e15"),
        ("y", "bernoulli", {"y": 2}, "neither 0 nor 1 in row 3.*prop"),
        ("y", "gaussian", {"y": 1e200}, "beyond.*row 3"),
        ("y", "hazard", {}, r"Write Surv\(time, event\)"),
        ("m", "gaussian", {}, "same value in every row"),
        ("prop(y, m)", None, {"y": 4}, "'y' is above 'm' in row 3"),
        ("prop(y, m)", None, {"y": 0.5}, "'y' is fractional.*row 3"),
        ("prop(y, m)", None, {"y": -1}, "'y' is negative in row 3"),
        ("prop(t0, t0)", None, {}, "no trials"),
        ("prop(y, m)", "poisson", {}, "likelihood='binomial'"),
        ("Surv(t, y)", "bernoulli", {}, "likelihood='hazard'"),
        ("Surv(t, y)", None, {"t": -2}, "negative time in row 3"),
        ("Surv(t, y)", None, {"y": 2}, "event code other than 0/1.*row 3"),
        ("Surv(t0, t, y)", None, {"t0": 5}, "exit before entry in row 3"),
        ("Surv(t0, t, y)", None, {"t0": 4}, "event at the very time of entry in row 3.*prevalent"),
        ("Surv(t0, y)", None, {}, "no time at risk"),
        ("Surv(t, y)", Hazard("constant", cuts=[2]), {}, "no cuts"),
        ("Surv(t, y)", Hazard(cuts=[2, 6]), {}, "ends at 6"),
        ("Surv(t, y)", Hazard(cuts=[2], shares=[1]), {}, "needs 2 numbers"),
    ],
)
def test_refusals(outcome, likelihood, change, message):
    data = {name: np.array(column, dtype=float) for name, column in GOOD.items()}
    for name, value in change.items():
        data[name][3] = value
    with pytest.raises(monoreg.InputError, match=message):
        monoreg.prepare(f"{outcome} ~ mono(x)", data, likelihood=likelihood, prior="increments")


def test_an_exposure_without_its_logarithm_is_refused():
    with pytest.raises(monoreg.InputError, match=r"offset\(log\(exposure\)\)"):
        monoreg.prepare("y ~ x + offset(1000 * t)", GOOD, likelihood="poisson")


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        (Bernoulli, "latent", "probit"),
        (Gaussian, "scale", 0),
        (NegativeBinomial, "variation", -1),
        (Hazard, "baseline", "weibull"),
        (Hazard, "cuts", [3, 2]),
        (Hazard, "cuts", 10),
    ],
)
def test_bad_settings(kind, setting, value):
    with pytest.raises(monoreg.InputError, match=rf"{kind.__name__}\({setting}=\) must be"):
        kind(**{setting: value})


def fit(formula, data, likelihood=None, draws=500):
    return monoreg.fit(
        formula, data, likelihood=likelihood, prior="increments", draws=draws, seed=1
    )


@pytest.mark.parametrize(
    ("outcome", "likelihood", "y", "expected", "tolerance"),
    [
        ("y", "poisson", 0 * X, 0, 0.1),
        ("y", "negbinomial", 0 * X, 0, 0.5),
        ("y", "bernoulli", 0 * X, 0, 0.1),
        ("y", "bernoulli", 0 * X + 1, 1, 0.1),
        ("y", "poisson", 5e6 * (1 + X), 5e6 * (1 + X), 1e4),
        ("y", "negbinomial", 5e6 * (1 + X // 3), 5e6 * (1 + X // 3), 1e5),
        ("y", "gaussian", X // 3, X // 3, 1e-3),
        (
            "prop(y, 1e7 * (x != 2))",
            None,
            4e6 * (X > 3) + 1e6 * (X != 2),
            0.1 + 0.4 * (X > 3),
            1e-3,
        ),
    ],
)
def test_awkward_data(outcome, likelihood, y, expected, tolerance):
    mean = fit(f"{outcome} ~ mono(x)", {"x": X, "y": y}, likelihood).predict()
    assert np.isfinite(mean).all()
    np.testing.assert_allclose(mean.median(("chain", "draw")), expected, atol=tolerance)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-9), (-5e12, 1e8)])
def test_the_unit_and_origin_of_a_gaussian_outcome_change_no_conclusion(shift, factor):
    rng = np.random.default_rng(2)
    x = np.repeat(X, 8)
    y = 0.15 * x + rng.normal(size=48)
    plain = fit("y ~ mono(x)", {"x": x, "y": y}, "gaussian")
    moved = fit("y ~ mono(x)", {"x": x, "y": shift + factor * y}, "gaussian")
    back = (moved.predict({"x": X}) - shift) / factor
    assert distance(mean_and_error(plain.predict({"x": X})), mean_and_error(back)) < 4.5
    sigmas = plain.posterior["sigma"], moved.posterior["sigma"] / factor
    assert distance(*map(mean_and_error, sigmas)) < 4.5


@pytest.mark.parametrize("likelihood", ["poisson", "negbinomial"])
def test_the_unit_of_exposure_changes_no_conclusion(likelihood):
    data = {"x": X, "y": [2, 7, 3, 12, 9, 20], "years": [1, 2, 1, 2, 1, 2]}
    fits = (fit(f"y ~ mono(x) + offset(log({k} * years))", data, likelihood) for k in (1, 3e7))
    assert distance(*(mean_and_error(one.predict(scale="link")) for one in fits)) < 4.5


def test_common_outcomes_mix_as_well_as_rare_ones():
    rng = np.random.default_rng(3)
    x, z = rng.random(1500), rng.normal(size=1500)
    y = rng.logistic(size=1500) < -3.7 + 1.2 * x + 0.3 * z
    assert 0.04 < y.mean() < 0.06

    def effective_draws_per_sweep(data):
        problem = monoreg.prepare("y ~ mono(x) + z", {**data, "z": z}, prior="increments")
        draws = sweeps = 0
        for seed in range(4):
            result = monoreg.sample(problem, draws=400, seed=seed)
            eta = result.predict({"x": data["x"][:9], "z": z[:9]}, scale="link")
            draws += rhat_and_ess(eta.transpose("obs", ...).to_numpy())[1].min()
            sweeps += result.statistics.thinning
        return draws / sweeps

    rare = effective_draws_per_sweep({"x": x, "y": y})
    common = effective_draws_per_sweep({"x": -x, "y": ~y})
    assert 0.5 < common / rare < 2
