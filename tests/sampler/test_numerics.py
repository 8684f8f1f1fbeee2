import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from monoreg.compiled import draw_truncated, fast_exp, fast_log, log_truncated_mass, softplus
from monoreg.priors.increments.jumps import draw_jump, jump_log_normaliser

INF = math.inf


@given(st.floats(-700, 700))
def test_elementary_functions(x):
    assert fast_exp(x) == pytest.approx(math.exp(x), rel=1e-14, abs=0)
    assert softplus(x) == pytest.approx(np.logaddexp(0, x), rel=1e-14, abs=0)
    assert fast_log(math.exp(x / 2)) == pytest.approx(x / 2, rel=1e-14, abs=1e-15)


@pytest.mark.parametrize(
    "law",
    [
        (1.0, 1.0, 0.0, INF),
        (1.0, 1.0, -INF, INF),
        (-3.0, 0.0, 0.0, INF),
        (2.0, 0.0, -INF, 1.0),
        (-3.0, 0.0, 0.0, 0.2),
        (0.0, 0.0, 1.0, 2.0),
        (-50.0, 1.0, 0.0, 1.0),
        (5.0, 2.0, -1.0, 1.0),
        (1.0, 4.0, 0.0, 0.5),
        (-1.0, 1e-7, 0.0, 3.0),
    ],
)
def test_truncated_law(law):
    slope, precision, low, high = law

    def mass(end):
        return integrate.quad(lambda t: math.exp(t * (slope - precision * t / 2)), low, end)[0]

    assert log_truncated_mass(*law) == pytest.approx(math.log(mass(high)), abs=1e-8)
    rng = np.random.default_rng(1)
    draws = [draw_truncated(rng, *law) for _ in range(4000)]
    for share in (0.1, 0.5, 0.9):
        error = math.sqrt(share * (1 - share) / len(draws))
        assert mass(np.quantile(draws, share)) / mass(high) == pytest.approx(share, abs=4 * error)


@given(st.floats(-8, 6), st.floats(-2, 0.5))
def test_jump_normaliser(log_shape, log_ratio):
    shape, rate = math.exp(log_shape), math.exp(log_shape + log_ratio)
    tail = math.log(special.gammaincc(shape, rate)) + math.lgamma(shape)
    expected = tail + rate - shape * math.log(rate)
    assert jump_log_normaliser(shape, rate) == pytest.approx(expected, abs=1e-8)


def test_jump_normaliser_where_the_gamma_tail_underflows():
    assert special.gammaincc(1e6, 2e6) == 0
    assert jump_log_normaliser(1e6, 2e6) == pytest.approx(-math.log(1e6), abs=1e-5)


@pytest.mark.parametrize(("shape", "rate"), [(1e-3, 1e-3), (1.0, 1.0), (50.0, 5.0), (20.0, 60.0)])
def test_jump_draws(shape, rate):
    rng = np.random.default_rng(1)
    jumps = np.array([draw_jump(rng, shape, rate) for _ in range(4000)])
    tails = special.gammaincc(shape, rate * np.exp(jumps)) / special.gammaincc(shape, rate)
    assert stats.kstest(tails, "uniform").pvalue > 1e-4
