"""The prior law of the numbers of change points on the axes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from attrs import frozen

from monoreg.errors import InputError
from monoreg.protocols import Array, Indices, Rng

from .orders import prob_monotone

Counts = tuple[int, ...]

# Conditioning leaves out grids that, with all their refinements, have less than this share.
_NEGLIGIBLE = 1e-12
_MAX_GRIDS = 300_000


def most_cells(n_cuts: int, n_axes: int) -> int:
    """The cells in the largest grid that some cuts can make, which spreads them evenly."""
    each, extra = divmod(n_cuts, n_axes)
    return (each + 2) ** extra * (each + 1) ** (n_axes - extra)


def negative_binomial_pool(prob_null: float, most: int) -> Array:
    """p(K) on 0..most with shape 0.5, cut off so that p(0) stays `prob_null`."""
    sizes = np.arange(1, most + 1)
    positive = np.cumprod((sizes - 0.5) / sizes * (1 - prob_null**2))
    return np.r_[prob_null, (1 - prob_null) * positive / positive.sum()]


def prob_no_cut(low: float, high: float, most: int, even: bool) -> Array:
    """For k = 0..most cuts on an axis, the chance that none lies in (low, high]."""
    counts, inside = np.arange(most + 1.0), high - low
    if not even:
        return np.power(1 - inside, counts)
    # Of the 2k + 1 uniform points none is inside, or one is, with an even number below it.
    even_below = ((1 - inside) ** (2 * counts) + (1 - high - low) ** (2 * counts)) / 2
    return (1 - inside) ** (2 * counts + 1) + (2 * counts + 1) * inside * even_below


@frozen(eq=False)
class PooledCounts:
    """K ~ p(K) change points, each of which goes to any axis with equal chance."""

    pool: Array
    n_axes: int

    def sample(self, rng: Rng) -> Indices:
        size = rng.choice(len(self.pool), p=self.pool)
        return rng.multinomial(size, np.full(self.n_axes, 1 / self.n_axes))

    def expected_product(self, factors: Mapping[int, Array]) -> float:
        """The mean of the product, over some axes, of `factors[axis][count on the axis]`."""
        sizes = np.arange(len(self.pool))
        given_size = np.ones(len(sizes))  # the product over the axes so far, given their total
        for axis in range(self.n_axes):
            factor, share = factors.get(axis, np.ones(len(sizes))), 1 / (axis + 1)
            binomial, earlier, given_size = np.ones(1), given_size, np.empty(len(sizes))
            for size in sizes:
                given_size[size] = binomial @ (factor[: size + 1] * earlier[size::-1])
                binomial = np.convolve(binomial, [1 - share, share])
        return float(self.pool @ given_size)


@frozen(eq=False)
class ConditionedCounts:
    """The same, given that the cells' independent levels turn out monotone."""

    pool: Array
    monotone: tuple[bool, ...]

    def sample(self, rng: Rng) -> Indices:
        counts, probabilities = self._table
        return counts[rng.choice(len(counts), p=probabilities)]

    def expected_product(self, factors: Mapping[int, Array]) -> float:
        counts, terms = self._table
        for axis, factor in factors.items():
            terms = terms * factor[counts[:, axis]]
        return float(terms.sum())

    def _prob_monotone(self, counts: Counts) -> float:
        pairs = list(zip(counts, self.monotone, strict=True))
        slices = math.prod(count + 1 for count, monotone in pairs if not monotone)
        return prob_monotone(tuple(count + 1 for count, monotone in pairs if monotone)) ** slices

    @cached_property
    def _table(self) -> tuple[Indices, Array]:
        """Each vector of counts with its probability, found by adding one cut at a time.

        A further cut never makes monotone levels likelier, which bounds what is left out.
        """
        n_axes = len(self.monotone)
        beyond = np.r_[np.cumsum(self.pool[:0:-1])[::-1], 0.0]
        sizes = np.arange(len(self.pool))
        least_total = self.pool @ np.cumprod(np.r_[1.0, 1 / (n_axes * (sizes[1:] + 1))])
        weights: dict[Counts, float] = {}
        chances: dict[Counts, float] = {(0,) * n_axes: 1.0}
        for size in sizes:
            following: dict[Counts, float] = defaultdict(float)
            for counts, chance in chances.items():
                weight = chance * self._prob_monotone(counts)
                weights[counts] = weight * self.pool[size]
                if weight * beyond[size] > _NEGLIGIBLE * least_total:
                    for axis in range(n_axes):
                        finer = (*counts[:axis], counts[axis] + 1, *counts[axis + 1 :])
                        following[finer] += chance / n_axes
            chances = following
            if len(weights) + len(chances) > _MAX_GRIDS or least_total == 0:
                raise InputError(
                    f"ChangePoints(levels='normal') cannot weigh every grid of so many change "
                    f"points on {n_axes} axes. Use levels='rises', or lower max_changepoints=."
                )
        probabilities = np.array(list(weights.values()))
        return np.array(list(weights)), probabilities / probabilities.sum()
