"""Axes cut into bins, and the levels that the bins would take without any constraint.

Those are one Newton step from the posterior mean, adjusted for all other terms.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from ..arrays import slices
from ..columns import Place
from ..times import is_survival
from .elimination import GaussianPart
from .scores import BLOCK, Scores

_LEAST_INFORMATION = 5.0
"""Per bin: about so many expected events, or the normal approximation would fail."""
_SLOPED_POSITIONS = 4
"""In a bin with so many, a slope is taken for misfit and not for dispersion."""


class Bins(NamedTuple):
    place: Place
    size: int
    pieces: Indices
    """Those of the scores on which the term acts. The rest has a value for each."""
    positions: Array
    number: Indices
    times: Array
    """What multiplies the function."""

    @classmethod
    def of(cls, result: Result, place: Place, scores: Scores, most: int) -> Bins:
        """Of about equal information."""
        placement = result.model.design.placements[place.term]
        pieces = np.flatnonzero(placement.active[scores.rows])
        rows = scores.rows[pieces]
        if clock := place.axis.clock:
            origins = placement.origins[place.number][rows]
            positions = place.axis.positions(origins + scores.time[pieces] / clock.per)
        else:
            positions = placement.positions[place.number, rows]
        distinct, inverse = np.unique(positions, return_inverse=True)
        times = np.ones(len(rows)) if placement.times is None else placement.times[rows]
        information = np.bincount(inverse, scores.information[pieces] * times**2)
        # A bin closes once it holds its share; the ends matter, so few levels get a bin each.
        fair = information.sum() / most if np.count_nonzero(information) > most else 0.0
        numbers, closed, held = np.empty(len(distinct), dtype=np.int64), 0, 0.0
        for value, amount in enumerate(information.tolist()):
            numbers[value], held = closed, held + amount
            if held >= max(0.97 * fair, _LEAST_INFORMATION):
                closed, held = closed + 1, 0.0
        size = closed + int(held >= max(fair / 2, _LEAST_INFORMATION))
        return cls(place, size, pieces, positions, np.minimum(numbers, size - 1)[inverse], times)

    def means(self, values: Array, scores: Scores) -> Array:
        """Of each bin, weighted by information."""
        weights = scores.information[self.pieces] * self.times**2
        return np.bincount(self.number, weights * values) / np.bincount(self.number, weights)


class Step(NamedTuple):
    """For the bins of one axis."""

    shifts: Array
    covariance: Array
    """It allows for any overdispersion."""
    information: Array
    """What random effects and smooths leave to each bin."""


def newton_steps(result: Result, scores: Scores, binned: list[Bins]) -> list[Step]:
    gradient, curvature, ridge = _quadratic(result, scores, binned)
    # The ridge settles the levels' common constant, and leaves what is confounded uncertain.
    curvature[np.diag_indices_from(curvature)] += ridge
    covariance = np.linalg.inv(curvature)
    shifts = covariance @ gradient
    dispersion = _dispersion(result, scores, binned, float(shifts @ gradient))
    covariance = dispersion * (covariance + covariance.T) / 2
    edges = np.cumsum([0, *(bins.size for bins in binned)])
    spans = map(slice, edges, edges[1:])
    return [Step(shifts[own], covariance[own, own], curvature.diagonal()[own]) for own in spans]


def _quadratic(result: Result, scores: Scores, binned: list[Bins]) -> tuple[Array, Array, Array]:
    """The gradient and curvature in the bins, the intercept and the covariates, and a ridge. Any
    strata and Gaussian terms are eliminated."""
    from scipy import sparse

    model, count = result.model, len(scores.rows)
    own = [sparse.coo_array((b.times, (b.number, b.pieces)), (b.size, count)) for b in binned]
    thin = sparse.vstack([*own, sparse.coo_array(np.ones((1, count)))], "csc")
    parts = list(slices(count, BLOCK))

    def covariates(part: slice) -> Array:
        return model.design.covariates[:, scores.rows[part]].T

    def against(others: Any) -> Array:
        """The products of the columns with sparse others: (columns, others)."""
        others = sparse.csc_array(others)
        dense = sum(others[:, part] @ covariates(part) for part in parts)
        return np.hstack([(others @ thin.T).toarray(), dense]).T

    crossed = against(thin * scores.information)
    roots = (covariates(part) * np.sqrt(scores.information[part, None]) for part in parts)
    corner = sum(root.T @ root for root in roots)
    curvature = np.hstack([crossed, np.vstack([crossed[thin.shape[0] :].T, corner])])
    gradient = against(scores.slope[None])[:, 0]
    ridge = 1e-10 * curvature.diagonal() + 1e-12
    gaussian = GaussianPart(result, scores) if model.gaussian_terms else None
    weighted = gaussian.design * scores.information if gaussian else sparse.csr_array((0, count))
    coupling = against(weighted)
    if model.response.strata is not None:  # their levels are free
        strata = sparse.csr_array(
            (np.ones(count), (model.response.strata[scores.rows], np.arange(count)))
        )
        totals = against(strata * scores.information)
        means = totals / (strata @ scores.information + 1e-300)
        gradient -= means @ (strata @ scores.slope)
        curvature -= means @ totals.T
        coupling -= means @ (strata @ weighted.T)
    if gaussian:
        pull, stiffness = gaussian.absorbed(coupling)
        gradient, curvature = gradient - pull, curvature - stiffness
    return gradient, curvature, ridge + 1e-6 * abs(curvature.diagonal())


def _dispersion(result: Result, scores: Scores, binned: list[Bins], explained: float) -> float:
    """From Pearson's statistic, less what the step `explained`. It is at least 1."""
    model, count, padded = result.model, scores.repeats.sum(), scores.padded
    if is_survival(model):
        return 1.0
    slopes = np.concatenate([_slope_squares(bins, scores, padded) for bins in binned])
    used = sum(bins.size - 1 for bins in binned) + len(slopes) + len(model.coefficient_names)
    free = count - used - (model.encoder.strata.size if model.encoder.strata else 1)
    if free <= 0:
        return 1.0
    expected = scores.repeats @ (scores.information / padded) * free / count
    pearson = np.sum(scores.slope**2 / padded) - explained - slopes.sum()
    return max(float(pearson / expected), 1.0)


def _slope_squares(bins: Bins, scores: Scores, padded: Array) -> Array:
    """What a line would explain in each bin that has enough positions. Data that run steeply
    against the axis would otherwise hide behind their own misfit."""
    centred = bins.times * (bins.positions - bins.means(bins.positions, scores)[bins.number])
    first = np.unique(bins.positions, return_index=True)[1]
    spreads = np.bincount(bins.number, padded[bins.pieces] * centred**2)
    is_sloped = (np.bincount(bins.number[first]) >= _SLOPED_POSITIONS) & (spreads > 0)
    pulls = np.bincount(bins.number, scores.slope[bins.pieces] * centred)
    return pulls[is_sloped] ** 2 / spreads[is_sloped]
