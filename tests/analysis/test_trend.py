import numpy as np
import pytest
from attrs import evolve, frozen
from numpy.testing import assert_allclose

from monoreg import InputError
from tests.analysis.handmade import Hinges, handmade, hinges, study


def share_flat(fit, column, low, high, **fixed):
    rows = study().assign(**fixed)
    ends = [fit.predict(rows.assign(**{column: end}), scale="link") for end in (low, high)]
    return float((abs(ends[0] - ends[1]) < 1e-12).all("obs").mean())


@pytest.mark.parametrize("axis", ["dose", "dec(dose)", "rank(dose)", "sqrt(dose)"])
def test_flat_stretches_agree_with_predictions(axis):
    fit = handmade(f"ill ~ mono({axis})")
    for low, high in [(0, 10), (0, 3), (6, 10)]:
        found = fit.trend("dose", between=(low, high))
        assert type(found.prob_flat) is float
        assert found.prob_flat == share_flat(fit, "dose", low, high)


def test_the_prior_is_estimated_where_it_has_no_closed_form():
    found = handmade("ill ~ mono(dose)").trend(between=(-5, 4))
    assert found.prior_prob_flat == pytest.approx(1 - 0.7 * 0.4, abs=0.015)
    assert found.text_table()["prior"].item().startswith("about 0.7")
    odds = [p / (1 - p) for p in (found.prior_prob_flat, found.prob_flat)]
    assert found.bayes_factor == pytest.approx(odds[0] / odds[1])
    assert found.mcse == pytest.approx(np.sqrt(0.72 * 0.28 / 100), rel=0.4)


def test_a_stretch_may_be_open():
    fit = handmade("ill ~ mono(dec(dose))")
    assert fit.trend(between=(4, np.inf)).findings == fit.trend(between=(4, 10)).findings


def test_terms_combine_and_a_closed_form_is_used():
    @frozen
    class Known(Hinges):
        def prob_flat(self, domain, ranges):
            return 0.3 ** len(ranges)

    fit = handmade("ill ~ mono(dose) + mono(age, free(z))", prior=Known())
    assert fit.trend().prior_prob_flat == pytest.approx(0.09)
    assert "about" not in str(fit.trend())
    both = (hinges(fit, 0)[..., 1] == 0) & (hinges(fit, 1)[..., 1] == 0)
    assert fit.trend().prob_flat == both.mean()
    assert fit.trend("z").prob_flat == (hinges(fit, 1)[..., 3] == 0).mean()


def test_breaks_and_by_give_labelled_arrays():
    fit = handmade("ill ~ mono(grade, by=sex)")
    found = fit.trend("grade", breaks=["D", "B", "A"])
    assert found.prob_flat.dims == ("range", "sex")
    expected = share_flat(fit, "grade", "D", "B", sex="M")
    assert found.prob_flat.sel(range="D to B", sex="M") == expected
    assert found.table().loc[("D to B", "M"), "prob_flat"] == expected
    assert "B to A" in str(found)
    assert fit.trend().prob_flat.dims == ("sex",)
    both = (hinges(fit, 0)[..., 1] == 0) & (hinges(fit, 1)[..., 1] == 0)
    assert fit.trend(pooled=True).prob_flat == both.mean()


@pytest.mark.parametrize(("on", "signs"), [(1.0, "<>"), (0.0, "><")])
def test_unanimous_draws_give_a_bound(on, signs):
    fit = handmade("ill ~ mono(dose)", prior=Hinges(on), shape=(2, 500))
    found = evolve(fit, problem=evolve(fit.problem, priors=(Hinges(),))).trend()
    assert found.is_bound
    assert found.prob_flat == pytest.approx(0.003 if on else 0.997, abs=1e-4)
    assert 0 < found.bayes_factor < np.inf
    words = found.text_table().iloc[0]
    assert words.iloc[0][0] + words.iloc[2][0] == signs


def test_interactions_are_those_that_predictions_show():
    fit = handmade("ill ~ mono(dose, age, z)", shape=(2, 200))
    corners = {"dose": [0, 10, 0, 10], "age": [40, 40, 80, 80], "z": [0] * 4}
    second_difference = fit.predict(corners, scale="link").to_numpy() @ [1, -1, -1, 1]
    found = fit.interaction("age", "dose")
    assert found.prob_interaction == pytest.approx((abs(second_difference) > 1e-12).mean())
    assert found.prior_prob_interaction == pytest.approx(0.4 * 0.7**2, abs=0.015)
    pairs = fit.interaction().prob_interaction
    assert list(pairs.pair) == ["dose x age", "dose x z", "age x z"]
    assert_allclose(pairs[0], found.prob_interaction)
    assert fit.interaction("z").is_bound.all()


def test_evidence_that_both_axes_matter_is_no_evidence_that_they_interact():
    fit = handmade("ill ~ mono(dose, age)", prior=Hinges(on=1.0), shape=(2, 1000))
    found = evolve(fit, problem=evolve(fit.problem, priors=(Hinges(on=0.5),))).interaction()
    assert found.prob_interaction / found.prior_prob_interaction > 3
    assert found.bayes_factor == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda fit: fit.trend("dos"), "Did you mean 'dose'"),
        (lambda fit: fit.trend("z"), "not an axis"),
        (lambda fit: fit.trend(between=(0, 1)), "Name the axis"),
        (lambda fit: fit.trend("dose", between=(5, 1)), "low to high"),
        (lambda fit: fit.trend("dose", between=5), "a pair"),
        (lambda fit: fit.trend("dose", between=(20, 30)), "outside the range"),
        (lambda fit: fit.trend("dose", breaks=[1]), "list of 2"),
        (lambda fit: fit.trend("dose", between=(0, 1), breaks=[0, 1]), "not both"),
        (lambda fit: fit.trend("grade", between=("D", "E")), "'E'"),
        (lambda fit: fit.interaction("dose", "grade"), "separate terms add up"),
    ],
)
def test_bad_questions(question, message):
    with pytest.raises(InputError, match=message):
        question(handmade("ill ~ mono(dose) + mono(grade) + z"))


def test_a_model_without_a_function_has_no_trend():
    with pytest.raises(InputError, match="no mono"):
        handmade("ill ~ z").trend()


def test_a_label_cannot_steer_the_terminal():
    fit = handmade("ill ~ mono(dose, by=sex)", study().replace({"sex": {"F": "F\x1b[2J"}}))
    assert "F\\x1b[2J" in str(fit.trend())


def test_a_stretch_of_categories_may_be_open_ended():
    fit = handmade("ill ~ mono(grade)")
    assert fit.trend(between=(-np.inf, "C")).table().equals(fit.trend(between=("D", "C")).table())
