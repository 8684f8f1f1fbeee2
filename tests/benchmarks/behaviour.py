"""How the sampler and its evidence behave over many axes and many data sets."""

import importlib
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import monoreg
from monoreg import study
from monoreg.registry import registry
from monoreg.study.scenarios import curve, surface

from .reporting import heading, verdict

DUNSON = Path(__file__).parents[2] / "docs/reproductions/dunson.toml"


def chosen_prior(options):
    return registry().find("prior", options.prior)(**dict(options.set))


def fit_surface(options, shape, axes, seed, **settings):
    data = surface(shape, "bernoulli", 2000, seed, axes=axes)
    formula = f"y ~ mono({', '.join(data.columns[:axes])})"
    prior = chosen_prior(options)
    return monoreg.fit(formula, data, prior=prior, seed=seed, progress=False, **settings)


def birth_acceptance(fit):
    shares = fit.statistics.acceptance[fit.model.terms[0].name]
    return np.mean([share for move, share in shares.items() if "birth" in move])


def births(options):
    heading("Birth acceptance with L = 8 axes, over that with L = 2")
    fit = partial(fit_surface, options, draws=500, max_sweeps=2500)
    for shape in ("additive", "minimum", "diagonal"):
        shares = {
            axes: np.mean([birth_acceptance(fit(shape, axes, seed)) for seed in (1, 2)])
            for axes in (2, 4, 8)
        }
        detail = ", ".join(f"{share:.1%} at L = {axes}" for axes, share in shares.items())
        verdict(shape, shares[8] / shares[2], at_least=0.8, detail=detail)


def flat_truths(options):
    replicates = options.replicates or 500
    heading(f"Share of {replicates} flat truths with Pr(flat) under 0.05")
    scenarios = {
        f"{family}, n = {n:,}": study.Scenario(
            partial(curve, "flat", family, n), "y ~ mono(x)", family
        )
        for family in ("poisson", "bernoulli")
        for n in (100, 1000)
    }
    results = study.run(scenarios, {"ours": chosen_prior(options)}, replicates, n_jobs=options.jobs)
    for (name, _), row in study.table(results, "type_1_error").iterrows():
        detail = f"standard error {row.type_1_error_mcse:.3f}, {row.failed:.0f} failed"
        verdict(name, row.type_1_error, at_most=0.05, detail=detail)


def idle_axes(options):
    replicates = options.replicates or 20
    heading(f"Eight axes of which two matter, over {replicates} data sets")
    truths = {"additive": lambda x: x[:, :2].sum(axis=1), "minimum": "minimum"}
    for name, shape in truths.items():
        fits = (fit_surface(options, shape, 8, seed) for seed in range(replicates))
        trends = [[fit.trend(f"x{axis}") for axis in range(1, 9)] for fit in fits]
        flat = np.array([[trend.prob_flat for trend in row] for row in trends])
        found = f"under 0.05 for {(flat[:, :2] < 0.05).mean():.0%} of them"
        verdict(f"{name}: mean Pr(flat) of the two", flat[:, :2].mean(), at_most=0.05, detail=found)
        prior = trends[0][-1].prior_prob_flat
        verdict(f"{name}: mean Pr(flat) of the other six", flat[:, 2:].mean(), at_least=prior)


def dunson(options):
    settings = study.read(DUNSON)
    settings["replicates"] = options.replicates or settings["replicates"]
    heading(f"Dunson's design, 18 settings x {settings['replicates']:,} data sets")
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        results = study.run(**settings, path=Path(folder, "dunson.study"), n_jobs=options.jobs)
    minutes = (time.perf_counter() - start) / 60
    converged = float(results.fit_converged.mean())
    detail = f"{converged:.2%} converged, {int(results.failed.sum())} failed"
    target = 10 * settings["replicates"] / 1000
    verdict(f"Wall minutes in {options.jobs} processes", minutes, at_most=target, detail=detail)


def changepoints(options):
    heading("Change points")
    importlib.import_module(f"{__package__}.changepoints").main()
