"""The data on which speed is measured. Each workload runs over a family of truths."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from attrs import frozen
from scipy.special import expit

import monoreg
from monoreg.likelihoods import Hazard
from monoreg.study import scenarios

# The last four are no sum of the default prior's shapes.
CURVES = scenarios.CURVES | {
    "wavy": lambda x: x + np.sin(12 * x) / 13,
    "root": np.sqrt,
    "gompertz": lambda x: 1.5 * np.exp(-5 * np.exp(-6 * x)),
    "jump on a curve": lambda x: 0.7 * x**2.5 + 0.5 * (x > 0.63),
}
SURFACES = scenarios.SURFACES | {
    "round edge": lambda x: x.mean(axis=1) + (np.square(x).sum(axis=1) > 0.6),
    "harmonic": lambda x: 4 * x.prod(axis=1) / x.sum(axis=1),
}


def curve(shape, family, n):
    if family == "negbinomial":
        data, rng = curve(shape, "poisson", n), np.random.default_rng(1)
        return data.assign(y=rng.negative_binomial(2, 2 / (2 + np.exp(data["f"] + data["z1"] / 3))))
    return scenarios.curve(shape, family, n, seed=1, covariates=n > 100)


def clustered(shape, family, groups, size, *, shared=False, crossed=0):
    """Random intercepts of SD 0.7 per `g`, and of SD 0.4 per `h` if that has `crossed` levels.
    With `shared`, a group's rows have one `x`."""
    rng, g = np.random.default_rng(1), np.repeat(np.arange(groups), size)
    x = rng.uniform(size=groups)[g] if shared else rng.uniform(size=len(g))
    data = pd.DataFrame({"x": x, "g": g, "z1": x - 0.5 + rng.normal(size=len(g))})
    eta = shape(x) - 0.75 + 0.4 * data["z1"].to_numpy() + rng.normal(0, 0.7, groups)[g]
    if crossed:
        data["h"] = rng.integers(crossed, size=len(g))
        eta += rng.normal(0, 0.4, crossed)[data["h"]]
    return data.assign(y=scenarios.FAMILIES[family](rng, eta))


def matched(shape, sets, controls):
    rng, size = np.random.default_rng(1), (sets, 1 + controls)
    x = expit(rng.normal(size=(sets, 1)) + rng.normal(size=size))
    z1 = x - 0.5 + rng.normal(size=size)
    case = (2 * shape(x) + 0.4 * z1 + rng.gumbel(size=size)).argmax(axis=1)
    columns = {"set": np.indices(size)[0], "x": x, "z1": z1, "y": case[:, None] == range(size[1])}
    return pd.DataFrame({name: 1 * values.ravel() for name, values in columns.items()})


@frozen
class Workload:
    name: str
    simulate: Callable
    """From a truth to its data."""
    truths: Mapping
    formula: str
    family: str
    peer: tuple[str, ...]
    """The peer's script, and its arguments after the data."""
    targets: Mapping[str, float]
    """By prior, as a multiple of the peer's rate."""

    def fit(self, data, **options):
        likelihood = Hazard(baseline="constant") if self.family == "hazard" else self.family
        options = {"likelihood": likelihood, "progress": False} | options
        return monoreg.fit(self.formula, data, **options)


def curves(family, n, **targets):
    covariates = ["z1", "z2"] * (n > 100)
    formula = " + ".join(["y ~ mono(x)", *covariates])
    peer = ("peer_nuts.py", family, "x", *[",".join(covariates)] * (n > 100))
    simulate = partial(curve, family=family, n=n)
    return Workload(f"curve, {family}, n = {n:,}", simulate, CURVES, formula, family, peer, targets)


def _clusters(family, groups, size, target, **design):
    factors = "gh"[: 1 + ("crossed" in design)]
    return Workload(
        ", ".join([f"clustered, {family}, {groups:,} x {size}", *design]),
        partial(clustered, family=family, groups=groups, size=size, **design),
        CURVES,
        "y ~ mono(x) + z1" + "".join(f" + (1 | {name})" for name in factors),
        family,
        ("peer_nuts_groups.py", family, ",".join(factors)),
        {"ramps": target},
    )


WORKLOADS = [
    curves("poisson", 100, ramps=4),
    curves("poisson", 1000, ramps=4, increments=2),
    curves("bernoulli", 1000, ramps=4, increments=2),
    curves("poisson", 80_000, ramps=20),
    Workload(
        "cohort",
        scenarios.cohort,
        {f"seed {seed}": seed for seed in (1, 2, 3)},
        "Surv(time, event) ~ mono(age) + mono(nonhdl) + smoker",
        "hazard",
        ("peer_nuts.py", "hazard", "age,nonhdl", "smoker"),
        {"ramps": 4, "increments": 2},
    ),
    Workload(
        "surface, bernoulli, n = 2,000",
        partial(scenarios.surface, family="bernoulli", n=2000, seed=1),
        SURFACES,
        "y ~ mono(x1, x2)",
        "bernoulli",
        ("peer_nuts.py", "bernoulli", "x1,x2"),
        {"ramps": 0.5},
    ),
    _clusters("poisson", 100, 20, 3),
    _clusters("bernoulli", 200, 10, 5, shared=True),
    _clusters("bernoulli", 5000, 4, 10),
    _clusters("poisson", 2000, 25, 20, crossed=300),
    Workload(
        "matched, 1,000 x 5",
        partial(matched, sets=1000, controls=4),
        CURVES,
        "y ~ mono(x) + z1 + strata(set)",
        "bernoulli",
        ("peer_nuts_groups.py", "matched", "set"),
        {"ramps": 4},
    ),
]
