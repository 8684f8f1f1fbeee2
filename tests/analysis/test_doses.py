import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from monoreg import InputError
from monoreg.analysis.intervals import summarize
from tests.analysis.handmade import Hinges, ThreeGrades, handmade, hinges, study


def dose_for(fit, rise, term=0):
    """Where a hinge on 0 to 10 has risen so far."""
    start, slope = np.moveaxis(hinges(fit, term)[..., :2], -1, 0)
    with np.errstate(divide="ignore"):
        position = start + rise / slope
    return np.where(position <= 1, 10 * position, np.inf)


def first_past(curve, grid, target, never=np.inf):
    """Brute force on a fine grid."""
    past = np.asarray(curve) >= np.asarray(target)[..., None]
    return np.where(past.any(axis=-1), grid[past.argmax(axis=-1)], never)


@pytest.mark.parametrize(
    ("benchmark", "target"),
    [
        ({}, lambda base: base + 0.1 * (1 - base)),
        ({"extra_risk": 0.05}, lambda base: base + 0.05 * (1 - base)),
        ({"added_risk": 0.05}, lambda base: base + 0.05),
        ({"relative_rise": 0.25}, lambda base: 1.25 * base),
    ],
)
def test_benchmark_dose_in_closed_form(benchmark, target):
    fit = handmade("ill ~ mono(dose)")
    intercept = fit.samples.coefficients[..., 0]
    expected = dose_for(fit, logit(target(expit(intercept))) - intercept)
    doses = fit.benchmark_dose("dose", **benchmark)
    assert doses.dims == ("chain", "draw")
    assert 0.2 < np.isinf(expected).mean() < 0.8
    assert_allclose(doses, expected, atol=1e-3)


@pytest.mark.parametrize(
    "formula",
    [
        "prop(cases, trials) ~ mono(dose) + mono(age) + z",
        "prop(cases, trials) ~ mono(dose, age) + z",
        "prop(cases, trials) ~ mono(rank(dose), by=sex) + z",
    ],
)
def test_benchmark_dose_is_on_the_standardised_risk(formula):
    fit, grid = handmade(formula), np.linspace(2, 10, 8001)
    risks = fit.standardize({"dose": grid}).transpose(..., "dose")
    base = risks[..., 0]
    expected = first_past(risks, grid, base + 0.1 * (1 - base))
    assert_allclose(fit.benchmark_dose("dose", reference=2), expected, atol=0.011)


def test_from_its_top_a_decreasing_axis_is_searched_downwards():
    fit = handmade("cases ~ mono(dec(dose)) + z + offset(log(years))", likelihood="poisson")
    expected = 10 - dose_for(fit, np.log(1.5))
    assert np.isneginf(expected).any()
    assert_allclose(fit.benchmark_dose(relative_rise=0.5, reference=10), expected, atol=1e-3)
    assert_allclose(fit.threshold(ratio=1.5, reference=10), expected, atol=1e-3)
    assert_allclose(fit.threshold(ratio=1, reference=10), 10 - dose_for(fit, 1e-12), atol=3e-3)


def test_a_negative_benchmark_is_a_fall_from_the_high_risk_end():
    fit = handmade("age ~ mono(dec(dose))", likelihood="gaussian", intercept=60)
    grid = np.linspace(0, 10, 1001)
    means = fit.predict({"dose": grid})
    expected = first_past(-means, grid, -0.9 * means[..., 0])
    assert_allclose(fit.benchmark_dose(relative_rise=-0.1), expected, atol=0.011)


def test_threshold_in_raw_units_and_by_level():
    fit = handmade("ill ~ mono(log(age), by=sex)")
    expected = 40 * 2 ** (dose_for(fit, 1e-12, term=1) / 10)
    assert fit.threshold("age").dims == ("chain", "draw", "sex")
    assert_allclose(fit.threshold("age", ratio=1).sel(sex="M"), expected, atol=0.02)
    assert_allclose(fit.threshold("age", ratio=1, given={"sex": "M"}), expected, atol=0.02)


def test_each_combination_of_two_splits_gets_its_own_dose():
    fit = handmade("ill ~ mono(dose, by=sex) + mono(dose, by=rater, times=z)")
    one = fit.benchmark_dose(given={"sex": "F", "rater": 3})
    assert_allclose(fit.benchmark_dose().sel(sex="F", rater=3), one)


