"""Compiled pieces of the exact posterior and of its working approximation."""

from __future__ import annotations

import math

from monoreg.compiled import dot, jit, total
from monoreg.compiled.pointers import call_back, call_evaluate, call_log_likelihood
from monoreg.protocols import Array

from .state import Coefficients, Data, Function


@jit
def evaluate_function(function: Function, trampoline: int) -> None:
    """Bring `values` up to date with the draw."""
    block, values = function.block, function.values
    if function.evaluate < 0:
        call_back(trampoline, (-function.evaluate,))
    else:
        draw = block.draw[: block.control[0].length]
        call_evaluate(function.evaluate, (draw, block.settings, function.sites, values))
    origin = values[0]
    for site in range(len(values)):
        values[site] -= origin


@jit
def project(function: Function, projection: Array) -> None:
    """Bring `point_values` and the function's projection up to date with `values`."""
    point_values, values, site_at = function.point_values, function.values, function.site_at
    for point in range(len(point_values)):
        point_values[point] = values[site_at[point]]
    for row in range(len(projection)):
        projection[row] = dot(function.block.loadings[row], point_values)


@jit(vectorise=True)
def start_predictor(data: Data, coefficients: Array) -> None:
    eta, offset, intercept = data.eta, data.offset, coefficients[0]
    for row in range(len(eta)):
        eta[row] = offset[row] + intercept
    for index in range(len(data.covariates)):
        column, coefficient = data.covariates[index], coefficients[index + 1]
        for row in range(len(eta)):
            eta[row] += coefficient * column[row]


@jit(vectorise=True)
def add_at_rows(total: Array, factor: float, values: Array, index: Array) -> None:
    for row in range(len(total)):
        total[row] += factor * values[index[row]]


@jit(vectorise=True)
def log_likelihood(data: Data, parameters: Array, trampoline: int) -> float:
    """At `data.eta`."""
    if data.log_likelihood < 0:
        return call_back(trampoline, (-data.log_likelihood,))
    per_row = data.per_row
    if data.log_likelihood > 0:
        call_log_likelihood(data.log_likelihood, (data.statistics, parameters, data.eta, per_row))
    return total(per_row)


@jit
def log_prior_change(data: Data, old: Array, new: Array) -> float:
    """Of the coefficients. As a difference, it keeps its digits when the intercept is huge."""
    linear, exponential, quadratic = data.intercept_prior
    change = (new[0] - old[0]) * (linear - 0.5 * quadratic * (new[0] + old[0]))
    if exponential > 0.0:
        change -= exponential * (math.exp(new[0]) - math.exp(old[0]))
    return change - 0.5 * data.coefficient_precision * (
        dot(new[1:], new[1:]) - dot(old[1:], old[1:])
    )


@jit(inline=True)
def _working_mean(coefficients: Coefficients, index: int) -> float:
    mean = coefficients.pull[index]
    for term in range(len(coefficients.projections)):
        mean -= coefficients.projections[term, index]
    return mean


@jit
def residuals_to_coefficients(coefficients: Coefficients) -> None:
    whitened, values = coefficients.block.scratch, coefficients.values
    for index in range(len(values)):
        whitened[index] = _working_mean(coefficients, index) + coefficients.block.draw[index]
    for index in range(len(values)):
        values[index] = coefficients.centre[index] + dot(coefficients.root[index], whitened)


@jit
def coefficients_to_residuals(coefficients: Coefficients) -> None:
    centred, residuals = coefficients.block.scratch, coefficients.block.draw
    for index in range(len(residuals)):
        centred[index] = coefficients.values[index] - coefficients.centre[index]
    for index in range(len(residuals)):
        whitened = dot(coefficients.inverse_root[index], centred)
        residuals[index] = whitened - _working_mean(coefficients, index)


@jit
def condition_score(
    function: Function, term: int, coefficients: Coefficients, others: Array
) -> None:
    """Set the block's score, given the sum of the other functions at each row."""
    score, point_of, row_weight = function.block.score, function.point_of, coefficients.row_weight
    for point in range(len(score)):
        score[point] = function.lone_score[point]
    for row in range(len(others)):
        score[point_of[row]] -= row_weight[row] * others[row]
    for index in range(len(coefficients.pull)):
        loadings = function.block.loadings[index]
        projected = coefficients.pull[index] - _working_mean(coefficients, index)
        projected -= coefficients.projections[term, index]
        for point in range(len(score)):
            score[point] += projected * loadings[point]
    function.block.control[0].revised = 1
