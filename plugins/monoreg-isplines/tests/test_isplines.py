import numpy as np
import pytest
from monoreg_isplines import ISplines
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import BSpline

from monoreg.testing import check_prior


def test_conforms():
    check_prior("isplines", replicates=3000)


@pytest.mark.parametrize(("pieces", "degree"), [(1, 2), (4, 2), (6, 3)])
def test_each_function_is_the_integral_of_an_m_spline(pieces, degree):
    x, knots = np.linspace(0, 1, 2001), np.pad(np.linspace(0, 1, pieces + 1), degree - 1, "edge")
    widths = knots[degree:] - knots[:-degree]
    m_splines = BSpline.design_matrix(x, knots, degree - 1).toarray() * degree / widths
    integrals = cumulative_trapezoid(m_splines, x, axis=0, initial=0)
    assert ISplines(pieces, degree).basis(x) == pytest.approx(integrals, abs=1e-4)
