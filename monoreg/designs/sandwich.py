"""Makes a weighted fit as uncertain as the design that gave its data.

A pilot run gives each row's influence on an estimate: the posterior covariance of the two, the row
taken as its log density (Giordano and Broderick, "The Bayesian infinitesimal jackknife for
variance"). The design effect is the variance of the clusters' weighted influences, over the
information that the weighted likelihood claims. The weights are divided by the largest design
effect of any function. What the functions leave open of the coefficients is then mapped linearly
to its own sandwich covariance (Williams and Savitsky, "Uncertainty estimation for pseudo-Bayesian
inference under complex sampling").
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import evolve

from monoreg.analysis.arrays import n_draws, parameters, slices, spread
from monoreg.analysis.pointwise import log_densities, unit_density, unit_rows
from monoreg.model.predictor import linear_predictor, term_values
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array
from monoreg.results.diagnostics import watched_positions
from monoreg.results.result import Result

PILOT_DRAWS = 1600
"""Over all chains."""
_FEWEST_DRAWS, _MOST_VALUES, _CHUNK_VALUES = 400, 100_000_000, 2**21
_LEAST_SHARE = 0.01
"""Of the draws in which a function rises. With fewer, its direction would be noise."""
_STEP = 0.05
"""Of the finite differences, in posterior standard deviations."""
_SMOOTH_VALUES = 30


class Calibration(NamedTuple):
    design_effect: float
    stretch: Array
    """Takes the coefficients' residuals, under the rescaled weights, to their right spread."""

    def rescaled(self, problem: Problem) -> Problem:
        model, weights = problem.model, problem.model.response.sampling_weights
        assert weights is not None
        response = evolve(model.response, sampling_weights=weights / self.design_effect)
        model = evolve(model, response=response, weights=model.weights / self.design_effect)
        return evolve(problem, model=model)

    def adjusted(self, problem: Problem, samples: Samples) -> Samples:
        change = _residuals(problem, samples) @ (self.stretch - np.eye(len(self.stretch))).T
        shifted = samples.coefficients + change.reshape(samples.coefficients.shape)
        return evolve(samples, coefficients=shifted)


def calibrate(pilot: Result) -> Calibration:
    problem, samples = pilot.problem, pilot.samples
    first = int(pilot.model.response.in_sets)  # where the intercept means nothing
    residuals = _residuals(problem, samples)[:, first:]
    count, scales = residuals.shape[1], residuals.std(axis=0)
    root = _power((residuals / scales).T @ (residuals / scales) / len(residuals), 0.5)
    colouring = scales[:, None] * root
    contrasts = [each / each.std() for each in _contrasts(problem, samples)]
    if not (count or contrasts):  # matched sets, with nothing to estimate but a flat function
        return Calibration(1.0, np.eye(1))
    directions = np.column_stack([residuals @ np.linalg.inv(colouring).T, *contrasts])
    claimed, actual = _variances(pilot, directions, count)
    effects = actual.diagonal() / claimed.diagonal()
    effect = effects[count:].max() if contrasts else effects.mean()
    whitening = _power(claimed[:count, :count], -0.5)
    ratio = _power(whitening @ actual[:count, :count] @ whitening / effect, 0.5)
    stretch = np.eye(first + count)
    stretch[first:, first:] = colouring @ ratio @ np.linalg.inv(colouring)
    return Calibration(float(effect), stretch)


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values.clip(min=1e-12 * values.max(initial=0)) ** exponent) @ vectors.T


def _curves(problem: Problem, samples: Samples) -> Iterator[Array]:
    """Each function at a few points from low to high, and each smooth's effects: (draws, ...)."""
    for term, draws in enumerate(samples.functions):
        yield term_values(problem, term, draws, watched_positions(problem.model, term))
    for effects in samples.effects:
        size = effects.shape[-1]
        yield effects.reshape(-1, size)[:, spread(size, _SMOOTH_VALUES)].astype(float)


def _contrasts(problem: Problem, samples: Samples) -> Iterator[Array]:
    """Of each curve: its whole rise, that of each half, and its upper half against its lower."""
    for values in _curves(problem, samples):
        middle = values.shape[1] // 2
        low, centre, high = values[:, 0], values[:, middle], values[:, -1]
        halves = values[:, middle:].mean(axis=1) - values[:, : max(middle, 1)].mean(axis=1)
        for rise in (high - low, centre - low, high - centre, halves):
            if np.mean(abs(rise) > 1e-9 * problem.unit) >= _LEAST_SHARE and rise.std() > 0:
                yield rise - rise.mean()


