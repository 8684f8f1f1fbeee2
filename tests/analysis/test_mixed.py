"""Questions about random effects, smooths and times=."""

import json

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

import monoreg
from monoreg import InputError, summarize
from monoreg.analysis.summary import summary_dict
from monoreg.cli import main
from monoreg.likelihoods import Hazard
from monoreg.survival.hazards import cumulative_hazard
from tests.analysis.handmade import ThreeGrades, handmade, study
from tests.analysis.test_doses import first_past
from tests.analysis.test_plugin_questions import Probit, Weibull

NORMALS = np.linspace(-9, 9, 1801)
CHANCES = norm.pdf(NORMALS) / norm.pdf(NORMALS).sum()
FEW = {"shape": (2, 8)}


def typical(fit):
    """The same fit with no random effects."""
    samples = fit.samples
    spreads = tuple(each * 1e-12 for each in samples.spreads)
    effects = tuple(0 * each for each in samples.effects)
    return evolve(fit, samples=evolve(samples, effects=effects, spreads=spreads))


@pytest.mark.parametrize("sd", [0.3, 2, 12])
@pytest.mark.parametrize(
    ("outcome", "likelihood", "mean"),
    [("ill", None, expit), ("ill", Probit(), norm.cdf), ("z", "gaussian", np.positive)],
)
def test_standardize_averages_over_the_law_of_slopes_and_crossed_effects(
    outcome, likelihood, mean, sd
):
    formula = f"{outcome} ~ mono(dose) + (1 + dose | centre) + (1 | rater)"
    fit = handmade(formula, likelihood=likelihood, intercept=-6, sd=sd, **FEW)
    sds, correlation = fit.posterior["sd"], fit.posterior["correlation"].squeeze(drop=True)
    level, slope, rater = (sds.sel(effect=name) for name in ("centre", "centre:dose", "rater"))
    total = np.sqrt(level**2 + (7 * slope) ** 2 + 14 * correlation * level * slope + rater**2)
    eta = typical(fit).predict({"dose": [7], "centre": "p", "rater": 0}, scale="link")
    expected = mean(eta.to_numpy() + total.to_numpy()[..., None] * NORMALS) @ CHANCES
    answer = fit.standardize({"dose": 7})
    assert_allclose(answer.squeeze(), expected, rtol=2e-4)
    assert "averaged over the law of centre and rater effects" in str(summarize(answer))


def test_rates_and_categories_are_averaged():
    fit = handmade("cases ~ mono(dose) + (1 | centre)", likelihood="poisson", sd=3)
    factor = np.exp(fit.posterior["sd"].to_numpy() ** 2 / 2)
    assert_allclose(fit.standardize({"dose": 5}), factor * typical(fit).standardize({"dose": 5}))
    fit = handmade("stage ~ (1 | centre)", likelihood=ThreeGrades(), sd=3)
    eta = fit.samples.coefficients + fit.posterior["sd"].to_numpy() * NORMALS
    assert_allclose(fit.standardize().sel(category="severe"), expit(eta - 1) @ CHANCES, rtol=1e-4)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("mono(dose)", {}),
        ("mono(clock(age))", {"prior": "changepoints"}),
        ("z", {"likelihood": Weibull()}),
    ],
)
def test_risks_are_averaged_over_frailties(right, options):
    fit = handmade(
        f"Surv(years, ill) ~ {right} + (1 | centre)", intercept=-4, sd=3, **FEW, **options
    )
    sd = fit.posterior["sd"].to_numpy()
    expected = -cumulative_hazard(typical(fit), fit.model.design, 0, 2).reshape(2, 8, -1, 1)
    risks = -np.expm1(expected * np.exp(sd[..., None] * NORMALS)) @ CHANCES
    assert_allclose(fit.standardize(horizon=2), risks.mean(axis=-1), rtol=1e-4)
    hazards = typical(fit).standardize(at_time=2) * np.exp(sd[..., 0] ** 2 / 2)
    assert_allclose(fit.standardize(at_time=2), hazards, rtol=2e-3)