def test_threshold_for_a_difference_and_on_a_surface():
    fit = handmade("z ~ mono(dose, age)", likelihood="gaussian")
    lowest = {"age": 40}
    expected = dose_for(fit, 0.5 / fit.problem.unit)
    assert_allclose(fit.threshold("dose", difference=0.5, given=lowest), expected, atol=1e-3)
    assert_allclose(
        fit.threshold("dose", difference=0, given=lowest), dose_for(fit, 1e-9), atol=0.03
    )


def test_categories_give_the_first_level_that_is_reached():
    fit = handmade("stage ~ mono(grade)", likelihood=ThreeGrades())
    ratios, ones = fit.contrast("grade"), np.ones(fit.samples.shape)
    assert_allclose(fit.threshold(ratio=1), first_past(ratios, np.arange(4), ones + 1e-12))
    assert_allclose(fit.threshold(ratio=1.3), first_past(ratios, np.arange(4), 1.3 * ones))
    assert summarize(fit.threshold()).loc["threshold", "lower"] == "B"


def test_an_ordered_outcome_has_a_benchmark_dose_for_each_grade():
    fit = handmade("stage ~ mono(dose)", likelihood=ThreeGrades())
    for grade, cut in [("mild", 0), ("severe", 1)]:
        base = fit.samples.coefficients[..., 0] - cut
        expected = dose_for(fit, logit(expit(base) + 0.05) - base)
        assert_allclose(fit.benchmark_dose(added_risk=0.05, at_least=grade), expected, atol=1e-3)


@pytest.mark.parametrize("axis", ["dose", "grade"])
def test_a_draw_that_has_the_risk_at_the_reference_has_its_dose_there(axis):
    fit = handmade(f"ill ~ mono({axis})")
    is_past = expit(fit.samples.coefficients[..., 0]) > 0.37
    assert is_past.any()
    assert ((fit.benchmark_dose(risk=0.37) == 0) == is_past).all()


def test_a_limit_beyond_the_data_is_reported_so():
    doses = handmade("ill ~ mono(dose)").threshold(ratio=1)
    row = summarize(doses, 0.9).loc["threshold"]
    assert row["lower"] < row["median"] < row["upper"] == np.inf
    assert row["beyond_data"] == "upper"
    assert row["prob_beyond"] == np.isinf(doses).mean()

    wide = handmade("ill ~ mono(dose, range=(0, 100))", prior=Hinges(on=1.0))
    row = summarize(wide.threshold(ratio=1)).iloc[0]
    assert 10 < row["upper"] < 100
    assert row["beyond_data"] == "median, upper"


def test_the_unit_of_a_dose_changes_nothing():
    milligrams = study().assign(dose=lambda table: table["dose"] * 1e-3)
    one, other = (handmade("ill ~ mono(dose) + z", data) for data in (study(), milligrams))
    assert_allclose(one.benchmark_dose(), 1e3 * other.benchmark_dose(), atol=1e-3)


@pytest.mark.parametrize(
    ("likelihood", "question", "message"),
    [
        ("poisson", lambda fit: fit.benchmark_dose("dose"), "needs a risk.*relative_rise="),
        ("gaussian", lambda fit: fit.threshold("dose", ratio=2), "give difference="),
        ("gaussian", lambda fit: fit.benchmark_dose("dose", relative_rise=1), "positive mean"),
        (ThreeGrades(), lambda fit: fit.benchmark_dose("dose"), "each category"),
        (None, lambda fit: fit.threshold("dose", difference=2), "give ratio="),
        (None, lambda fit: fit.threshold("dose", ratio=0), "positive number"),
        (None, lambda fit: fit.threshold("dose", precision=0), "precision= must"),
        (None, lambda fit: fit.threshold("dose", reference=-1), "fitted from 0 to 10"),
        (None, lambda fit: fit.threshold("z"), "free axis"),
        (None, lambda fit: fit.benchmark_dose(), "Name the axis"),
        (None, lambda fit: fit.benchmark_dose("dose", extra_risk=10), "between 0 and 1"),
        (None, lambda fit: fit.benchmark_dose("dose", extra_risk=0.1, added_risk=0.1), "not both"),
    ],
)
def test_bad_questions(likelihood, question, message):
    with pytest.raises(InputError, match=message):
        question(handmade("ill ~ mono(dose) + mono(free(z))", likelihood=likelihood))
