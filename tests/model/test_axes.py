import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoreg import InputError
from monoreg.formula.bands import band_order


def axis_of(model):
    return model.terms[0].axes[0]


@pytest.mark.parametrize(
    ("written", "direction", "rising"),
    [
        ("x", "increasing", lambda x: x),
        ("dec(x)", "decreasing", lambda x: -x),
        ("free(-x)", "free", lambda x: x),
        ("log(x)", "increasing", np.log),
        ("1 / x", "decreasing", lambda x: 1 / x),
        ("dec(1 / x)", "increasing", lambda x: -1 / x),
        ("scale(sqrt(x))", "increasing", np.sqrt),
        ("rank(x)", "increasing", lambda x: x.rank()),
        ("dec(rank(log(x)))", "decreasing", lambda x: -x.rank()),
        ("rank(-x)", "decreasing", lambda x: -x.rank()),
    ],
)
def test_positions_follow_the_axis_and_answer_in_raw_units(
    build, table, written, direction, rising
):
    model = build(f"y ~ mono({written})", table)
    axis, image = axis_of(model), rising(table.x)
    positions = model.design.placements[0].positions[0]
    assert (axis.column, axis.direction) == ("x", direction)
    assert (axis.low, axis.high) == (table.x.min(), table.x.max())
    np.testing.assert_allclose(positions, (image - image.min()) / np.ptp(image), atol=1e-9)
    np.testing.assert_allclose(axis.raw(positions), table.x)
    np.testing.assert_array_equal(model.design_for(table).placements[0].positions[0], positions)
    assert axis.raw(axis.positions(5.0)) == pytest.approx(5.0)


def test_ranks_are_mid_ranks_weighted_by_trials(build):
    data = {"r": [0, 1, 1, 2], "m": [2, 1, 3, 10], "x": [0, 1, 1, 100]}
    domain = build("prop(r, m) ~ mono(rank(x))", data).terms[0].domain
    np.testing.assert_allclose(domain.knots[0], [0, 0.3, 1])
    domain = build("prop(r, m) ~ mono(x)", data).terms[0].domain
    np.testing.assert_allclose(domain.ranks[0], [0, 0.99 * 0.3 + 0.01 * 0.01, 1])


def test_a_range_widens_the_axis(build, table):
    model = build("y ~ mono(x, dec(z), range=[(0, 10), (-9, 9)])", table)
    expected = [table.x / 10, (9 - table.z) / 18]
    np.testing.assert_allclose(model.design.placements[0].positions, expected)
    assert all(knots[0] == 0 and knots[-1] == 1 for knots in model.terms[0].domain.knots)


@pytest.mark.parametrize("written", ["x", "dec(x)", "rank(x)", "x, range=(0, 1e6)"])
def test_many_values_are_binned_finely_on_both_scales(build, written):
    x = np.random.default_rng(2).lognormal(0, 2, 50_000)
    model = build(f"y ~ mono({written})", {"y": np.arange(len(x)), "x": x})
    domain, positions = model.terms[0].domain, model.design.placements[0].positions[0]
    assert 1000 < len(domain.knots[0]) <= 2048
    assert np.isin(positions, domain.knots[0]).all()
    assert abs(positions - axis_of(model).positions(x)).max() < 1 / 1024
    assert np.unique(positions, return_counts=True)[1].max() <= len(x) / 1024 + 1


def test_an_ordered_categorical_keeps_its_empty_levels(build):
    levels = ["none", "low", "mid", "high", "top"]
    grade = pd.Categorical(["high", "low", "low"], levels, ordered=True)
    model = build("y ~ mono(grade)", {"y": [1, 2, 3], "grade": grade})
    assert axis_of(model).levels == tuple(levels)
    assert model.terms[0].domain.knots[0].tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert model.design_for({"grade": ["mid", "top"]}).placements[0].positions.tolist() == [
        [0.5, 1]
    ]
    assert axis_of(model).numbers(["top", "none"]).tolist() == [4, 0]


