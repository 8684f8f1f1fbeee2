import numpy as np
import pytest
from monoreg_slice import Slice

import monoreg
from monoreg.testing import check_move


def test_keeps_the_posterior():
    check_move("slice", replicates=3000)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_agrees_with_least_squares_in_any_unit(unit):
    rng = np.random.default_rng(1)
    x, z = rng.random((2, 200))
    y = 2 * z + rng.normal(0, 0.3, 200)
    table = {"x": x, "z": z, "y": unit * y}
    fit = monoreg.fit(
        "y ~ mono(x) + z", table, likelihood="gaussian", moves="slice", draws=200, seed=1
    )
    slope, covariance = np.polyfit(z, y, 1, cov=True)
    beta = fit.posterior["beta"] / unit
    assert float(beta.mean()) == pytest.approx(slope[0], abs=0.02)
    assert float(beta.std()) == pytest.approx(covariance[0, 0] ** 0.5, rel=0.2)


def test_refuses_a_width_of_zero():
    with pytest.raises(monoreg.InputError, match=r"Slice\(width=\) must be a positive number"):
        Slice(width=0)
