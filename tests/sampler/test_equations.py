"""Dunson's equations, against quadrature over alpha and against their printed forms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from monoreg.priors import equations

probabilities = st.floats(0.02, 0.98)
shapes = st.floats(0.2, 20)
shares = st.floats(0.01, 0.5)


def by_quadrature(shape, rate, width):
    """Pr(no event) is the chance that alpha lies below an exponential waiting time over `width`."""

    def integrand(u):
        return stats.gamma.cdf(stats.expon.ppf(u) / width, shape, scale=1 / rate)

    return integrate.tanhsinh(integrand, 0, 1, minlevel=6).integral


@given(probabilities, shapes, st.floats(0.01, 1000))
def test_6_and_its_inverse(prob_null, shape, width):
    rate = equations.elicit_alpha_rate(prob_null, shape, width)
    assert equations.prob_null(shape, rate, width) == pytest.approx(prob_null)
    assert by_quadrature(shape, rate, width) == pytest.approx(prob_null, rel=1e-5)


@given(probabilities, st.integers(1, 20))
def test_7_splits_the_null_evenly(prob_null, ranges):
    local = equations.bonferroni_prob_local_null(1 / ranges, prob_null)
    assert local**ranges == pytest.approx(prob_null)
    assert stats.poisson.pmf(0, equations.bonferroni_alpha(prob_null, ranges)) == pytest.approx(
        local
    )


@given(shares, probabilities, shapes)
def test_8_and_the_bounds_of_theorem_1(share, prob_null, shape):
    local = equations.prob_local_null(share, prob_null, shape)
    printed = ((1 - share) * prob_null ** (1 / shape) + share) ** -shape * prob_null
    assert local == pytest.approx(printed)
    assert prob_null < local < equations.bonferroni_prob_local_null(share, prob_null)


@given(shares, probabilities)
def test_9(share, prob_null):
    printed = prob_null / (prob_null + share * (1 - prob_null))
    assert equations.prob_local_null_exponential(share, prob_null) == pytest.approx(printed)


@given(shares, shares, probabilities, shapes)
def test_10_and_11(share, other, prob_null, shape):
    odds = prob_null ** (-1 / shape) - 1
    printed = ((1 + share * odds) * (1 + other * odds) / (1 + (share + other) * odds)) ** shape
    dependence = equations.local_null_dependence(share, other, prob_null, shape)
    assert dependence == pytest.approx(printed)
    assert dependence > 1
    printed = (1 + (share * odds) ** 2 / (1 + 2 * share * odds)) ** shape
    assert equations.equal_null_dependence(share, prob_null, shape) == pytest.approx(printed)
