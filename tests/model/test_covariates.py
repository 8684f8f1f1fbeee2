import formulaic
import numpy as np
import pandas as pd
import pytest

from monoreg import InputError


def raw_covariates(model, design):
    standardization = model.encoder.standardization
    return np.linalg.solve(standardization.mapping, design.covariates).T + standardization.centres


@pytest.mark.parametrize(
    "right",
    [
        "z + w + flag",
        "g + C(k)",
        "z*g",
        "C(g)*C(k)",
        "C(g):C(k)",
        "z:g",
        "g/z",
        "z*g*C(k)",
        "C(k):z:g + z:g + z:C(k) + z",
        "g + z:g",
        "z + g:z + C(k):g",
        "(z + w + g)**2 - z:w",
        "log(w) + I(z**2) + np.sqrt(w)",
        "center(z) + scale(w)",
        "C(g, contr.treatment('c'))",
        "C(g, levels=['c', 'b', 'a'])",
        "poly(z, 3) + bs(w, df=4):g",
        "cr(z, df=3, constraints='center')",
    ],
)
def test_covariates_are_formulaics(build, table, right):
    model, expected = build(f"y ~ mono(x) + {right}", table), formulaic.model_matrix(right, table)
    assert model.coefficient_names == tuple(expected.columns[1:])
    new = table.iloc[[5, 2, 30]]
    for design, frame in [
        (model.design, expected),
        (model.design_for(new), expected.loc[new.index]),
    ]:
        raw = raw_covariates(model, design)
        np.testing.assert_allclose(raw, frame.iloc[:, 1:].to_numpy(float), atol=1e-12)


@pytest.mark.parametrize(
    ("more", "names"),
    [
        ("", ("C(g)[T.b]", "C(g)[T.c]")),
        ("+ C(g)", ("C(g)[T.b]", "C(g)[T.c]")),
        ("+ g", ("g[T.b]", "g[T.c]")),
    ],
)
def test_by_gives_a_term_and_an_intercept_per_level(build, table, more, names):
    model = build(f"y ~ mono(x, by=g) {more}", table)
    assert model.coefficient_names == names
    assert [(term.by, term.level) for term in model.terms] == [("g", level) for level in "abc"]
    for term, placement in zip(model.terms, model.design.placements, strict=True):
        np.testing.assert_array_equal(placement.active, table.g == term.level)
        expected = np.where(placement.active, term.axes[0].positions(table.x), 0)
        np.testing.assert_array_equal(placement.positions[0], expected)


def test_the_lowest_band_is_the_reference_and_yes_has_any_case(build):
    data = {
        "y": [1, 2, 3, 5],
        "age": ["10-19", "5-9", "5-9", "10-19"],
        "s": ["Yes", "no", "yes", "NO"],
    }
    assert build("y ~ age + s", data).coefficient_names == ("age[T.10-19]", "s[T.Yes]")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("z + w + I(z - 2 * w) + k", r"'I\(z - 2 \* w\)' is collinear with 'z', 'w', so"),
        ("C(k) + k", "'k' is collinear with"),
        ("z + I(z + 1e9)", "collinear with 'z'"),
        ("I(z + 1e9) + z", "'z' is collinear"),
        ("poly(copy > 9, 1) + I(copy <= 9)", "collinear"),
        ("bs(z, knots=[0, 40])", "must lie between"),
        ("cc(z, df=3, period=0)", "positive number"),
        ("mono(x) + copy", "axis 'x' is collinear with 'copy'"),
        ("mono(log(x)) + log(copy)", "axis 'x' is collinear"),
        ("mono(x) + x:g", "axis 'x' is collinear"),
        ("mono(x) + log(x)*g", "both an axis"),
        ("one", "'one' is constant"),
        ("C(one)", "'one' is constant"),
        ("dirty", r"text 'n/k' in row 3.*C\(dirty\)"),
        ("commas", "must hold numbers"),
        ("slip", "'B', 'b'"),
        ("C(g, Treatment('d'))", "no level 'd'"),
    ],
)
def test_unusable_covariates(build, table, right, message):
    table = table.assign(
        copy=3 * table.x,
        one=1,
        dirty=table.k.astype(object).mask(table.index == 3, "n/k"),
        commas=table.w.round(2).astype(str).str.replace(".", ","),
        slip=table.g.mask(table.index == 3, "B"),
    )
    with pytest.raises(InputError, match=message):
        build(f"y ~ {right}", table)


@pytest.mark.parametrize(
    ("right", "message"),
    [("C(id)", "300,000 levels"), ("C(a):C(b)", "covariate columns"), ("C(a)", "300,000 rows")],
)
def test_a_huge_design_is_refused_before_it_is_built(build, right, message):
    ids = np.arange(300_000)
    data = pd.DataFrame({"y": ids % 3, "id": ids, "a": ids % 900, "b": ids % 701})
    with pytest.raises(InputError, match=f"{message}.*the limit is"):
        build(f"y ~ {right}", data)


@pytest.mark.parametrize("slip", ["25 - 34", "25\u201334"])
@pytest.mark.parametrize("term", ["band", "mono(band)"])
def test_one_band_in_two_spellings_is_refused(build, table, term, slip):
    data = table.assign(band=np.resize(["25-34", "35-44", slip], len(table)))
    with pytest.raises(InputError, match="Spell each one way"):
        build(f"y ~ {term}", data)


def test_a_natural_spline_goes_on_as_a_line_unless_it_is_held_flat(build, table):
    model, last = build("y ~ cr(x, df=3)", table), table.x.max()
    new = {"x": [last, last + 1, last + 2]}
    steps = np.diff(model.design_for(new).covariates)
    np.testing.assert_allclose(steps[:, 0], steps[:, 1])
    assert steps.any()
    assert not np.diff(model.design_for(new, extrapolate="flat").covariates).any()


def test_the_levels_of_by_share_their_arrays_in_any_rows(build, table):
    design = build("y ~ mono(x, by=g) + mono(z)", table).design
    rows = np.array([4, 3, 1, 3])
    taken = design.take(rows)
    assert len({placement.membership for placement in taken.placements}) == 2
    assert [each.rows.tolist() for each in taken.placements] == [[0, 2], [1, 3], [], [0, 1, 2, 3]]
    for whole, part in zip(design.placements, taken.placements, strict=True):
        np.testing.assert_array_equal(part.positions, whole.positions[:, rows])
        np.testing.assert_array_equal(part.own_positions, part.positions[:, part.active])
