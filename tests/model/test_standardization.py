"""The prior of the covariates' effects does not depend on how they are written."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import monoreg


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 300
    table = pd.DataFrame(
        {
            "y": rng.random(n) < 0.5,
            "year": rng.uniform(1990, 2020, n),
            "income": rng.lognormal(8, 2, n),
            "g": rng.choice(list("abcd"), n, p=[0.02, 0.08, 0.3, 0.6]),
            "male": rng.integers(0, 2, n),
            "month": np.resize(np.arange(1, 13), n),
        }
    )
    return table.join(pd.get_dummies(table.g)).assign(female=1 - table.male)


def prior_covariance(right, data):
    """Of the linear predictor's differences from the first row."""
    problem = monoreg.prepare(f"y ~ {right}", data)
    columns = problem.model.design.covariates
    columns = columns - columns[:, :1]
    return (
        problem.coefficient_sd**2
        * columns.T
        @ np.linalg.solve(problem.coefficient_penalty, columns)
    )


@pytest.mark.parametrize(
    "spellings",
    [
        ["year + I(year**2)", "poly(year, 2)", "I((year - 2005)**2) + scale(year)"],
        ["poly(year, 4)", "poly(year, 4, raw=True)", "bs(year, df=4, degree=4)"],
        ["year * income", "center(year) * I(income / 1000 - 3)"],
        ["g * year", "g / year", "C(g, Treatment('d')) * center(year)"],
        ["g + male + year", "year + female + b + c + d", "a + b + I(2 - c) + male + year"],
        ["d * male", "d * female", "C(d):C(male)"],
        ["bs(year, knots=[2000, 2010])", "bs(year, knots=[2010, 2000])"],
    ],
)
def test_one_span_has_one_prior(data, spellings):
    first, *others = (prior_covariance(right, data) for right in spellings)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-4 * first.max())


def test_any_two_levels_differ_alike_however_rare_and_whatever_else_is_fitted(data):
    covariance = prior_covariance("g + male + C(month)", data)
    row, variances = data.iloc[0], np.diag(covariance)
    changes = (data[["g", "male", "month"]] != row[["g", "male", "month"]]).sum(axis=1)
    np.testing.assert_allclose(variances, 50 * changes, atol=1e-9)


def test_grouping_rows_changes_nothing(data):
    counts = data.assign(n=1 + data.index % 3)
    grouped = monoreg.prepare("prop(0, n) ~ income + g", counts).model.encoder.standardization
    single = monoreg.prepare("y ~ income + g", counts.loc[counts.index.repeat(counts.n)])
    np.testing.assert_allclose(single.model.encoder.standardization.mapping, grouped.mapping)


def test_a_confounder_in_raw_powers_still_adjusts():
    """Logistic regression gives 0.0092 (SE 0.0007) for the square."""
    rng = np.random.default_rng(1)
    year = rng.uniform(1990, 2020, 5000)
    bowl = ((year - 2005) / 15) ** 2
    data = {"year": year, "x": bowl + rng.normal(0, 0.3, 5000)}
    data["y"] = rng.random(5000) < expit(2 * bowl - 1.5)
    fit = monoreg.fit("y ~ mono(x) + year + I(year**2)", data, seed=1)
    assert fit.trend("x").prob_flat > 0.3
    assert fit.posterior["beta"].isel(coef=1).median() == pytest.approx(0.0092, abs=0.0005)


@pytest.mark.parametrize("term", ["z", "I(1 / inverse)"])
def test_a_heavy_tail_does_not_shrink_a_coefficient(term):
    rng = np.random.default_rng(1)
    z = rng.lognormal(0, 3, 3000)
    data = {"z": z, "inverse": 1 / z, "y": rng.random(3000) < expit(z - 1)}
    beta = monoreg.fit(f"y ~ {term}", data, seed=1).posterior["beta"]
    assert abs(beta.median() - 1) < 2 * beta.std() < 0.15


@pytest.mark.parametrize("term", ["g", "C(g, Treatment('d'))"])
def test_a_level_without_events_gets_a_small_but_finite_risk(data, term):
    fit = monoreg.fit(f"y ~ {term}", data.assign(y=data.y & (data.g != "a")), seed=1)
    assert -8 < fit.predict({"g": ["a"]}, scale="link").median() < -3


@pytest.mark.parametrize(
    "options", ["", ", period=12", ", lower_bound=0", ", lower_bound=0.5", ", upper_bound=12"]
)
def test_january_follows_december(data, options):
    model = monoreg.prepare(f"y ~ cc(month, df=6{options})", data).model
    january, december, next_january = model.design_for({"month": [1, 12, 13]}).covariates.T
    np.testing.assert_allclose(january, next_january, atol=1e-9)
    assert np.abs(january - december).max() > 0.3


def test_a_column_that_a_category_determines_is_found_among_many_rows(build):
    rng = np.random.default_rng(1)
    g, (y, z) = rng.integers(0, 7, 200_000), rng.normal(size=(2, 200_000))
    data = {"y": y, "g": g, "z": z, "w": z + rng.normal(size=7)[g]}
    standardised = build("y ~ C(g) + w", data).design.covariates
    np.testing.assert_allclose(np.cov(standardised, ddof=0)[-1], np.eye(7)[-1], atol=1e-9)
    with pytest.raises(monoreg.InputError, match="'w' is collinear"):
        build("y ~ C(g) + z + w", data)
