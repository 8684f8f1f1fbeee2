"""Whether the data fall somewhere along an axis on which the function may only rise.

Each monotone axis is cut into bins with unconstrained levels. The statistics are the overall slope,
and the largest fall from one run of bins to the next. They are referred to their laws under a flat
truth, the monotone truth that is most likely to show a fall. An axis with a stated shape also gets
a chi-squared test of the steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from monoreg.model.predictor import term_values
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from ..arrays import n_draws, spread
from ..columns import Place, constrained_places
from .bins import Bins, Step, newton_steps
from .scores import DRAWS, Scores

_BINS, _FEWEST_BINS, _BINS_IN_ALL = 8, 3, 1500
"""Per axis. Hundreds of levels of `by` get fewer, as the work is cubic in all bins together."""
_FALSE_ALARMS, _SIMULATIONS = 0.01, 1000
"""The chance of a finding, over all axes, if every one is flat."""
_CLEAR_RISE = 2.5
"""In standard errors. Without one, an uneven fall is still a fall over the whole axis."""


def wrong_directions(result: Result, scores: Scores) -> Iterator[str]:
    places = constrained_places(result.model)
    if not places or not np.isfinite(scores.slope.sum() + scores.information.sum()):
        return
    most = int(np.clip(_BINS_IN_ALL // len(places), _FEWEST_BINS, _BINS))
    binned = [Bins.of(result, place, scores, most) for place in places]
    if not (binned := [bins for bins in binned if bins.size > 1]):
        return
    chance = _FALSE_ALARMS / (2 * len(binned))
    for bins, step in zip(binned, newton_steps(result, scores, binned), strict=True):
        levels = step.shifts + bins.means(_fitted(result, bins.place, bins.positions), scores)
        runs, falls = _falls(step.information, step.covariance)
        sizes, correlation = falls @ levels, falls @ step.covariance @ falls.T
        is_overall = _is_rare(sizes[0], correlation[:1, :1], chance)
        is_local = _is_rare(sizes[1:].max(), correlation[1:, 1:], chance)
        if bins.place.axis.direction == "free" or not (is_local or is_overall):
            if bins.place.axis.shape and _misfits(step, chance):
                yield _shape_message(result, bins.place)
        elif is_overall and (sizes[0] > 0.75 * sizes.max() or sizes.min() > -_CLEAR_RISE):
            yield _message(result, bins.place, None, "either", sizes[0])
        else:
            start, middle, stop = runs[sizes[1:].argmax()]
            rises_first = levels[:middle].max() - levels[0] > levels[-1] - levels[middle:].min()
            stretch = bins.positions[(bins.number >= start) & (bins.number < stop)]
            yield _message(
                result, bins.place, stretch, "peak" if rises_first else "valley", sizes.max()
            )


def _is_rare(size: float, correlation: Array, chance: float) -> bool:
    """Whether the largest of some standard normals reaches `size` with less than this chance.

    Plain simulation cannot tell chances as small as many axes need. So each sample is given one
    that reaches it (Owen, Maximov and Chertkov, "Importance sampling the union of rare events").
    """
    from scipy.special import ndtr, ndtri

    count, each = len(correlation), ndtr(-size)
    if not each < chance <= count * each:
        return bool(each < chance)
    rng = np.random.default_rng(0)
    normals = rng.multivariate_normal(
        np.zeros(count), correlation, _SIMULATIONS, check_valid="ignore", method="eigh"
    )
    chosen, beyond = rng.integers(count, size=_SIMULATIONS), -ndtri(each * rng.random(_SIMULATIONS))
    normals += (beyond - normals[np.arange(_SIMULATIONS), chosen])[:, None] * correlation[chosen]
    return bool(count * each * np.mean(1 / (normals > size).sum(axis=1).clip(min=1)) < chance)


def _fitted(result: Result, place: Place, positions: Array) -> Array:
    """The posterior mean along one axis, averaged over the others, in units of the link scale."""
    term, placement = place.term, result.model.design.placements[place.term]
    knots = result.model.terms[term].domain.knots[place.number]
    grid = knots[spread(len(knots), 128)]
    others = placement.own_positions[:, spread(len(placement.rows), 32)]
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


def _misfits(step: Step, chance: float) -> bool:
    from scipy.special import chdtrc

    differences = np.diff(np.eye(len(step.shifts)), axis=0)  # without the common constant
    steps = differences @ step.shifts
    size = steps @ np.linalg.solve(differences @ step.covariance @ differences.T, steps)
    return bool(chdtrc(len(steps), size) < chance)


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
