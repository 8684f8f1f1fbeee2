"""The move for closely fixed shapes, against the moves that only draw from the prior."""

import numpy as np
import pytest
from scipy.special import expit

import monoreg
from monoreg.priors.ramps import layout

from .helpers import estimate

OTHERS = {"ramps_birth_death": 0.35, "ramps_reshape": 0.7, "ramps_heights": 0.12, "ramps_scale": 1}


def shapes_of(fit):
    """Per draw: how many shapes there are, and what the tallest is like."""
    draws, width = fit.samples.functions[0], 1 + fit.model.terms[0].domain.n_axes
    owner, ramps = draws.items(layout.HEADER_LENGTH, layout.RAMP)
    owner, shapes = owner[::width], ramps.reshape(-1, width)
    counts = np.bincount(owner)
    tallest = shapes[np.lexsort([shapes[:, 0]["weight"], owner])[np.cumsum(counts) - 1]]
    lead, ramp = tallest[:, 0], tallest[:, 0 if width > 2 else 1]
    traits = [counts, lead["weight"], lead["warp"] ** 2, lead["form"] == layout.WARPED_MEAN]
    traits += [ramp["centre"], ramp["reach"], ramp["bend"] ** 2, ramp["curve"] == layout.SIGMOID]
    traits += [tallest[:, 1]["weight"], tallest[:, 1]["knee"] != 0]
    return np.column_stack(traits).reshape(*fit.samples.shape, -1)


@pytest.mark.parametrize(
    ("term", "truth"),
    [
        ("mono(x)", lambda x, w: expit(12 * (x - 0.5))),
        ("mono(concave(x))", lambda x, w: np.sqrt(x)),
        ("mono(valley(x))", lambda x, w: 4 * (x - 0.4) ** 2),
        ("mono(x, w)", lambda x, w: np.hypot(x, w) > 0.75),
    ],
)
def test_nudging_keeps_the_posterior(term, truth):
    rng = np.random.default_rng(1)
    x, w = rng.uniform(size=(2, 30))
    data = {"x": x, "w": w, "y": rng.poisson(6 * np.exp(1.5 * truth(x, w)))}
    problem = monoreg.prepare(f"y ~ {term}", data, likelihood="poisson")
    others, found = OTHERS | ({"ramps_turn": 0.1} if "valley" in term else {}), []
    for moves in (others, others | {"ramps_nudge": 3.0}):
        fit = monoreg.sample(problem, moves=moves, draws=10_000, seed=1)
        found.append(estimate(shapes_of(fit)))
    assert fit.statistics.acceptance[term]["ramps_nudge"] > 0.1
    (mean, error), (other, other_error) = found
    assert np.all(np.abs(mean - other) <= 4 * np.hypot(error, other_error))
    assert np.hypot(error, other_error)[0] < 0.04


@pytest.mark.parametrize("truth", [lambda x: 1.5 * expit(12 * (x - 0.5)), lambda x: x > 0.4])
def test_a_closely_fixed_curve_converges_soon(truth):
    x = np.linspace(0, 1, 400)
    data = {"x": x, "y": np.random.default_rng(1).poisson(200 * np.exp(1.0 * truth(x)))}
    fit = monoreg.fit("y ~ mono(x)", data, likelihood="poisson", max_sweeps=20_000, seed=1)
    assert fit.diagnostics.converged
