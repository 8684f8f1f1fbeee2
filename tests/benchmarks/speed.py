"""Effective draws per CPU second, beside NUTS on the same data.

ESS is the least bulk ESS over the function at nine points and the coefficients. The time is that
of a whole `fit` call, warm-up and diagnostics included, after one call that loads compiled code.
Both samplers keep 4 x 1,000 draws; the rate of a fit that stops when converged stands beside.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from attrs import frozen

import monoreg
from monoreg.likelihoods import Hazard
from monoreg.model.predictor import linear_predictor
from monoreg.study.scenarios import SURFACES, cohort, curve, surface

from . import nuts
from .reporting import heading, verdict


@frozen
class Workload:
    name: str
    simulate: Callable
    family: str
    axes: tuple[str, ...]
    covariates: tuple[str, ...]
    priors: tuple[str, ...]
    target: float
    """As a multiple of the rate of NUTS, whose model is always additive."""
    joint: bool = False
    enough: float = np.inf
    """A rate that meets the target whatever NUTS does."""

    @property
    def formula(self):
        terms = [", ".join(self.axes)] if self.joint else self.axes
        right = " + ".join([*(f"mono({term})" for term in terms), *self.covariates])
        return f"{'Surv(time, event)' if self.family == 'hazard' else 'y'} ~ {right}"

    def fit(self, data, **options):
        likelihood = Hazard(baseline="constant") if self.family == "hazard" else self.family
        return monoreg.fit(self.formula, data, likelihood=likelihood, progress=False, **options)


def of_curve(shape, family, n, target, covariates=("z1", "z2")):
    simulate = partial(curve, shape, family, n, covariates=bool(covariates))
    name = f"{shape}, {family}, n = {n:,}"
    return Workload(name, simulate, family, ("x",), covariates, ("increments", "ramps"), target)


def of_cohort(name, priors, target, joint):
    return Workload(name, cohort, "hazard", ("age", "nonhdl"), ("smoker",), priors, target, joint)


def of_surface(shape):
    simulate, name = partial(surface, shape, "bernoulli", 2000), f"surface, {shape}"
    return Workload(name, simulate, "bernoulli", ("x1", "x2"), (), ("ramps",), 1 / 7, True, 500)


WORKLOADS = [
    of_curve("threshold", "poisson", 100, 2, covariates=()),
    of_curve("threshold", "poisson", 1000, 2),
    of_curve("sigmoid", "bernoulli", 1000, 2),
    of_curve("threshold", "poisson", 100_000, 10),
    of_cohort("cohort, additive", ("increments", "ramps"), 2, joint=False),
    of_cohort("cohort, joint", ("changepoints", "ramps"), 1 / 3, joint=True),
    *map(of_surface, SURFACES),
]


def least_ess(fit):
    """Over f at the rows that lie at nine quantiles of the axes' sum, and the coefficients."""
    design, (chains, draws) = fit.model.design, fit.samples.shape
    order = np.argsort(sum(placement.positions.sum(axis=0) for placement in design.placements))
    nine = design.take(order[(np.arange(1, 10) * len(order)) // 10])
    beta = fit.samples.coefficients[..., 1:]
    eta = linear_predictor(fit.problem, fit.samples, nine).reshape(chains, draws, 9)
    watched = np.concatenate([eta - beta @ nine.covariates, beta], axis=-1)
    return array_stats.ess(watched, chain_axis=0, draw_axis=1, method="bulk").min()


def ess_per_second(fit_with, repeats):
    """The median rate over seeds, and the median time."""
    measured = []
    for seed in range(1, repeats + 1):
        start = time.process_time()
        fit = fit_with(seed=seed, n_jobs=1)
        seconds = time.process_time() - start
        measured.append((least_ess(fit) / seconds, seconds))
    return np.median(measured, axis=0)


def main(options):
    heading("ESS per CPU second, as a multiple of NUTS's")
    for workload in WORKLOADS:
        labels = {prior: f"{workload.name}: {prior}" for prior in workload.priors}
        for prior, label in labels.items():
            if any(word in label for word in options.workloads):
                measure(options, workload, prior, label)


def measure(options, workload, prior, label):
    data = workload.simulate(seed=1)
    peer = nuts.ess_per_second(options, data, workload.family, workload.axes, workload.covariates)
    fit_with = partial(workload.fit, data, prior=prior)
    fit_with(seed=0, n_jobs=1)
    rate, _ = ess_per_second(partial(fit_with, draws=1000), options.repeats)
    default_rate, seconds = ess_per_second(fit_with, options.repeats)
    detail = (
        f"{rate:,.0f} against {peer:,.0f}; until converged {default_rate:,.0f}, in {seconds:.3f} s"
    )
    target = min(workload.target, workload.enough / peer)
    verdict(label, rate / peer, at_least=target, detail=detail)
