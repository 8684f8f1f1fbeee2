"""With the likelihood off, the sampler returns the prior's closed forms."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from monoreg.priors import ChangePoints
from monoreg.priors.changepoints.layout import cut_counts

from .helpers import LIMIT, fit, grids, table, z_score

POOL = np.array([2, 1, 3, 2, 1, 1]) / 10
EXTENSIONS = {(2, 2): 2, (2, 3): 5, (2, 4): 14, (3, 3): 42, (2, 2, 2): 48, (2, 2, 3): 2452}


def prior_only(monotone, draws=1500, **settings):
    return fit(monotone, table(12), ChangePoints(**settings), prior_only=True, draws=draws)


def allocations(pool, n_axes):
    """Each vector of counts, with p(K) times its multinomial probability."""
    return {
        counts: pool[sum(counts)]
        * stats.multinomial.pmf(counts, sum(counts), [1 / n_axes] * n_axes)
        for counts in itertools.product(range(len(pool)), repeat=n_axes)
        if 0 < sum(counts) < len(pool)
    } | {(0,) * n_axes: pool[0]}


def assert_counts_follow(result, weights):
    n_axes, total = len(next(iter(weights))), sum(weights.values())
    seen = cut_counts(result.samples.functions[0], n_axes)
    for counts, weight in weights.items():
        if weight == 0 or weight > 0.003 * total:
            assert z_score(result, (seen == counts).all(axis=1), weight / total) < LIMIT, counts
    for size in {sum(counts) for counts in weights}:
        share = sum(weight for counts, weight in weights.items() if sum(counts) == size) / total
        assert share < 0.003 or z_score(result, seen.sum(axis=1) == size, share) < LIMIT, size


@pytest.mark.parametrize("spacing", ["uniform", "even"])
@pytest.mark.parametrize(
    "monotone", [(True,), (True, True), (True, True, True), (True, False, True)], ids=str
)
def test_rises_returns_the_pool_the_allocation_and_the_positions(monotone, spacing):
    result = prior_only(monotone, pool=POOL, spacing=spacing)
    weights = allocations(POOL, len(monotone))
    assert_counts_follow(result, weights)

    drawn = grids(result)
    for axis, count in itertools.product(range(len(monotone)), (1, 2)):
        chance = sum(weight for counts, weight in weights.items() if counts[axis] == count)
        for rank in range(1, count + 1):
            order, points = (2 * rank, 2 * count + 1) if spacing == "even" else (rank, count)
            for share in (0.2, 0.7):
                quantile = stats.beta.ppf(share, order, points + 1 - order)
                below = [len(c[axis]) == count and c[axis][rank - 1] < quantile for c, _ in drawn]
                assert z_score(result, below, chance * share) < LIMIT


@pytest.mark.parametrize("pool", [POOL, [0] * 24 + [0.25] * 4], ids=["coarse", "fine"])
def test_rises_are_exponential_with_a_rate_that_grows_with_the_cuts(pool):
    result = prior_only((True, True), pool=pool, rise_rate=(3, 2))
    # A rise times the number of cuts is Lomax(3, 2). So is the last, over its two predecessors.
    median, scaled = stats.lomax.median(3, scale=2), []
    for cuts, levels in grids(result):
        padded = np.pad(levels, (1, 0), constant_values=-np.inf)
        n_cuts = sum(map(len, cuts))
        scaled.append(n_cuts and n_cuts * (levels[-1, -1] - max(padded[-2, -1], padded[-1, -2])))
    assert z_score(result, np.array(scaled) > median, (1 - pool[0]) / 2) < LIMIT
    largest = cut_counts(result.samples.functions[0], 2).sum(axis=1) == len(pool) - 1
    assert z_score(result, largest, pool[-1]) < LIMIT


@pytest.mark.parametrize("strategy", ["propose", "reject", "filter"])
@pytest.mark.parametrize(
    "monotone", [(True,), (True, True), (True, True, True), (False, True)], ids=str
)
def test_normal_returns_the_linear_extension_weights(monotone, strategy):
    pool = np.array([1, 2, 6, 20, 60]) / 89  # favours the grids that conditioning makes rare
    draws = 1500 if strategy == "filter" else 10_000  # enough to visit the rare grids often
    result = prior_only(monotone, draws, pool=pool, levels="normal", monotonicity=strategy)
    weights = allocations(pool, len(monotone))
    for counts in weights:
        sizes = np.array(counts) + 1
        shape = tuple(sorted(size for size in sizes[list(monotone)] if size > 1))
        share = (EXTENSIONS[shape] if len(shape) > 1 else 1) / math.factorial(math.prod(shape))
        weights[counts] *= share ** sizes[~np.array(monotone)].prod()
    assert_counts_follow(result, weights)


@pytest.mark.parametrize("pool", [(0, 0, 0, 1), (0.5, 0, 0, 0, 0.5)], ids=["fixed", "gap"])
def test_the_sampler_crosses_counts_that_the_pool_rules_out(pool):
    assert_counts_follow(prior_only((True, True), pool=pool), allocations(pool, 2))


def test_another_pool_is_told_apart():
    result = prior_only((True, True), pool=POOL)
    with pytest.raises(AssertionError):
        assert_counts_follow(result, allocations(POOL * 1.15 ** np.arange(len(POOL)), 2))