def _residuals(problem: Problem, samples: Samples) -> Array:
    """The draws of the coefficients, less their regression on those of the curves."""
    coefficients = samples.coefficients.reshape(-1, samples.coefficients.shape[-1])
    curves = np.column_stack([np.empty((len(coefficients), 0)), *_curves(problem, samples)])
    curves = curves[:, spread(curves.shape[1], len(curves) // 8)] if curves.size else curves
    coefficients, curves = coefficients - coefficients.mean(axis=0), curves - curves.mean(axis=0)
    return coefficients - curves @ np.linalg.lstsq(curves, coefficients, rcond=1e-6)[0]


def _variances(pilot: Result, directions: Array, coefficients: int) -> tuple[Array, Array]:
    """Of the weighted scores along directions: as the likelihood claims, and under the design."""
    from scipy.special import ndtri, stdtrit

    response = pilot.model.response.take(unit_rows(pilot.model))
    weights, clusters = response.sampling_weights, response.clusters
    assert weights is not None
    copies = np.ones(len(weights)) if response.in_sets else response.copies
    influence, squares, curvature = _influences(pilot, directions)
    # Where the outcomes scatter more than the likelihood says, the squares overstate information.
    # Where they seem to scatter less, that may be a category without events.
    mass = copies * weights
    excess = np.nan_to_num((squares @ mass) / (curvature @ mass), nan=1.0, posinf=1.0)
    overall = (squares @ mass).sum() / (curvature @ mass).sum()
    scaled = influence / np.sqrt(excess.clip(min=min(max(overall, 0.05), 1.0)))[:, None]
    claimed = (scaled * mass) @ scaled.T
    actual = by_row = (influence * mass * weights) @ influence.T
    parts, count = curvature.clip(min=0) * weights**2, copies.sum()
    if clusters is not None:
        clusters = np.unique(clusters, return_inverse=True)[1]
        sums = np.array([np.bincount(clusters, mass * each) for each in influence])
        parts = np.array([np.bincount(clusters, copies * each) for each in parts])
        count, copies = sums.shape[1], np.ones(sums.shape[1])
        sums -= sums.mean(axis=1, keepdims=True)
        # Fitted residuals hide a share of the variance, and all of it in some directions if the
        # clusters are few (Morel, Bokossa and Neerchal, "Small sample correction for the variance
        # of GEE estimators").
        actual = sums @ sums.T + min(coefficients / count, 1.0) * by_row
    effective = np.nan_to_num((parts @ copies) ** 2 / (parts**2 @ copies), nan=count)
    free = np.minimum(effective, count - 1).clip(min=3)
    widening = stdtrit(free, 0.975) / ndtri(0.975) * np.sqrt(1 + 1 / free)
    return claimed, actual * np.outer(widening, widening)


def _influences(pilot: Result, directions: Array) -> tuple[Array, Array, Array]:
    """Each as (directions, units): the covariance with the log density, and at the posterior mean
    its squared slope and its curvature."""
    model = pilot.model
    rows = len(model.data)
    which = spread(
        n_draws(pilot), max(_FEWEST_DRAWS, 8 * directions.shape[1], _MOST_VALUES // rows)
    )
    loadings = (directions[which] - directions[which].mean(axis=0)).T / len(which)
    loadings = np.vstack([loadings, np.full(len(which), 1 / len(which))])
    influence, along = np.zeros(1), np.zeros(1)
    for part in slices(len(which), _CHUNK_VALUES // rows):
        influence = influence + loadings[:-1, part] @ log_densities(pilot, which[part])
        eta = linear_predictor(pilot.problem, pilot.samples, model.design, which[part])
        along = along + loadings[:, part] @ eta
    if model.response.clocked:  # its density depends on more than one predictor for each row
        return influence, influence**2, influence**2
    own, density = loadings @ parameters(pilot, which), unit_density(model)
    below, above = (
        density(along[-1] + step * along[:-1], own[-1] + step * own[:-1])
        for step in (-_STEP, _STEP)
    )
    curvature = (2 * density(along[-1:], own[-1:]) - below - above) / _STEP**2
    return influence, ((above - below) / (2 * _STEP)) ** 2, curvature
