import numpy as np
import pytest
from numpy.testing import assert_allclose

from monoreg.model.predictor import linear_predictor, term_values

from .handmade import handmade


@pytest.mark.parametrize("rows", [slice(None), np.repeat(np.arange(9), 3), np.array([4, 4])])
def test_skipping_other_levels_and_equal_rows_changes_nothing(rows):
    fit = handmade("cases ~ mono(dose, age, by=sex) + offset(log(years))", likelihood="poisson")
    design, which = fit.model.design_for(fit.model.data.iloc[rows]), np.array([7, 0, 3])
    coefficients = fit.samples.coefficients.reshape(-1, 1 + len(design.covariates))[which]
    plain = coefficients[:, :1] + coefficients[:, 1:] @ design.covariates + design.offset
    for term, draws in enumerate(fit.samples.functions):
        plain += term_values(
            fit.problem, term, draws.take(which), design.placements[term].positions
        )
    assert_allclose(linear_predictor(fit.problem, fit.samples, design, which), plain)
    assert_allclose(
        linear_predictor(fit.problem, fit.samples, design.take(slice(1, 2)), which), plain[:, 1:2]
    )
