"""`Ramps` on log scales, and under the stated shapes."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoreg.errors import InputError
from monoreg.model.predictor import anchored_values
from monoreg.priors import Increments, Ramps
from monoreg.priors.ramps.settings import read
from monoreg.protocols import Domain, Draws
from monoreg.protocols.prior import SHAPES, require_shapes
from monoreg.testing import check_prior

TENFOLD = np.array([0, 0.1, 1, 10, 100])
GRID = np.unique(np.r_[np.linspace(0, 1, 201), np.geomspace(1e-5, 1e-2, 30)])
PRIOR = Ramps(prob_null=0.3, step_share=0.5)


def domain_of(shape, raw=TENFOLD, falling=False):
    raw = raw[::-1] if falling else raw
    knots, ranks = (raw - raw[0]) / (raw[-1] - raw[0]) + 0.0, np.linspace(0, 1, len(raw))
    monotone = shape in (None, "convex", "concave")
    return Domain(("x",), (monotone,), (False,), (knots,), (ranks,), (raw,), (shape,))


def values_of(domain, draws, positions, prior=PRIOR):
    return anchored_values(prior.program(domain), draws, domain.points([0, *positions]))[:, 1:]


@functools.cache
def drawn(shape, falling):
    domain, rng = domain_of(shape, falling=falling), np.random.default_rng(1)
    return domain, Draws.of([PRIOR.sample(domain, rng) for _ in range(6000)])


def is_valley(steps, slack):
    has_risen = np.maximum.accumulate(steps > slack, axis=-1)
    return not (has_risen & (steps < -slack)).any()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    shape=st.sampled_from([None, *SHAPES]),
    raw=st.sets(st.integers(0, 10_000), min_size=2, max_size=30),
    falling=st.booleans(),
    bend_sd=st.floats(0.1, 3),
    seed=st.integers(0, 1000),
)
def test_every_draw_has_its_stated_shape(shape, raw, falling, bend_sd, seed):
    domain = domain_of(shape, np.array(sorted(raw), float) ** 2, falling)
    prior, rng = Ramps(prob_null=0.1, bend_sd=bend_sd), np.random.default_rng(seed)
    draws = Draws.of([prior.sample(domain, rng) for _ in range(5)])
    for values in values_of(domain, draws, np.linspace(0, 1, 301), prior):
        steps, slack = np.diff(values), 1e-9 * (1 + np.abs(values).max())
        rises, falls = (steps >= -slack).all(), (steps <= slack).all()
        assert {
            None: rises,
            "convex": rises and (np.diff(steps) >= -slack).all(),
            "concave": rises and (np.diff(steps) <= slack).all(),
            "either": rises or falls,
            "valley": is_valley(steps, slack),
            "peak": is_valley(-steps, slack),
        }[shape]


def agrees(holds, probability):
    return abs(holds.mean() - probability) < 4 * holds.std() / np.sqrt(len(holds))


@pytest.mark.parametrize("falling", [False, True])
@pytest.mark.parametrize("shape", [None, *SHAPES])
def test_flat_ranges_agree_with_the_values_and_the_closed_form(shape, falling):
    domain, draws = drawn(shape, falling)
    for span in [(0.0, 1.0), (0.0, 0.02), (0.05, 0.4), (0.9, 1.0)]:
        flat = PRIOR.is_flat(domain, draws, {0: span})
        varies = np.ptp(values_of(domain, draws, np.linspace(*span, 9)), axis=1) > 1e-13
        assert not (flat & varies).any()
        assert (~flat & ~varies).mean() < 0.002  # a slow start can lie under the rounding error
        assert agrees(flat, PRIOR.prob_flat(domain, {0: span}))


@pytest.mark.parametrize(("shape", "sign"), [("valley", 1), ("peak", -1)])
def test_turning_points_are_the_extremes_and_as_common_as_stated(shape, sign):
    domain, draws = drawn(shape, False)
    points = PRIOR.turning_points(domain, draws, 0)
    np.testing.assert_array_equal(np.isnan(points), PRIOR.is_flat(domain, draws, {0: (0, 1)}))
    turns = (points > 0) & (points < 1)
    assert agrees(turns, PRIOR.prob_turn(domain, 0))
    for index in np.flatnonzero(~np.isnan(points))[:300]:
        least, *rest = sign * values_of(domain, draws.take([index]), [points[index], *GRID])[0]
        assert least <= min(rest) + 1e-9
        assert (min(rest[0], rest[-1]) > least + 1e-13) == turns[index]


def test_either_way_is_as_likely():
    domain, draws = drawn("either", False)
    change = values_of(domain, draws, [1.0])[:, 0]
    assert agrees(change[change != 0] > 0, 0.5)


def test_a_log_scale_counts_from_the_lowest_dose_under_dec():
    (rising, up), (falling, down) = drawn(None, False), drawn(None, True)
    early = values_of(rising, up, [0.01, 1.0]), values_of(falling, down, [0.99, 1.0])
    shares = [np.median(np.divide(*values[values[:, 1] > 0].T)) for values in early]
    assert shares[0] > 0.05
    assert shares[0] == pytest.approx(1 - shares[1], abs=0.03)


@pytest.mark.parametrize(
    ("raw", "share"),
    [
        (TENFOLD, 0.7),
        (np.array([0.0, 25, 50, 75, 100]), 0.7),
        (np.exp(np.linspace(0, 7, 500)), 0.7),
        (np.linspace(0, 100, 9), 0.7 / 3),
    ],
)
def test_few_or_skewed_values_get_most_log_scales(raw, share):
    assert read(Ramps().program(domain_of(None, raw)).settings)[1][0].share == pytest.approx(share)


def test_a_prior_is_refused_a_shape_that_it_does_not_serve():
    require_shapes(Ramps(), domain_of("convex"))
    with pytest.raises(InputError, match=r"Increments cannot .* convex\(x\)"):
        require_shapes(Increments(), domain_of("convex"))


@pytest.mark.parametrize("term", ["peak(x1)", "either(x1)", "concave(dec(x1))"])
def test_the_moves_keep_each_shapes_law(term):
    busy = Ramps(prob_null=0.2, alpha_shape=2, height=(3, 1))
    check_prior(busy, terms=[f"mono({term})"], replicates=2000)
