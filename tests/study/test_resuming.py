import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from monoreg import study
from monoreg.errors import InputError
from monoreg.priors import Increments
from monoreg.study import Method, Scenario
from monoreg.study.fingerprint import changes, fingerprint

from .toys import constant, line

SETTINGS = {
    "scenarios": {"flat": Scenario(line, ""), "rising": Scenario(partial(line, slope=0.5), "")},
    "methods": {"exact": constant},
    "replicates": 4,
    "n_jobs": 1,
}
SCRIPT = """
import os, signal, sys
from monoreg import study
from tests.study.test_resuming import SETTINGS, constant

def method(data, task):
    with open(sys.argv[1] + ".log", "a") as log:
        if log.tell() == 5 * 11 and len(sys.argv) > 2:
            os.kill(os.getpid(), signal.SIGKILL)
        log.write(f"{task.seed:10}\\n")
    return constant(data, task)

study.run(**SETTINGS | {"methods": {"exact": method}}, path=sys.argv[1])
"""


def test_a_killed_study_resumes_without_losing_or_repeating(tmp_path):
    path = tmp_path / "a.study"
    command, root = [sys.executable, "-c", SCRIPT, path], Path(__file__).parents[2]
    assert subprocess.run([*command, "die"], cwd=root).returncode == -signal.SIGKILL
    assert list(study.load(path).finished) == [3, 2]
    subprocess.run(command, cwd=root, check=True)
    seeds = Path(f"{path}.log").read_text().split()
    assert len(seeds) == len(set(seeds)) == 8
    xr.testing.assert_identical(study.load(path), study.run(**SETTINGS))


