import importlib
import io
import json
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import monoreg
from monoreg.analysis.intervals import summarize
from monoreg.cli import main
from monoreg.priors import Increments, LogGamma
from monoreg.registry import Registry

FORMULA = "prop(cases, n) ~ mono(`dose mg/kg`) + group"
HOSTILE = "=[bold]\x1b[2J"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    table = pd.DataFrame(
        {
            "site": ["liver"] * 8 + ["skin"],
            "dose mg/kg": [0, 0.5, 1.5, 4] * 2 + [9],
            "group": ["+a"] * 4 + [HOSTILE] * 5,
            "n": 100,
            "cases": [5, 6, 20, 50, 7, 6, 25, 55, 1],
        }
    )
    data, saved = folder / "data.csv", folder / "fit.nc"
    table.to_csv(data, sep=";", decimal=",", index=False)
    fitted = run(
        *("fit", data, FORMULA, "--where", "site=liver", "--seed", 1, "--out", saved),
        *("--prior", "dose mg/kg=increments(prob_null=0.3)", "--intercept", "loggamma(1, 1)"),
    )
    assert fitted.exit_code == 0, fitted.output
    fit = monoreg.load(saved)
    return SimpleNamespace(table=table[:8], data=data, saved=saved, printed=fitted.stdout, fit=fit)


def test_the_command_is_the_library_call(study):
    settings = {"prior": Increments(prob_null=0.3), "intercept": LogGamma(1, 1), "seed": 1}
    fit = monoreg.fit(FORMULA, study.table, **settings)
    np.testing.assert_array_equal(study.fit.samples.coefficients, fit.samples.coefficients)
    assert study.printed == run("show", study.saved).stdout == f"{fit}\n"


def test_answers_in_json_are_the_librarys(study):
    fit, dose = study.fit, "dose mg/kg"
    shown = run(
        *("show", study.saved, "--json", "--level", 0.9, "--trend", f"{dose}=0,0.5,4"),
        *("--contrast", f"`{dose}`=1,4", "--reference", 0.5, "--standardize", f"{dose}=0,4"),
        *("--benchmark-dose", dose, "--extra-risk", 0.9, "--threshold", dose, "--ratio", 2),
    )
    trend, *others = (pd.DataFrame(each["rows"]) for each in json.loads(shown.stdout)["answers"])
    np.testing.assert_allclose(trend.prob_flat, fit.trend(dose, breaks=[0, 0.5, 4]).prob_flat)
    expected = [
        fit.contrast(dose, [1, 4], 0.5),
        fit.standardize({dose: [0, 4]}),
        fit.benchmark_dose(dose, extra_risk=0.9, reference=0.5),
        fit.threshold(dose, ratio=2, reference=0.5),
    ]
    for table, draws in zip(others, expected, strict=True):
        np.testing.assert_allclose(table.upper.astype(float), summarize(draws, 0.9).upper)
    assert others[2].upper.tolist() == ["inf"]


def test_predict_keeps_the_rows_and_adds_the_prediction(study, tmp_path):
    out = tmp_path / "out.csv"
    printed = run("predict", study.saved, study.data, "--where", "site=liver")
    run("predict", study.saved, study.data, "--where", "site=liver", "--out", out)
    expected = study.fit.predict(study.table).mean(["chain", "draw"])
    for table in (pd.read_csv(out), pd.read_csv(io.StringIO(printed.stdout))):
        assert table.cases.equals(study.table.cases)
        np.testing.assert_allclose(table["mean"], expected)
    assert pd.read_csv(out).group.iloc[-1] == f"'{HOSTILE}"
    flat = run("predict", study.saved, study.data, "--extrapolate", "flat", "--json")
    assert json.loads(flat.stdout)["rows"][-1]["group"] == HOSTILE


def test_predict_prints_json_in_batches_from_fewer_draws(study, monkeypatch):
    monkeypatch.setattr(importlib.import_module("monoreg.cli.predict"), "_BATCH", 3)
    printed = run("predict", study.saved, study.data, "--where=site=liver", "--draws=5", "--json")
    rows = pd.DataFrame(json.loads(printed.stdout)["rows"])
    expected = study.fit.predict(study.table, draws=5).mean(["chain", "draw"])
    np.testing.assert_allclose(rows["mean"], expected)


