"""Answers that take further runs: doses given an effect, stretches, Bayes factors and p-values."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr, stdtr

import monoreg
from monoreg.api.reruns import odds
from monoreg.api.reruns.variants import cut, with_functions
from monoreg.likelihoods import Gaussian
from tests.analysis import independent_factors
from tests.analysis.handmade import handmade


def assay(events, doses=(0, 25, 50, 100), **options):
    data = {"dose": doses, "y": events, "n": [50] * len(events)}
    return monoreg.fit("prop(y, n) ~ mono(dose)", data, **{"seed": 1} | options)


def test_weak_data_do_not_prove_a_dose_safe():
    fit = assay([9, 10, 7, 10])
    doses = fit.benchmark_dose()
    row = monoreg.summarize(doses).iloc[0]
    assert row["lower"] < 100
    assert row["mcse_lower"] < 0.031 * row["lower"]
    assert row["prob_flat"] == fit.trend().prob_flat > 0.5
    assert all(word in str(doses) for word in ("BMDL", "BMDU", "one-sided 95%", "prob_flat"))
    assert "BMDL" not in str(np.log(doses))

    long = assay([9, 10, 7, 10], draws=10_000, seed=2)
    every = long.benchmark_dose(given_effect=False).to_numpy().ravel()
    acting = every[long.posterior["shapes_dose"].to_numpy().ravel() > 0]
    assert row["lower"] == pytest.approx(np.quantile(acting, 0.05, method="nearest"), rel=0.1)
    assert np.quantile(every, 0.05, method="nearest") > 1.3 * row["lower"]


def test_a_dose_has_draws_where_nearly_all_are_flat():
    doses = assay([40, 30, 10, 2]).benchmark_dose()
    assert doses.prob_flat > 0.9
    assert doses.size >= 400


def test_a_limit_far_below_the_lowest_dose_is_pointed_out():
    assert "1/10 of the way" in str(assay([0, 40, 45, 45]).benchmark_dose(precision=0.5))
    assert "lowest dose" not in str(assay([1, 1, 2, 30]).benchmark_dose(precision=0.5))


def test_a_plain_threshold_finds_a_hinge():
    dose = np.linspace(0, 10, 11)
    fit = assay(np.round(50 * expit(-4 + np.maximum(dose - 4, 0))), dose)
    found = monoreg.summarize(fit.threshold(precision=0.5))
    assert 4 < found["lower"].item() < found["upper"].item() < 7.5
    assert "10% of the whole rise in risk" in found.attrs["long_name"]


@pytest.mark.parametrize("prior", ["ramps", "changepoints", "increments"])
def test_a_rise_elsewhere_is_no_evidence(prior):
    fit = assay([0, 0, 5, 30], (0, 10, 30, 100), prior=prior)
    found = fit.trend(breaks=[0, 10, 100])
    assert found.bayes_factor[0] < 2
    assert found.bayes_factor[1] > 100
    own = fit.trend(breaks=[0, 10, 100], local=False)
    assert (found.prob_flat[0] == own.prob_flat[0]) == (prior == "increments")


def test_a_stretch_without_rows_keeps_its_prior():
    x = np.linspace(0, 10, 200)
    data = {"x": x, "y": np.round(np.exp(x / 5))}
    fit = monoreg.fit("y ~ mono(x, range=(0, 30))", data, likelihood="poisson", seed=1)
    found = fit.trend(between=(20, 30))
    assert (found.bayes_factor, found.log10_bayes_factor, found.p_value) == (1, 0, 1)


@pytest.mark.parametrize("axis", ["dose", "dec(dose)", "rank(dose)", "dose, age"])
def test_the_parts_of_a_cut_axis_add_up(axis):
    problem = handmade(f"ill ~ mono({axis}, by=sex)").problem
    apart = with_functions(problem, cut(problem, {1: {0: (0.2, 0.7)}})).model
    whole, inside, outside = (
        model.design.placements[term].positions[0]
        for model, term in [(problem.model, 1), (apart, 1), (apart, 2)]
    )
    np.testing.assert_allclose((inside + outside) / 2, whole)
    assert not inside[whole <= 0.2].any()
    for positions, term in zip((inside, outside), apart.terms[1:], strict=True):
        assert np.isin(positions, term.domain.knots[0]).all()
        assert (np.diff(term.domain.ranks[0]) > 0).all()


def test_a_strong_bayes_factor_matches_importance_sampling():
    fit, expected, _ = independent_factors.binomial([2, 10, 28], 50, 10_000, seed=1)
    found = fit.trend()
    assert found.is_bound
    assert found.log10_bayes_factor == pytest.approx(expected, abs=0.2)
    assert 0 < found.log10_mcse < 0.1
    shown = found.table()["log10_bayes_factor"].item()
    assert shown == pytest.approx(expected, abs=0.25)
    assert f"10^({shown:.2f}" in str(fit)


@pytest.mark.parametrize(
    ("formula", "likelihood"),
    [("prop(y, n) ~ mono(x)", "betabinomial"), ("y ~ mono(x) + C(g)", "poisson")],
)
def test_a_table_makes_no_further_run_where_sweeps_are_costly(formula, likelihood, monkeypatch):
    monkeypatch.setattr(odds, "log_odds", lambda *_: pytest.fail("It made a further run."))
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 900)
    data = {"x": x, "g": np.arange(900) % 150, "y": rng.binomial(50, expit(x)), "n": [50] * 900}
    fit = monoreg.fit(formula, data, likelihood=likelihood, seed=1)
    assert fit.diagnostics.converged
    assert fit.trend().text_table()["Bayes factor for a trend"].item().startswith(">")


def test_a_bayes_factor_holds_where_the_variance_can_absorb_the_effect():
    fit, expected, _ = independent_factors.gaussian([0, 4, 8], 10, 1, 10_000, seed=1)
    assert fit.trend().log10_bayes_factor == pytest.approx(expected, rel=0.03)


def test_a_walk_that_cannot_end_is_given_up(monkeypatch):
    pulls, next_pull = [], odds._next_pull
    monkeypatch.setattr(odds, "_next_pull", lambda *each: pulls.append(each) or next_pull(*each))
    rng, x, z = np.random.default_rng(1), np.arange(400) % 5, np.arange(400) % 2
    data = {"x": x, "z": z, "y": x / 4 + rng.normal(0, 0.5, 400), "se": np.full(400, 0.5)}
    fit = monoreg.fit("estimate(y, se) ~ mono(valley(x)) + mono(x, times=z)", data, seed=1)
    assert np.isnan(fit.trend("x").log10_bayes_factor)
    assert 0 < len(pulls) < odds._MOST_STOPS / 2


def test_two_groups_get_the_p_value_of_the_score_test():
    fit = assay([18, 27], (0, 1))
    assert fit.trend().p_value == pytest.approx(ndtr(-0.18 / np.sqrt(0.45 * 0.55 / 25)), abs=0.008)
    data = {"dose": [0, 1], "y": [27, 18], "n": [50, 50]}
    either = monoreg.fit("prop(y, n) ~ mono(either(dose))", data, seed=1).trend()
    assert either.p_value == pytest.approx(2 * fit.trend().p_value, abs=0.015)
    assert either.prob_rising < 0.1


@pytest.mark.parametrize("beside", ["(1 | g)", "z", "mono(z)", "overdispersion"])
def test_a_p_value_allows_for_the_rest_of_the_model(beside):
    """Two groups, whose difference is 1.7 standard errors by the regression that suits each."""
    rng, x = np.random.default_rng(3), np.arange(80) // 40
    z = 1.0 * (np.arange(80) % 40 < 10 + 20 * x)
    adjusted = np.column_stack([np.ones(80), x, *[z] * ("z" in beside)])
    noise = rng.normal(size=80)
    noise -= adjusted @ np.linalg.lstsq(adjusted, noise)[0]
    noise /= noise.std(ddof=adjusted.shape[1])
    y = noise + 1.7 * np.sqrt(np.linalg.inv(adjusted.T @ adjusted)[1, 1]) * x
    formula, likelihood = f"y ~ mono(x) + {beside}", Gaussian(variance="constant")
    data = pd.DataFrame({"x": x, "z": z, "g": np.arange(80), "y": y + 2 * z * ("z" in beside)})
    if beside == "(1 | g)":
        data = pd.concat([data.assign(y=y + shift) for shift in (-0.3, 0, 0.3)])
    elif beside == "overdispersion":
        data["y"], formula, likelihood = np.round(200 + 30 * y), "y ~ mono(x)", "negbinomial"
    found = monoreg.fit(formula, data, likelihood=likelihood, seed=1).trend("x").p_value
    assert found == pytest.approx(stdtr(77, -1.7), abs=0.012)


def test_a_loaded_fit_makes_the_same_runs(tmp_path):
    fit = assay([2, 4, 12, 28])
    fit.save(tmp_path / "fit.nc")
    loaded = monoreg.load(tmp_path / "fit.nc")
    for ask in (
        lambda fit: fit.trend().table(p_value=True),
        lambda fit: fit.trend(between=(0, 25)).table(),
        lambda fit: monoreg.summarize(fit.benchmark_dose()),
    ):
        assert ask(loaded).equals(ask(fit))
