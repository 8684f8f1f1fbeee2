"""What whole processes cost: the wait for a first answer, and a million rows."""

import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from monoreg.study.scenarios import FAMILIES, curve

from . import nuts
from .reporting import heading, verdict
from .slow_cases import seconds_to_converge
from .workloads import CURVES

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
        peer = nuts.command(options, path, ("peer_nuts.py", "poisson", "x", "z1,z2"))
        theirs = nuts.remembered(options, "startup", lambda: cold_and_warm(peer, f"{folder}/nuts"))
        arguments = ["fit", path, "y ~ mono(x) + z1 + z2", "--likelihood", "poisson", "--seed", "1"]
        ours = cold_and_warm(COMMAND_LINE + arguments, f"{folder}/monoreg")
    targets = {"The first time, compiling included": 1, "Later times": 1 / 4}
    for (label, target), our, their in zip(targets.items(), ours, theirs, strict=True):
        verdict(label, our / their, at_most=target, detail=f"{our:.1f} s against {their:.1f} s")


def million(options):
    heading("A million rows with 5 covariates: CPU seconds until converged, and peak memory")
    for family, truth in itertools.product(("poisson", "bernoulli"), CURVES):
        if any(word in f"{family}, {truth}" for word in options.workloads):
            command = [sys.executable, "-m", __name__, family, truth]
            output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            seconds, gigabytes = json.loads(output)
            verdict(f"{family}, {truth}: seconds", seconds, at_most=15)
            verdict(f"{family}, {truth}: GB", gigabytes, at_most=1)


def large_fit(family, truth, rows=1_000_000):
    rng = np.random.default_rng(1)
    x = rng.uniform(size=rows)
    covariates = {f"z{index}": x + rng.normal(size=rows) for index in range(5)}
    eta = CURVES[truth](x) + 0.1 * sum(covariates.values()) - 1
    data = {"x": x, "y": FAMILIES[family](rng, eta), **covariates}
    formula = " + ".join(["y ~ mono(x)", *covariates])
    seconds = seconds_to_converge(formula, data, likelihood=family)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


if __name__ == "__main__":
    print(json.dumps(large_fit(*sys.argv[1:])))
