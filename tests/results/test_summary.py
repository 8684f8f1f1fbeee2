import json
import re

import numpy as np
import pandas as pd
import pytest

import monoreg
from monoreg.analysis.summary import summary_dict
from monoreg.analysis.summary.sections import number


def test_the_figures_are_the_answers_to_the_questions(counts):
    summary = summary_dict(counts)
    [curve] = summary["curves"]
    at = [row["value"] for row in curve["rows"]]
    answers = {
        "mean": counts.standardize({"dose": at}),
        "effect": counts.contrast("dose", at, curve["reference"]),
    }
    assert curve["reference"] == pytest.approx(counts.model.data["dose"].median(), abs=0.5)
    for name, answer in answers.items():
        shown = pd.DataFrame([row[name] for row in curve["rows"]])
        spread = answer.std(("chain", "draw")).values[:, None]
        assert (abs(shown.values - monoreg.summarize(answer).values) <= 0.3 * spread).all()
    assert summary["trend"][0]["bayes_factor"] == counts.trend().bayes_factor
    age = counts.posterior["beta"].sel(coef="age")
    assert summary["coefficients"][0]["upper"] == pytest.approx(float(age.quantile(0.975)))
    [printed] = [line.split() for line in str(counts).splitlines() if line.startswith("  age")]
    assert float(printed[1]) == pytest.approx(float(age.median()), rel=0.005)
    assert float(printed[6]) == pytest.approx(np.exp(float(age.median())), rel=0.005)


def test_no_flat_draw_gives_a_bound_and_an_estimated_factor(counts):
    assert re.search(r"dose +< 0\.000\d+ +0\.500 +10\^\(4\d\.\d\d \+- 0\.\d\d\)\n", str(counts))
    assert "NOT CONVERGED" not in str(counts)


def test_rows_the_event_and_the_order_of_bands_are_stated(quick, table):
    text = str(quick("ill ~ mono(band)", table.assign(ill=table["ill"].mask(table["dose"] > 9))))
    dropped = (table["dose"] > 9).sum()
    assert f"{400 - dropped} used, {dropped} dropped" in text
    assert "the event is ill = yes" in text
    assert "0-39g/day < 40-79 < 80-119 < 120+" in text
    assert text.startswith("NOT CONVERGED")


def test_a_hazard_gets_net_risks_and_a_clock_its_range(quick):
    text = str(quick("Surv(time, died == 0) ~ mono(dose)"))
    assert "the event is died == 0" in text
    assert "net risk by time" in text
    clocked = quick("Surv(time, died) ~ mono(clock(age))")
    low, high = summary_dict(clocked)["terms"][0]["axes"][0]["range"]
    assert low <= clocked.model.data["age"].min() < clocked.model.data["age"].max() < high
    assert f"a clock, from {low:.4g} to {high:.4g}" in str(clocked)


def test_findings_are_printed(quick, table):
    fit = quick(
        "deaths ~ mono(dose)", table.assign(deaths=5 * table["deaths"]), likelihood="poisson"
    )
    finding = fit.check().findings[-1]
    assert finding.message in " ".join(str(fit).split())


def test_labels_cannot_steer_a_terminal(awkward):
    text = str(awkward)
    assert all(line.isprintable() for line in text.split("\n"))
    assert r"_\x1b[31mé\nx" in text


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("ill ~ mono(dose, dec(age), by=sex)", {}),
        ("level ~ mono(free(dose)) + mono(band)", {"likelihood": "gaussian"}),
        ("deaths ~ mono(dose) + age", {"likelihood": "poisson", "prior_only": True}),
        ("ill ~ 1", {}),
        ("ill ~ mono(dose)", {"chains": 1, "draws": 1}),
    ],
)
def test_any_model_has_a_summary_in_strict_json(quick, formula, options):
    fit = quick(formula, **options)
    summary = json.loads(json.dumps(summary_dict(fit), allow_nan=False))
    assert len(summary["curves"]) == sum(len(term.axes) for term in fit.model.terms)
    assert ("PRIOR ONLY" in str(fit)) == ("prior_only" in options)
    assert "nan" not in str(fit)


def test_many_levels_are_summarised_in_a_page(quick, table):
    data = table.assign(g=np.arange(len(table)) % 40)
    fit = quick("deaths ~ mono(dose, by=g) + age", data, likelihood="poisson")
    summary, text = summary_dict(fit), str(fit)
    assert len(summary["curves"]) == len(summary["trend"]) == 40
    assert len(text.splitlines()) < 120
    assert "the strongest of 40 levels" in text
    assert "the first of 39 coefficients of C(g)" in text
    assert "\n  age " in text
    last = summary["curves"][-1]
    ratios = fit.contrast("dose", last["rows"][-1]["value"], last["reference"])
    medians = ratios.median(["chain", "draw"]).to_numpy().ravel()
    assert last["rows"][-1]["effect"]["median"] == pytest.approx(medians[-1])
    assert re.search(rf"{number(medians.min())} .* {number(medians.max())}\n  This is how", text)


def test_changing_the_dict_does_not_change_the_summary(counts):
    summary_dict(counts)["rows"]["used"] = -1
    assert summary_dict(counts)["rows"]["used"] == 400


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.9996, "1.00"), (-0.01234, "-0.0123"), (1234.5, "1,234"), (3e-9, "3e-09")],
)
def test_numbers(value, text):
    assert number(value) == text
