"""CPU seconds until converged, for each likelihood and prior, on data that nothing was tuned to.

Terms of several axes get the default prior alone.
"""

import itertools
import time

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import expit

import monoreg

from .reporting import heading

LIKELIHOODS = ("poisson", "bernoulli", "gaussian", "negbinomial", "hazard")
PRIORS = ("ramps", "increments", "changepoints")


@frozen
class Size:
    rows: int
    covariates: int = 0
    axes: int = 1
    level: float = -1.0
    """Of the linear predictor. Events are rare where it is low."""

    def __str__(self):
        rare = ", rare" * (self.level < -3)
        return f"n = {self.rows:,}, {self.covariates} covariates, {self.axes} axes{rare}"


SIZES = [
    Size(100),
    Size(10_000, 3),
    Size(10_000, 3, level=-6.0),
    Size(10_000, 50),
    Size(100_000, 3),
    Size(1_000_000),
    Size(3_000, 3, axes=3),
    Size(3_000, 3, axes=8),
]


def simulate(likelihood, size):
    """Skewed doses, of which the first two matter, and confounders. Returns formula and data."""
    rng = np.random.default_rng(1)
    doses = rng.gamma(2.0, size=(size.axes, size.rows))
    covariates = 0.3 * doses[0] + rng.normal(size=(size.covariates, size.rows))
    eta = size.level + 0.9 * np.tanh(doses[:2] / 3).sum(axis=0) + 0.2 * covariates[:3].sum(axis=0)
    onset = rng.weibull(1.5, size.rows) * np.exp(-eta / 1.5)
    outcomes = {
        "poisson": rng.poisson(np.exp(eta)),
        "bernoulli": rng.binomial(1, expit(eta)),
        "gaussian": rng.normal(eta),
        "negbinomial": rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, size.rows)),
        "hazard": onset.clip(max=1),
    }
    axes = {f"x{index}": column for index, column in enumerate(doses)}
    others = {f"z{index}": column for index, column in enumerate(covariates)}
    left = "Surv(y, event)" if likelihood == "hazard" else "y"
    formula = " + ".join([f"{left} ~ mono({', '.join(axes)})", *others])
    return formula, {"y": outcomes[likelihood], "event": onset < 1, **axes, **others}


def seconds(likelihood, prior, size):
    formula, data = simulate(likelihood, size)
    start = time.process_time()
    fit = monoreg.fit(formula, data, likelihood=likelihood, prior=prior, seed=1, progress=False)
    mark = "" if fit.diagnostics.converged else " (not converged)"
    return f"{time.process_time() - start:.2f}{mark}"


def main(options):
    for likelihood, prior in itertools.product(LIKELIHOODS, PRIORS):
        seconds(likelihood, prior, SIZES[0])  # loads the compiled code
    for size in SIZES:
        if any(word in str(size) for word in options.workloads):
            heading(f"CPU seconds until converged: {size}")
            pairs = itertools.product(PRIORS if size.axes == 1 else PRIORS[:1], LIKELIHOODS)
            times = {(prior, law): seconds(law, prior, size) for prior, law in pairs}
            print(pd.Series(times).unstack(sort=False).to_string(), flush=True)
