import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from monoreg import InputError
from monoreg.likelihoods import Bernoulli

FORMULA = "y ~ mono(x, by=k) + mono(z) + g + flag + offset(log(w))"


def arrays(design):
    placed = [array for each in design.placements for array in (each.positions, each.active)]
    return np.vstack([*placed, design.covariates, design.offset])


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.to_dict("list"),
        pl.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(object),
        lambda table: table.astype({"x": str, "y": str, "g": "category"}),
        lambda table: table.assign(unused=None, when=pd.Timestamp(0)),
    ],
)
def test_any_kind_of_table_gives_one_model(build, table, convert):
    model, other = build(FORMULA, table), build(FORMULA, convert(table))
    rebuilt = pickle.loads(pickle.dumps(build(FORMULA, other.data)))
    assert other.coefficient_names == rebuilt.coefficient_names == model.coefficient_names
    for design in (other.design, rebuilt.design, model.design_for(convert(table))):
        np.testing.assert_allclose(arrays(design), arrays(model.design), atol=1e-12)


def test_a_polars_enum_is_ordered(build):
    data = pl.DataFrame(
        {"y": [1, 2], "x": pl.Series(["hi", "lo"], dtype=pl.Enum(["lo", "mid", "hi"]))}
    )
    assert build("y ~ mono(x)", data).terms[0].axes[0].levels == ("lo", "mid", "hi")


def test_gaps_are_dropped_before_any_expression_and_counted(build, table):
    table.index += 100
    table.loc[103, "z"], table.loc[105, "g"], table.loc[107, "g"] = np.nan, None, " "
    table.loc[103, "w"] = 0
    model = build("y ~ mono(x) + center(z) + g + offset(log(w))", table)
    assert model.dropped == 3
    assert model.data.index.equals(table.index.drop([103, 105, 107]))


def test_the_model_keeps_its_own_copy(build, table):
    columns = {name: np.array(table[name]) for name in ("y", "x", "z")}
    model = build("y ~ mono(x) + z", columns)
    for column in columns.values():
        column[:] = 0
    assert model.data.equals(table[["y", "x", "z"]])
    np.testing.assert_array_equal(model.response.y, table.y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename(columns={"flag": "Flags"}), "no column 'flag'. Did you mean 'Flags'"),
        (lambda t: pd.concat([t, t.z], axis=1), "duplicate columns called 'z'"),
        (lambda t: t.assign(z=t.z.mask(t.index == 4, np.inf)), "'z' is infinite in row 4"),
        (
            lambda t: t.assign(w=t.w.mask(t.index < 7, 0)),
            r"log\(w\).*rows 0, 1, 2, 3, 4 and 2 more",
        ),
        (lambda t: t.assign(z=np.nan), "Every row has a gap.*'z' has 60"),
        (lambda t: t.assign(z=pd.Timestamp(0)), "'z' holds datetime"),
        (lambda t: t.assign(z=[[1]] * 60), "one number or label"),
        (lambda t: t.iloc[:0], "no rows"),
        (lambda t: t.to_dict("list") | {"z": [1]}, "one length"),
        (lambda t: "data.csv", "read_table"),
    ],
)
def test_unusable_tables(build, table, change, message):
    with pytest.raises(InputError, match=message):
        build(FORMULA, change(table))


@pytest.mark.parametrize(
    "values", [{"x": 5}, {"k": 2}, {"g": "c", "z": 0.1}, {"w": 1, "flag": True}]
)
def test_setting_a_column_equals_changing_the_table(build, table, values):
    model = build(FORMULA, table)
    expected = arrays(model.design_for(table.assign(**values)))
    np.testing.assert_allclose(arrays(model.design_for(values=values)), expected, atol=1e-12)
    lacking = table.drop(columns=list(values))
    np.testing.assert_array_equal(arrays(model.design_for(lacking, values=values)), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": 99}, "'x' is 99, outside the fitted range.*extrapolate"),
        ({"g": "d"}, "'g' has the unseen level 'd' in rows 0, 1"),
        ({"k": 3}, "'k' has the unseen level '3'"),
        ({"z": np.nan}, "'z' is missing"),
        ({"z": "high"}, "'z' must hold numbers"),
    ],
)
def test_unusable_new_rows(build, table, change, message):
    with pytest.raises(InputError, match=message):
        build(FORMULA, table).design_for(table.assign(**change))


