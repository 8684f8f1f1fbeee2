"""Simulated studies, each with the formula and options that its design calls for.

x is uniform on 0, 0.1, ..., 1, and `rise` is its effect over that range. z has the coefficient 0.5.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

Z = 0.5


class Study(NamedTuple):
    formula: str
    data: object
    options: dict


def doses(rng, shape):
    return rng.integers(0, 11, shape) / 10


def matched(rng, rise, sets=120, size=4, cases=1):
    """Each set is drawn until it has the right number of cases."""
    x = doses(rng, (sets, size))
    z = x + rng.normal(size=(sets, 1)) + rng.normal(size=x.shape)
    eta = rise * x + Z * z
    y, wrong = np.zeros(x.shape, bool), np.ones(sets, bool)
    risk = expit(eta - eta.mean(axis=1, keepdims=True) + np.log(cases / (size - cases)))
    while wrong.any():
        y[wrong] = rng.random(risk[wrong].shape) < risk[wrong]
        wrong = y.sum(axis=1) != cases
    columns = {"set": np.indices(x.shape)[0], "x": x, "z": z, "y": y}
    data = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return Study("y ~ mono(x) + z + strata(set)", data.sample(frac=1, random_state=rng), {})


def several_cases(rng, rise):
    return matched(rng, rise, sets=50, size=7, cases=3)


def crossover(rng, rise, sets=60):
    """Counts on four days of each set, whose level goes with z."""
    x, level = doses(rng, (sets, 4)), rng.normal(size=(sets, 1))
    z = level + rng.normal(size=x.shape)
    y = rng.poisson(np.exp(rise * x + Z * z + level / 2 - 1))
    columns = {"set": np.indices(x.shape)[0], "x": x, "z": z, "y": y}
    data = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return Study("y ~ mono(x) + z + strata(set)", data, {"likelihood": "poisson"})


def informative(rng, rise, people=6000):
    """Weights run from 1 to 50, and depend on the outcome and the exposure together."""
    x, z = doses(rng, people), rng.integers(0, 2, people)
    y = rng.random(people) < expit(rise * x + Z * z - 2)
    w = np.where(y, 1 + 9 * (1 - x), 5 + 45 * x * rng.integers(0, 2, people))
    data = pd.DataFrame({"x": x, "z": z, "y": y, "w": w})[rng.random(people) < 1 / w]
    return Study("y ~ mono(x) + z", data, {"sampling_weights": "w"})


def survey(rng, rise, clusters=40, size=12):
    """The exposure belongs to the cluster, and z to the person."""
    psu = np.repeat(np.arange(clusters), size)
    x, z = rng.permutation(np.arange(clusters) % 11 / 10)[psu], rng.integers(0, 2, len(psu))
    y = rise * x + Z * z + rng.normal(0, 0.5, clusters)[psu] + rng.normal(size=len(psu))
    data = {"x": x, "z": z, "y": y, "psu": psu, "w": 50 ** rng.random(len(psu))}
    options = {"likelihood": "gaussian", "sampling_weights": "w", "cluster": "psu"}
    return Study("y ~ mono(x) + z", data, options)


def inverse_probability(rng, rise, people=600):
    """A confounder that the formula leaves out sets the chance of each dose."""
    confounder, z = rng.integers(0, 2, people), rng.integers(0, 2, people)
    chances = np.array([np.geomspace(8, 1, 11), np.geomspace(1, 8, 11)])
    chances /= chances.sum(axis=1, keepdims=True)
    dose = (rng.random((people, 1)) > chances.cumsum(axis=1)[confounder]).sum(axis=1)
    y = rng.poisson(np.exp(rise * dose / 10 + Z * z + confounder - 1.5))
    data = {"x": dose / 10, "z": z, "y": y, "w": 1 / chances[confounder, dose]}
    return Study("y ~ mono(x) + z", data, {"likelihood": "poisson", "sampling_weights": "w"})


def imputed(rng, rise, people=150, tables=5):
    """z is missing more often where y is high, and is drawn from its posterior given x and y."""
    x = doses(rng, people)
    z = 2 * x + rng.normal(size=people)
    y = rise * x + Z * z + rng.normal(0, 0.7, people)
    missing = rng.random(people) < expit(y - y.mean() - 0.7)
    known = np.column_stack([np.ones(people), x, y])
    slopes, [squares], *_ = np.linalg.lstsq(known[~missing], z[~missing])
    covariance, filled = np.linalg.inv(known[~missing].T @ known[~missing]), []
    for _ in range(tables):
        variance = squares / rng.chisquare((~missing).sum() - 3)
        means = known @ rng.multivariate_normal(slopes, variance * covariance)
        filled.append({"x": x, "y": y, "z": np.where(missing, rng.normal(means, variance**0.5), z)})
    return Study("y ~ mono(x) + z", filled, {"likelihood": "gaussian"})


DESIGNS = [matched, several_cases, crossover, informative, survey, inverse_probability, imputed]
