"""The straight-line special functions, against SciPy's."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special as exact

from monoreg.likelihoods import special


def test_rising_factorials():
    for size in (1e-200, 1e-9, 0.3, 1.0, 7.5, 1e3, 1e9, special.LARGEST_SIZE):
        for count in (0, 1, 2, 17, 400):
            expected = np.log(size + np.arange(count)).sum()
            found = special.log_rising(size, float(count))
            assert_allclose(found, expected, rtol=1e-12, atol=2e-11)
    for count in (0.4, 41.9, 1e15):
        expected = exact.gammaln(2.5 + count) - exact.gammaln(2.5)
        assert_allclose(special.log_rising(2.5, count), expected, rtol=1e-12, atol=2e-11)


def test_normal_tails():
    values = np.r_[np.linspace(0, 40, 801), 100, 1e3, 1e6]
    found = list(map(special.log_normal_tail, values))
    assert_allclose(found, exact.log_ndtr(-values), rtol=1e-14, atol=1e-11)


def test_logarithms_near_1():
    values = np.geomspace(1e-200, 500, 2000)
    found = list(map(special.log_event_chance, values))
    assert_allclose(found, np.log(-np.expm1(-values)), rtol=1e-14, atol=1e-12)
    values = np.r_[values, -values[values < 1]]
    assert_allclose(list(map(special.log_one_plus, values)), np.log1p(values), rtol=1e-12)