@pytest.mark.parametrize("term", ["bs(z, df=4)", "bs(z, df=4):w"])
def test_a_spline_is_held_level_on_request(build, table, term):
    model = build(f"y ~ mono(x) + {term}", table)
    beyond, end = (table.assign(z=table.z.max() + more) for more in (9, 0))
    with pytest.raises(InputError, match=r"'z' is .* outside the fitted range.*extrapolate="):
        model.design_for(beyond)
    held = model.design_for(beyond, extrapolate="flat")
    np.testing.assert_array_equal(held.covariates, model.design_for(end).covariates)


def test_flat_extrapolation_needs_no_offset_column(build, table):
    model = build("y ~ mono(log(x)) + offset(w)", table)
    design = model.design_for({"x": [99, 0]}, extrapolate="flat", offsets=False)
    assert design.placements[0].positions.tolist() == [[1, 0]]
    assert design.offset.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("left", "values", "levels"),
    [
        ("y", ["Yes", "no", "YES"], ("no", "YES")),
        ("y", [True, False, True], ("False", "True")),
        ("y", pd.Categorical(["yes", "no", "yes"], ["yes", "no"], ordered=True), ("no", "yes")),
        (
            "y",
            pd.Categorical(["ill", "well", "ill"], ["well", "ill"], ordered=True),
            ("well", "ill"),
        ),
        ("y == 'case'", ["case", "control", "case"], ("False", "True")),
        ("y == 160", ["160", "I21", "160"], ("False", "True")),
    ],
)
def test_yes_true_or_the_higher_level_is_the_event(build, left, values, levels):
    response = build(f"{left} ~ 1", {"y": values}, Bernoulli()).response
    assert (response.y.tolist(), response.levels) == ([1, 0, 1], levels)


@pytest.mark.parametrize(
    ("left", "data", "message"),
    [
        ("a", {"a": ["case", "control"]}, "as in a == 'case'"),
        ("a == 'cse'", {"a": ["case", "control"]}, "Did you mean 'case'"),
        ("a == 'case'", {"a": ["case", "Case", "no"]}, "near match 'Case' in row 1"),
        ("prop(a, b)", {"a": [1, 5], "b": [4, 4]}, "'a' is above 'b' in row 1"),
        ("prop(a, b)", {"a": [-1, 1], "b": [4, 4]}, "'a' is negative in row 0"),
        ("prop(a, b)", {"a": [0.5, 1], "b": [4, 4]}, "'a' is fractional"),
        ("prop(a, b)", {"a": [0, 0], "b": [0, 0]}, "trials"),
        ("Surv(a, b)", {"a": [-1, 2], "b": [0, 1]}, "negative time in row 0"),
        ("Surv(a, b)", {"a": [1, 2], "b": [1, 2]}, "event code.*row 1.*b == 2"),
        ("Surv(a, b)", {"a": [0, 0], "b": [1, 0]}, "no time at risk"),
        ("Surv(a, b, 1)", {"a": [0, 3], "b": [1, 2]}, "exit before entry in row 1"),
        ("Surv(a, b, 1)", {"a": [0, 2], "b": [1, 2]}, "row 1.*prevalent"),
    ],
)
def test_unusable_outcomes(build, left, data, message):
    with pytest.raises(InputError, match=message):
        build(f"{left} ~ 1", data)


def test_events_at_time_zero_stay_and_new_rows_give_their_entry(build):
    model = build("Surv(a / 2, b, 1) ~ 1", {"a": [0, 2], "b": [0, 3]})
    assert model.response.y.tolist() == [1, 1]
    assert model.response_part({"a": [8]}, "entry").tolist() == [4]
    assert model.response_part({"c": [8]}, "entry") is None
