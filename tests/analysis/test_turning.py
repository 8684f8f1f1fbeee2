"""The stated shapes, from the formula to the summary."""

import numpy as np
import pandas as pd
import pytest

import monoreg
from monoreg.errors import InputError


def simulated(curve, n=400, seed=0, **columns):
    rng = np.random.default_rng(seed)
    x, w = rng.uniform(10, 30, n), rng.random(n)
    return pd.DataFrame({"x": x, "w": w, "y": rng.normal(curve(x) + w, 0.3), **columns})


def fit(terms, data, **options):
    return monoreg.fit(f"y ~ {terms}", data, likelihood="gaussian", seed=1, **options)


def bowl(x):
    return ((x - 17) / 8) ** 2


@pytest.fixture(scope="module")
def by_group():
    data = pd.concat([simulated(bowl, g="bowl"), simulated(lambda x: x / 10, seed=1, g="line")])
    return fit("mono(valley(x), by=g) + mono(w)", data)


def test_each_group_has_its_own_turning_point(by_group):
    points = monoreg.summarize(by_group.turning_point())
    assert 14 < points.loc["bowl", "lower"] < 17 < points.loc["bowl", "upper"] < 20
    assert points.loc["line", "median"] == by_group.model.data["x"].min()
    turn = by_group.turn("x")
    assert turn.prob_turn.sel(g="bowl") > 0.99
    assert turn.bayes_factor.sel(g="line") < 0.3
    assert by_group.turning_point().prob_turn == pytest.approx(turn.prob_turn, abs=0.002)
    assert "Turning point" in str(by_group)
    assert by_group.check().ok


def test_a_shape_is_saved(by_group, tmp_path):
    by_group.save(tmp_path / "fit.nc")
    again = monoreg.load(tmp_path / "fit.nc")
    assert again.turning_point().equals(by_group.turning_point())
    np.testing.assert_array_equal(again.predict(), by_group.predict())


def test_without_data_a_turn_is_as_likely_as_its_prior_says():
    prior = fit("mono(peak(x))", simulated(bowl, 30), prior_only=True, draws=3000)
    turn = prior.turn()
    assert abs(turn.prob_turn - turn.prior_prob_turn) < 4 * turn.mcse
    assert turn.bayes_factor == pytest.approx(1, abs=0.15)
    assert monoreg.summarize(prior.turning_point())["prob_flat"].item() == pytest.approx(
        0.5, abs=0.03
    )


def test_the_turning_point_of_ordered_levels_is_a_level():
    band = pd.Categorical(np.resize(list("abcde"), 200), ordered=True)
    data = simulated(np.zeros_like, 200, band=band)
    result = fit("mono(peak(band))", data.assign(y=data["y"] - abs(band.codes - 1)))
    assert monoreg.summarize(result.turning_point())["median"].item() == "b"
    assert "Turning point" in str(result)


@pytest.mark.parametrize("slope", [0.1, -0.1])
def test_either_finds_the_direction(slope):
    result = fit("mono(either(x)) + w", simulated(lambda x: slope * x))
    assert result.contrast("x", at=25, reference=15).mean() == pytest.approx(10 * slope, abs=0.15)
    assert ("1.000 0.000" if slope > 0 else "0.000 1.000") in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("term", "rises", "bends"),
    [
        ("convex(x)", 1, 1),
        ("concave(x)", 1, -1),
        ("convex(dec(x))", -1, 1),
        ("dec(concave(x))", -1, -1),
    ],
)
def test_curvature_is_in_the_columns_own_units(term, rises, bends):
    result = fit(f"mono({term})", simulated(bowl, 30), prior_only=True, draws=200)
    steps = np.diff(result.contrast("x", at=np.linspace(12, 28, 9)))
    assert (rises * steps).min() > -1e-9
    assert (bends * np.diff(steps)).min() > -1e-9
    assert (bends * np.diff(steps)).max() > 0.01


@pytest.mark.parametrize(
    ("term", "curve", "advice"),
    [
        ("x", bowl, r"valley(x)"),
        ("dec(x)", lambda x: -bowl(x), "peak(x)"),
        ("peak(x)", bowl, "valley(x)"),
        ("convex(x)", lambda x: np.log(x - 9), "against the stated shape"),
    ],
)
def test_the_check_points_to_the_shape_that_the_data_have(term, curve, advice):
    assert advice in str(fit(f"mono({term}) + w", simulated(curve, 1000)).check())


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("valley(dec(x))", {}, "two directions"),
        ("convex(peak(x))", {}, "two shapes"),
        ("convex(free(x))", {}, "two shapes"),
        ("valley(x), w", {}, "a term of its own"),
        ("valley(x)", {"prior": "changepoints"}, "ChangePoints cannot keep"),
    ],
)
def test_impossible_shapes_are_refused(term, options, message):
    with pytest.raises(InputError, match=message):
        fit(f"mono({term})", simulated(bowl, 30), **options)


def test_a_monotone_axis_has_no_turning_point(by_group):
    with pytest.raises(InputError, match=r"mono\(valley\(w\)\)"):
        by_group.turning_point("w")


def test_doses_are_first_crossings_of_a_rise_or_a_fall():
    dose = np.linspace(0, 1, 21)
    risk = 0.3 - 1.0 * dose + 1.5 * dose**2
    data = {"dose": dose, "y": np.round(3000 * risk), "n": [3000] * 21}
    dip = monoreg.fit("prop(y, n) ~ mono(valley(dose))", data, seed=1)
    hump = monoreg.fit("prop(n - y, n) ~ mono(peak(dose))", data, seed=1)
    for result, sign in [(dip, 1), (hump, -1)]:
        early, late = (result.benchmark_dose(added_risk=sign * r).median() for r in (-0.1, 0.1))
        assert [early, late] == pytest.approx([0.1225, 0.755], abs=0.03)
    assert dip.threshold(ratio=(0.2 / 0.8) / (0.3 / 0.7)).median() == pytest.approx(
        0.1225, abs=0.03
    )
    for question in (dip.threshold, dip.effective_dose):
        with pytest.raises(InputError, match="both rise and fall"):
            question()