STALLING = """
import os, signal, sys, time
from monoreg import study
from monoreg.study.journal import Journal
from tests.study.test_resuming import SETTINGS, constant

def method(data, task):
    if data["f"].any():
        time.sleep(1000)
    return constant(data, task)

def add_and_tell(*arguments, add=Journal.add):
    add(*arguments)
    print("saved", flush=True)
    time.sleep(float(sys.argv[2]))

Journal.add = add_and_tell
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    study.run(**SETTINGS | {"methods": {"exact": method}, "n_jobs": 2}, path=sys.argv[1])
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("saving", ["0", "1000"], ids=["waiting", "saving"])
def test_ctrl_c_ends_busy_workers_and_keeps_the_file(tmp_path, saving):
    path = tmp_path / "a.study"
    command = [sys.executable, "-c", STALLING, path, saving]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes)
    assert process.stdout.readline() == "saved\n"
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=100)[1]  # a live worker would hold the pipes open
    assert (process.returncode, errors) == (130, "")
    assert study.load(path).finished.sum() >= 1


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_a_killed_study_leaves_no_worker_running(tmp_path):
    command = [sys.executable, "-c", STALLING, tmp_path / "a.study", "1000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes)
    assert process.stdout.readline() == "saved\n"
    process.kill()
    process.communicate(timeout=100)  # a live worker would hold the pipes open
    assert process.returncode == -signal.SIGKILL


def test_replicates_can_be_added_and_asking_for_fewer_loses_none(tmp_path):
    calls = []

    def counted(data, task):
        calls.append(task.seed)
        return constant(data, task)

    settings = SETTINGS | {"methods": {"exact": counted}, "path": tmp_path / "a.study"}
    for replicates in (2, 5, 3):
        results = study.run(**settings | {"replicates": replicates})
        xr.testing.assert_identical(results, study.run(**SETTINGS | {"replicates": replicates}))
    assert len(calls) == 10
    assert (study.load(tmp_path / "a.study").finished == 5).all()


def test_a_full_disk_stops_a_study_that_can_then_be_resumed(tmp_path, monkeypatch):
    def connect(*given, connect=sqlite3.connect, **options):
        connection = connect(*given, **options)
        connection.execute("PRAGMA max_page_count = 6")
        return connection

    settings = SETTINGS | {"replicates": 20, "path": tmp_path / "a.study"}
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect)
        with pytest.raises(InputError, match=r"disk is full.*resumes"):
            study.run(**settings)
    assert 0 < study.load(settings["path"]).finished.sum() < 40
    assert study.run(**settings).finished.sum() == 40


def test_alpha_can_change_afterwards(tmp_path):
    study.run(**SETTINGS, path=tmp_path / "a.study")
    assert study.load(tmp_path / "a.study", alpha=0.999).type_1_error[0] == 1


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed"),
        ({"level": 0.8}, "level"),
        ({"methods": {"exact": partial(constant, shift=1)}}, r"methods\['exact'\]"),
        ({"methods": {"exact": constant, "new": constant}}, r"methods\['new'\]"),
        ({"scenarios": {"flat": Scenario(line, "")}}, "rising"),
        ({"scenarios": SETTINGS["scenarios"] | {"flat": Scenario(line, "y ~ x")}}, "formula"),
    ],
)
def test_changed_settings_are_refused(tmp_path, change, named):
    path = tmp_path / "a.study"
    study.run(**SETTINGS, path=path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"What changed: .*{named}"):
        study.run(**SETTINGS | change, path=path)
    assert path.read_bytes() == before


def defined(source):
    namespace = {"np": np}
    exec(source, namespace)
    return fingerprint({"method": namespace["method"]})


@pytest.mark.parametrize(
    "source",
    [
        "def method(): return VALUE",
        "def method(k=VALUE): return k",
        "K = VALUE\ndef method(): return [K for _ in ()]",
        "K = {'k': np.array([VALUE])}\ndef method(): return K",
        "K = {'a', 'b', 'VALUE'}\ndef method(): return K",
        "def helper(): return VALUE\ndef method(): return helper() or method()",
        "method = (lambda k: lambda: k)(VALUE)",
        "class A:\n  def __call__(self): pass\nmethod = A(); method.k = VALUE",
        "class A:\n  def fit(self): return self.k\na = A(); a.k = VALUE; method = a.fit",
        "class A:\n  def __call__(s): return s.b()\n  def b(s): return VALUE\nmethod = A()",
        "class A:\n  K = VALUE\nclass B(A):\n  def __call__(s): return s.K\nmethod = B()",
        "class A:\n  @property\n  def k(s): return VALUE\na = A()\ndef method(): return a.k",
        "import attrs\n@attrs.frozen\nclass A:\n  def k(s): return VALUE\nmethod = A()",
        "import functools\n@functools.cache\ndef method(): return VALUE",
    ],
)
def test_a_function_is_known_by_its_code_and_values_but_not_its_comments(source):
    first = defined(source.replace("VALUE", "1"))
    assert changes(first, defined(source.replace("VALUE", "2")))
    assert not changes(first, defined("# a comment\n" + source.replace("VALUE", "1")))


def test_a_methods_components_are_known_by_their_settings():
    def of(**options):
        return fingerprint({"method": Method(**options)})

    assert not changes(of(prior="increments"), of(prior=Increments()))
    assert changes(of(prior="increments"), of(prior=Increments(prob_null=0.4)))
    assert changes(of(), of(draws=10))


def test_values_that_a_method_uses_stay_out_of_the_file(tmp_path):
    token = "private-text"
    methods = {"a": lambda data, task: token and constant(data, task)}
    study.run(**SETTINGS | {"methods": methods}, path=tmp_path / "a.study")
    assert token.encode() not in (tmp_path / "a.study").read_bytes()


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("dose,deaths\n1,2\n"), "not a database"),
        (lambda path: path.write_text("x"), "not a monoreg study"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not a monoreg study"),
        (lambda path: execute(path, "PRAGMA user_version = 2"), "newer monoreg"),
        (lambda path: os.truncate(path, 5000), "malformed"),
    ],
)
def test_other_files_are_refused_and_left_alone(tmp_path, spoil, message):
    path = tmp_path / "a.study"
    study.run(**SETTINGS, path=path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        study.load(path)
    with pytest.raises(InputError, match=message):
        study.run(**SETTINGS, path=path)
    assert path.read_bytes() == before


def test_loading_a_missing_file_makes_none(tmp_path):
    with pytest.raises(InputError, match="no file"):
        study.load(tmp_path / "a.study")
    assert not any(tmp_path.iterdir())


def test_a_study_saved_in_format_1_still_opens():
    results = study.load(Path(__file__).with_name("format-1.study"))
    assert results.sizes == {"scenario": 2, "estimator": 2, "replicate": 5, "tenth": 10}
    data = line(int(results.data_seed.sel(scenario="flat", replicate=3)))
    exact = results.sel(scenario="flat", estimator="exact")
    assert float(exact.fit_bias[3]) == pytest.approx(data["y"].mean())
    assert float(exact.ess_per_second) == 5
    assert set(study.failures(results)["error"]) == {"ZeroDivisionError: a positive first row"}
