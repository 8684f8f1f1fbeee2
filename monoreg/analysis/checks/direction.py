"""Whether the data fall somewhere along an axis on which the function may only rise.

Each monotone axis is cut into bins. One Newton step from the posterior mean gives every bin an
unconstrained level, adjusted for all other terms. The statistics are the overall
slope, and the largest fall from one run of bins to the next. They are referred to their laws under
a flat truth, the monotone truth that is most likely to show a fall. An axis with a stated shape
also gets a chi-squared test of the steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from monoreg.model.predictor import term_values
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from ..arrays import n_draws, slices, spread
from ..columns import Place, constrained_places
from ..times import is_survival
from .elimination import GaussianPart
from .scores import BLOCK, DRAWS, Scores

_BINS, _MANY_BINS = 8, 200
_LEAST_INFORMATION = 5.0
"""Per bin: about so many expected events, or the normal approximation would fail."""
_FALSE_ALARMS, _SIMULATIONS = 0.01, 4000
"""The chance of a finding, over all axes, if every one is flat."""


class _Bins(NamedTuple):
    place: Place
    positions: Array
    """Of each piece."""
    number: Indices
    """Of each piece: its bin, or -1 in another level of `by`."""
    size: int
    times: Array
    """Of each piece: what multiplies the function."""


def wrong_directions(result: Result, scores: Scores) -> Iterator[str]:
    if not np.isfinite(scores.slope.sum() + scores.information.sum()):
        return
    binned = [_bin(result, place, scores) for place in constrained_places(result.model)]
    binned = [bins for bins in binned if bins.size > 1]
    if not binned:
        return
    shifts, covariance, precisions = _newton_step(result, scores, binned)
    rng = np.random.default_rng(0)
    edges = np.cumsum([0, *(bins.size for bins in binned)])
    for bins, (first, last) in zip(binned, pairwise(edges), strict=True):
        own, inside = slice(first, last), bins.number >= 0
        index, information = bins.number[inside], (scores.information * bins.times**2)[inside]
        totals = np.bincount(index, information).astype(float)
        fitted = _fitted(result, bins.place, bins.positions[inside])
        levels = shifts[own] + np.bincount(index, information * fitted) / totals
        runs, falls = _falls(precisions[own], covariance[own, own])
        noise = rng.multivariate_normal(np.zeros(bins.size), covariance[own, own], _SIMULATIONS)
        sizes, simulated = falls @ levels, falls @ noise.T
        level = 1 - _FALSE_ALARMS / (2 * len(binned))
        is_overall = sizes[0] > np.quantile(simulated[0], level)
        is_local = sizes[1:].max() > np.quantile(simulated[1:].max(axis=0), level)
        if bins.place.axis.direction == "free" or not (is_local or is_overall):
            if bins.place.axis.shape and _misfits(shifts[own], covariance[own, own], level):
                yield _shape_message(result, bins.place)
        elif is_overall and sizes[0] > 0.75 * sizes.max():
            yield _message(result, bins.place, None, "either", sizes[0])
        else:
            start, middle, stop = runs[sizes[1:].argmax()]
            rises_first = levels[:middle].max() - levels[0] > levels[-1] - levels[middle:].min()
            stretch = bins.positions[(bins.number >= start) & (bins.number < stop)]
            yield _message(
                result, bins.place, stretch, "peak" if rises_first else "valley", sizes.max()
            )


def _bin(result: Result, place: Place, scores: Scores) -> _Bins:
    """Bins of about equal information."""
    placement = result.model.design.placements[place.term]
    positions, active = (
        placement.positions[place.number, scores.rows],
        placement.active[scores.rows],
    )
    if place.axis.clock:
        origins = placement.origins[place.number][scores.rows]
        positions = place.axis.positions(origins + scores.time / place.axis.clock.per)
    distinct, inverse = np.unique(positions, return_inverse=True)
    times = np.ones(len(active)) if placement.times is None else placement.times[scores.rows]
    information = np.bincount(inverse, scores.information * active * times**2)
    # A bin closes once it holds its share; the ends matter, so few levels get a bin each.
    fair = information.sum() / _BINS if np.count_nonzero(information) > _BINS else 0.0
    bins, number, held = np.empty(len(distinct), dtype=np.int64), 0, 0.0
    for value, amount in enumerate(information.tolist()):
        bins[value], held = number, held + amount
        if held >= max(0.97 * fair, _LEAST_INFORMATION):
            number, held = number + 1, 0.0
    size = number + (held >= max(fair / 2, _LEAST_INFORMATION))
    return _Bins(
        place, positions, np.where(active, np.minimum(bins, size - 1)[inverse], -1), size, times
    )


def _columns(
    result: Result, scores: Scores, binned: list[_Bins], size: int
) -> Iterator[tuple[slice, Array]]:
    """The bins, the intercept and the covariates, a block of pieces at a time. They are taken
    about their means within any strata, whose levels are free."""
    parts, model = list(slices(len(scores.rows), size)), result.model

    def block(part: slice) -> Array:
        levels = ((b.number[part] == np.arange(b.size)[:, None]) * b.times[part] for b in binned)
        ones = np.ones((1, part.stop - part.start))
        return np.concatenate([*levels, ones, model.design.covariates[:, scores.rows[part]]])

    if model.response.strata is None:
        return ((part, block(part)) for part in parts)
    strata = model.response.strata[scores.rows]
    totals = np.bincount(strata, scores.information) + 1e-300
    means = np.zeros((len(totals), len(block(slice(0, 1)))))
    shares = scores.information / totals[strata]
    for part in parts:
        np.add.at(means, strata[part], (block(part) * shares[part]).T)
    return ((part, block(part) - means[strata[part]].T) for part in parts)


def _newton_step(result: Result, scores: Scores, binned: list[_Bins]) -> tuple[Array, Array, Array]:
    """The step in each bin's level, its covariance allowing for any overdispersion, and the
    information that random effects and smooths leave to each bin."""
    covariates = result.model.design.covariates
    size = sum(bins.size for bins in binned) + 1 + len(covariates)
    gradient, curvature = np.zeros(size), np.zeros((size, size))
    # The bins of many levels of `by` are mostly 0, unless strata have centred them.
    sparse = size - 1 - len(covariates)
    sparse *= sparse > _MANY_BINS and result.model.response.strata is None
    gaussian = GaussianPart(result, scores) if result.model.gaussian_terms else None
    design = gaussian.design.tocsc() if gaussian else np.empty((0, len(scores.rows)))
    coupling = np.zeros((size, design.shape[0]))
    for part, columns in _columns(result, scores, binned, BLOCK if gaussian else BLOCK // 4):
        gradient += columns @ scores.slope[part]
        weighted = columns * scores.information[part]
        curvature[sparse:] += weighted[sparse:] @ columns.T
        if sparse:
            from scipy.sparse import csr_array

            curvature[:sparse] += csr_array(weighted[:sparse]) @ columns.T
        coupling += weighted @ design[:, part].T
    ridge = np.diag(1e-6 * curvature.diagonal() + 1e-12)
    if gaussian:
        pull, stiffness = gaussian.absorbed(coupling)
        gradient, curvature = gradient - pull, curvature - stiffness
        ridge = np.diag(1e-6 * abs(curvature.diagonal()) + 1e-12) + 1e-4 * ridge
    # The ridge settles the levels' common constant, and leaves what is confounded uncertain.
    covariance = np.linalg.inv(curvature + ridge)
    step = covariance @ gradient
    count, strata = scores.repeats.sum(), result.model.encoder.strata
    dispersion, free = 1.0, count - (size - len(binned)) - (strata.size - 1 if strata else 0)
    if free > 0 and not is_survival(result.model):
        padded = scores.padded
        expected = scores.repeats @ (scores.information / padded) * free / count
        pearson = np.sum(scores.slope**2 / padded) - step @ gradient
        dispersion = max(float(pearson / expected), 1.0)
    return step, dispersion * (covariance + covariance.T) / 2, (curvature + ridge).diagonal()


def _fitted(result: Result, place: Place, positions: Array) -> Array:
    """The posterior mean along one axis, averaged over the others, in units of the link scale."""
    term, placement = place.term, result.model.design.placements[place.term]
    knots = result.model.terms[term].domain.knots[place.number]
    grid = knots[spread(len(knots), 128)]
    active = np.flatnonzero(placement.active)
    others = placement.positions[:, active[spread(len(active), 32)]]
    others[place.number] = 0
    others = np.unique(others, axis=1)
    points = np.repeat(others, len(grid), axis=1)
    points[place.number] = np.tile(grid, others.shape[1])
    draws = result.samples.functions[term].take(spread(n_draws(result), DRAWS))
    curve = term_values(result.problem, term, draws, points).reshape(-1, len(grid)).mean(axis=0)
    return np.interp(positions, grid, curve) / result.problem.unit


def _falls(information: Array, covariance: Array) -> tuple[Indices, Array]:
    """Each pair of neighbouring runs of bins, and standardised contrasts: first a steady fall
    over all bins, then the fall within each pair."""
    runs = np.array(list(combinations(range(len(information) + 1), 3)))
    bins = np.arange(len(information))
    early, late = (
        information * ((runs[:, [side]] <= bins) & (bins < runs[:, [side + 1]])) for side in (0, 1)
    )
    contrasts = early / early.sum(axis=1, keepdims=True) - late / late.sum(axis=1, keepdims=True)
    contrasts = np.vstack([information * (np.average(bins, weights=information) - bins), contrasts])
    errors = np.sqrt(np.einsum("ci,ij,cj->c", contrasts, covariance, contrasts))
    return runs, contrasts / errors[:, None]


def _misfits(shifts: Array, covariance: Array, level: float) -> bool:
    from scipy.special import chdtr

    differences = np.diff(np.eye(len(shifts)), axis=0)  # which leave out the common constant
    steps = differences @ shifts
    size = steps @ np.linalg.solve(differences @ covariance @ differences.T, steps)
    return bool(chdtr(len(steps), size) > level)


def _shape_message(result: Result, place: Place) -> str:
    axis, term = place.axis, result.model.terms[place.term]
    instead = {"valley": "peak({})", "peak": "valley({})", "either": "valley({0}), peak({0})"}
    remedy = instead.get(str(axis.shape), f"leaving out {axis.shape}()").format(axis.column)
    return (
        f"The data run against the stated shape: {term.name} cannot follow them along "
        f"{axis.column}. Consider {remedy}, or s({axis.column}) in place of the term."
    )


def _message(result: Result, place: Place, stretch: Array | None, shape: str, size: float) -> str:
    axis, term = place.axis, result.model.terms[place.term]
    stated, seen = ("rise", "falls") if axis.direction == "increasing" else ("fall", "rises")
    where = "" if term.by is None else f" where {term.by} is {term.level}"
    if stretch is not None:
        low, high = np.sort(axis.raw(np.array([stretch.min(), stretch.max()])))
        names = [axis.levels[round(end)] if axis.levels else f"{end:.4g}" for end in (low, high)]
        where = f" from {names[0]} to {names[1]}{where}"
    reverse = f"dec({axis.column})" if axis.direction == "increasing" else "the other direction"
    remedies = [reverse] * (stretch is None)
    remedies += [f"{shape}({axis.column})"] * (len(term.axes) == 1 and not axis.clock)
    remedy = " or ".join([*remedies, f"free({axis.column})"])
    what = f"the effect of {term.times.text}" if term.times else "the outcome"
    return (
        f"The data run against the stated direction: {what} {seen} with {axis.column}{where} "
        f"(by {size:.1f} standard errors), and {term.label} lets it only {stated}. A flat fit "
        f"there does not mean no effect. Consider {remedy}."
    )
