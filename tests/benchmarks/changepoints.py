"""The `changepoints` prior on the simulated cohort: the talk's models, and the three strategies.

Its rate beside that of NUTS is the workload "cohort, joint" of `speed`.
"""

import time
from functools import partial

import numpy as np

from docs.reproductions.talk import fit, twelve_models
from monoreg import InputError
from monoreg.priors import ChangePoints
from monoreg.study.scenarios import cohort

from .reporting import verdict
from .speed import least_ess

AXES = ("age", "nonhdl", "dec(hdl)", "noise")
STRATEGIES = [
    ("rises", "propose"),
    ("rises", "reject"),
    ("normal", "propose"),
    ("normal", "reject"),
    ("normal", "filter"),
]


def timed(fit_with, **options):
    start = time.process_time()
    result = fit_with(n_jobs=1, progress=False, **options)
    return result, time.process_time() - start


def until_converged(label, terms, data, limit):
    fits, seconds = zip(*(timed(partial(fit, term, data)) for term in terms), strict=True)
    converged = sum(each.diagnostics.converged for each in fits)
    detail = f"{converged} of {len(fits)} converged; the slowest took {max(seconds):.1f} s"
    verdict(label, sum(seconds) if converged == len(fits) else np.nan, at_most=limit, detail=detail)


def strategy_rate(data, n_axes, levels, strategy):
    """Prints a row of the table. Chains that have not met give an ESS that means little."""
    prior = ChangePoints(levels=levels, monotonicity=strategy)
    fit_with = partial(fit, f"mono({', '.join(AXES[:n_axes])})", data, prior=prior)
    start = f"| {n_axes} | {levels} | {strategy} |"
    try:
        result, seconds = timed(fit_with, draws=250, max_sweeps=4000)
    except InputError:
        print(start, "| | | | too few monotone draws |", flush=True)
        return 0.0
    births = result.statistics.acceptance[result.model.terms[0].name]["grid_birth_death"]
    counts, rate = result.changepoint_counts().iloc[:, -1], least_ess(result) / seconds
    figures = f"{counts @ counts.index:.1f} | {births:.1%} | {rate:,.1f}"
    print(start, figures, f"| {result.diagnostics.rhat:.2f} |", flush=True)
    return rate


def main():
    data = cohort(seed=1).assign(noise=lambda rows: np.random.default_rng(0).random(len(rows)))
    timed(
        partial(fit, "mono(age)", data, prior=ChangePoints(levels="normal", monotonicity="filter"))
    )
    twelve = [term for _, term in twelve_models()]
    until_converged("the talk's twelve models, CPU seconds", twelve, data, 60)
    until_converged("three axes, CPU seconds", ["mono(age, nonhdl, dec(hdl))"], data, 30)

    print("\n| Axes | Levels | Strategy | Mean K | Births and deaths accepted | ESS/s | R-hat |")
    print("|---" * 7 + "|")
    rates = {
        (n_axes, *choice): strategy_rate(data, n_axes, *choice)
        for n_axes in range(1, len(AXES) + 1)
        for choice in STRATEGIES
    }
    print()
    gain = rates[3, "rises", "propose"] / rates[3, "rises", "reject"]
    verdict("ESS/s of propose over reject, on three axes", gain, at_least=10)


if __name__ == "__main__":
    main()
