"""A question answers what was asked, and says what that was."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from attrs import evolve
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import monoreg
from monoreg import InputError, summarize
from monoreg.analysis.summary import summary_dict
from tests.analysis.handmade import handmade, study
from tests.analysis.test_doses import first_past


@pytest.mark.parametrize(
    ("outcome", "axis", "back", "change"),
    [
        ("log(age)", "dose", np.exp, 0.1),
        ("log10(age / 1000)", "dose", lambda y: 10**y, 0.1),
        ("log(age + 1)", "dec(dose)", np.expm1, -0.1),
        ("log2(age / years)", "dose", np.exp2, 0.1),
        ("sqrt(age)", "dose", np.square, 0.1),
        ("I(1 / age)", "dose", np.reciprocal, -0.1),
        ("I(-log(age))", "dec(dose)", lambda y: np.exp(-y), 0.1),
        ("scale(age)", "dose", lambda y: study()["age"].mean() + y * study()["age"].std(), 0.1),
        ("I(100 - age)", "dose", np.positive, 0.1),
    ],
)
def test_a_relative_change_is_in_what_was_measured(outcome, axis, back, change):
    fit = handmade(f"{outcome} ~ mono({axis})", likelihood="gaussian")
    level = np.full_like(fit.samples.coefficients, fit.model.response.y.mean())
    fit, grid = (
        evolve(fit, samples=evolve(fit.samples, coefficients=level)),
        np.linspace(0, 10, 2001),
    )
    means = back(fit.predict({"dose": grid}).to_numpy())
    expected = first_past((means / means[..., :1] - 1) / change, grid, 1)
    assert np.isfinite(expected).mean() > 0.2
    doses = fit.benchmark_dose(relative_rise=0.1)
    assert_allclose(doses, expected, atol=0.011)
    assert doses.attrs["relative_rise"] == change


def test_the_living_and_the_dead_give_one_dose():
    alive, grid = handmade("ill ~ mono(dec(dose)) + z"), np.linspace(0, 10, 1001)
    dead = 1 - alive.standardize({"dose": grid})
    base = dead[..., 0]
    for benchmark, target in [({}, base + 0.1 * (1 - base)), ({"added_risk": 0.1}, base + 0.1)]:
        assert_allclose(
            alive.benchmark_dose(**benchmark), first_past(dead, grid, target), atol=0.011
        )
    falls = -alive.contrast("dose", grid, reference=0)
    for ratio in (2, 0.5):
        assert_allclose(alive.threshold(ratio=ratio), first_past(falls, grid, -0.5), atol=0.011)
    assert_allclose(alive.threshold(ratio=1), first_past(falls, grid, -1 + 1e-9), atol=0.011)
    with pytest.raises(InputError, match="is a fall"):
        alive.benchmark_dose(relative_rise=2)


@pytest.mark.parametrize(
    ("formula", "likelihood", "scale"),
    [
        ("z ~ mono(dose) + age + offset(age)", "gaussian", "link"),
        ("ill ~ mono(age) + offset(age * dose / 500)", None, "link"),
        ("cases ~ mono(age) + offset(log(years)) + offset(0.01 * age)", "poisson", "link"),
        ("cases ~ mono(age) + offset(log(age))", "poisson", "rate"),
    ],
)
def test_a_contrast_includes_offsets_but_for_the_exposure(formula, likelihood, scale):
    fit = handmade(formula, likelihood=likelihood)
    old, young = (fit.predict(study().assign(age=age), scale=scale) for age in (70, 50))
    change = (old - young if scale == "link" else np.log(old / young)).mean("obs")
    expected = change if likelihood == "gaussian" else np.exp(change)
    assert_allclose(fit.contrast("age", 70, 50).squeeze(), expected)


def test_a_groups_coefficient_says_where_it_holds():
    fit = handmade("ill ~ mono(dec(dose), by=sex) + z")
    assert [each["at"] for each in summary_dict(fit)["coefficients"]] == [{}, {"dose": 10}]
    assert "C(sex)[T.M] at dose = 10" in str(fit)
    ticks = fit.plot(kind="coefficients").axes[0].get_yticklabels()
    assert ticks[1].get_text() == "C(sex)[T.M] at dose = 10"
    there = fit.contrast("sex", "M", given={"dose": 10}).squeeze()
    assert_allclose(there, fit.posterior["beta"].sel(coef="C(sex)[T.M]").pipe(np.exp))


def test_every_answer_names_its_scale_and_reference():
    fit = handmade("log(age) ~ mono(dec(dose)) + z", likelihood="gaussian")
    rates = handmade("cases ~ mono(dose) + offset(log(years))", likelihood="poisson")
    for answer, caption in [
        (
            fit.contrast("dose", given={"z": 1}),
            "difference in log(age), against dose = 10, given z = 1",
        ),
        (fit.standardize({"dose": 1}), "mean of log(age), over the study's rows"),
        (fit.predict(), "mean of log(age)"),
        (fit.threshold(difference=0), "threshold for any fall, up from dose = 0"),
        (rates.standardize({"dose": 1}), "rate per unit of years, over the study's rows"),
        (rates.threshold(ratio=2, reference=1), "threshold for rate ratio 2, up from dose = 1"),
    ]:
        assert caption in str(summarize(answer))
        assert answer.attrs["scale"] == summarize(answer).attrs["scale"]
    assert fit.benchmark_dose(relative_rise=0.1).attrs["reference"] == 0
    assert "difference in log(age)" in str(fit)
    assert "log(age)" in fit.plot().axes[0].get_ylabel()


def test_labelled_arguments_are_matched_by_label():
    data = study()
    data.loc[data.index[5], "z"] = np.nan
    fit = handmade("Surv(years, ill) ~ mono(dose) + z", data)
    times, plain = data["years"].sort_values() / 2, fit.model.data["years"].to_numpy() / 2
    for given in (times, times.to_dict(), xr.DataArray(times), pl.Series(plain)):
        for name in ("horizon", "at_time"):
            assert_allclose(fit.predict(**{name: given}), fit.predict(**{name: plain}))
        assert_allclose(
            fit.standardize(start=given, horizon=2), fit.standardize(start=plain, horizon=2)
        )
        assert_allclose(fit.standardize(weights=given), fit.standardize(weights=plain))
    with pytest.raises(InputError, match=r"no value for .*to_numpy"):
        fit.standardize(weights=pd.Series(plain))
    with pytest.raises(InputError, match="repeats"):
        fit.standardize(weights=pd.concat([times, times]))
    assert (
        fit.contrast("dose", 5, xr.DataArray(1.0), given=pd.Series({"z": 0})).attrs["reference"]
        == 1
    )
    assert fit.trend("dose", xr.DataArray([0, 5])).prob_flat == fit.trend("dose", (0, 5)).prob_flat


def test_a_short_run_is_pointed_out_everywhere(tmp_path):
    with pytest.warns(monoreg.ConvergenceWarning, match="not converged") as caught:
        fit = monoreg.fit("ill ~ mono(dose)", study(), draws=10, seed=1)
    assert caught[0].filename == __file__
    assert fit.check().findings[0].kind == "convergence"
    assert "No problem" not in str(fit)
    ax = Figure().subplots()
    fit.plot("dose", ax=ax)
    assert [text.get_text() for text in ax.texts] == ["Not converged"]
    fit.save(tmp_path / "fit.nc")
    with pytest.warns(monoreg.ConvergenceWarning):
        monoreg.load(tmp_path / "fit.nc")


def test_a_competing_fit_must_be_sound():
    fit = handmade("Surv(years, ill) ~ z", shape=(4, 500))
    other = handmade("Surv(years, ill == 0) ~ z")
    with pytest.raises(InputError, match="competing= has not converged"):
        fit.predict(horizon=2, competing=other)
    with pytest.warns(monoreg.ConvergenceWarning):
        fit.thinned(20).predict(horizon=2, competing=other)
    prior = evolve(other, problem=evolve(other.problem, prior_only=True))
    with pytest.raises(InputError, match="prior alone"):
        fit.standardize(horizon=2, competing=prior)


def test_single_precision_arguments_are_read_as_they_print():
    fit = handmade("ill ~ mono(dose, range=(0, 10.1)) + I(z >= 0.7)")
    for at in (np.float32(0.7), [np.float32(0.7)], pd.Series([0.7], dtype="float32")):
        assert_allclose(fit.contrast("z", at, 0), fit.contrast("z", 0.7, 0))
    assert fit.contrast("dose", 1, np.float32(10.1)).attrs["reference"] == 10.1
