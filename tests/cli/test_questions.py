"""Each question's options reach the library, which then gives the same answer."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import monoreg
from monoreg import summarize
from monoreg.cli import main

MODELS = {
    "risk": ("ill ~ mono(dose, by=sex) + age", None),
    "mean": ("level ~ mono(dose) + age", "gaussian"),
    "death": ("Surv(time, died) ~ mono(dose) + age", None),
    "other": ("Surv(time, left) ~ mono(dose) + age", None),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rng, n, folder = np.random.default_rng(0), 300, tmp_path_factory.mktemp("questions")
    dose, age = rng.choice([0.0, 1, 2, 4], n), rng.integers(40, 80, n)
    eta = 0.6 * dose + 0.02 * (age - 60)
    time, leaving = rng.exponential(10 * np.exp(-eta)), rng.exponential(10, n)
    table = pd.DataFrame({"dose": dose, "age": age, "sex": rng.choice(["F", "M"], n)}).assign(
        ill=(rng.logistic(eta) > 1) + 0,
        level=rng.normal(3 + eta),
        time=np.minimum(time, leaving),
        died=(time < leaving) + 0,
        left=(time >= leaving) + 0,
    )
    table.to_csv(folder / "all.csv", index=False)
    (old := table.query("age > 70")).to_csv(folder / "old.csv", index=False)
    fits = {}
    for name, (formula, likelihood) in MODELS.items():
        fits[name] = monoreg.fit(formula, table, likelihood=likelihood, chains=2, draws=50, seed=1)
        fits[name].save(folder / f"{name}.nc")
    return SimpleNamespace(folder=folder, old=old, **fits)


@pytest.fixture
def run(saved, monkeypatch):
    monkeypatch.chdir(saved.folder)
    return lambda words: CliRunner().invoke(main, words.split(), catch_exceptions=False)


ASKED = {
    "risk.nc --standardize dose=0,4 --population old.csv": lambda s: s.risk.standardize(
        {"dose": [0, 4]}, population=s.old
    ),
    "risk.nc --attributable dose --population old.csv": lambda s: s.risk.attributable(
        "dose", population=s.old
    ),
    "risk.nc --attributable dose --case-control --reference 1": lambda s: s.risk.attributable(
        "dose", reference=1, case_control=True
    ),
    "risk.nc --contrast dose=4 --given sex=M": lambda s: s.risk.contrast(
        "dose", [4], given={"sex": "M"}
    ),
    "risk.nc --contrast sex --along dose=0,4": lambda s: s.risk.contrast(
        "sex", along={"dose": [0, 4]}
    ),
    "risk.nc --benchmark-dose dose --added-risk 0.2": lambda s: s.risk.benchmark_dose(
        "dose", added_risk=0.2
    ),
    "risk.nc --benchmark-dose dose --risk 0.4": lambda s: s.risk.benchmark_dose("dose", risk=0.4),
    "mean.nc --benchmark-dose dose --sd 1": lambda s: s.mean.benchmark_dose("dose", sd=1),
    "mean.nc --benchmark-dose dose --relative-rise 0.2": lambda s: s.mean.benchmark_dose(
        "dose", relative_rise=0.2
    ),
    "mean.nc --effective-dose dose --fraction 0.3": lambda s: s.mean.effective_dose(
        "dose", fraction=0.3
    ),
    "mean.nc --threshold dose --difference 1": lambda s: s.mean.threshold("dose", difference=1),
    "death.nc --contrast dose=4 --at-time 1": lambda s: s.death.contrast("dose", [4], at_time=1),
    "death.nc --standardize dose=1 --horizon 2 --start 1 --competing other.nc": (
        lambda s: s.death.standardize({"dose": [1]}, horizon=2, start=1, competing=s.other)
    ),
    "death.nc --risk-curve 1,2 --standardize dose=0,4 --population old.csv": (
        lambda s: s.death.risk_curve({"dose": [0, 4]}, [1, 2], population=s.old)
    ),
    "death.nc --risk-curve 1,2 --attributable dose --horizon 3": lambda s: s.death.attributable(
        "dose", horizon=3
    ),
}


@pytest.mark.parametrize("words", ASKED)
def test_an_answer_is_the_librarys(saved, run, words):
    rows = json.loads(run(f"show {words} --level 0.8 --json").stdout)["answers"][-1]["rows"]
    expected = summarize(ASKED[words](saved), 0.8)
    np.testing.assert_allclose(pd.DataFrame(rows)["lower"].astype(float), expected["lower"])


def test_tests_and_tables_are_the_librarys(saved, run):
    words = "--trend dose --p-value --interaction --table dose --given age=50 --fitted-table dose"
    answers = json.loads(run(f"show risk.nc {words} --json").stdout)["answers"]
    trend, interaction, table, fitted = (pd.DataFrame(each["rows"]) for each in answers)
    fit = saved.risk
    np.testing.assert_allclose(trend["p_value"], np.ravel(fit.trend("dose").p_value))
    assert len(interaction) == len(fit.interaction().table())
    np.testing.assert_allclose(table["upper"], fit.table("dose", given={"age": 50})["upper"])
    np.testing.assert_allclose(fitted["fitted"], fit.fitted_table("dose")["fitted"])


@pytest.mark.parametrize(
    "words",
    [
        "death.nc --plot-kind risk --plot-axis dose --competing other.nc --level 0.5",
        "death.nc --horizon 2 --start 1",
        "death.nc --plot-kind rise",
        "risk.nc --plot-kind trace",
        "risk.nc --benchmark-dose dose --reference 1 --population old.csv",
    ],
)
def test_pictures_follow_their_options(saved, run, words, tmp_path):
    result = run(f"show {words} --plot {tmp_path / 'plot.svg'}")
    assert "Error" not in result.stderr
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_predict_takes_a_scenario(saved, run):
    printed = run("predict death.nc old.csv --horizon 2 --start 1 --competing other.nc").stdout
    expected = saved.death.predict_table(saved.old, horizon=2, start=1, competing=saved.other)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(printed))["mean"], expected["mean"])


def test_each_keeps_every_answer_about_one_column(run):
    fit = "fit all.csv ill~mono(dose) --each sex --draws 20 --seed 1 --jobs 1"
    both, first, second = (
        pd.read_csv(io.StringIO(run(f"{fit} {words}").stdout))
        for words in (
            "--contrast dose=1 --contrast dose=4",
            "--contrast dose=1",
            "--contrast dose=4",
        )
    )
    found = both.filter(like="median").to_numpy()
    np.testing.assert_array_equal(found, pd.concat([first, second], axis=1).filter(like="median"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--risk-curve 1,2 --horizon 3", "leave out --horizon"),
        ("--risk-curve 1,2 --standardize dose=0 --at-time 3", "leave out --at-time"),
        ("--risk-curve 1,soon", "takes times"),
        ("--standardize dose=0 --standardize dose=1 --horizon 1", "names 'dose' twice"),
        ("--contrast dose --given age=50 --given age=60", "names 'age' twice"),
        ("--contrast dose --reference dose=0 --reference dose=1", "names 'dose' twice"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(run, words, message):
    result = run(f"show death.nc {words}")
    assert result.exit_code == 2
    assert message in result.stderr
