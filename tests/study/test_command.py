import json
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from distributed import LocalCluster

import monoreg
from monoreg import study
from monoreg.cli import main
from monoreg.intercepts import LogGamma
from monoreg.priors import Increments

REPRODUCTIONS = Path(__file__).parents[2] / "docs/reproductions"
SCENARIO = """
replicates = 3
[scenarios.c]
simulate = "curve"
family = "poisson"
formula = "y ~ mono(x)"
vary = { shape = ["flat", "step"], n = [30] }
"""
OUTSIDE = '[methods."=test"]\nfunction = "own.py:test"\np = 0.01\n'
OURS = """
[methods.ours]
prior = { name = "increments", prob_null = 0.3, slope = [1, 2] }
intercept = { name = "loggamma", shape = 1, rate = 2 }
draws = 50
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own = "from monoreg.study import Estimate\ndef test(data, task, p): return Estimate(p_flat=p)"
    Path("own.py").write_text(own)

    def run(design, *arguments):
        Path("a.toml").write_text(design)
        return CliRunner().invoke(main, ["study", "a.toml", "--jobs", "1", *arguments])

    return run


def test_a_study_is_run_written_and_shown_again(command):
    outputs = ["--out", "a.nc", "--csv", "a.csv", "--plot", "a.png"]
    first = command(SCENARIO + OUTSIDE + OURS, *outputs)
    assert first.exit_code == 0, first.output
    assert "c step n=30" in first.output
    assert CliRunner().invoke(main, ["study", "a.study"]).output == first.output
    xr.testing.assert_identical(xr.load_dataset("a.nc"), study.load("a.study"))
    table = pd.read_csv("a.csv", index_col=[0, 1])
    assert table.loc[("c flat n=30", "'=test"), "type_1_error"] == 1
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")

    options = study.read("a.toml")["methods"]["ours"].options
    assert repr(options["prior"]) == repr(Increments(prob_null=0.3, slope=(1, 2)))
    assert options["intercept"] == LogGamma(1, 2)


def test_resuming_takes_more_replicates_but_no_other_change(command):
    command(SCENARIO + OUTSIDE)
    rows = json.loads(command(SCENARIO + OUTSIDE, "--replicates", "5", "--json").output)["table"]
    assert [row["finished"] for row in rows] == [5, 5]
    changed = command(SCENARIO + OUTSIDE.replace("0.01", "0.02"))
    assert changed.exit_code == 2
    assert "What changed: methods['=test'].p." in changed.output


def test_a_scheduler_runs_functions_from_a_file_beside_the_design(command):
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as cluster:
        arguments = "--jobs", "-1", "--scheduler", cluster.scheduler_address
        outcome = command(SCENARIO + OUTSIDE, *arguments)
        assert cluster.workers[0].state.executed_count >= 6
    assert outcome.exit_code == 0, outcome.output
    assert study.load("a.study").power.max() == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates", "replicate", "Did you mean 'replicates'"),
        ("= 3", "= ", "line 2"),
        ("= 3", '= "many"', "replicates must be a whole number"),
        ("[scenarios.c]", "[scenarios]", "[scenarios.NAME]"),
        ('"curve"', '"curv"', "Did you mean 'curve'"),
        ('"step"', '"stp"', "Did you mean 'step'"),
        ('"step"', '"flat"', "Two scenarios"),
        ("n = [30]", "n = 30", "vary must hold lists"),
        ("n = [30]", "m = [30]", "'m'"),
        ("formula =", "formla =", "[scenarios.c]: It needs formula"),
        ("mono(x)", "mono(xx)", "Did you mean 'x'"),
        ("own.py", "other.py", "Cannot load other.py:test"),
        ("prob_null", "prob_nul", "[methods.ours]"),
        ("0.3", "3", "between 0 and 1"),
        ("draws", "draw", "Did you mean 'draws'"),
        ('"loggamma"', '"gamma"', "loggamma"),
    ],
)
def test_a_mistake_in_the_design_is_named(command, old, new, message):
    outcome = command((SCENARIO + OUTSIDE + OURS).replace(old, new))
    assert outcome.exit_code == 2
    assert message in outcome.output


@pytest.mark.parametrize("target", ["a.toml", "a.study"])
def test_no_output_replaces_the_design_or_the_replicates(command, target):
    assert command(SCENARIO + OUTSIDE, "--csv", target, "--force").exit_code == 2
    assert not Path("a.study").exists()


def test_dunsons_reproduction_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["dunson.py", str(tmp_path), "--replicates=2", "--jobs=1"])
    runpy.run_path(str(REPRODUCTIONS / "dunson.py"), run_name="__main__")
    assert "36 fits: 0 failed" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.png"))) == 3


@pytest.mark.parametrize("family", ["poisson", "bernoulli"])
def test_the_trend_test_is_the_glms_score_test(family):
    import statsmodels.api as sm

    scenario = study.Scenario(study.scenarios.curve, "", family)
    data = study.scenarios.curve("linear", family, 200, 1)
    score_test = runpy.run_path(str(REPRODUCTIONS / "trend_test.py"))["score_test"]
    ours = score_test(data, study.Task("", scenario.likelihood, 0.9, 1)).p_flat
    law = sm.families.Poisson() if family == "poisson" else sm.families.Binomial()
    null = sm.GLM(data["y"], data[[]].assign(one=1.0), law).fit()
    assert 2 * ours == pytest.approx(null.score_test(data[["x"]].to_numpy())[1][0], rel=1e-4)


@pytest.mark.parametrize("target", ["own.py", "own_helper.py", "real.csv"])
@pytest.mark.parametrize("option", ["--csv", "--out"])
def test_no_output_replaces_code_or_data_that_the_study_reads(command, monkeypatch, target, option):
    Path("real.csv").write_text("x,f\n1,0\n")
    Path("own_helper.py").write_text(
        "import pandas\ndef real(seed): return pandas.read_csv('real.csv')"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    design = '[scenarios.a]\nsimulate = "own_helper:real"\nformula = ""\n' + OUTSIDE
    before = Path(target).read_text()
    outcome = command(design, option, target, "--force")
    del sys.modules["own_helper"]
    assert (outcome.exit_code, Path(target).read_text()) == (2, before)
    assert "is an input" in outcome.output


def test_an_output_that_fails_costs_no_other(command, monkeypatch):
    def fail(*arguments, **settings):
        raise monoreg.InputError("Cannot write a.nc.")

    monkeypatch.setattr(xr.Dataset, "to_netcdf", fail)
    outcome = command(SCENARIO + OUTSIDE, "--out", "a.nc", "--csv", "a.csv")
    assert outcome.exit_code == 2
    assert "c step n=30" in outcome.stdout
    assert len(pd.read_csv("a.csv")) == 2
