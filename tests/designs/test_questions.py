"""Attributable fractions, and the direction of an interaction."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import monoreg
from monoreg import InputError
from monoreg.likelihoods import Hazard

from . import studies


@pytest.fixture(scope="module")
def cohort():
    """A rare outcome, with its risk in each row and its risk at no dose."""
    rng = np.random.default_rng(1)
    x, z = studies.doses(rng, 200_000), rng.integers(0, 2, 200_000)
    risk, unexposed = expit(1.5 * x + z - 6), expit(z - 6.0)
    data = pd.DataFrame({"x": x, "z": z, "y": rng.random(200_000) < risk})
    return data, 1 - unexposed.mean() / risk.mean()


def is_near(draws, truth, widest):
    return abs(draws.mean() - truth) < 2.5 * draws.std() < 2.5 * widest


def test_attributable_in_a_cohort(cohort):
    data, truth = cohort
    fit = monoreg.fit("y ~ mono(x) + z", data, seed=1)
    fraction = fit.attributable("x")
    assert is_near(fraction, truth, 0.05)
    by_hand = 1 - fit.standardize({"x": 0}).squeeze("x") / fit.standardize()
    assert fraction.to_numpy() == pytest.approx(by_hand.to_numpy())
    assert fit.attributable("x", reference=1).mean() < 0


def test_attributable_from_cases_and_controls(cohort):
    data, truth = cohort
    cases = data[data.y].sort_values("z")
    controls = [data[~data.y & (data.z == z)].head(n) for z, n in cases.groupby("z").size().items()]
    pairs = pd.concat([cases, *controls]).assign(pair=np.tile(np.arange(len(cases)), 2))
    unmatched = monoreg.fit("y ~ x + z", pairs, seed=1, draws=250)
    assert is_near(unmatched.attributable("x", case_control=True), truth, 0.04)
    matched = monoreg.fit("y ~ x + strata(pair)", pairs, seed=1, draws=250)
    assert is_near(matched.attributable("x"), truth, 0.04)
    with pytest.raises(InputError, match="leave out population="):
        matched.attributable("x", population=data)


def test_attributable_in_a_matched_cohort(rng):
    """Of the first deaths in pairs, a hazard ratio of 3 accounts for half."""
    x = np.tile([0, 1], 400)
    time = rng.exponential(1 / (1 + 2 * x)).reshape(-1, 2)
    first = time.min(axis=1, keepdims=True)
    data = {"x": x, "time": np.repeat(first, 2), "died": (time == first).ravel()}
    data["pair"] = np.arange(800) // 2
    fit = monoreg.fit("Surv(time, died) ~ x + strata(pair)", data, seed=1, draws=100)
    assert is_near(fit.attributable("x"), 0.5, 0.06)


@pytest.mark.parametrize("size", [2, 8])
def test_whole_years_in_small_strata_are_refused(rng, size):
    """Breslow's rule would turn this hazard ratio of 2.7 into 1.9."""
    x, g = rng.integers(0, 2, 1600), np.arange(1600) // size
    time = rng.exponential(2 / np.exp(x))
    data = {"x": x, "g": g, "died": time < 5, "years": np.ceil(time.clip(max=5))}
    with pytest.raises(InputError, match=r"often tie.*\(1 \| g\)"):
        monoreg.prepare("Surv(years, died) ~ x + strata(g)", data)
    advised = monoreg.fit("Surv(years, died) ~ x + (1 | g)", data, seed=1, draws=100)
    assert is_near(advised.contrast("x", at=1), np.e, 0.35)
    accepted = Hazard(rounding="none")
    weeks = data | {"years": np.ceil(52 * time.clip(max=5))}
    for rows, likelihood in ((data, accepted), (weeks, None)):
        problem = monoreg.prepare("Surv(years, died) ~ x + strata(g)", rows, likelihood=likelihood)
        assert problem.model.response.in_risk_sets


@pytest.mark.parametrize("outcome", ["Surv(years, died)", "Interval(well, ill)"])
def test_windows_in_many_small_strata_are_refused(rng, outcome):
    """A baseline for every 25 people would turn a hazard ratio of 2.65 into 3."""
    time, row = rng.exponential(2, 1000).clip(max=5), np.arange(1000)
    data = {"x": row % 2, "died": time < 5, "years": np.ceil(time), "well": np.floor(time)}
    data |= {"ill": np.where(time < 5, np.ceil(time), np.nan), "g": row // 25}
    formula = f"{outcome} ~ x + strata(g)"
    with pytest.raises(InputError, match="would exaggerate"):
        monoreg.prepare(formula, data)
    for rows, likelihood in ((data, Hazard(baseline="free")), (data | {"g": row // 100}, None)):
        model = monoreg.prepare(formula, rows, likelihood=likelihood).model
        assert not model.response.in_risk_sets


@pytest.mark.parametrize("likelihood", ["gaussian", "lognormal"])
def test_a_measurement_has_no_attributable_fraction(cohort, likelihood):
    fit = monoreg.fit("exp(x) ~ z", cohort[0].head(50), likelihood=likelihood, seed=1, draws=50)
    with pytest.raises(InputError, match="share of events"):
        fit.attributable("z")


@pytest.mark.parametrize(("slope", "words"), [(2, "more"), (1, "no clear"), (0.2, "less")])
def test_an_axis_and_its_by_column(rng, slope, words):
    x, male = studies.doses(rng, 1500), rng.integers(0, 2, 1500)
    y = rng.poisson(np.exp(x * np.where(male, slope, 1) + male))
    data = {"x": x, "sex": np.array(["f", "m"])[male], "y": y}
    found = monoreg.fit("y ~ mono(x, by=sex)", data, likelihood="poisson", seed=1).interaction(
        "sex", "x"
    )
    assert found.scale == "log rate ratio"
    assert found.directions[0].startswith(words)
    assert (float(found.bayes_factor.item()) < 1 / 3) == (slope == 1)
    assert float(found.excess.mean()) == pytest.approx(0.55 * (slope - 1), abs=0.12)


@pytest.mark.parametrize(("join", "words"), [(np.minimum, "more"), (np.maximum, "less")])
def test_two_axes(rng, join, words):
    a, b = rng.integers(0, 3, (2, 400))
    data = {"a": a, "b": b, "y": join(a, b) + rng.normal(0, 0.5, 400)}
    fit = monoreg.fit("y ~ mono(a, b)", data, likelihood="gaussian", seed=1, draws=300)
    assert f"{words} than additive" in repr(fit.interaction("a", "b"))
    assert "difference in y" in repr(fit.interaction("a", "b"))
    assert f"{words} than additive" in repr(fit)
