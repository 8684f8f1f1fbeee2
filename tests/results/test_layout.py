import numpy as np
import pandas as pd
import pytest

from .conftest import BANDS


def test_the_posterior_adds_up_to_the_prediction_in_the_datas_units(counts):
    posterior = counts.posterior
    assert posterior["beta"].dims == ("chain", "draw", "coef")
    assert list(posterior["coef"].values) == ["age", "sex[T.male]"]
    new = pd.DataFrame({"dose": posterior["dose"], "age": 70, "sex": "male", "years": 1})
    rise = posterior["f_dose"] - posterior["f_dose"].isel(dose=0, drop=True)
    total = posterior["intercept"] + rise + posterior["beta"].values[..., None, :] @ [70, 1]
    np.testing.assert_allclose(total, counts.predict(new, scale="link"), atol=1e-9)


def test_a_function_includes_the_intercept_of_its_level(quick):
    fit = quick("ill ~ mono(band, by=sex)")
    new = pd.DataFrame({"band": BANDS, "sex": "male"})
    curve = fit.posterior["f_band"].sel(sex="male")
    np.testing.assert_allclose(curve, fit.predict(new, scale="link"), atol=1e-9)


def test_flat_indicators_give_the_trends_probability(quick):
    fit = quick("ill ~ mono(years)")
    assert fit.posterior["flat_years"].dtype == np.int8
    assert 0 < fit.trend().prob_flat == fit.posterior["flat_years"].mean() < 1


def test_labels_stay_in_coordinates_and_names_are_safe(awkward):
    posterior = awkward.posterior
    assert all(name.isidentifier() for name in posterior.variables)
    assert posterior["f_mg_kg_x"].dims == ("chain", "draw", "draw_", "mg_kg_x")
    assert set(posterior["draw_"].values) == set(awkward.model.data["draw"])
    assert list(posterior["band"].values) == BANDS


def test_parameters_and_surfaces(quick):
    posterior = quick("Surv(time, died) ~ mono(dec(dose), band)").posterior
    assert "beta" not in posterior
    assert posterior["baseline"].dims == ("chain", "draw", "baseline_dim")
    surface = posterior["f_dose_band"]
    assert surface.dims[2:] == ("dose", "band")
    assert (surface.diff("dose") <= 1e-12).all()
    assert (surface.diff("band") >= -1e-12).all()
    assert surface.diff("band").max() > 0


def test_many_axes_get_points_and_not_a_grid(quick):
    posterior = quick("ill ~ mono(dose, age, band, years)").posterior
    assert posterior["f_joint"].shape == (2, 60, 9)
    assert set(posterior["point_band"].values) <= set(BANDS)


def test_the_tree_has_no_pointwise_draws_and_shares_no_memory(counts, table):
    assert set(counts.tree.children) == {"posterior", "observed_data"}
    observed = counts.tree["observed_data"]["y"]
    np.testing.assert_array_equal(observed.sel(obs=["p3", "p7"]), table["deaths"][["p3", "p7"]])
    assert not np.shares_memory(observed.values, counts.model.response.y)


@pytest.mark.filterwarnings("ignore")
def test_arviz_summarises_compares_and_plots(counts, table):
    import arviz as az
    import matplotlib

    import monoreg

    matplotlib.use("agg")
    formula = "deaths ~ age + sex + offset(log(years))"
    chains, draws = counts.samples.shape
    null = monoreg.fit(formula, table, likelihood="poisson", chains=chains, draws=draws, seed=1)
    data = counts.to_arviz(log_likelihood=True, posterior_predictive=True)
    assert data["posterior_predictive"]["y"].shape == (chains, draws, len(table))
    summary = az.summary(data, round_to=6)
    beta = counts.posterior["beta"].sel(coef="age").mean()
    assert float(summary.loc["beta[age]", "mean"]) == pytest.approx(float(beta), abs=1e-3)
    assert np.median(az.loo(data, pointwise=True).pareto_k) < 0.3
    ranking = az.compare({"null": null.to_arviz(log_likelihood=True), "dose": data})
    assert list(ranking.index) == ["dose", "null"]
    assert not summary["r_hat"].isna().any()
    assert not data["sample_stats"]["flat_dose"].any()
    trace = getattr(az, "plot_trace_dist", az.plot_trace)  # with densities, on 1.x as on 0.23
    assert trace(data, var_names=["~f_dose"]) is not None
    matplotlib.pyplot.close("all")
