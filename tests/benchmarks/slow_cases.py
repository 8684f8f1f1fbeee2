"""CPU seconds until converged, for the kinds of model that are hardest on the sampler."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

import monoreg
from monoreg.likelihoods import Hazard
from monoreg.study.scenarios import cohort

from . import fits
from .reporting import heading, verdict
from .workloads import CURVES, matched


def seconds_to_converge(formula, data, then=lambda fit: None, **options):
    """NaN if it does not. A short fit to some of the rows loads the compiled code first."""
    options |= {"seed": 1, "progress": False}
    with warnings.catch_warnings(action="ignore", category=monoreg.ConvergenceWarning):
        some = pd.DataFrame({name: values[:5000] for name, values in data.items()})
        then(monoreg.fit(formula, some, draws=10, max_sweeps=10, **options))
        start = time.process_time()
        fit = monoreg.fit(formula, data, **options)
        then(fit)
    return time.process_time() - start if fit.diagnostics.converged else np.nan


def counts(rows, levels=2, level=0.0):
    rng = np.random.default_rng(1)
    shared, g = rng.normal(size=rows), rng.integers(levels, size=rows)
    x, w = ndtr(0.98 * shared + 0.2 * rng.normal(size=(2, rows)))  # they correlate at 0.96
    eta = level + CURVES["wavy"](x) + rng.normal(0, 0.3, levels)[g] * (levels > 2)
    return {"x": x, "w": w, "g": g, "y": rng.poisson(np.exp(eta))}


def poisson(terms, *arguments, **options):
    return lambda: seconds_to_converge(
        f"y ~ {terms}", counts(*arguments), likelihood="poisson", **options
    )


def hazard(terms, rows, **options):
    return lambda: seconds_to_converge(f"Surv(time, event) ~ {terms}", cohort(1, rows), **options)


def many_axes(likelihood):
    formula, data = fits.simulate(likelihood, fits.Size(3000, 3, axes=8))
    return seconds_to_converge(formula, data, likelihood=likelihood)


def ordinal():
    rng = np.random.default_rng(1)
    x, z = rng.uniform(size=(2, 100_000))
    grade = np.digitize(rng.logistic(CURVES["gompertz"](x) + z), [0, 1, 2.5])
    data = {"x": x, "z": z, "grade": grade}
    return seconds_to_converge(
        "ordered(grade, 0, 1, 2, 3) ~ mono(x) + z", data, likelihood="ordinal"
    )


def bioassay():
    data = {"dose": [0, 10, 30, 100], "y": [2, 5, 12, 27], "n": [50] * 4}
    return seconds_to_converge("prop(y, n) ~ mono(dose)", data, monoreg.Fit.benchmark_dose)


def matched_sets():
    return seconds_to_converge("y ~ mono(x) + z1 + strata(set)", matched(np.sqrt, 50_000, 4))


TWO_CLOCKS = "mono(clock(age)) + mono(clock()) + smoker"
CASES = {
    "correlated axes, 20,000 rows": (poisson("mono(x) + mono(w)", 20_000), 3),
    "by= with 50 levels, 10,000 rows": (poisson("mono(x, by=g)", 10_000, 50), 10),
    "by= with 500 levels, 100,000 rows": (poisson("mono(x, by=g)", 100_000, 500), 100),
    "C(g) with 300 levels, 20,000 rows": (poisson("mono(x) + C(g)", 20_000, 300), 3),
    "8 axes, poisson": (partial(many_axes, "poisson"), 5),
    "8 axes, bernoulli": (partial(many_axes, "bernoulli"), 5),
    "two clocks, 20,000 rows": (hazard(TWO_CLOCKS, 20_000), 5),
    "two clocks, 200,000 rows": (hazard(TWO_CLOCKS, 200_000), 50),
    "a clock and a free baseline, 20,000 rows": (
        hazard("mono(clock(age)) + smoker", 20_000, likelihood=Hazard("free")),
        5,
    ),
    "counts near 10,000 at 300 doses": (poisson("mono(x)", 300, 2, 9.0), 10),
    "the same counts under increments": (poisson("mono(x)", 300, 2, 9.0, prior="increments"), 10),
    "the ordinal plugin, 100,000 rows": (ordinal, 10),
    "50,000 matched sets": (matched_sets, 30),
    "a bioassay with its benchmark dose": (bioassay, 0.05),
}


def main(options):
    heading("CPU seconds until converged")
    for name, (run, target) in CASES.items():
        if any(word in name for word in options.workloads):
            verdict(name, run(), at_most=target)
