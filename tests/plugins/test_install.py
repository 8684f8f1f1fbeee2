"""monoreg and its plugins, installed into a new environment outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECTS = [".", *(f"plugins/{path.parent.name}" for path in ROOT.glob("plugins/*/pyproject.toml"))]
FORMULA = "ordered(grade, 'low', 'mid', 'high') ~ mono(dose)"
SCRIPT = f"""
import sys, monoreg, monoreg_ordinal, monoreg_pointprocess, monoreg_slice
for module in (monoreg, monoreg_ordinal, monoreg_pointprocess, monoreg_slice):
    assert module.__file__.startswith(sys.prefix), module.__file__
fit = monoreg.fit(
    {FORMULA!r}, monoreg.read_table("graded.csv"),
    likelihood="ordinal", prior="pointprocess", moves="slice", draws=100, seed=1,
)
assert fit.trend().prob_flat < 0.05
assert monoreg.load("fit.nc").trend().prob_flat < 0.05
assert len(monoreg.datasets.downs()) == 30
"""


def run(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheels(python, folder):
    sources = [ROOT / project for project in PROJECTS]
    run(python, "-m", "pip", "wheel", "--no-deps", *sources, cwd=folder)
    return sorted(folder.glob("*.whl"))


def git_urls(python, folder):
    """Of the last commit, so this also shows that every needed file is committed."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("This is no git checkout.")
    url = f"git+{ROOT.as_uri()}"
    return [url if project == "." else f"{url}#subdirectory={project}" for project in PROJECTS]


@pytest.mark.slow
@pytest.mark.parametrize("requirements", [wheels, git_urls])
def test_runs_from_python_and_the_command_line(requirements, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    python, monoreg = scripts / "python", scripts / "monoreg"
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-compile",
        *requirements(python, tmp_path),
        cwd=tmp_path,
    )

    listed = run(monoreg, "plugins", cwd=tmp_path)
    for name in ("isplines", "ordinal", "pointprocess", "slice"):
        assert f"{name} (monoreg-{name})" in listed
    assert "Failed to load" not in listed

    rows = ["0,low", "0,low", "0,mid", "1,low", "1,mid", "1,high", "2,mid", "2,high", "2,high"]
    (tmp_path / "graded.csv").write_text("\n".join(["dose,grade", *rows * 10]))
    options = ["--likelihood", "ordinal", "--prior", "pointprocess", "--seed", "1"]
    outputs = ["--out", "fit.nc", "--report", "fit.html"]
    summary = run(monoreg, "fit", "graded.csv", FORMULA, *options, *outputs, cwd=tmp_path)
    assert "low < mid < high" in summary
    assert "<html" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    run(python, "-c", SCRIPT, cwd=tmp_path)
