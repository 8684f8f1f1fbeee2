"""CPU seconds of everything around the sampler, at a usual size and at ten times that."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import monoreg
from monoreg.study.scenarios import cohort

from .reporting import heading

ROWS = 10_000, 100_000
MODELS = {
    "yes/no": ("event ~ mono(nonhdl, age) + hdl + smoker", {}),
    "Surv": ("Surv(time, event) ~ mono(nonhdl, age) + hdl + smoker", {"horizon": 5}),
}


def features(formula, times, data, folder):
    """Each takes a fit."""

    def picture(*arguments):
        return lambda fit: fit.plot(*arguments).savefig(folder / "plot.png")

    return {
        "read_table": lambda fit: monoreg.read_table(folder / "data.csv"),
        "prepare": lambda fit: monoreg.prepare(formula, data),
        "print": str,
        "trend, 10 stretches": lambda fit: fit.trend("nonhdl", breaks=np.linspace(3, 8, 11)),
        "interaction": lambda fit: fit.interaction(),
        "contrast": lambda fit: fit.contrast("nonhdl"),
        "standardize": lambda fit: fit.standardize({"nonhdl": [4, 5, 6]}, **times),
        "benchmark_dose": lambda fit: fit.benchmark_dose("nonhdl", extra_risk=0.02, **times),
        "threshold": lambda fit: fit.threshold("nonhdl", ratio=1.5),
        "check": lambda fit: fit.check(),
        "predict, 100 draws": lambda fit: fit.predict(draws=25, **times),
        "predict_table": lambda fit: fit.predict_table(**times),
        "log_likelihood, 100 draws": lambda fit: fit.log_likelihood(draws=25),
        "posterior_predictive, 100 draws": lambda fit: fit.posterior_predictive(draws=25),
        "tree": lambda fit: fit.tree,
        "plot: curve": picture("nonhdl"),
        "plot: surface": picture(("nonhdl", "age")),
        "plot: rise": picture("nonhdl", "rise"),
        "plot: trace": picture(None, "trace"),
        "plot: coefficients": picture(None, "coefficients"),
        "report": lambda fit: fit.report(folder / "report.html"),
        "save": lambda fit: fit.save(folder / "copy.nc"),
        "load": lambda fit: monoreg.load(folder / "fit.nc"),
    }


def seconds(formula, times, rows, folder):
    """Each feature runs on a fit just loaded, which has no answer cached."""
    data = cohort(seed=1, n=rows)
    data.to_csv(folder / "data.csv", index=False)
    fit = monoreg.fit(formula, data, draws=500, max_sweeps=500, seed=1, n_jobs=1, progress=False)
    fit.save(folder / "fit.nc")

    def once(feature):
        fresh, start = monoreg.load(folder / "fit.nc"), time.process_time()
        feature(fresh)
        return time.process_time() - start

    calls = features(formula, times, data, folder)
    return pd.Series({name: once(call) for name, call in calls.items()})


def main(options):
    heading(f"CPU seconds at {ROWS[0]:,} and {ROWS[1]:,} rows, with 2,000 draws")
    warnings.simplefilter("ignore", monoreg.ConvergenceWarning)  # the fits are short on purpose
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, model in MODELS.items():
            usual, large = (seconds(*model, rows, Path(folder)) for rows in ROWS)
            columns[name, f"{ROWS[0]:,}"] = usual.map("{:.3f}".format)
            columns[name, f"{ROWS[1]:,}"] = large.map("{:.3f}".format)
            columns[name, "ratio"] = (large / usual).map("{:.1f}".format)
    print(pd.DataFrame(columns).to_string())