def test_text_needs_an_order_which_the_formula_can_give(build, table):
    with pytest.raises(InputError, match=r"no evident order.*ordered\(g,"):
        build("y ~ mono(g)", table)
    model = build("y ~ mono(dec(ordered(g, 'c', 'a', 'b')))", table)
    assert model.design.placements[0].positions[0, :3].tolist() == [0, 0.5, 1]
    with pytest.raises(InputError, match="unlisted level 'b' in rows 0, 3"):
        build("y ~ mono(ordered(g, ['c', 'a']))", table)


@pytest.mark.parametrize(
    "labels",
    [
        "0-39g/day|40-79|80-119|120+",
        "<5|5|6-9|>=10",
        "0|1-9|10\u201314|35+",
        "under 5 years|5 to 9 years|10 years and over",
        "≤0.5|0.5-1.5|>1.5",
        "(-inf, -1.0]|(-1.0, 2.0]|(2.0, 10.0]",
        "-10 to -5|-5 to 0|0 to 5",
        "<18.5 kg/m2|18.5-<25 kg/m2|25+ kg/m2",
        "0-999|1,000-9,999|10,000+",
        "Q1|Q2|Q10",
        "5 mg|10 mg|100 mg",
        "1 year|2-9 years|10+ years",
    ],
)
def test_bands_are_ordered_by_their_numbers(labels):
    bands = tuple(labels.split("|"))
    assert band_order(sorted(bands)) == band_order(bands[::-1]) == bands


@pytest.mark.parametrize(
    "labels",
    [
        "low|high",
        "500 ug|1 mg",
        "0-9 months|10-20 years",
        "0-10|5-15",
        "1-9|10-19|unknown",
        "1|2|3a",
        "<0.5|0.7|1.2|3.4",
        "0|1-Sep|Oct-14",
        "A1|B2",
    ],
)
def test_labels_whose_numbers_settle_no_order(labels):
    assert band_order(labels.split("|")) is None


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ mono(x, range=(2, 20))", "outside range"),
        ("y ~ mono((x - 5) ** 2)", "rise or fall steadily"),
        ("y ~ mono(1 / z)", "rise or fall steadily"),
        ("y ~ mono(log(x), range=(0, 10))", "undefined somewhere"),
        ("y ~ mono(log(z))", "'z' above 0"),
        ("y ~ mono(one)", "'one' is constant"),
        ("y ~ mono(dirty)", "text '<0.5' in row 7"),
    ],
)
def test_unusable_axes(build, table, formula, message):
    table = table.assign(one=1.0, dirty=table.x.astype(object).mask(table.index == 7, "<0.5"))
    with pytest.raises(InputError, match=message):
        build(formula, table)


GROUPS = st.lists(
    st.tuples(st.integers(0, 30), st.integers(-5, 5), st.integers(1, 4)), min_size=4, max_size=20
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(GROUPS, st.sampled_from(["x", "dec(x)", "rank(x)"]), st.floats(1e-6, 1e6), st.randoms())
def test_units_order_and_grouping_change_nothing(build, groups, axis, unit, random):
    groups = [(0, 0, 1), (0, 1, 2), (7, 0, 3), *groups]
    grouped = pd.DataFrame(groups, columns=["x", "z", "m"]).assign(r=0)
    order = list(grouped.index.repeat(grouped.m))
    random.shuffle(order)
    single = grouped.loc[order].assign(m=1, x=lambda d: (d.x + 3) * unit, z=lambda d: d.z / unit)
    first, second = (build(f"prop(r, m) ~ mono({axis}) + z", data) for data in (grouped, single))
    one, other = first.terms[0].domain, second.terms[0].domain
    np.testing.assert_allclose([*one.knots, *one.ranks], [*other.knots, *other.ranks], atol=1e-9)
    assert (np.diff([*one.knots, *one.ranks]) > 0).all()
    expected = first.design.take(np.array(order))
    np.testing.assert_allclose(second.design.covariates, expected.covariates, atol=1e-9)
    np.testing.assert_allclose(
        second.design.placements[0].positions, expected.placements[0].positions, atol=1e-9
    )
