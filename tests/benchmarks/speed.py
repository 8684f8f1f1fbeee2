"""Effective draws per CPU second on the worst and the median truth, beside NUTS on the same data.

ESS is the least bulk ESS over the function at nine points, the coefficients and any groups' SDs.
The time is that of a whole default `fit` call, after one call that loads compiled code.
"""

import time
import warnings

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import monoreg
from monoreg.model.predictor import add_terms

from . import nuts
from .reporting import heading, verdict
from .workloads import WORKLOADS


def least_ess(fit):
    """f is taken at the rows that lie at nine quantiles of the axes' sum."""
    design, samples = fit.model.design, fit.samples
    order = np.argsort(sum(placement.positions.sum(axis=0) for placement in design.placements))
    nine = design.take(order[(np.arange(1, 10) * len(order)) // 10])
    f = np.repeat(samples.coefficients[..., 0].reshape(-1, 1), 9, axis=1)
    add_terms(f, fit.problem, samples, nine, range(len(nine.placements)), slice(None))
    parts = [f.reshape(*samples.shape, 9), samples.coefficients[..., 1:], *samples.spreads]
    return array_stats.ess(np.dstack(parts), chain_axis=0, draw_axis=1, method="bulk").min()


def measure(workload, data, repeats, **options):
    """Medians over seeds."""
    with warnings.catch_warnings(action="ignore", category=monoreg.ConvergenceWarning):
        workload.fit(data, seed=0, draws=1, max_sweeps=1, **options)
    measured = []
    for seed in range(1, repeats + 1):
        start = time.process_time()
        fit = workload.fit(data, seed=seed, n_jobs=1, **options)
        seconds = time.process_time() - start
        measured.append((least_ess(fit) / seconds, seconds))
    return pd.Series(np.median(measured, axis=0), ["ESS/s", "seconds"])


def main(options):
    for workload in WORKLOADS:
        for prior, target in workload.targets.items():
            if any(word in f"{workload.name}: {prior}" for word in options.workloads):
                heading(f"{workload.name}: {prior}")
                compare(options, workload, prior, target)


def compare(options, workload, prior, target):
    data = {name: workload.simulate(truth) for name, truth in workload.truths.items()}
    rates = {
        name: measure(workload, each, options.repeats, prior=prior) for name, each in data.items()
    }
    table = pd.DataFrame(rates).T.sort_values("ESS/s")
    print(table.round({"ESS/s": 0, "seconds": 2}).to_string(), end="\n\n")
    for label, truth in (("worst", table.index[0]), ("median", table.index[len(table) // 2])):
        theirs = next((data[name] for name in options.peer_on if name in data), data[truth])
        rate, peer = table["ESS/s"][truth], nuts.ess_per_second(options, theirs, workload.peer)
        detail = f"{rate:,.0f} against {peer:,.1f}"
        verdict(f"{label} truth ({truth}), over NUTS", rate / peer, at_least=target, detail=detail)
