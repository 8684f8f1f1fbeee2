"""What whole processes cost: the wait for a first answer, and a million rows."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import monoreg
from monoreg.study.scenarios import CURVES, FAMILIES, curve

from . import nuts
from .reporting import heading, verdict
from .speed import least_ess

COMMAND_LINE = [sys.executable, "-c", "from monoreg.cli import main; main()"]


def cold_and_warm(command, folder):
    """Wall seconds of a command with empty compiler caches, and the least of three more runs."""
    caches = {"NUMBA_CACHE_DIR": f"{folder}/numba", "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
    caches["PYTHONDONTWRITEBYTECODE"] = ""  # an installation has its bytecode
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        subprocess.run(command, env=os.environ | caches, check=True, stdout=subprocess.DEVNULL)
        seconds.append(time.perf_counter() - start)
    return seconds[0], min(seconds[1:])


def startup(options):
    heading("Process start to answer at n = 1,000, as a multiple of NUTS's time")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        curve("threshold", "poisson", 1000, 1, covariates=True).to_csv(path, index=False)
        peer = nuts.command(options, path, "poisson", ["x"], ["z1", "z2"])
        theirs = nuts.remembered(options, "startup", lambda: cold_and_warm(peer, f"{folder}/nuts"))
        arguments = ["fit", path, "y ~ mono(x) + z1 + z2", "--likelihood", "poisson", "--seed", "1"]
        ours = cold_and_warm(COMMAND_LINE + arguments, f"{folder}/monoreg")
    targets = {"The first time, compiling included": 1, "Later times": 1 / 4}
    for (label, target), our, their in zip(targets.items(), ours, theirs, strict=True):
        verdict(label, our / their, at_most=target, detail=f"{our:.1f} s against {their:.1f} s")


def million(options):
    heading("A million rows with 5 covariates, until converged, on three seeds")
    for family in ("poisson", "bernoulli"):
        small, large = (in_new_process(family, rows) for rows in (100_000, 1_000_000))
        wall = large["wall"] if large["converged"] else np.nan
        verdict(f"{family}: wall seconds", wall, at_most=60, detail=f"{large['cpu']:.1f} s of CPU")
        verdict(f"{family}: peak memory of the process, GB", large["gigabytes"], at_most=1)
        growth = (large["cpu"] / large["ess"]) / (small["cpu"] / small["ess"])
        verdict(f"{family}: cost per effective draw, over that at 100,000", growth, at_most=10)


def in_new_process(family, rows):
    command = [sys.executable, "-m", __name__, family, str(rows)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def large_fit(family, rows):
    rng = np.random.default_rng(1)
    x = rng.uniform(size=rows)
    covariates = {f"z{index}": x + rng.normal(size=rows) for index in range(5)}
    eta = CURVES["threshold"](x) + 0.1 * sum(covariates.values()) - 1
    data = {"x": x, "y": FAMILIES[family](rng, eta), **covariates}
    formula = " + ".join(["y ~ mono(x)", *covariates])
    settings = {"likelihood": family, "seed": 1, "progress": False}
    monoreg.fit(formula, {name: column[:1000] for name, column in data.items()}, **settings)

    measured = [timed_fit(formula, data, settings | {"seed": seed}) for seed in (1, 2, 3)]
    wall, cpu, ess, converged = np.array(measured).T
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "wall": wall.max(),
        "cpu": cpu.mean(),
        "gigabytes": peak * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "ess": ess.mean(),
        "converged": bool(converged.all()),
    }


def timed_fit(formula, data, settings):
    wall, cpu = time.perf_counter(), time.process_time()
    fit = monoreg.fit(formula, data, **settings)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return wall, cpu, least_ess(fit), fit.diagnostics.converged


if __name__ == "__main__":
    print(json.dumps(large_fit(sys.argv[1], int(sys.argv[2]))))
