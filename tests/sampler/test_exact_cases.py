"""The `increments` sampler against posteriors found by quadrature (exact_posterior.py)."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from attrs import frozen

import monoreg
from monoreg.likelihoods import Bernoulli
from monoreg.moves import Gibbs
from monoreg.priors import LogGamma
from monoreg.priors.increments.moves.gibbs import positive_poisson

from .exact_posterior import exact_posterior
from .helpers import estimate, is_flat

CASES = json.loads((Path(__file__).parent / "exact_cases.json").read_text())
BINARY = [name for name, case in CASES.items() if case["data"]["family"] == "bernoulli"]
PAPERS_SCHEME = Bernoulli(latent="poisson")


def fit_case(name, mcse, likelihood=None, **options):
    """Runs longer and longer until Pr(flat) has the error asked for."""
    data = CASES[name]["data"]
    is_count = data["family"] == "poisson"
    formula = "y ~ mono(x) + offset(log(size))" if is_count else "prop(y, size) ~ mono(x)"
    draws = round(0.15 / mcse**2)
    while True:
        fit = monoreg.fit(
            formula,
            {column: data[column] for column in ("x", "y", "size")},
            likelihood=likelihood or data["family"],
            prior="increments",
            intercept=LogGamma(1, 1),
            draws=draws,
            max_sweeps=10**7,
            seed=1,
            **options,
        )
        if (error := fit.trend().mcse) <= mcse:
            return fit
        draws = round(1.3 * draws * (error / mcse) ** 2)


def assert_exact(fit, name):
    exact = CASES[name]["exact"]
    knots = pd.DataFrame({"x": exact["knots"], "size": 1.0})
    gaps = pairwise(fit.model.terms[0].domain.knots[0])
    found = {
        "prob_null": is_flat(fit, {0: (0.0, 1.0)}),
        "prob_flat_gap": np.stack([is_flat(fit, {0: gap}) for gap in gaps], axis=-1),
        "mean_f": fit.predict(knots, scale="link"),
    }
    for quantity, draws in found.items():
        mean, error = estimate(draws)
        assert np.all(np.abs(mean - exact[quantity]) <= 0.003 + 4 * error), quantity


@pytest.mark.parametrize("name", CASES)
def test_default_moves(name):
    assert_exact(fit_case(name, 0.003), name)


@pytest.mark.parametrize(
    ("name", "mcse"),
    [("bioassay", 0.006), *(pytest.param(name, 0.003, marks=pytest.mark.slow) for name in BINARY)],
)
def test_default_moves_under_the_papers_latent_scheme(name, mcse):
    assert_exact(fit_case(name, mcse, PAPERS_SCHEME), name)


@pytest.mark.parametrize(
    ("name", "likelihood", "mcse"),
    [
        ("uneven_doses", None, 0.01),
        ("linear_poisson", None, 0.01),
        ("bioassay", None, 0.015),
        ("bioassay", PAPERS_SCHEME, 0.015),
        *(pytest.param(name, None, 0.003, marks=pytest.mark.slow) for name in CASES),
        *(pytest.param(name, PAPERS_SCHEME, 0.003, marks=pytest.mark.slow) for name in BINARY),
    ],
)
def test_gibbs_sweep(name, likelihood, mcse):
    assert_exact(fit_case(name, mcse, likelihood, moves=["gibbs"]), name)


@frozen
class GibbsAsPrinted(Gibbs):
    def update_alpha(self, steps, rising, prob_flat, rng):
        counts = np.zeros(len(rising), int)
        counts[rising] = positive_poisson(-np.log(prob_flat[rising].clip(1e-300, 1 - 1e-12)), rng)
        settings = steps.settings[0]
        rate = settings.alpha_rate + len(rising) - 1
        steps.hyper[0].alpha = rng.gamma(settings.alpha_shape + counts.sum(), 1 / rate)
        return counts


def test_step_3_as_printed_fails():
    fit = fit_case("linear_poisson", 0.02, moves=[GibbsAsPrinted()])
    assert fit.trend().prob_flat > 0.7
    with pytest.raises(AssertionError, match="prob_null"):
        assert_exact(fit, "linear_poisson")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uneven_doses", "bioassay"])
def test_the_stored_answers_come_from_the_quadrature(name):
    for quantity, value in exact_posterior(**CASES[name]["data"]).items():
        np.testing.assert_allclose(value, CASES[name]["exact"][quantity], atol=1e-6)
