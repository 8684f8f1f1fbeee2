"""The prior's closed forms, independent draws and settings."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from monoreg import InputError
from monoreg.priors import ChangePoints
from monoreg.priors.changepoints.layout import cut_counts
from monoreg.priors.changepoints.orders import prob_monotone, random_ranks
from monoreg.protocols import Draws

from .helpers import LIMIT, domain_of, unpack_draw


def draws_of(prior, domain, count):
    rng = np.random.default_rng(0)
    return Draws.of([prior.sample(domain, rng) for _ in range(count)])


@pytest.mark.parametrize(
    ("shape", "extensions"),
    [((), 1), ((5,), 1), ((2, 3), 5), ((3, 1, 3), 42), ((2, 2, 2), 48), ((2, 3, 2), 2452)],
)
def test_a_grid_is_weighted_by_its_linear_extensions(shape, extensions):
    assert prob_monotone(shape) == pytest.approx(extensions / math.factorial(math.prod(shape)))


def test_random_orders_are_uniform_over_the_linear_extensions():
    rng = np.random.default_rng(0)
    ranks = np.array([random_ranks((2, 2, 2), rng) for _ in range(1500)])
    assert all((np.diff(ranks, axis=axis) > 0).all() for axis in (1, 2, 3))
    counts = np.unique(ranks, axis=0, return_counts=True)[1]
    assert len(counts) == 48
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("n_axes", [1, 2, 3, 8, 20])
def test_the_default_pool_keeps_prob_null_on_any_number_of_axes(n_axes):
    domain = domain_of(*[True] * n_axes)
    prior = ChangePoints(prob_null=0.3).resolve(domain)
    assert prior.prob_flat(domain, dict.fromkeys(range(n_axes), (0, 1))) == pytest.approx(0.3)
    assert prior.program(domain).capacity <= prior.max_cells + n_axes + prior.max_changepoints


def test_uniform_spacing_gives_dunsons_probability_of_a_flat_range():
    domain, rate = domain_of(True, False), 1 / 3  # (rate / (rate + 1))^0.5 = 0.5
    flat = ChangePoints().prob_flat(domain, {0: (0.2, 0.5), 1: (0.0, 0.4)})
    assert flat == pytest.approx((rate / (rate + (0.3 + 0.4) / 2)) ** 0.5)


def test_normal_levels_on_one_axis_weight_each_count_by_its_factorial():
    prior = ChangePoints(levels="normal", pool=[1, 1, 1, 1])
    assert prior.prob_flat(domain_of(True), {0: (0, 1)}) == pytest.approx(24 / (24 + 12 + 4 + 1))


def test_normal_levels_raise_the_weight_to_the_number_of_free_slices():
    prior = ChangePoints(levels="normal", pool=[0, 0, 1])
    weights = {"both free": 1 / 4, "one each": 1 / 2 * (1 / 2) ** 2, "both monotone": 1 / 4 / 6}
    assert prior.prob_interaction(domain_of(True, False), (0, 1)) == pytest.approx(
        weights["one each"] / sum(weights.values())
    )


@pytest.mark.parametrize("spacing", ["uniform", "even"])
@pytest.mark.parametrize("levels", ["rises", "normal"])
def test_draws_are_flat_as_often_as_the_closed_forms_say(spacing, levels):
    domain = domain_of(True, False, True)
    prior = ChangePoints(prob_null=0.2, max_changepoints=12, spacing=spacing, levels=levels)
    draws = draws_of(prior, domain, 3000)
    events = [
        (prior.is_flat(domain, draws, ranges), prior.prob_flat(domain, ranges))
        for ranges in [{0: (0, 1)}, {1: (0, 0.2)}, {1: (0.4, 0.6)}, {0: (0.1, 0.7), 2: (0.8, 1)}]
    ]
    events.append((prior.interacts(domain, draws, (0, 1)), prior.prob_interaction(domain, (0, 1))))
    for holds, chance in events:
        assert abs(holds.mean() - chance) < LIMIT * math.sqrt(chance * (1 - chance) / len(draws))


def test_evaluation_reads_the_cell_that_holds_each_point():
    domain, rng = domain_of(True, False, True), np.random.default_rng(1)
    prior = ChangePoints(pool=[0] * 7 + [1])
    program = prior.program(domain)
    for draw in draws_of(prior, domain, 20):
        cuts, levels = unpack_draw(draw, 3)
        # A point on a cut belongs to the cell above it.
        positions = np.transpose([*itertools.product(*([0, 1, rng.random(), *c] for c in cuts))])
        values = np.empty(positions.shape[1])
        program.evaluate(draw, program.settings, domain.points(positions), values)
        cells = [np.searchsorted(*pair, "right") for pair in zip(cuts, positions, strict=True)]
        np.testing.assert_array_equal(values, levels[tuple(cells)])
        for axis in range(3):
            np.testing.assert_array_equal(prior.breakpoints(domain, draw, axis), cuts[axis])


def test_hyperparameters_count_the_change_points():
    domain, prior = domain_of(True, False), ChangePoints(pool=[0, 0, 0, 1])
    draws = draws_of(prior, domain, 10)
    reported = prior.hyperparameters(domain, draws)
    assert (reported["changepoints"] == 3).all()
    np.testing.assert_array_equal(reported["changepoints[x1]"], cut_counts(draws, 2)[:, 1])


def test_the_default_levels_depend_on_the_axes_and_resolving_twice_changes_nothing():
    assert ChangePoints().resolve(domain_of(False)).levels == "normal"
    resolved = ChangePoints().resolve(domain_of(False, True))
    assert resolved.levels == "rises"
    assert resolved.resolve(domain_of(False, True)) == resolved


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prob_null": 1}, "strictly between"),
        ({"pool": [1]}, "some K above 0"),
        ({"pool": [1, -1, 2]}, "non-negative"),
        ({"pool": [1, np.nan]}, "non-negative"),
        ({"pool": "poisson"}, "list of"),
        ({"pool": [1] * 2000}, "at most 1,000"),
        ({"pool": [1, 1], "prob_null": 0.2}, "whole of p"),
        ({"max_changepoints": 0}, "from 1 to"),
        ({"max_cells": 10**9}, "from 1 to 1,000,000"),
        ({"spacing": "odd"}, "'uniform' or 'even'"),
        ({"monotonicity": "filter"}, "levels='normal'"),
        ({"rise_rate": 2}, "a pair"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ChangePoints(**settings)


def test_a_pool_that_could_overfill_the_grid_is_refused():
    with pytest.raises(InputError, match=r"40,460 cells.*at most 61 change points"):
        ChangePoints(max_changepoints=100).resolve(domain_of(True, True, True))
