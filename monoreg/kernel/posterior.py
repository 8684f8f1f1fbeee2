"""Compiled pieces of the exact posterior and of its working approximation."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from monoreg.compiled import as_matrix, copy_into, dot, jit, small_dot, total
from monoreg.compiled.pointers import call_back, call_evaluate, call_log_likelihood
from monoreg.protocols import Array

from .state import BATCH, Chain, Functions


@jit
def evaluate_function(functions: Functions, chain: Chain, term: int) -> None:
    """Bring `values` up to date with the draw."""
    function = functions[term]
    block, values = function.block, function.values
    if function.evaluate < 0:
        call_back(chain[0].trampoline, (-function.evaluate,))
    else:
        draw = block.draw[: block.control[0].length]
        call_evaluate(function.evaluate, (draw, block.settings, function.sites, values))
    origin = values[0]
    for site in range(len(values)):
        values[site] -= origin


@jit
def project(functions: Functions, chain: Chain, term: int) -> None:
    """Bring `point_values` and the function's projection up to date with `values`."""
    function, projection = functions[term], chain[0].coefficients.projections[term]
    point_values, values, site_at = function.point_values, function.values, function.site_at
    for point in range(len(point_values)):
        point_values[point] = values[site_at[point]]
    for row in range(len(projection)):
        projection[row] = dot(function.block.loadings[row], point_values)


@jit(vectorise=True)
def _add_multiple(out: Array, factor: float, values: Array) -> None:
    for row in range(len(out)):
        out[row] += factor * values[row]


@jit(vectorise=True)
def _add_at_rows(out: Array, factor: float, values: Array, index: NDArray[np.uint32]) -> None:
    for row in range(len(out)):
        out[row] += factor * values[index[row]]


@jit(vectorise=True)
def _add_four(out: Array, factors: Array, rows: Array, start: int) -> None:
    """Four covariates at once, which spares three trips through `out`."""
    first, second, third, fourth = (
        rows[0, start:],
        rows[1, start:],
        rows[2, start:],
        rows[3, start:],
    )
    a, b, c, d = factors[0], factors[1], factors[2], factors[3]
    for row in range(len(out)):
        out[row] += a * first[row] + b * second[row] + c * third[row] + d * fourth[row]


@jit
def _predict(functions: Functions, chain: Chain, start: int, eta: Array) -> None:
    """The predictor of the rows from `start` on."""
    data, intercept = chain[0].data, chain[0].coefficients.values[0]
    slopes, covariates = chain[0].coefficients.values[1:], data.covariates
    for row in range(len(eta)):
        eta[row] = intercept
    if len(data.offset):
        _add_multiple(eta, 1.0, data.offset[start:])
    in_fours = len(slopes) - len(slopes) % 4
    for index in range(0, in_fours, 4):
        _add_four(eta, slopes[index:], covariates[index:], start)
    for index in range(in_fours, len(slopes)):
        _add_multiple(eta, slopes[index], covariates[index][start:])
    for term in range(chain[0].n_terms):
        _add_at_rows(eta, data.unit, functions[term].values, functions[term].site_of[start:])


@jit
def compute_predictor(functions: Functions, chain: Chain) -> None:
    """Fill a whole `eta`."""
    eta = chain[0].data.eta
    for start in range(0, len(eta), BATCH):
        _predict(functions, chain, start, eta[start : start + BATCH])


@jit
def log_likelihood(functions: Functions, chain: Chain, predict: bool) -> float:
    """At the present state or, without `predict`, at a whole `eta` as it stands.

    Each batch of rows goes from predictor to sum while it is in the processor's nearest cache.
    """
    data, result = chain[0].data, 0.0
    if data.log_likelihood < 0:
        if predict:
            compute_predictor(functions, chain)
        return call_back(chain[0].trampoline, (-data.log_likelihood,))
    n_statistics, n_rows = data.statistics.shape
    for start in range(0, n_rows, BATCH):
        count = min(BATCH, n_rows - start)
        eta, out = data.eta[start % len(data.eta) :][:count], data.scratch[:count]
        if predict:
            _predict(functions, chain, start, eta)
        statistics = data.statistics
        if count < n_rows:
            statistics = as_matrix(data.scratch[BATCH:], n_statistics, count)
            for index in range(n_statistics):
                copy_into(statistics[index], data.statistics[index][start : start + count])
        call_log_likelihood(data.log_likelihood, (statistics, chain[0].parameters, eta, out))
        result += total(out)
    return result


@jit
def log_prior_change(chain: Chain, old: Array, new: Array) -> float:
    """Of the coefficients. As a difference, it keeps its digits when the intercept is huge."""
    linear, exponential, quadratic = chain[0].data.intercept_prior
    change = (new[0] - old[0]) * (linear - 0.5 * quadratic * (new[0] + old[0]))
    if exponential > 0.0:
        change -= exponential * (math.exp(new[0]) - math.exp(old[0]))
    squares = small_dot(new[1:], new[1:]) - small_dot(old[1:], old[1:])
    return change - 0.5 * chain[0].data.coefficient_precision * squares


@jit
def _projected(chain: Chain, index: int) -> float:
    """One entry of the sum over functions of loadings times values."""
    result = 0.0
    for projection in chain[0].coefficients.projections:
        result += projection[index]
    return result


@jit
def residuals_to_coefficients(chain: Chain) -> None:
    coefficients = chain[0].coefficients
    residuals, whitened = coefficients.block.draw, coefficients.block.scratch
    for index in range(len(residuals)):
        whitened[index] = coefficients.pull[index] - _projected(chain, index) + residuals[index]
    for index in range(len(residuals)):
        shift = small_dot(coefficients.root[index][index:], whitened[index:])
        coefficients.values[index] = coefficients.centre[index] + shift


@jit
def coefficients_to_residuals(chain: Chain) -> None:
    coefficients = chain[0].coefficients
    residuals, centred = coefficients.block.draw, coefficients.block.scratch
    for index in range(len(residuals)):
        centred[index] = coefficients.values[index] - coefficients.centre[index]
    for index in range(len(residuals)):
        whitened = small_dot(coefficients.inverse_root[index], centred)
        residuals[index] = whitened - coefficients.pull[index] + _projected(chain, index)


@jit(vectorise=True)
def condition_score(functions: Functions, chain: Chain, term: int) -> None:
    """Set a block's score, given the other functions."""
    function, coefficients = functions[term], chain[0].coefficients
    score, coupling = function.block.score, function.coupling
    for point in range(len(score)):
        start, end = coupling.starts[point], coupling.starts[point + 1]
        others, weights, pulled = coupling.points[start:end], coupling.weights[start:end], 0.0
        for entry in range(len(others)):
            pulled += weights[entry] * coefficients.point_values[others[entry]]
        score[point] = function.lone_score[point] - pulled
    for index in range(len(coefficients.pull)):
        projected = _projected(chain, index) - coefficients.projections[term, index]
        _add_multiple(score, projected, function.block.loadings[index])
    function.block.control[0].revised = 1
