"""A few rows that stand in for a large population.

Their weights reproduce the exact means at some draws (Hainmueller, "Entropy balancing for causal
effects"). They grow in number until, at other draws, their error is a small share of the
posterior's spread.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.errors import InputError
from monoreg.protocols import Array, Indices, Rng
from monoreg.settings import is_finite

from .arrays import n_draws, spread
from .population import Population
from .quantities import category_axis

TOLERANCE = 0.02
"""The root mean square error allowed, in posterior standard deviations."""
# The effort at that tolerance. A looser one gets less.
FIRST_VALUES = 50_000_000
"""The first subset has this many draws x rows x passes. Up to twice that, all rows are used."""
_LEAST_SIZE, _PILOT_DRAWS, _PILOT_SETTINGS = 64, 144, 12


class _Probes(NamedTuple):
    """Some settings, each with as many draws of its own."""

    settings: pd.DataFrame
    draws: list[Indices]


def stand_in(
    whole: Population, settings: pd.DataFrame, passes: int, tolerance: float = TOLERANCE
) -> Population:
    """For settings like these, if `passes` over all rows at the fit's draws would take too long."""
    if not (is_finite(tolerance) and tolerance >= 0):
        raise InputError(f"tolerance= must be a number of at least 0, not {tolerance!r}.")
    count, draws = len(whole.table), n_draws(whole.quantity.result)
    effort = min(max(TOLERANCE / tolerance, 0.25), 1.0) if tolerance else 1.0
    budget = effort**2 * FIRST_VALUES / whole.quantity.cost
    size = int(max(math.sqrt(effort) * _LEAST_SIZE, budget / (draws * passes)))
    if not tolerance or count <= 2 * size or draws * passes <= 4 * effort * _PILOT_DRAWS:
        return whole
    rng = np.random.default_rng(0)
    pilot, test = _probes(settings, draws, effort, rng)
    (fitted, typical), (tested, _) = _survey(whole, pilot), _survey(whole, test)
    if not (np.isfinite(fitted).all() and np.isfinite(tested).all()):
        return whole
    while 2 * size < count:
        subset = _subset(whole, typical, size, rng)
        weights = _balanced(subset.weights, _misfit(subset, pilot, fitted))
        errors = _misfit(subset, test, tested) @ weights
        if np.sqrt(np.mean(errors**2)) <= tolerance:
            return evolve(subset, weights=weights)
        size *= 2
    return whole


def _probes(settings: pd.DataFrame, draws: int, effort: float, rng: Rng) -> tuple[_Probes, _Probes]:
    """Where the stand-in is fitted, and where it is tested: between those settings, if it can."""
    fitted = spread(len(settings), math.ceil(math.sqrt(effort) * _PILOT_SETTINGS))
    tested = np.unique([(low + high) // 2 for low, high in pairwise(fitted)] + [len(settings) - 1])

    def probes(chosen: Indices, total: float) -> _Probes:
        count = min(max(int(total / len(chosen)), 6), draws)
        own = [np.sort(rng.choice(draws, count, replace=False)) for _ in chosen]
        return _Probes(settings.iloc[chosen], own)

    return probes(fitted, effort * _PILOT_DRAWS), probes(tested, effort * _PILOT_DRAWS / 3)


def _survey(whole: Population, probes: _Probes) -> tuple[Array, Array]:
    """The exact means at the probes' draws, and the typical size of each row's values."""
    exact = np.zeros((sum(map(len, probes.draws)), *category_axis(whole.quantity)))
    typical = np.zeros(len(whole.table))
    for draws, _, rows, values in whole.tiles(*probes):
        exact[draws] += np.einsum("dr...,r->d...", values[:, 0], whole.weights[rows])
        typical[rows] += np.atleast_3d(values[:, 0])[..., 0].sum(axis=0)
    return exact, typical


def _misfit(subset: Population, probes: _Probes, exact: Array) -> Array:
    """Each row's distance from each exact mean, in standard deviations: (means, rows)."""
    values = np.empty((*exact.shape, len(subset.table)))
    for draws, _, rows, own in subset.tiles(*probes):
        values[draws, ..., rows] = np.moveaxis(own[:, 0], 1, -1)
    means = exact.reshape(len(probes.draws), len(probes.draws[0]), -1, 1)
    scales = means.std(axis=1, keepdims=True) + 1e-9 * abs(means).max(axis=1, keepdims=True)
    distances = (values.reshape(*means.shape[:-1], -1) - means) / (scales + 1e-300)
    return distances.reshape(-1, len(subset.table))


def _subset(whole: Population, typical: Array, size: int, rng: Rng) -> Population:
    """A systematic sample along `typical`, which favours the rows that lie far out."""
    order = np.argsort(typical, kind="stable")
    weights, distance = whole.weights[order], np.abs(typical[order] - whole.weights @ typical)
    chances = weights * (distance + weights @ distance + 1e-300)
    chances /= chances.sum()
    hits = np.searchsorted(np.cumsum(chances)[:-1], (np.arange(size) + rng.random()) / size)
    hits, counts = np.unique(hits, return_counts=True)
    shares = counts * weights[hits] / chances[hits]
    return evolve(whole, table=whole.table.iloc[order[hits]], weights=shares / shares.sum())


def _balanced(weights: Array, misfit: Array) -> Array:
    """Positive weights near these under which each row of `misfit` averages about 0.

    They are proportional to weights * exp(tilt @ misfit), for the tilt that minimises the log of
    their sum plus a small ridge. The ridge keeps it finite where no exact balance exists.
    """
    ridge = TOLERANCE**2

    def tilted(tilt: Array) -> tuple[float, Array]:
        logs = np.log(weights) + tilt @ misfit
        total = np.logaddexp.reduce(logs)
        return total + ridge * (tilt @ tilt) / 2, np.exp(logs - total)

    tilt = np.zeros(len(misfit))
    loss, current = tilted(tilt)
    for _ in range(30):  # Newton's method, with step halving
        mean = misfit @ current
        centred = misfit - mean[:, None]
        curvature = (centred * current) @ centred.T + ridge * np.eye(len(tilt))
        step = np.linalg.lstsq(curvature, mean + ridge * tilt)[0]
        while (trial := tilted(tilt - step))[0] > loss:
            step /= 2
        tilt, gain, (loss, current) = tilt - step, loss - trial[0], trial
        if gain < 1e-12:
            break
    return current
