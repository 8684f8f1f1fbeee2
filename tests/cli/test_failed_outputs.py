"""A finished fit survives a full disk, and an unconverged one shows in every output."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr
from click.testing import CliRunner

from monoreg.cli import main

FIT = ["fit", "a.csv", "prop(cases, n) ~ mono(dose)", "--prior", "increments", "--seed", "1"]
SHORT = [*FIT, "--draws", "10"]
OUTPUTS = ["--out", "a.nc", "--report", "a.html", "--plot", "a.svg"]


@pytest.fixture(autouse=True)
def _data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("dose,cases,n\n0,5,100\n1,9,100\n2,20,100\n4,50,100\n")


def test_a_full_disk_costs_only_the_files_that_do_not_fit(monkeypatch):
    flushed = []

    def flush(file):
        flushed.append(file)
        if len(flushed) < 3:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", flush)
    outcome = CliRunner().invoke(main, [*FIT, *OUTPUTS, "--json"])
    assert outcome.exit_code == 2
    assert json.loads(outcome.stdout)["converged"]
    assert "a.nc: No space left" in outcome.stderr
    assert "a.html: No space left" in outcome.stderr
    assert sorted(os.listdir()) == ["a.csv", "a.svg"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_that_cannot_be_printed_gets_a_message_and_the_files_are_written():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "monoreg.cli", *SHORT, *OUTPUTS]
        outcome = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert outcome.returncode == 2
    assert outcome.stderr.endswith("Error: Cannot print the output: No space left on device.\n")
    assert "Traceback" not in outcome.stderr
    assert sorted(os.listdir()) == ["a.csv", "a.html", "a.nc", "a.svg"]


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_unconverged_fit_shows_in_every_output():
    assert "NOT CONVERGED" in CliRunner().invoke(main, SHORT).stdout
    outcome = CliRunner().invoke(main, [*SHORT, *OUTPUTS, "--json"])
    assert outcome.exit_code == 3
    assert outcome.stderr.count("not converged") == 1
    assert json.loads(outcome.stdout)["converged"] is False
    for name in ("a.html", "a.svg"):
        assert "not converged" in Path(name).read_text().lower()
    assert xr.load_dataset("a.nc", group="posterior").attrs["converged"] == 0
