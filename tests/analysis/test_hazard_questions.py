"""Questions about a `Surv` outcome: times, labels, weights and clocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from monoreg import InputError
from monoreg.likelihoods import Hazard
from tests.analysis.handmade import handmade, study

CONSTANT = Hazard(baseline="constant")


def cohort(n=60):
    return study(n).assign(entered=lambda table: table["years"] / 4)


def clocked():
    formula = "Surv(years, ill) ~ mono(clock(age), dose) + mono(clock())"
    return handmade(formula, cohort(), prior="changepoints", intercept=-4)


def test_hazard_and_net_risk():
    fit = handmade("Surv(years, ill) ~ mono(dose) + z", likelihood=CONSTANT, intercept=-4)
    hazard, risk = fit.predict(), fit.predict(horizon=5)
    assert (hazard.name, risk.name) == ("hazard", "net risk")
    assert_allclose(np.log(hazard), fit.predict(scale="link"))
    assert_allclose(risk, 1 - np.exp(-5 * hazard))
    years = study()["years"].to_numpy()
    assert_allclose(fit.predict(horizon="years"), 1 - np.exp(-years * hazard))
    assert_allclose(fit.log_likelihood(), study()["ill"].values * np.log(hazard) - years * hazard)


def test_start_defaults_to_each_rows_entry_or_zero():
    data = cohort(300)
    fit = handmade("Surv(entered, years, ill) ~ mono(dose)", data, intercept=-4)
    explicit = fit.predict(data[["dose"]], start=data["entered"], horizon=5)
    assert_allclose(fit.predict(horizon=5), explicit)
    assert_allclose(fit.predict(data[["dose", "entered"]], horizon=5), explicit)
    from_zero = fit.predict(data[["dose"]], horizon=5)
    assert_allclose(from_zero, fit.predict(start=0, horizon=5))
    assert not np.allclose(from_zero, explicit)


def test_risks_are_averaged_over_persons_and_hazards_over_person_time():
    data = cohort()
    fit = handmade("Surv(entered, years, ill) ~ mono(dose) + z", data, intercept=-4)
    exposed = data.assign(dose=8)
    risks = fit.standardize({"dose": 8}, horizon=5)[..., 0]
    assert_allclose(risks, fit.predict(exposed, horizon=5).mean("obs"))
    at_risk = data["years"] - data["entered"]
    expected = np.average(fit.predict(exposed, at_time=3), axis=2, weights=at_risk)
    assert_allclose(fit.standardize({"dose": 8}, at_time=3)[..., 0], expected)


def test_cumulative_incidence_and_its_benchmark_dose():
    fit = handmade("Surv(years, ill) ~ mono(dose)", likelihood=CONSTANT, intercept=-4)
    other = handmade("Surv(years, ill == 0) ~ dose + z", likelihood=CONSTANT, intercept=-3)
    own, total = fit.predict(), fit.predict() + other.predict()
    incidence = fit.predict(horizon=10, competing=other)
    assert incidence.name == "cumulative incidence"
    assert_allclose(incidence, own / total * (1 - np.exp(-10 * total)), rtol=1e-6)

    grid, options = np.linspace(0, 10, 501), {"horizon": 10, "competing": other}
    curve = fit.standardize({"dose": grid}, **options).to_numpy()
    past = curve >= curve[..., :1] + 0.05
    expected = np.where(past.any(axis=-1), grid[past.argmax(axis=-1)], np.inf)
    assert np.isfinite(expected).any()
    assert_allclose(fit.benchmark_dose(added_risk=0.05, **options), expected, atol=0.021)


def test_contrast_sets_a_clock_and_holds_the_other():
    fit = clocked()
    people = {"age": [47.3, 72.3], "dose": [9, 9]}
    hazards = fit.predict(people, at_time=3).to_numpy()
    by_age = fit.contrast("age", at=75.3, reference=50.3, given={"dose": 9})
    assert by_age.max() > 1
    assert_allclose(by_age[..., 0], hazards[..., 1] / hazards[..., 0])

    time = fit.model.terms[1].axes[0].column
    hazards = fit.predict({"age": [60.3, 50.3], "dose": [9, 9]}, at_time=[2, 12]).to_numpy()
    assert_allclose(
        fit.contrast(time, at=12, reference=2)[..., 0], hazards[..., 1] / hazards[..., 0]
    )


def test_threshold_and_trend_of_a_clock_agree():
    fit = clocked()
    axis = fit.model.terms[0].axes[0]
    flat = fit.trend("age", between=(axis.low, 70)).prob_flat
    assert float((fit.threshold("age", ratio=1) >= 70).mean()) == pytest.approx(flat, abs=0.011)


def test_replicates_end_within_follow_up():
    replicates = clocked().posterior_predictive(draws=5)
    assert set(np.unique(replicates["event"])) == {0, 1}
    assert 0 < replicates["exit"].min() < replicates["exit"].max() <= study()["years"].max()


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda fit: fit.predict(horizon=100), "beyond all"),
        (lambda fit: fit.predict(horizon=-1), "not negative"),
        (lambda fit: fit.predict(horizon="yeras"), "Did you mean 'years'"),
        (lambda fit: fit.predict(horizon=1, at_time=1), "start= and horizon="),
        (lambda fit: fit.predict(horizon=1, scale="link"), "gives a risk"),
        (lambda fit: fit.predict(competing=fit), "needs horizon="),
        (lambda fit: fit.predict(horizon=1, competing=fit), "same fit"),
        (lambda fit: fit.predict(horizon=1, competing=handmade("ill ~ z")), "Surv"),
        (lambda fit: fit.benchmark_dose("dose"), "horizon= for a risk"),
        (lambda fit: fit.benchmark_dose("age", horizon=1), "is a clock"),
        (lambda fit: fit.contrast("age", at=500), "leaves out 500"),
    ],
)
def test_bad_questions(question, message):
    with pytest.raises(InputError, match=message):
        question(clocked())


@pytest.mark.parametrize(
    ("outcome", "message"),
    [("Surv(years, stage > 0)", "do not compete"), ("Surv(years * 12, stage == 2)", "12 times")],
)
def test_a_competing_fit_must_be_to_other_events_in_the_same_unit(outcome, message):
    fit = handmade("Surv(years, stage == 1) ~ mono(dose)")
    with pytest.raises(InputError, match=message):
        fit.standardize(horizon=5, competing=handmade(f"{outcome} ~ z", study()[5:]))
    elsewhere = handmade(f"{outcome} ~ dose", study(seed=3))
    assert fit.standardize(horizon=5, competing=elsewhere).name == "cumulative incidence"


def test_a_missing_column_is_met_with_the_tables_own_columns():
    with pytest.raises(InputError, match=r"Choose from 'z'\.$"):
        handmade("Surv(years, ill) ~ mono(dose)").predict({"z": [1]}, horizon=5)
