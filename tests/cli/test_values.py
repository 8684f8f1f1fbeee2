"""No value changes between a file and a command's output."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import monoreg
from monoreg.cli import main


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def data():
    rng, code = np.random.default_rng(1), np.resize(["250.1", "250.10", "401.9"], 300)
    y = 5 * (code == "250.10") + rng.normal(size=300)
    return pd.DataFrame({"x": np.linspace(0, 1, 300), "code": code, "y": y})


@pytest.fixture(scope="module")
def saved(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("values") / "fit.nc"
    monoreg.fit("y ~ mono(x) + C(code)", data, likelihood="gaussian", seed=1).save(path)
    return path


def test_predict_copies_every_cell(saved, tmp_path):
    rows = [
        ["id", "X", "code", "note", "cost", "when"],
        ["9007199254740995", "0.50", "250.10", " NA ", "1,250", "1E5"],
        ["", ".5", "250.1", "N/A", "3.10", "+2"],
    ]
    new, out = tmp_path / "new.csv", tmp_path / "out.csv"
    with new.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    run("predict", saved, new, "--out", out)
    with out.open(newline="") as file:
        assert [row[:6] for row in csv.reader(file)] == rows
    np.testing.assert_allclose(pd.read_csv(out)["median"], [5, 0], atol=0.4)
    answer = json.loads(run("predict", saved, new, "--json"))
    assert answer["converged"] is True
    first = answer["rows"][0]
    assert [first[name] for name in ("id", "x", "code", "when")] == [
        rows[1][0],
        0.5,
        "250.10",
        "1E5",
    ]


def test_predict_says_when_it_uses_fewer_draws(saved, data, tmp_path, monkeypatch):
    monkeypatch.setattr("monoreg.analysis.prediction._MOST_VALUES", 200)
    data.to_csv(new := tmp_path / "new.csv", index=False)
    command = ["predict", str(saved), str(new)]
    assert "400 representative draws" in CliRunner().invoke(main, command).stderr
    assert not CliRunner().invoke(main, [*command, "--draws", "50"]).stderr


def test_where_tells_codes_apart_and_meets_single_precision(saved, tmp_path):
    new = pd.DataFrame({"x": np.float32([0.3, 0.7]), "code": "401.9", "other": ["1.1", "1.10"]})
    new.to_parquet(tmp_path / "new.parquet")
    new.to_csv(tmp_path / "new.csv", index=False)
    for name in ("new.parquet", "new.csv"):
        for where in ("x <= 0.3", "x=0.3", "other=1.1", "other != '1.10'"):
            _, row = run("predict", saved, tmp_path / name, "--where", where).splitlines()
            assert row.startswith("0.3,401.9,1.1,")


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_fit_keeps_codes_apart(data, tmp_path, name):
    path, out = tmp_path / name, tmp_path / "fit.nc"
    (data.to_csv if name.endswith("csv") else data.to_excel)(path, index=False)
    run("fit", path, "y ~ mono(x) + C(code)", "--likelihood=gaussian", "--seed=1", "--out", out)
    names = monoreg.load(out).model.coefficient_names
    assert names == ("C(code)[T.250.10]", "C(code)[T.401.9]")
    table = pd.read_csv(io.StringIO(run("predict", out, path)), dtype={"code": str})
    np.testing.assert_allclose(table["median"], 5 * (table.code == "250.10"), atol=0.5)
