import numpy as np
import pytest

from monoreg.results.estimates import coefficients


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def agrees():
    """Checks a fit's coefficients against classical estimates and their standard errors."""

    def check(fit, estimates, errors, within=0.25, spread=0.1):
        beta = coefficients(fit)[1]
        assert (abs(beta.mean(axis=(0, 1)) - estimates) < within * np.asarray(errors)).all()
        assert beta.std(axis=(0, 1)) == pytest.approx(np.asarray(errors), rel=spread)

    return check