@pytest.mark.filterwarnings("ignore::monoreg.ConvergenceWarning")
def test_competing_frailties_are_independent():
    options = {"likelihood": Hazard("constant"), "intercept": -3, "sd": 2, "shape": (1, 4)}
    fits = [handmade(f"Surv(years, ill == {y}) ~ (1 | centre)", **options) for y in (1, 0)]
    own, other = (
        np.exp(fit.samples.coefficients + fit.posterior["sd"].to_numpy() * NORMALS[::10])
        for fit in fits
    )
    total, chances = own[..., None] + other[..., None, :], CHANCES[::10] / CHANCES[::10].sum()
    expected = own[..., None] / total * -np.expm1(-5 * total) @ chances @ chances
    assert_allclose(fits[0].standardize(horizon=5, competing=fits[1]), expected, rtol=1e-4)


def test_a_contrast_is_within_a_group_and_a_dose_is_averaged():
    fit, grid = handmade("ill ~ mono(dose) + (1 + dose | centre)", sd=2), np.linspace(0, 10, 801)
    assert_allclose(fit.contrast("dose"), typical(fit).contrast("dose"))
    assert "within a typical centre" in fit.contrast("dose").attrs["long_name"]
    slope = fit.effects()["effect_centre_dose"].sel(centre="q")
    in_q = fit.contrast("dose", 6, 2, given={"centre": "q"})
    assert_allclose(in_q, fit.contrast("dose", 6, 2) * np.exp(4 * slope), rtol=1e-5)
    assert "centre's own effect" in in_q.attrs["long_name"]
    risks = fit.standardize({"dose": grid})
    expected = first_past(risks, grid, risks[..., 0] + 0.1)
    assert_allclose(fit.benchmark_dose(added_risk=0.1), expected, atol=0.02)


def test_a_named_group_has_its_own_effect():
    fit = handmade("ill ~ mono(dose) + (1 | centre/rater)", study(120))
    table = fit.model.data.assign(centre="q", rater=1)
    assert_allclose(
        fit.standardize({"centre": "q", "rater": 1}).squeeze(), fit.predict(table).mean("obs")
    )
    partly = fit.predict(table.drop(columns="rater"), unseen="average").mean("obs")
    assert_allclose(fit.standardize({"centre": "q"}).squeeze(), partly)
    with pytest.raises(InputError, match="only with 'centre'"):
        fit.standardize({"rater": 1})
    trend = handmade("ill ~ rater + (1 | rater)")
    assert_allclose(trend.contrast("rater", 2.5), typical(trend).contrast("rater", 2.5))


def test_an_unseen_group_is_drawn_only_when_asked():
    fit = handmade("ill ~ mono(dose) + (1 | centre)", shape=(2, 500))
    new = pd.DataFrame({"dose": 0, "centre": ["p", "new", "other", *["new"] * 2500]})
    for table in (new, new[["dose"]]):
        with pytest.raises(InputError, match='unseen="draw"'):
            fit.predict(table)
    eta = fit.predict(new, scale="link", unseen="draw") - fit.samples.coefficients
    assert_allclose(eta[..., 0], fit.effects()["effect_centre"].sel(centre="p"), atol=1e-6)
    assert_allclose(eta[..., 1], eta[..., -1])
    normals = (eta[..., 1:3] / fit.posterior["sd"].to_numpy()).to_numpy().reshape(-1, 2)
    assert_allclose(np.cov(normals.T), np.eye(2), atol=0.12)
    averaged = fit.predict(new[:2], unseen="average")
    assert_allclose(averaged[..., 0], fit.predict(new[:1]).squeeze())
    assert_allclose(averaged[..., 1], fit.standardize({"dose": 0}).squeeze())


@pytest.mark.parametrize("term", ["s(age)", "s(age, period=12)", "s(age, by=sex)", "bs(age, df=5)"])
def test_contrasts_and_plots_of_smooths(term):
    fit = handmade(f"ill ~ mono(dose) + z + {term} + (1 | centre)", **FEW)
    old, young = (fit.predict(study().assign(age=age, sex="M"), scale="link") for age in (70, 51))
    ratio = fit.contrast("age", 70, 51)
    ratio = ratio.sel(sex="M") if "by" in term else ratio
    assert_allclose(ratio.squeeze(), np.exp(old - young).mean("obs"), rtol=1e-6)
    line = fit.plot("age", reference=51).axes[0].lines[-1]
    drawn = np.interp(70, *line.get_data())
    assert drawn == pytest.approx(ratio.median().item(), rel=0.05)
    assert len(fit.plot().axes) == (1 if term.startswith("bs") else 2)


