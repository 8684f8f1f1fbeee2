"""A likelihood with heavy tails, whose posterior has a mode for each way to treat the outliers."""

import numpy as np
import pytest

import monoreg
from monoreg.kernel.outliers import OutlierApproximator
from tests.likelihoods.test_protocol import StudentT


def last_mean(rows, seed):
    """Per chain, at the largest x, where 20 is added to these rows of a line."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(200))
    y = x + rng.normal(0, 0.2, 200)
    y[rows] += 20
    fit = monoreg.fit(
        "y ~ mono(x)", {"x": x, "y": y}, likelihood=StudentT(), draws=50, max_sweeps=400, seed=seed
    )
    return fit.predict()[..., -1].mean("draw").to_numpy()


@pytest.mark.parametrize(
    "seed", [3, 4, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, *range(5, 13)))]
)
def test_chains_find_the_step_that_fits_the_last_rows(seed):
    """One may stay behind, which R-hat then shows."""
    assert np.sum(np.abs(last_mean([-3, -2, -1], seed) - 21) < 1) >= 3


def test_outliers_that_no_monotone_function_fits_are_left_alone():
    assert last_mean([40, 90, 150], 1) == pytest.approx(1, abs=0.2)


def test_a_log_concave_likelihood_has_no_outliers(monkeypatch):
    found, at = [], OutlierApproximator.at
    monkeypatch.setattr(OutlierApproximator, "at", lambda *given: found.append(at(*given)))
    table = {"x": np.arange(30.0), "y": np.r_[np.zeros(28), 5000, 0]}
    for likelihood in ("poisson", "gaussian"):
        monoreg.fit("y ~ mono(x)", table, likelihood=likelihood, draws=10, max_sweeps=50, seed=1)
    assert found == [None, None]
