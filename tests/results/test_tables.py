import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import monoreg
from monoreg import InputError
from monoreg.analysis.references import usual_reference

from .conftest import BANDS


@pytest.fixture(scope="module")
def cohort(quick):
    return quick("Surv(time, died) ~ mono(dose) + sex")


def test_a_cohorts_table_has_its_counts_and_contrasts(cohort, table):
    found = cohort.table("dose", breaks=[2, 5.5], reference=0.5)
    bands = table.groupby(pd.cut(table["dose"], [0, 2, 5.5, 11], right=False), observed=True)
    assert list(found.index) == ["under 2", "2 to under 5.5", "5.5 and over"]
    assert list(found["n"]) == list(bands.size())
    assert list(found["events"]) == list(bands["died"].sum())
    np.testing.assert_allclose(found["time at risk"], bands["time"].sum())
    np.testing.assert_allclose(found["at"], bands["dose"].median(), atol=0.1)
    ratios = monoreg.summarize(cohort.contrast("dose", found["at"], 0.5))
    np.testing.assert_allclose(found.iloc[:, -3:], ratios[["median", "lower", "upper"]])


def test_each_level_of_by_has_its_own_lines(quick, table):
    fit = quick("ill ~ mono(band, by=sex)")
    found, ratios = fit.table(), fit.contrast("band").median(("chain", "draw"))
    cases = (table["ill"] == "yes").groupby([table["sex"], table["band"]]).sum()
    for sex, band in found.index:
        assert found.loc[(sex, band), "events"] == cases[sex, band]
        assert found.loc[(sex, band), "odds ratio"] == pytest.approx(ratios.sel(band=band, sex=sex))
    assert list(found.loc["male"].index) == BANDS
    assert found.formatted().iloc[0, -1] == "1.00"


def test_a_clock_splits_follow_up(quick, table):
    found = quick("Surv(time, died) ~ mono(clock(age))").table("age", breaks=[60])
    before = (60 - table["age"]).clip(0, table["time"])
    np.testing.assert_allclose(
        found["time at risk"], [before.sum(), (table["time"] - before).sum()]
    )
    assert found["events"].iloc[0] == table["died"][table["age"] + table["time"] <= 60].sum()
    assert found["n"].iloc[0] == (table["age"] < 60).sum()


def test_frequencies_count_and_sampling_weights_do_not(quick):
    data = {"dose": [0, 0, 1, 1, 2, 2], "ill": [0, 1] * 3, "w": [9, 1, 7, 3, 4, 6]}
    counted = quick("ill ~ mono(dose)", data, frequency="w").table()
    assert (list(counted["n"]), list(counted["events"])) == ([10] * 3, [1, 3, 6])
    weighted = quick("ill ~ mono(dose)", pd.concat([pd.DataFrame(data)] * 5), sampling_weights="w")
    assert list(weighted.table()["events"]) == [5] * 3
    np.testing.assert_allclose(weighted.fitted_table()["observed"], [0.1, 0.3, 0.6], rtol=1e-6)


def test_observed_risks_have_wilsons_interval_and_pearsons_residual(quick):
    data = {"dose": [0, 1, 3], "cases": [0, 7, 20], "n": [20] * 3}
    fit = quick("prop(cases, n) ~ mono(dose)", data)
    found, risks = fit.fitted_table(), fit.predict().mean(("chain", "draw")).to_numpy()
    limits = [stats.binomtest(k, 20).proportion_ci(method="wilson") for k in data["cases"]]
    np.testing.assert_allclose(found[["lower", "upper"]], limits, atol=1e-12)
    pearson = (data["cases"] - 20 * risks) / np.sqrt(20 * risks * (1 - risks))
    np.testing.assert_allclose(found["residual"], pearson)


def test_observed_rates_have_the_exact_interval(quick, table):
    found = quick("deaths ~ mono(band) + offset(log(years))", likelihood="poisson").fitted_table()
    events, years = found["events"], found["time at risk"]
    np.testing.assert_allclose(stats.poisson.cdf(events, found["upper"] * years), 0.025)
    np.testing.assert_allclose(stats.poisson.sf(events - 1, found["lower"] * years), 0.025)


def test_summaries_and_raw_rows_give_the_same_observed_means(quick, table):
    groups = table.groupby("band")["level"].agg(m="mean", s="std", k="size").loc[BANDS]
    limits = stats.t.interval(0.95, groups["k"] - 1, groups["m"], groups["s"] / groups["k"] ** 0.5)
    for fit in (
        quick("level ~ mono(band)", likelihood="gaussian"),
        quick("means(m, s, k) ~ mono(band)", groups.reset_index()),
    ):
        np.testing.assert_allclose(fit.table()[["mean", "SD", "n"]], groups)
        np.testing.assert_allclose(fit.fitted_table()[["lower", "upper"]].T, limits)


def test_litters_widen_the_interval(quick):
    rng = np.random.default_rng(0)
    data = {"dose": np.repeat([0, 1], 200), "n": 11, "y": rng.binomial(11, rng.beta(2, 2, 400))}
    found = quick("prop(y, n) ~ mono(dose)", pd.DataFrame(data)).fitted_table()
    error = np.sqrt(0.25 * (1 + 10 / 5) / 2200)  # the correlation within a litter is 1 / 5
    np.testing.assert_allclose(found["upper"] - found["lower"], 2 * 1.96 * error, rtol=0.1)


def test_labels_stay_text_in_every_format(quick, table):
    names = dict(zip(BANDS, ["=1+1", "<b>", r"\input{x}", "[5%_]"], strict=True))
    found = quick("ill ~ `@g`", table.assign(**{"@g": table["band"].map(names)})).table().round(2)
    read = pd.read_csv(io.StringIO(found.to_csv()))
    assert "'=1+1" in list(read["'@g"])
    assert "&lt;b&gt;" in found.to_html()
    for latex in (found.to_latex(), found.formatted().to_latex()):
        for escaped in (r"\textless{}b", r"\textbackslash{}input\{x\}", r"{[}5\%\_{]}"):
            assert escaped in latex


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"breaks": [5, 2]}, "low to high"),
        ({"breaks": [50]}, "No break lies within"),
        ({"breaks": 4}, "must be a list"),
        ({"reference": 99}, "was fitted from"),
        ({"column": "dosse"}, "Did you mean"),
    ],
)
def test_mistakes_are_named(cohort, options, words):
    with pytest.raises(InputError, match=words):
        cohort.table(**options)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.repeat([0, 10, 100], 20), 0),
        (np.repeat([5, 10, 100], 20), 5),
        (np.r_[np.zeros(30), np.linspace(1, 50, 170)], 0),
        (np.r_[0, np.linspace(20, 30, 200)], 25),
        (np.r_[9.2, np.linspace(20, 30, 200)], 25),
    ],
)
@pytest.mark.parametrize("axis", ["x", "dec(x)"])
def test_the_reference_is_the_control_group_or_the_median(values, expected, axis):
    data = {"x": values, "y": np.arange(len(values)) % 2}
    model = monoreg.prepare(f"y ~ mono({axis})", data).model
    assert usual_reference(model, "x") == pytest.approx(expected, abs=0.11)


def test_counts_reach_arviz_as_integers(quick, counts, table):
    data = counts.thinned(40).to_arviz(posterior_predictive=True)
    assert data["observed_data"]["y"].dtype == data["posterior_predictive"]["y"].dtype == np.int64
    whole = quick("level ~ mono(dose)", table.round(), likelihood="gaussian")
    assert whole.tree["observed_data"]["y"].dtype == float
