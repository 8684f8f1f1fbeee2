"""What `Ramps` says of its draws, against their values and closed forms, and its proposals."""

import numpy as np
import pytest

import monoreg
from monoreg.compiled import jit
from monoreg.model.predictor import anchored_values
from monoreg.priors import Ramps
from monoreg.priors.ramps import layout, shapes
from monoreg.priors.ramps.moves.steps import soften
from monoreg.priors.ramps.settings import law_of
from monoreg.protocols import Domain, Draws

from .helpers import estimate

KNOTS = np.linspace(0, 1, 11)
DOMAIN = Domain(("x", "w"), (True, True), (False, False), (KNOTS, KNOTS), (KNOTS**0.5, KNOTS))
# Nearly every shape is joint, and steps are common, so that many miss a range.
PRIOR = Ramps(joint_share=0.99, step_share=0.7, line_share=0.2, bend_sd=2.5)


@pytest.fixture(scope="module")
def draws():
    rng = np.random.default_rng(1)
    return Draws.of([PRIOR.sample(DOMAIN, rng) for _ in range(30_000)])


def on_grid(draws, first, second):
    positions = np.reshape(np.meshgrid(first, second, indexing="ij"), (2, -1))
    values = anchored_values(PRIOR.program(DOMAIN), draws, DOMAIN.points(positions))
    return values.reshape(len(draws), len(first), len(second))


@pytest.mark.parametrize("span", [(0.0, 0.3), (0.4, 0.5), (0.7, 1.0)])
def test_a_range_is_called_flat_when_no_value_of_the_other_axis_shows_a_rise(draws, span):
    some = draws.take(np.arange(2000))
    # Dense at both ends, where a strong warp does all its rising.
    other = np.r_[0, 1 / (1 + np.exp(np.linspace(14, -14, 2000))), 1]
    rises = np.diff(on_grid(some, span, other), axis=1).max(axis=(1, 2)) > 1e-13
    flat = PRIOR.is_flat(DOMAIN, some, {0: span})
    assert not (flat & rises).any()
    assert (~flat & ~rises).mean() < 0.005  # a rise can slip between the grid's points


@pytest.mark.parametrize("span", [(0.0, 0.3), (0.4, 0.5), (0.7, 1.0)])
def test_ranges_are_flat_as_often_as_the_closed_form_says(draws, span):
    flat = PRIOR.is_flat(DOMAIN, draws, {0: span})
    error = flat.std() / np.sqrt(len(flat))
    assert abs(flat.mean() - PRIOR.prob_flat(DOMAIN, {0: span})) < 4 * error


def test_draws_that_are_called_additive_are(draws):
    additive = draws.take(np.flatnonzero(~PRIOR.interacts(DOMAIN, draws, (0, 1))))
    _, ramps = additive.items(layout.HEADER_LENGTH, layout.RAMP)
    assert (ramps[::3]["form"] == layout.WARPED_MEAN).sum() > 20
    crossed = np.diff(np.diff(on_grid(additive, KNOTS, KNOTS), axis=1), axis=2)
    assert np.abs(crossed).max() < 1e-9


def test_splits_and_merges_keep_the_share_of_shapes_on_each_number_of_axes():
    rng = np.random.default_rng(1)
    prior = Ramps(prob_null=0.05, alpha_shape=10, joint_share=0.6)
    fit = monoreg.fit(
        "y ~ mono(a, b, c)",
        {name: rng.poisson(5, 20) for name in "yabc"},
        likelihood="poisson",
        prior=prior,
        moves={"ramps_split_merge": 9, "ramps_birth_death": 1, "ramps_scale": 1},
        prior_only=True,
        draws=10_000,
        seed=1,
    )
    owner, ramps = fit.samples.functions[0].items(layout.HEADER_LENGTH, layout.RAMP)
    orders = np.count_nonzero(ramps.reshape(-1, 4)[:, 1:]["weight"], axis=1)
    in_all = 10 * (0.05**-0.1 - 1)  # alpha_shape over b_alpha
    for order, share in enumerate([0.4, 0.4, 0.2], start=1):
        counts = np.bincount(owner[::4], orders == order, 40_000)
        mean, error = estimate(counts.reshape(fit.samples.shape))
        assert abs(mean - share * in_all) < 4 * error


@jit
def narrowings(ramps, settings, count, rng):
    """How often a proposal for steps, if the prior accepts it, widens a step or narrows a ramp."""
    ramp, law, widened, narrowed = ramps[0], law_of(settings), 0, 0
    for _ in range(count):
        shapes.draw_ramp(ramp, law, rng)
        was_step = ramp.reach < 0
        if soften(ramp, law, 0.02, rng) > -rng.standard_exponential():
            widened += was_step and ramp.reach >= 0
            narrowed += not was_step and ramp.reach < 0
    return widened, narrowed


def test_steps_and_narrow_ramps_turn_into_each_other_equally_often():
    settings, rng = Ramps().program(DOMAIN).settings, np.random.default_rng(1)
    widened, narrowed = narrowings(np.zeros(1, layout.RAMP), settings, 5_000_000, rng)
    assert widened > 10_000
    assert abs(widened - narrowed) < 4 * np.sqrt(widened + narrowed)
