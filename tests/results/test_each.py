import io

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import monoreg
from monoreg import InputError
from monoreg.analysis.discoveries import false_discovery_rates
from monoreg.cli import main

FORMULA, OPTIONS = "y ~ mono(either(dose))", {"likelihood": "gaussian", "seed": 1, "n_jobs": 1}


@pytest.fixture(scope="module")
def genes():
    rng, dose = np.random.default_rng(1), np.repeat([0, 1, 2, 4], 5)
    slopes = {"up": 2, "=down": -2, "flat": 0, "empty": np.nan, None: 1}
    rows = [(name, x, slope * x + rng.normal()) for name, slope in slopes.items() for x in dose]
    return pd.DataFrame(rows, columns=["gene", "dose", "y"])


def fit_each(*arguments, **options):
    with pytest.warns(UserWarning, match="endpoints failed"):
        return monoreg.fit_each(FORMULA, *arguments, **OPTIONS | options)


def test_each_endpoint_has_a_row_and_failures_are_listed(genes):
    found = fit_each(genes, "gene", {"top": lambda fit: fit.contrast("dose", 4, 0)})
    assert list(found.index[:4]) == ["up", "=down", "flat", "empty"]
    assert list(found["fdr"][:3] < 0.01) == [True, True, False]
    assert list(found["prob_rising"][:2].round()) == [1, 0]
    np.testing.assert_allclose(found["top_4"][:3], [8, -8, 0], atol=1.5)
    assert list(found["error"].notna()) == [False] * 3 + [True] * 2
    assert "no 'gene'" in found["error"].iloc[4]
    assert "'=down" in found.to_csv()


def test_a_failed_question_costs_nothing_else(genes):
    questions = {"bad": lambda fit: 1 / 0, "rows": lambda fit: len(fit.model.data)}
    [row] = fit_each(genes[:20], "gene", questions).to_dict("records")
    assert row["error"].startswith("ZeroDivisionError")
    assert (row["rows_"], row["prob_flat"] < 0.01) == (20, True)


def test_a_row_depends_on_neither_the_workers_nor_the_other_endpoints(genes):
    alone = monoreg.fit_each(FORMULA, genes[40:60], "gene", **OPTIONS)
    with joblib.parallel_config(backend="threading"):
        among = fit_each(genes, "gene", n_jobs=2)
    assert among.loc["flat", "prob_flat"] == alone.loc["flat", "prob_flat"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "gen"}, "Did you mean 'gene'"),
        ({"by": "dose"}, "constant within"),
        ({"by": "gene", "ask": "trend"}, "function of a fit"),
        ({"by": "gene", "likelihod": "x"}, "Did you mean 'likelihood'"),
    ],
)
def test_a_shared_mistake_is_refused_once(genes, options, words):
    with pytest.raises(InputError, match=words):
        monoreg.fit_each(FORMULA, genes, **options)


def test_the_command_line(genes, tmp_path):
    genes[:80].to_csv(path := tmp_path / "genes.csv", index=False)
    options = [
        "--each",
        "gene",
        "--likelihood",
        "gaussian",
        "--seed",
        "1",
        "--jobs",
        "1",
        "--contrast",
        "dose=4",
    ]
    ran = CliRunner().invoke(main, ["fit", str(path), FORMULA, *options], catch_exceptions=False)
    found = pd.read_csv(io.StringIO(ran.stdout), index_col="gene")
    assert (ran.exit_code, len(found)) == (4, 4)
    assert found.loc["'=down", "contrast_4_upper"] < -5
    assert "1 failed" in ran.stderr


@pytest.mark.parametrize("share", [0.5, 0.9, 1.0])
def test_the_false_discovery_rate_holds_whatever_the_share_of_nulls(share):
    rng, proportions, found = np.random.default_rng(0), [], 0
    for _ in range(200):
        is_null = rng.random(500) < share
        z = rng.normal(0, np.where(is_null, 1, 10**0.5))
        rates, _ = false_discovery_rates(np.log10(np.exp(0.45 * z**2) / 10**0.5))
        proportions.append((is_null & (rates < 0.1)).sum() / max((rates < 0.1).sum(), 1))
        found += (~is_null & (rates < 0.1)).sum()
    assert np.mean(proportions) < 0.1
    assert found >= 0.25 * 200 * 500 * (1 - share)


@pytest.mark.parametrize("gene", ["up", "=down"])
def test_doses_along_either_follow_the_direction_of_the_data(genes, gene):
    rows, stated = genes[genes["gene"] == gene], "dose" if gene == "up" else "dec(dose)"
    either, known = (
        monoreg.fit(formula, rows, **OPTIONS) for formula in (FORMULA, f"y ~ mono({stated})")
    )
    for ask in (
        lambda fit: fit.benchmark_dose(sd=2),
        lambda fit: fit.effective_dose(),
        lambda fit: fit.threshold(difference=3 if gene == "up" else -3),
    ):
        np.testing.assert_allclose(
            *(ask(fit).quantile([0.1, 0.5]) for fit in (either, known)), rtol=0.15
        )


def test_a_bound_that_leaves_doubt_is_estimated(genes, monkeypatch):
    bounded = monoreg.fit_each(FORMULA, genes[:20], "gene", **OPTIONS).loc["up"]
    monkeypatch.setattr("monoreg.api.each._DOUBTFUL_RATE", 0.0)
    estimated = monoreg.fit_each(FORMULA, genes[:20], "gene", **OPTIONS).loc["up"]
    assert (bounded["is_bound"], estimated["is_bound"]) == (True, False)
    assert estimated["log10_bayes_factor"] > bounded["log10_bayes_factor"] + 1


def test_the_direction_is_that_of_the_axis_that_may_take_either():
    rng = np.random.default_rng(0)
    dose, age = rng.uniform(size=(2, 100))
    data = {"gene": ["a"] * 100, "dose": dose, "age": age, "y": rng.normal(5 * (age - dose))}
    formula = "y ~ mono(age) + mono(either(dose))"
    table = monoreg.fit_each(formula, data, "gene", likelihood="gaussian", seed=1, n_jobs=1)
    assert table["prob_rising"].item() < 0.01