def test_labels_reach_the_terminal_as_text(study):
    for arguments in [
        ("show", study.saved, "--contrast", "group"),
        ("predict", study.saved, study.data, "--extrapolate", "flat"),
        ("fit", study.data, "cases ~ mono(group)", "--likelihood", "poisson"),
    ]:
        output = CliRunner().invoke(main, list(map(str, arguments)), color=True).output
        assert "\x1b" not in output
        assert r"=[bold]\x1b[2J" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", FORMULA], "Cannot read absent.csv"),
        (["fit", "DATA", "cases ~ mono(sit)"], "Did you mean 'site'"),
        (["fit", "DATA", FORMULA, "--where", "site=livr"], "Did you mean 'liver'"),
        (["fit", "DATA", FORMULA, "--prior", "incremnts"], "Did you mean 'increments'"),
        (["fit", "DATA", FORMULA, "--prior", "increments(prob_nul=1)"], "mean 'prob_null'"),
        (["fit", "DATA", FORMULA, "--prior", "increments(prob_null=2)"], "between 0 and 1"),
        (["fit", "DATA", FORMULA, "--prior", "increments(open('f'))"], "cannot be read"),
        (["fit", "DATA", FORMULA, "--chains", "0"], "--chains must be"),
        (["fit", "DATA", FORMULA, "--encoding", "klingon"], "klingon"),
        (["fit", "DATA", FORMULA, "--contrast", "grop"], "Did you mean 'group'"),
        (["fit", "DATA", FORMULA, "--ratio", "2"], "--ratio goes with --threshold"),
        (["fit", "DATA", FORMULA, "--plot", "a.docx"], "must end in .png"),
        (["fit", "DATA", FORMULA, "--out", "no/such/fit.nc"], "does not exist"),
        (["fit", "DATA", FORMULA, "--contrast", "group", "--population", "no"], "names no, but"),
        (["show", "DATA"], "data.csv"),
        (["show", "FIT", "--contrast", "dose mg/kg=high"], "holds numbers"),
        (["predict", "FIT", "DATA"], "in row 10"),
        (["predict", "FIT", "DATA"], "--extrapolate flat"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(study, arguments, message):
    result = run(*({"DATA": study.data, "FIT": study.saved}.get(each, each) for each in arguments))
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_unconverged_fit_is_saved_and_has_its_own_status(study, tmp_path):
    out = tmp_path / "short.nc"
    fitted = run("fit", study.data, FORMULA, "--draws", 10, "--seed", 1, "--out", out, "--json")
    assert fitted.exit_code == run("show", out).exit_code == 3
    assert "not converged" in fitted.stderr
    assert json.loads(fitted.stdout)["answers"] == []


def test_outputs_destroy_nothing_by_accident(study, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(study.data)
    (picture := tmp_path / "curve.svg").write_text("earlier")
    before = [path.read_bytes() for path in (study.data, study.saved, picture)]
    for *arguments, message in [
        ("predict", study.saved, study.data, "--out", link, "--force", "is an input"),
        ("fit", study.data, FORMULA, "--out", study.saved, "--force"),
        ("show", study.saved, "--plot", picture, "--force"),
        ("fit", study.data, FORMULA, "--out", tmp_path / "a", "--report", tmp_path / "a", "two"),
    ]:
        assert message in run(*arguments).stderr
    assert [path.read_bytes() for path in (study.data, study.saved, picture)] == before
    run("show", study.saved, "--plot", picture, "--force", "--report", tmp_path / "fit.html")
    assert "<svg" in picture.read_text()
    assert "<html" in (tmp_path / "fit.html").read_text()


def test_plugins_lists_options_and_failures(monkeypatch):
    found = Registry()
    found.discover()
    found.failures["broken (broken.module)"] = "ImportError: no such module"
    monkeypatch.setattr("monoreg.registry._shared", found)
    printed = run("plugins").stdout
    for expected in ("increments (monoreg)", "prob_null=0.5", "broken (broken.module): Import"):
        assert expected in printed
    listed = json.loads(run("plugins", "--json").stdout)["components"]
    assert {(each["kind"], each["name"]) for each in listed} == set(found.entries)


def test_help_imports_nothing_heavy():
    code = "import sys, monoreg.cli; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_ctrl_c_leaves_no_file_and_no_traceback(study, tmp_path, monkeypatch):
    def interrupt(*arguments, **settings):
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr("os.fsync", interrupt)
    result = run("fit", study.data, FORMULA, "--draws", 10, "--out", tmp_path / "fit.nc")
    assert (result.exit_code, result.stderr) == (130, "Interrupted.\n")
    assert not list(tmp_path.iterdir())


def test_a_clock_that_is_no_column_can_be_asked_about(tmp_path):
    data = tmp_path / "cohort.csv"
    data.write_text("days,died\n" + "".join(f"{100 * day},{day % 2}\n" for day in range(1, 30)))
    fitted = run(
        *("fit", data, "Surv(days / 365, died) ~ mono(clock())", "--prior", "increments"),
        *("--draws", 20, "--seed", 1, "--trend", "time=1,5", "--json"),
    )
    assert json.loads(fitted.stdout)["answers"][0]["rows"][0]["range"] == "1 to 5"