def test_a_smooth_of_dates():
    days = pd.date_range("2020-01-01", periods=60, freq="3D").strftime("%Y-%m-%d")
    fit = handmade("ill ~ s(day)", study().assign(day=days), **FEW)
    assert fit.contrast("day").attrs["reference"] == "2020-01-01"
    assert "2020-06-26" in str(fit)
    assert fit.plot().axes[0].lines[0].get_xdata()[0] == 18262


def test_a_function_times_a_column():
    fit = handmade("ill ~ mono(dose) + mono(dose, times=z)")

    def link(**values):
        return fit.predict(values, scale="link").squeeze()

    expected = link(dose=[8], z=[-2]) - link(dose=[0], z=[-2])
    assert_allclose(np.log(fit.contrast("dose", 8, given={"z": -2})).squeeze(), expected)
    along = np.log(fit.contrast("z", 1, 0, along={"dose": [3, 8]}))
    assert_allclose(along.sel(dose=8).squeeze(), link(dose=[8], z=[1]) - link(dose=[8], z=[0]))
    flat = [
        np.ptp(each.values.reshape(100, -1)[:, 1:2] * [0, 1], axis=1) == 0
        for each in fit.samples.functions
    ]
    assert fit.trend("dose", times="z").prob_flat == flat[1].mean()
    assert (
        fit.trend("dose").prob_flat
        == (flat[0] & flat[1]).mean()
        == np.isinf(fit.threshold(ratio=1)).mean()
    )
    assert "z at dose = 0" in str(fit)
    assert "Effect of z" in str(fit)
    assert len(fit.plot().axes) == 2


def test_the_summary_and_report_show_every_term(tmp_path):
    fit = handmade("cases ~ mono(dose) + s(age) + (1 + z | centre)", likelihood="poisson", **FEW)
    summary = json.loads(json.dumps(summary_dict(fit)))
    assert summary["groups"] == {"centre": 6}
    assert [curve["axis"] for curve in summary["curves"]] == ["dose", "age"]
    assert summary["sds"][1]["median"] == pytest.approx(fit.posterior["sd"][..., 1].median().item())
    fit.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text()
    for words in ("SD of centre:z", "Correlation of centre, centre:z", "within a typical group"):
        assert words in page
        assert words in " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("part", "number", "blamed"),
    [("spreads", 0, "the SD of centre"), ("effects", 1, "s(age) at point"), ("effects", 0, None)],
)
def test_convergence_watches_sds_and_smooths_but_not_groups(part, number, blamed):
    fit = handmade("ill ~ s(age) + (1 | centre)", shape=(4, 500))
    getattr(fit.samples, part)[number][0] += 1
    assert blamed in fit.diagnostics.problems[0] if blamed else fit.diagnostics.converged


def test_the_command_line(tmp_path):
    formula, saved = "ill ~ mono(dose, times=z) + (1 | centre)", tmp_path / "fit.nc"
    monoreg.fit(formula, study(), chains=1, draws=20, seed=1).save(saved)
    (new := tmp_path / "new.csv").write_text("dose,z,centre\n1,0,far\n")

    def run(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments), "--json"])

    [answer] = json.loads(run("show", saved, "--contrast", "z=1", "--along", "dose=2,8").stdout)[
        "answers"
    ]
    assert [row["dose"] for row in answer["rows"]] == [2, 8]
    assert "within one centre" in answer["title"]
    assert "unseen" in run("predict", saved, new).stderr
    assert (
        "averaged"
        in json.loads(run("predict", saved, new, "--unseen", "average").stdout)["caption"]
    )


def test_the_direction_check_allows_for_clusters():
    def is_flagged(slope, sd, seed):
        rng, group = np.random.default_rng(seed), np.arange(1200) // 30
        x = rng.random(40)[group]
        y = rng.poisson(np.exp(1 + slope * x + rng.normal(0, sd, 40)[group]))
        data, options = {"x": x, "g": group, "y": y}, {"chains": 1, "draws": 100, "seed": 1}
        fit = monoreg.fit("y ~ mono(x) + (1 | g)", data, likelihood="poisson", **options)
        return any(each.kind in ("direction", "overdispersion") for each in fit.check().findings)

    assert not any(is_flagged(0, 0.7, seed) for seed in range(6))
    assert is_flagged(-2, 0.3, 0)
