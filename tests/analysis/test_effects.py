import tracemalloc

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from monoreg import InputError
from monoreg.analysis import stand_ins
from monoreg.analysis.intervals import summarize
from tests.analysis.handmade import ThreeGrades, handmade, study


def averaged(fit, data, weights, values, **options):
    """Brute force: predict every row with some columns set, and take the weighted mean."""
    draws = fit.predict(data.assign(**values), **options).to_numpy()
    return np.average(draws, axis=2, weights=weights)


@pytest.mark.parametrize(
    ("formula", "likelihood", "weights", "scale"),
    [
        ("cases ~ mono(dose) + z + sex + offset(log(years))", "poisson", "years", "rate"),
        ("cases ~ mono(dec(dose), age) + offset(log(years))", "negbinomial", "years", "rate"),
        ("prop(cases, trials) ~ mono(rank(dose)) + mono(grade) + z", None, "trials", "response"),
        ("ill ~ mono(dose) + offset(z)", None, None, "response"),
        ("z ~ mono(dose) + age + offset(years)", "gaussian", None, "response"),
        ("stage ~ mono(dose) + z", ThreeGrades(), None, "response"),
    ],
)
def test_standardize_is_the_weighted_mean_of_predictions(formula, likelihood, weights, scale):
    fit = handmade(formula, likelihood=likelihood)
    other = study(2500, seed=2).assign(z=lambda table: table["z"].clip(-2, 2))
    for data, given in [(study(), None), (other, other)]:
        means = fit.standardize({"dose": [0, 7.5]}, population=given)
        assert means.dims[:3] == ("chain", "draw", "dose")
        for dose in (0, 7.5):
            expected = averaged(fit, data, data.get(weights), {"dose": dose}, scale=scale)
            assert_allclose(means.sel(dose=dose), expected)


def test_standardize_over_several_columns_levels_and_own_weights():
    fit, data = handmade("ill ~ mono(dose, by=sex) + mono(grade) + z"), study()
    means = fit.standardize({"dose": [2, 8], "grade": ["A", "D"], "z": 1}, weights=data["years"])
    assert means.dims == ("chain", "draw", "dose", "grade", "z", "sex")
    cell = {"dose": 8, "grade": "A", "z": 1, "sex": "M"}
    assert_allclose(means.sel(cell), averaged(fit, data, data["years"], cell))
    assert_allclose(fit.standardize(), averaged(fit, data, None, {}))
    assert len(summarize(means)) == 8


def test_a_population_needs_no_column_that_is_set():
    fit = handmade("prop(cases, trials) ~ mono(dose) + z")
    means = fit.standardize({"dose": 5}, population={"z": [-1, 1]}, weights=[1, 3])
    assert_allclose(means[..., 0], fit.predict({"dose": [5, 5], "z": [-1, 1]}).data @ [0.25, 0.75])


def test_contrast_is_a_ratio_of_predictions():
    fit = handmade("cases ~ mono(log(age)) + z + offset(log(years))", likelihood="poisson")
    rates = fit.predict({"age": [40, 50, 60, 80], "z": [0] * 4}, scale="rate").to_numpy()
    ratios = fit.contrast("age", at=[50, 80], reference=60)
    assert (ratios.name, ratios.dims) == ("rate ratio", ("chain", "draw", "age"))
    assert_allclose(ratios, rates[..., [1, 3]] / rates[..., [2]])
    assert_allclose(fit.contrast("age", at=80)[..., 0], rates[..., 3] / rates[..., 0])


def test_the_default_reference_is_the_low_risk_end():
    fit = handmade("z ~ mono(dec(grade))", likelihood="gaussian")
    differences = fit.contrast("grade")
    assert (differences.name, differences.reference) == ("difference", "A")
    assert list(differences.grade) == list("DBCA")
    means = fit.predict({"grade": list("DBCA")}).to_numpy()
    assert_allclose(differences, means - means[..., -1:], atol=1e-12)


def test_contrast_on_a_surface_averages_on_the_link_scale_or_takes_given():
    fit, data = handmade("prop(cases, trials) ~ mono(dose, age, by=sex) + z"), study()

    def odds_ratio(**fixed):
        high, low = (
            averaged(fit, data, data["trials"], {"dose": dose, **fixed}, scale="link")
            for dose in (9, 1)
        )
        return np.exp(high - low)

    assert_allclose(fit.contrast("dose", 9, 1).sel(dose=9, sex="F"), odds_ratio(sex="F"))
    given = {"age": 75, "sex": "M"}
    assert_allclose(fit.contrast("dose", 9, 1, given=given)[..., 0], odds_ratio(**given))


def test_contrast_of_a_covariate_and_of_a_by_column():
    fit, data = handmade("ill ~ mono(dose, by=sex) + z * age"), study()
    for column, at, reference in [("z", 1, 0), ("sex", "M", "F")]:
        high, low = (averaged(fit, data, None, {column: v}, scale="link") for v in (at, reference))
        assert_allclose(fit.contrast(column, [at], reference)[..., 0], np.exp(high - low))


def test_columns_may_have_the_names_of_dimensions():
    data = study().rename(columns={"dose": "draw", "sex": "category", "z": "self"})
    fit = handmade("stage ~ mono(draw, by=category) + self", data, ThreeGrades())
    means = fit.standardize({"draw": [1, 2], "self": 0})
    assert means.dims == ("chain", "draw", "draw_", "self", "category", "category_")


