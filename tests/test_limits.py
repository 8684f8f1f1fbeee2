"""A request past a stated limit is refused before its memory is asked for."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import monoreg
from monoreg import study
from monoreg.priors import ChangePoints

ROWS, SPARE_BYTES = 300_000, 400 * 2**20
REFUSALS = {
    "axes": "21 axes; the limit is 20",
    "levels of a factor": "300,000 levels; the limit is 1,000",
    "levels of an axis": "300,000 levels; the limit is 1,000",
    "levels of by": "900 levels; the limit is 500",
    "functions": "1,050 functions; the limit is 1,000",
    "covariate columns": "covariate columns; the limit is 1,000",
    "design": "values; the limit is 200,000,000",
    "grid cells": "cells, above max_cells=10,000",
    "kept draws": "from 1 to 2,500,000",
    "predictions": "the limit is 500,000,000",
    "predictions within the limit": "more than the free memory",
    "log-likelihoods": "the limit is 500,000,000",
    "replicated outcomes": "the limit is 500,000,000",
    "grid of values": "the limit is 500,000,000",
    "breaks": "2 to 2,000 values",
    "fits of a study": "at most 1,000,000 fits",
}


def requests():
    rng, number = np.random.default_rng(1), np.arange(ROWS)
    data = pd.DataFrame({f"x{axis}": rng.integers(20, size=ROWS) for axis in range(21)})
    data = data.assign(y=rng.integers(2, size=ROWS), id=number, g=number % 900, h=number % 50)
    data["grade"] = pd.Categorical(number, ordered=True)
    fit = monoreg.fit("y ~ mono(x0) + x1", data, draws=500, seed=1, n_jobs=1)
    values = np.linspace(0, 19, 3000)

    def model(terms, **options):
        return partial(monoreg.fit, f"y ~ {terms}", data, **options)

    scenario = study.Scenario(partial(study.scenarios.curve, "flat", "poisson", 9), "y ~ mono(x)")
    return {
        "axes": model(f"mono({', '.join(data.columns[:21])})"),
        "levels of a factor": model("mono(x0) + C(id)"),
        "levels of an axis": model("mono(grade)"),
        "levels of by": model("mono(x0, by=g)"),
        "functions": model(" + ".join(f"mono(x{axis}, by=h)" for axis in range(21))),
        "covariate columns": model("mono(x0) + C(g) * C(x1) * C(x2)"),
        "design": model("mono(x0) + C(g)"),
        "grid cells": model("mono(x0, x1, x2)", prior=ChangePoints(max_changepoints=1000)),
        "kept draws": model("mono(x0)", draws=10**9),
        "predictions": fit.predict,
        "predictions within the limit": partial(fit.predict, draws=300),
        "log-likelihoods": fit.log_likelihood,
        "replicated outcomes": fit.posterior_predictive,
        "grid of values": partial(fit.standardize, {"x0": values, "x1": values}),
        "breaks": partial(fit.trend, "x0", breaks=values),
        "fits of a study": partial(study.run, {"flat": scenario}, {"ours": "ramps"}, 10**9),
    }


def print_outcomes():
    import resource

    calls, outcomes = requests(), {}
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    for name, call in calls.items():
        try:
            outcomes[name] = f"It gave a {type(call()).__name__}."
        except Exception as error:
            outcomes[name] = f"{type(error).__name__}: {error}"
    print(json.dumps(outcomes))


@pytest.fixture(scope="module")
def outcomes():
    command = [sys.executable, "-c", "from tests.test_limits import *; print_outcomes()"]
    root = Path(__file__).parents[1]
    return json.loads(subprocess.check_output(command, cwd=root, timeout=600))


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("request_name", REFUSALS)
def test_too_much_is_refused_under_a_memory_cap(outcomes, request_name):
    assert outcomes[request_name].startswith("InputError")
    assert REFUSALS[request_name] in outcomes[request_name]
