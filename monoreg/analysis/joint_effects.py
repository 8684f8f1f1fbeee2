"""By how much a joint effect exceeds the sum of its parts, on the link scale.

Each axis is split at its median, and its effect is that of its upper half against its lower one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monoreg.model import Model
from monoreg.model.predictor import term_values
from monoreg.protocols import Array, Draws
from monoreg.results.mixing import mcse
from monoreg.results.result import Result

from .evidence import Finding, prior_draws

_POINTS, _PRIOR_DRAWS = 6, 2000
_NONE = 1e-9
"""An effect below this, in the functions' unit, is rounding error."""
_WINDOW = 0.25
"""Two effects agree if they are within so many posterior SDs of their difference."""
_FEWEST_AGREEING = 10
_LEAST_DRAWS = 3
"""Odds below this many in the number of draws are given as a bound."""


def _halves(model: Model, term: int, axis: int) -> tuple[Array, Array]:
    """Typical positions of each half, over the rows of all levels of `by`."""
    own = model.terms[term]
    positions, weights = own.domain.knots[axis], np.ones(len(own.domain.knots[axis]))
    if not own.domain.clocks[axis]:
        pairs = zip(model.terms, model.design.placements, strict=True)
        placements = [placement for each, placement in pairs if each.label == own.label]
        positions = np.concatenate([placement.own_positions[axis] for placement in placements])
        weights = np.concatenate([model.weights[placement.rows] for placement in placements])
    median = np.quantile(positions, 0.5, weights=weights, method="inverted_cdf")
    is_upper = positions > median if weights @ (positions > median) else positions >= median
    levels = (np.arange(_POINTS) + 0.5) / _POINTS
    lower, upper = (
        np.quantile(positions, levels, weights=weights * half + 1e-300, method="inverted_cdf")
        for half in (~is_upper, is_upper)
    )
    return lower, upper


def contrast_points(model: Model, term: int, axes: Sequence[int]) -> tuple[Array, Array]:
    """Positions, and their coefficients in the effect of one axis or the excess of two. Any other
    axes are averaged over, together."""
    halves = [np.concatenate(_halves(model, term, n)) for n in range(len(model.terms[term].axes))]
    others = [number for number in range(len(halves)) if number not in axes]
    picks = np.indices([2 * _POINTS] * (len(axes) + bool(others))).reshape(
        len(axes) + bool(others), -1
    )
    positions = np.array(
        [each[picks[axes.index(n) if n in axes else -1]] for n, each in enumerate(halves)]
    )
    signs = np.where(picks[: len(axes)] < _POINTS, -2.0, 2.0).prod(axis=0)
    return positions, signs / len(signs)


def contrast_draws(
    result: Result, term: int, points: tuple[Array, Array], draws: Draws | None = None
) -> Array:
    positions, inverse = np.unique(points[0], axis=1, return_inverse=True)
    draws = result.samples.functions[term] if draws is None else draws
    values = term_values(result.problem, term, draws, positions) @ np.bincount(inverse, points[1])
    return np.where(abs(values) < _NONE * result.problem.unit, 0.0, values)


def between_levels(
    result: Result, term: int, reference: int, points: tuple[Array, Array]
) -> tuple[Finding, Array]:
    """The evidence that two levels of `by` have the same effect, from even odds, and the excess.

    Their curves are independent in the prior. The Bayes factor for one effect t in both is then the
    integral of the posterior density at (t, t) over the prior density at t, as in Dickey, "The
    weighted likelihood ratio, linear hypotheses on normal location parameters".
    """
    first, second = (contrast_draws(result, each, points) for each in (reference, term))
    before = contrast_draws(
        result, reference, points, prior_draws(result.problem, reference, _PRIOR_DRAWS)
    )
    parts = ((first == 0) & (second == 0)) / max(np.mean(before == 0), 1 / len(before))
    acting = (first != 0) & (second != 0)
    if acting.sum() > 1 and np.count_nonzero(before) > 1:
        agreement = _agreement(first[acting], second[acting], before[before != 0])
        parts[acting] = agreement / np.mean(before != 0)
    least, error = _LEAST_DRAWS / len(parts), mcse(parts.reshape(result.samples.shape))
    same = max(float(parts.mean()), least)
    bound = "<" if same == least else ""
    return Finding(same / (1 + same), 0.5, 1 / same, error / (1 + same) ** 2, bound), second - first


def _agreement(first: Array, second: Array, before: Array) -> Array:
    """Each draw's part in that integral. If few agree, their difference counts as normal."""
    from scipy.stats import gaussian_kde, norm

    scale = 0.1 * np.median(abs(before))
    first, second, before = (np.arcsinh(each / scale) for each in (first, second, before))
    gap, middle = second - first, (first + second) / 2
    grid, sd = np.linspace(middle.min(), middle.max(), 32), gap.std() + _NONE
    prior = np.interp(middle, grid, gaussian_kde(before)(grid)) + 1 / len(before)
    agree = abs(gap) < _WINDOW * sd
    if agree.sum() < _FEWEST_AGREEING:
        return norm.pdf(0, gap.mean(), sd) / prior
    return agree / (2 * _WINDOW * sd * prior)
