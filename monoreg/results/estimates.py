"""Draws of coefficients, random effects and smooths in the data's units, as (chain, draw, ...)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.model import Model
from monoreg.protocols import Array

from .result import Result


class Spreads(NamedTuple):
    """Each by its label."""

    sds: dict[str, Array]
    """Of the random effects."""
    correlations: dict[str, Array]
    smooths: dict[str, Array]


def coefficients(result: Result) -> tuple[Array, Array]:
    """The intercept, where all covariates are 0 and smooths at their mean, and the listed beta."""
    model, draws = result.model, _with_centred_smooths(result)
    standardization = model.encoder.standardization
    beta = draws[..., 1:] @ standardization.mapping
    listed = beta[..., : len(model.listed_coefficients)]
    return draws[..., 0] - beta @ standardization.centres, listed


def spreads(result: Result) -> Spreads:
    encoder, draws = result.model.encoder, result.samples.spreads
    found = Spreads({}, {}, {})
    for term, own in zip(encoder.random_effects, draws, strict=False):
        root = term.to_data_units @ term.gaussian.root(own)
        sds, labels = np.linalg.norm(root, axis=-1), term.labels
        for index, label in enumerate(labels):
            # The slope b within a can meet the grouping a:b.
            key = f"{label} in {term.spec.label}" if label in found.sds else label
            found.sds[key] = sds[..., index]
        for i, j in term.gaussian.pairs:
            covariance = np.vecdot(root[..., i, :], root[..., j, :])
            found.correlations[f"{labels[j]}, {labels[i]}"] = covariance / sds[..., i] / sds[..., j]
    for smooth, own in zip(encoder.smooths, draws[len(encoder.random_effects) :], strict=True):
        found.smooths[smooth.spec.label] = own[..., 0]
    return found


def group_effects(result: Result, number: int) -> dict[str, NDArray[Any]]:
    """For each effect of one of the random terms, by its label, the draws of every group."""
    term, draws = result.model.encoder.random_effects[number], result.samples.effects[number]
    draws = draws.reshape(*result.samples.shape, -1, term.gaussian.width)
    rows = term.to_data_units.astype(draws.dtype)
    return {label: draws @ row for label, row in zip(term.labels, rows, strict=True)}


def smooth_curves(result: Result, number: int, values: Array) -> Array:
    """One of the smooths, as (chain, draw, level of `by`, value), with mean 0 over the rows.

    The straight part is included, unless the formula has it as a covariate of its own.
    """
    model, smooth = result.model, result.model.encoder.smooths[number]
    curves = _smooth_effects(result, number) @ (smooth.dense_basis(values) - smooth.means[:, None])
    beta = result.samples.coefficients[..., 1:] @ model.encoder.standardization.mapping
    slopes = dict(zip(model.coefficient_names, np.moveaxis(beta, -1, 0), strict=True))
    along, label = values.clip(*smooth.knots[[0, -1]]) - smooth.centre, smooth.spec.label
    for level in range(smooth.n_curves):
        names = [label]
        if smooth.by:
            names.append(f"{label}:{smooth.by.spec.label}[T.{smooth.by.levels[level]}]")
        for name in slopes.keys() & names:
            curves[..., level, :] += slopes[name][..., None] * along
    return curves


def term_levels(result: Result, numbers: list[int]) -> Array:
    """What each function rises from, as (draws, functions): the intercept at the mean covariates of
    its rows or, under `times`, the coefficient of what it multiplies.

    Without it a function would be constant at its origin, where ArviZ's density plots fail.
    """
    draws = _with_centred_smooths(result)
    factors = np.column_stack([_level_factors(result.model, number) for number in numbers])
    return draws.reshape(-1, len(factors)) @ factors


def _level_factors(model: Model, number: int) -> Array:
    """What each coefficient counts for in a function's level."""
    term, placement = model.terms[number], model.design.placements[number]
    rows = placement.rows
    weights = model.weights[rows] / (model.weights[rows].sum() or 1)
    if term.times is None or placement.times is None:
        return np.r_[1, model.design.covariates[:, rows] @ weights]
    ends = [placement.times.argmin(), placement.times.argmax()]
    low, high = (
        model.design_for(values={name: model.data[name].iloc[end] for name in term.times.columns})
        for end in ends
    )
    step = np.ptp(placement.times) * term.times_unit
    return np.r_[0, (high.covariates[:, rows] - low.covariates[:, rows]) @ weights / step]


def _smooth_effects(result: Result, number: int) -> Array:
    """Shape (chain, draw, level of `by`, coefficient)."""
    encoder = result.model.encoder
    draws = result.samples.effects[len(encoder.random_effects) + number]
    return draws.reshape(*result.samples.shape, -1, encoder.smooths[number].size).astype(float)


def _with_centred_smooths(result: Result) -> Array:
    """The standardised coefficients, once they have taken over the mean of each smooth's curves."""
    model, draws = result.model, result.samples.coefficients.copy()
    for number, smooth in enumerate(model.encoder.smooths):
        means = _smooth_effects(result, number) @ smooth.means
        if smooth.by is None:
            draws[..., 0] += means[..., 0]
            continue
        levels = model.design.effects[len(model.encoder.random_effects) + number].place[0]
        members = levels // smooth.size == np.arange(smooth.n_curves)[:, None]
        columns = np.vstack([np.ones(len(levels)), model.design.covariates])
        draws += means @ np.linalg.solve(columns @ columns.T, columns @ members.T).T
    return draws
