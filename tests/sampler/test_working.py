"""Moves take the working likelihood to be concave, and blind to a constant."""

import numpy as np
import pytest

import monoreg
from monoreg.api.targets import target_of
from monoreg.kernel import tuning
from monoreg.kernel.sampler import Sampler
from monoreg.kernel.working import Approximator


@pytest.mark.parametrize("may_nest", [False, True])
@pytest.mark.parametrize(
    "terms",
    [
        "mono(x, by=g)",
        "mono(x) + z + (1 | g)",
        "mono(x, times=z)",
        "mono(z) + mono(x, times=z)",
        "s(z) + mono(x, times=z)",
    ],
)
def test_every_fit_of_a_warm_up_is(terms, may_nest, monkeypatch):
    rng, g, x = np.random.default_rng(0), np.repeat(np.arange(22), 6), np.tile(np.arange(6.0), 22)
    y = rng.normal(9.0 * (g == 3) + x * (g == 12), 0.1)
    data = {"g": g, "x": x, "y": y, "z": rng.normal(size=len(g))}
    problem = monoreg.prepare(f"y ~ {terms}", data, likelihood="gaussian")
    fit, found = Approximator.fit, []
    monkeypatch.setattr(
        Approximator, "fit", lambda *a, **k: found.append(fit(*a, **k)) or found[-1]
    )
    monkeypatch.setattr(tuning, "FEWEST_NESTED", tuning.FEWEST_NESTED if may_nest else np.inf)
    Sampler(problem, target_of(problem), chains=2, seed=1).warm_up(lambda: 1)
    for own in (each for working in found for each in working.functions):
        precision, least = (
            np.diag(own.weight) - own.loadings.T @ own.loadings,
            own.weight.max() / 1e6,
        )
        assert np.linalg.eigvalsh(precision).min() > -least
        assert np.abs(precision.sum(axis=1)).max() < least
