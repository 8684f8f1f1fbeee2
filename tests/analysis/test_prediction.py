import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from monoreg import InputError
from monoreg.analysis import arrays
from monoreg.analysis.intervals import summarize
from tests.analysis.handmade import ThreeGrades, handmade, hinges, study

RATES = "cases ~ mono(dose) + z + offset(log(years))"


def by_hand(fit, new):
    """The linear predictor of RATES, without its offset."""
    start, slope, _ = np.moveaxis(hinges(fit)[..., None], 2, 0)
    scaling = fit.model.encoder.standardization
    z = (new["z"].to_numpy() - scaling.centres[0]) * scaling.mapping[0, 0]
    intercept, beta = np.moveaxis(fit.samples.coefficients[..., None], 2, 0)
    return intercept + beta * z + slope * np.maximum(new["dose"].to_numpy() / 10 - start, 0)


def test_scales_order_and_index():
    fit, new = handmade(RATES, likelihood="poisson"), study(5000, seed=3)
    eta = by_hand(fit, new)
    counts = fit.predict(new)
    assert counts.dims == ("chain", "draw", "obs")
    assert counts.name == "expected count"
    assert list(counts.obs) == list(new.index)
    assert_allclose(counts, np.exp(eta) * new["years"].to_numpy())
    assert_allclose(fit.predict(new, scale="link"), eta + np.log(new["years"].to_numpy()))
    assert_allclose(fit.predict(new[["dose", "z"]], scale="rate"), np.exp(eta))


def test_a_proportion_is_a_probability_and_the_study_is_the_default():
    fit = handmade("prop(cases, trials) ~ mono(dose) + z")
    assert_allclose(fit.predict(), expit(by_hand(fit, study())))
    assert fit.predict({"dose": [1, 2], "z": [0, 0]}).shape == (2, 50, 2)


def test_a_vector_mean_gains_a_dimension():
    fit = handmade("stage ~ mono(dose)", likelihood=ThreeGrades())
    grades = fit.predict()
    assert list(grades.category) == ["none", "mild", "severe"]
    assert_allclose(grades.sel(category="severe"), expit(fit.predict(scale="link") - 1))
    pd.testing.assert_frame_equal(fit.predict_table(), summarize(grades))


def test_draws_thins_each_chain():
    fit = handmade(RATES, likelihood="poisson")
    few = fit.predict(draws=5)
    xr.testing.assert_allclose(few, fit.predict().sel(draw=few.draw))
    assert few.sizes["draw"] == 5


def test_the_table_matches_quantiles_of_the_draws(monkeypatch):
    monkeypatch.setattr(
        "monoreg.analysis.prediction.design_rows", lambda model: 20_000
    )  # several blocks
    fit, new = handmade(RATES, likelihood="poisson"), study(25_000, seed=3)
    table, draws = fit.predict_table(new, level=0.8), fit.predict(new)
    assert table.index.equals(new.index)
    expected = draws.quantile([0.5, 0.1, 0.9], ["chain", "draw"]).T
    assert_allclose(table[["median", "lower", "upper"]], expected)
    assert_allclose(table["mean"], draws.mean(["chain", "draw"]))


def test_an_answer_past_the_limit_is_refused(monkeypatch):
    fit = handmade(RATES, likelihood="poisson")
    monkeypatch.setattr(arrays, "MAX_VALUES", 5000)
    for question in (fit.predict, fit.log_likelihood, fit.posterior_predictive):
        with pytest.raises(InputError, match=r"6,000 numbers.*draws="):
            question()
    assert fit.predict(draws=10).size == 1200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "log"}, "scale= must be"),
        ({"horizon": 5}, "horizon= needs a Surv"),
        ({"at_time": 5}, "at_time= needs a Surv"),
        ({"draws": 0}, "draws= must be"),
        ({"new": study().iloc[:0]}, "no rows"),
        ({"new": study().assign(dose=11)}, "dose"),
    ],
)
def test_bad_questions(options, message):
    with pytest.raises(InputError, match=message):
        handmade(RATES, likelihood="poisson").predict(**options)


def test_pointwise_log_likelihood_is_that_of_the_observed_rows():
    fit, data = handmade("prop(cases, trials) ~ mono(dose) + z"), study()
    expected = stats.binom.logpmf(data["cases"], data["trials"], fit.predict())
    assert_allclose(fit.log_likelihood(), expected, rtol=1e-6)
    assert list(fit.log_likelihood().obs) == list(data.index)


def test_replicates_have_the_predicted_mean_and_variance_and_a_seed():
    fit = handmade(RATES, likelihood="poisson")
    replicates, means = fit.posterior_predictive()["y"], fit.predict()
    residuals = (replicates - means) / np.sqrt(means)
    assert abs(residuals.mean()) < 0.05
    assert abs(residuals.std() - 1) < 0.05
    assert replicates.equals(fit.posterior_predictive()["y"])
    assert not replicates.equals(fit.posterior_predictive(seed=5)["y"])


def test_quantiles_keep_infinite_draws():
    draws = xr.DataArray([[1.0, 2, 3, np.inf, np.inf]], dims=["chain", "draw"], name="ratio")
    assert summarize(draws, 0.5).loc["ratio"].tolist() == [np.inf, 3, 2, np.inf]
    assert summarize(-draws, 0.75).loc["ratio"].tolist() == [-np.inf, -3, -np.inf, -1.5]
    with pytest.raises(InputError, match="level="):
        summarize(draws, 95)
    with pytest.raises(InputError, match="chain and draw"):
        summarize(draws.mean("draw"))


def test_a_table_keeps_its_order_though_it_is_worked_through_level_by_level(monkeypatch):
    monkeypatch.setattr("monoreg.analysis.prediction._TABLE_VALUES", 700)
    fit = handmade("stage ~ mono(dose, by=centre) + mono(age, by=sex)", likelihood=ThreeGrades())
    assert_allclose(fit.predict_table(), summarize(fit.predict()))
