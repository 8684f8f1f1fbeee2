"""The prior's settings, its independent draws and its closed forms."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from monoreg.errors import InputError
from monoreg.protocols import (
    Array,
    Domain,
    Draws,
    FunctionPrior,
    Mask,
    Program,
    Ranges,
    Rng,
    stored,
)
from monoreg.settings import positive, probability

from . import layout, storage

MOST_AXES, MOST_POINTS = 8, 10_000


@frozen
class PointProcess(FunctionPrior):
    """f(x) is the largest mark among the points at or below x, or 0 if there is none.

    Each non-empty subset of the axes has a Poisson process of points, whose rate has a gamma prior
    (Saarela and Arjas 2011, "A Method for Bayesian Monotonic Multiple Regression"). The marks are
    independent exponentials, so a point may be hidden by a higher one below it.

    Args:
        prob_null: The prior probability of no points, and so of a flat function.
        shape: The sum of the gamma priors' shapes. Smaller values allow more points.
        mean_mark: The mean of a mark, on the link scale.
    """

    stored_version = 2

    prob_null: float = field(default=0.5, validator=probability)
    shape: float = field(default=0.25, validator=positive)
    mean_mark: float = field(default=1.0, validator=positive)

    def __attrs_post_init__(self) -> None:
        if self._odds_of_another > 1 - (2 * self.shape + 20) / MOST_POINTS:
            raise InputError(
                f"PointProcess(prob_null={self.prob_null}, shape={self.shape}) allows more than "
                f"{MOST_POINTS:,} points. Raise prob_null, or bring shape nearer to 1."
            )

    @property
    def _odds_of_another(self) -> float:
        """1 / (1 + rate): what the law of the count falls by, per point, in its tail."""
        return -math.expm1(math.log(self.prob_null) / self.shape)

    @property
    def _rate(self) -> float:
        return 1 / self._odds_of_another - 1

    @property
    def _most_points(self) -> int:
        """The prior's tail beyond this is under about 1e-9."""
        return int((2 * self.shape + 20) / (1 - self._odds_of_another)) + 200

    def resolve(self, domain: Domain) -> Self:
        if not all(domain.monotone) or domain.n_axes > MOST_AXES:
            raise InputError(
                f"The prior 'pointprocess' takes up to {MOST_AXES} axes, all monotone, not "
                f"{', '.join(domain.names)}. Leave the prior of this term at its default."
            )
        return self

    def sample(self, domain: Domain, rng: Rng) -> Array:
        subsets = _subsets(domain.n_axes)
        rates = rng.standard_gamma(self.shape / len(subsets), len(subsets)) / self._rate
        used = np.repeat(subsets, rng.poisson(rates), axis=0)[: self._most_points]
        marks = rng.exponential(self.mean_mark, len(used))
        return np.column_stack([used * (1 - rng.random(used.shape)), marks]).ravel()

    def cdf(self, position: ArrayLike, level: float) -> float:
        """Pr(f(position) <= level), for a position in the unit cube and a level of at least 0.

        It is the chance that no process has a point below the position with a higher mark.
        """
        subsets = _subsets(np.size(position))
        volumes = np.where(subsets, position, 1.0).prod(axis=1)
        means = volumes * math.exp(-level / self.mean_mark) / self._rate
        return float(np.exp(-self.shape * np.log1p(means).mean()))

    def program(self, domain: Domain) -> Program:
        return Program(
            evaluate=layout.evaluate,
            capacity=self._most_points * (domain.n_axes + 1),
            settings=np.array([self.shape, self._rate, self.mean_mark], float),
            begin=layout.begin,
            scratch=layout.scratch_length,
            coarsen=domain.n_axes > 1,  # merging blurs a step, and a curve has few enough points
        )

    def store(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        return storage.store(domain, draws)

    def restore(self, domain: Domain, arrays: stored.Arrays, version: int) -> Draws:
        stored.require_version(self, version)
        return storage.restore(domain, arrays, version, self._most_points)

    def default_moves(self, domain: Domain) -> Sequence[tuple[str, float]]:
        return [("point_birth_death", 0.45), ("point_shift", 0.25), ("point_marks", 0.3)]

    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        owner, table = layout.visible_points(draws, domain.n_axes)
        inside = np.zeros(len(table), bool)
        for axis, (low, high) in ranges.items():
            inside |= (low < table[:, axis]) & (table[:, axis] <= high)
        return np.bincount(owner[inside], minlength=len(draws)) == 0

    def prob_flat(self, domain: Domain, ranges: Ranges) -> float | None:
        spans = [ranges.get(axis, (0.0, 0.0)) for axis in range(domain.n_axes)]
        if all(span == (0, 1) for span in spans):
            return self.prob_null
        if len(spans) > 1 or not spans[0][1]:
            return None
        # There is no point up to `high`, or else the highest of them lies before `low`.
        low, high = spans[0]
        empty = self.cdf([high], 0.0)
        return empty + (1 - empty) * low / high

    def breakpoints(self, domain: Domain, draw: Array, axis: int) -> Array:
        locations = layout.visible_points(Draws.of([draw]), domain.n_axes)[1][:, axis]
        return np.sort(locations[locations > 0])

    def hyperparameters(self, domain: Domain, draws: Draws) -> dict[str, np.ndarray]:
        owner, _ = layout.visible_points(draws, domain.n_axes)
        return {
            "points": draws.lengths // (domain.n_axes + 1),
            "visible_points": np.bincount(owner, minlength=len(draws)),
        }


def _subsets(n_axes: int) -> Mask:
    """One row for each non-empty subset of the axes."""
    return (np.arange(1, 2**n_axes)[:, None] >> np.arange(n_axes)) % 2 == 1
