"""Assays as users fit them by default: continuous benchmark doses beside pybmds, and litters."""

import json
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import brentq

import monoreg

from . import peers
from .reporting import heading, verdict

DOSES, ANIMALS, CONTROL_MEAN, CONTROL_SD = np.array([0, 12.5, 25, 50, 100]), 10, 40.0, 6.0
RISES = {
    "linear": lambda dose: 0.3 * dose,
    "hill": lambda dose: 60 * dose**3 / (dose**3 + 45**3),
    "plateau": lambda dose: -25 * np.expm1(-dose / 40),
    "tenfold": lambda dose: 40 * np.expm1(dose / 44),
    "falling": lambda dose: -30 * dose**2 / (dose**2 + 60**2),
}
POWERS = {"constant": 0.0, "growing": 1.2}
LITTERS = [(4, 5, 0.15, 0.2), (4, 10, 0.15, 0.05), (4, 10, 0.15, 0.2), (4, 25, 0.05, 0.1),
           (4, 10, 0.4, 0.4), (40, 1, 0.3, 0.15), (4, 10, 0.15, 0.0)]  # fmt: skip
"""Doses, litters at each, the risk, and the correlation within a litter."""


def _replicates(options, default, function, *arguments):
    seeds = range(options.replicates or default)
    return np.array(Parallel(options.jobs)(delayed(function)(*arguments, seed) for seed in seeds))


def _study(rise, spread, seed):
    means, rng = CONTROL_MEAN + RISES[rise](DOSES), np.random.default_rng(seed)
    y = rng.normal(means, CONTROL_SD * (means / CONTROL_MEAN) ** POWERS[spread], (ANIMALS, 5))
    return pd.DataFrame({"dose": DOSES, "mean": y.mean(0), "sd": y.std(0, ddof=1), "n": ANIMALS})


def _ours(rise, spread, seed):
    axis = "dec(dose)" if RISES[rise](1.0) < 0 else "dose"
    data, quiet = _study(rise, spread, seed), {"n_jobs": 1, "progress": False}
    fit = monoreg.fit(f"means(mean, sd, n) ~ mono({axis})", data, seed=seed, **quiet)
    limits = np.quantile(
        fit.benchmark_dose(sd=1, precision=0.1), [0.05, 0.5], method="inverted_cdf"
    )
    return *limits, fit.model.likelihood.variance != "constant"


def _bmds(options, rise, spread, seed):
    def limits(table, _):
        line = json.dumps(table.to_dict(orient="list"))
        return np.array(json.loads(peers.ask(options.bmds_python, "peer_bmds_continuous.py", line)))

    return peers.cached(options.cache / "pybmds", limits, _study(rise, spread, seed), "gaussian")


def _scores(found, truth):
    lower, median = found[np.isfinite(found[:, 0]), :2].T
    return {
        "answered": len(lower) / len(found),
        "BMDL below": np.mean(lower < truth),
        "BMDL / truth": np.median(lower) / truth,
        "error": np.median(abs(np.log(median / truth))),
    }


def continuous_doses(options):
    heading("The dose for a change of one SD")
    rows = {}
    for rise, spread in product(RISES, POWERS):
        truth = brentq(lambda dose, rise=rise: abs(RISES[rise](dose)) - CONTROL_SD, 0, 100)
        found = _replicates(options, 200, _ours, rise, spread)
        rows["ours", rise, spread] = _scores(found, truth) | {"not constant": found[:, 2].mean()}
        if options.bmds_python:
            theirs = [_bmds(options, rise, spread, seed) for seed in range(len(found))]
            rows["pybmds", rise, spread] = _scores(np.array(theirs), truth)
    table = pd.DataFrame(rows).T.sort_index()
    print(table.to_string(float_format="{:.3f}".format), end="\n\n")
    verdict(
        "Least share of BMDLs below the truth", table["BMDL below"]["ours"].min(), at_least=0.93
    )


def _litters(doses, litters, risk, correlation, seed):
    rng, dose = np.random.default_rng(seed), np.repeat(np.arange(doses), litters)
    n, size = 1 + rng.poisson(11, len(dose)), 1 / max(correlation, 1e-9) - 1
    data = {
        "dose": dose,
        "n": n,
        "y": rng.binomial(n, rng.beta(risk * size, (1 - risk) * size, len(n))),
    }
    fit = monoreg.fit("prop(y, n) ~ mono(dose)", data, seed=seed, n_jobs=1, progress=False)
    return fit.trend().prob_flat < 0.05, bool(fit.model.likelihood.remark)


def litters(options):
    heading("Litters with no effect: the share with Pr(flat) < 0.05")
    for design in LITTERS:
        alarms, widened = _replicates(options, 400, _litters, *design).mean(axis=0)
        label = "{} doses of {} litters, risk {}, correlation {}".format(*design)
        verdict(label, alarms, at_most=0.02, detail=f"{widened:.0%} beta-binomial")
