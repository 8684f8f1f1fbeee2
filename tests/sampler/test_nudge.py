"""The moves for closely fixed curves, on data that are informative enough to use them."""

import numpy as np
import pytest
from scipy.special import expit

import monoreg
from monoreg.priors.ramps import layout
from monoreg.priors.ramps.moves import RampsRefit

from .helpers import estimate


class RampsRefitAlways(RampsRefit):
    least_information = 0.0


OTHERS = {"ramps_birth_death": 0.35, "ramps_reshape": 0.7, "ramps_heights": 0.12, "ramps_scale": 1}


def shapes_of(fit):
    """Per draw: how many shapes there are, and the tallest's share, bend and kind."""
    rows = []
    for draw in fit.samples.functions[0]:
        shapes = draw[layout.HEADER_LENGTH :].view(layout.RAMP).reshape(-1, 2)
        heights = shapes[:, 0]["weight"]
        ramp = shapes[heights.argmax(), 1]
        kind = ramp["curve"] == layout.SIGMOID
        rows.append([len(shapes), heights.max() / heights.sum(), ramp["bend"] ** 2, kind])
    return np.reshape(rows, (*fit.samples.shape, -1))


def test_refitting_keeps_the_posterior():
    x = np.linspace(0, 1, 30)
    y = np.random.default_rng(1).poisson(30 * np.exp(1.5 * expit(12 * (x - 0.5))))
    problem = monoreg.prepare("y ~ mono(x)", {"x": x, "y": y}, likelihood="poisson")
    found = []
    for moves in (OTHERS, OTHERS | {RampsRefitAlways(): 1.0}):
        fit = monoreg.sample(problem, moves=moves, draws=5000, seed=1)
        found.append(estimate(shapes_of(fit)))
    assert fit.statistics.acceptance["mono(x)"]["RampsRefitAlways"] > 0.1
    (mean, error), (other, other_error) = found
    assert np.all(np.abs(mean - other) < 4 * np.hypot(error, other_error))
    assert np.hypot(error, other_error)[0] < 0.04


@pytest.mark.parametrize("truth", [lambda x: 1.5 * expit(12 * (x - 0.5)), lambda x: x > 0.4])
def test_a_closely_fixed_curve_converges_soon(truth):
    x = np.linspace(0, 1, 400)
    data = {"x": x, "y": np.random.default_rng(1).poisson(200 * np.exp(1.0 * truth(x)))}
    fit = monoreg.fit("y ~ mono(x)", data, likelihood="poisson", max_sweeps=20_000, seed=1)
    assert fit.diagnostics.converged