def test_a_caption_does_not_pass_for_that_of_what_is_computed_from_it():
    risk = handmade("ill ~ mono(dose)").standardize({"dose": [0, 8]})
    assert summarize(risk.sel(dose=8)).attrs["long_name"] == "risk, over the study's rows"
    difference = summarize(risk.sel(dose=8) - risk.sel(dose=0))
    assert difference.attrs["long_name"] == "computed from: risk, over the study's rows"
    assert "scale" not in difference.attrs


def test_a_population_may_name_a_column_by_a_number():
    data = study().rename(columns={"z": 2020})
    fit = handmade("ill ~ mono(dose) + `2020`", data)
    assert_allclose(fit.standardize({"dose": 5}, population=data), fit.standardize({"dose": 5}))


def test_grouping_rows_changes_no_mean():
    grouped = study(12)
    single = grouped.loc[grouped.index.repeat(grouped["trials"])]
    fit = handmade("prop(cases, trials) ~ mono(dose) + z", grouped)
    xr.testing.assert_allclose(
        fit.standardize({"dose": [1, 9]}),
        fit.standardize({"dose": [1, 9]}, population=single[["z"]]),
    )


@pytest.mark.parametrize(
    ("formula", "likelihood"),
    [
        ("cases ~ mono(dose) + z + age + offset(log(years))", "poisson"),
        ("ill ~ mono(dose, age) + z", None),
        ("stage ~ mono(dose) + z", ThreeGrades()),
    ],
)
def test_a_stand_in_population_keeps_its_stated_error(formula, likelihood, monkeypatch):
    fit = handmade(formula, study(6000), likelihood, shape=(2, 300))
    values = {"dose": np.linspace(0, 10, 5)}
    monkeypatch.setattr(stand_ins, "FIRST_VALUES", 0)
    exact = fit.standardize(values, tolerance=0)
    quick = fit.standardize(values)
    errors = (quick - exact) / exact.std(["chain", "draw"])
    assert 0 < np.sqrt((errors**2).mean()) < stand_ins.TOLERANCE
    top = quick.isel(category=-1, missing_dims="ignore")
    assert top.diff("dose").min() >= -1e-15


def test_memory_does_not_grow_as_draws_by_rows():
    fit = handmade("ill ~ mono(dose) + z", study(20_000), shape=(2, 500))
    tracemalloc.start()
    fit.standardize({"dose": [0, 10]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 20_000 * 8 / 5


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda fit: fit.contrast("dos", [1]), "Did you mean 'dose'"),
        (lambda fit: fit.contrast("dose", [11]), "dose"),
        (lambda fit: fit.contrast("dose", []), "list of them"),
        (lambda fit: fit.contrast("dose", [1], [0, 1]), "one value"),
        (lambda fit: fit.contrast("dose", [1], given={"dose": 1}), "Take it out"),
        (lambda fit: fit.contrast("dose", [1], given={"sex": "X"}), "'X'"),
        (lambda fit: fit.standardize("dose"), "by column"),
        (lambda fit: fit.standardize({"ill": [1]}), "not an axis or covariate"),
        (lambda fit: fit.standardize({"dose": [np.nan]}), "list of them"),
        (lambda fit: fit.standardize({"dose": [1]}, horizon=5), "needs a Surv"),
        (lambda fit: fit.standardize({"dose": [1]}, weights=[1, 2]), "each of the 60 rows"),
        (lambda fit: fit.standardize({"dose": [1]}, weights=0), "all zero"),
        (lambda fit: fit.standardize({"dose": [1]}, population={"age": [50]}), "sex"),
        (lambda fit: fit.standardize({"dose": [1] * 10**4, "z": [0] * 10**4}), "fewer values"),
    ],
)
def test_bad_questions(question, message):
    with pytest.raises(InputError, match=message):
        question(handmade("ill ~ mono(dose) + sex + z"))


@pytest.mark.parametrize(
    ("term", "labels", "expected"),
    [
        ("g", ["Yes", "no"], ["no", "Yes"]),
        ("g", ["10+", "5-9", "<5"], ["<5", "5-9", "10+"]),
        ("C(g, contr.treatment('b'))", ["a", "b", "c"], ["b", "a", "c"]),
        ("C(g, contr.treatment(7))", range(15), [7, *range(7), *range(8, 15)]),
    ],
)
def test_a_category_is_contrasted_with_the_models_reference_level(term, labels, expected):
    data = study().assign(g=np.resize(labels, 60))
    fit = handmade(f"prop(cases, trials) ~ mono(dose) + {term}", data)
    ratios = fit.contrast("g")
    assert ratios["g"].values.tolist() == expected
    assert_allclose(np.log(ratios[..., 1:]), fit.posterior["beta"], atol=1e-12)


@pytest.mark.parametrize(
    ("labels", "spelling"), [(["No", "Yes"], "yes"), ([False, True], 1), ([1, 2], "2.0")]
)
def test_a_level_of_by_may_be_spelt_as_in_a_table(labels, spelling):
    fit = handmade("ill ~ mono(dose, by=g)", study().assign(g=np.resize(labels, 60)))
    for question in (fit.threshold, fit.benchmark_dose):
        assert_allclose(question("dose", given={"g": spelling}), question("dose")[..., 1])
