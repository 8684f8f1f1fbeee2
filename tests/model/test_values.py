"""No value changes on its way into a model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from monoreg import InputError
from monoreg.formula.bands import band_order
from monoreg.formula.coded import coded_columns
from monoreg.formula.expressions import Expression
from monoreg.formula.rows import given_column, read_rows
from monoreg.model import Condition

DECIMALS = [0.1, 0.3, 0.7]
SINGLE = np.float32(DECIMALS)
NARROW = {
    "float32": SINGLE,
    "float16": np.float16(DECIMALS),
    "list": list(SINGLE),
    "mixed list": [0.1, *SINGLE[1:]],
    "objects": pd.Series(list(SINGLE), dtype=object),
    "series": pd.Series(SINGLE),
    "nullable": pd.Series(SINGLE, dtype="Float32"),
    "sparse": pd.Series(pd.arrays.SparseArray(SINGLE)),
    "arrow in pandas": pd.Series(SINGLE, dtype="float32[pyarrow]"),
    "arrow": pa.array(SINGLE),
    "arrow dictionary": pa.array(SINGLE).dictionary_encode(),
    "polars": pl.Series(SINGLE),
    "categories": pd.Series(SINGLE).astype("category"),
}


@pytest.mark.parametrize("kind", NARROW)
def test_narrow_floats_are_the_decimals_that_they_print(kind):
    rows = read_rows({"x": NARROW[kind]}, ["x"])
    for column in (rows.columns["x"], given_column(NARROW[kind], "x")):
        assert list(rows.numbers(column, "x")) == DECIMALS
    for text in ("x == 0.3", "0.1 < x <= 0.3", "x in [0.3]"):
        assert list(Expression.parse(text).numbers(rows)) == [0, 1, 0]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_narrow_floats_meet_ranges_and_levels(build, library):
    data = {"x": np.tile(SINGLE, 3), "g": np.repeat(SINGLE, 3), "y": np.arange(9.0)}
    model = build("y ~ mono(x, range=(0.1, 0.7)) + C(g)", library(data))
    assert model.coefficient_names == ("C(g)[T.0.3]", "C(g)[T.0.7]")


WORDS = ["mid", "high", "low"] * 4
ORDERED = pa.DictionaryArray.from_arrays([1, 2, 0] * 4, ["low", "mid", "high"], ordered=True)


def tables_with(column):
    columns = {"g": column, "y": np.arange(12.0)}
    if isinstance(column, pl.Series):
        return [columns, pl.DataFrame(columns), pl.DataFrame(columns).to_arrow()]
    return [columns, pa.table(columns), pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)]


@pytest.mark.parametrize(
    "column", [pl.Series(WORDS, dtype=pl.Categorical), pa.array(WORDS).dictionary_encode()]
)
def test_row_order_picks_no_reference(build, column):
    for table in tables_with(column):
        assert build("y ~ g", table).coefficient_names == ("g[T.low]", "g[T.mid]")


@pytest.mark.parametrize(
    "column", [pl.Series(WORDS, dtype=pl.Enum(["low", "mid", "high"])), ORDERED]
)
def test_a_declared_order_is_kept(build, column):
    for table in tables_with(column):
        assert build("y ~ mono(g)", table).terms[0].axes[0].levels == ("low", "mid", "high")


def test_series_in_a_dict_are_matched_by_label_or_refused():
    x, y = pd.Series([1, 2, 3], list("cab")), pd.Series([20, 30, 10], list("abc"))
    rows = read_rows({"x": x, "y": y}, ["x", "y"])
    assert list(rows.columns["y"]) == list(10 * rows.columns["x"])
    for table in ({"x": x, "y": y, "z": [1, 2, 3]}, {"x": x, "y": y.set_axis(list("abd"))}):
        with pytest.raises(InputError, match="different row labels"):
            read_rows(table, list(table))


@pytest.mark.parametrize(
    "order",
    [
        ("0 mg", "500 mg", "1.000 mg", "2.500 mg"),
        ("500 mg", "1,000 mg"),
        ("500 mg", "1 000 mg", "10\u202f000 mg"),
        ("500 mg", "1'000 mg"),
        ("0,5 mg", "2,5 mg", "10 mg", "1.125 mg"),
        ("0.125 mg", "1.125 mg", "2 mg"),
        ("0.500 mg", "1.000 mg", "10.000 mg"),
        ("<500", "500-1.499", "1.500+"),
        ("<5.000", "5.000-9.999", "10.000-1.000.000"),
        ("1e-3", "0.5", "2", "10"),
    ],
)
def test_bands_with_thousands(order):
    assert band_order(sorted(order)) == band_order(order[::-1]) == order


def test_bands_that_read_two_ways_have_no_order():
    assert band_order(["1.125 mg", "2 mg"]) is None


CODES = pd.DataFrame({"code": ["250.1", "250.10", "401.9"] * 3, "y": np.arange(9.0)})


def test_codes_that_are_one_number_stay_apart(build):
    assert list(Condition.parse("code=250.10").select(CODES).index) == [1, 4, 7]
    model = build("y ~ I(code == '250.1')", CODES)
    [[other, same]] = model.design_for({"code": ["250.10", "250.1"]}).covariates
    assert other < same == model.design.covariates[0, 0]
    with pytest.raises(InputError, match="in quotes"):
        build("y ~ I(code == 250.1)", CODES)
    with pytest.raises(InputError, match=r"unlisted level '250\.10'"):
        build("y ~ C(code, levels=['250.1', '401.9'])", CODES)
    model = build("y ~ C(code)", CODES)
    with pytest.raises(InputError, match=r"unseen level '401\.90'"):
        model.design_for({"code": ["401.90"]})
    with pytest.raises(InputError, match="as text"):
        model.design_for({"code": [250.1]})


def test_a_number_finds_its_only_spelling():
    table = pd.DataFrame({"dose": ["0.50", "1.0", "high"]})
    for text in ("dose=0.5", "dose == 0.5"):
        assert list(Condition.parse(text).select(table).index) == [0]


def test_the_columns_that_a_formula_takes_as_labels():
    formula = (
        "Surv(t, why in ['1.10']) ~ mono(x, by=g) + C(`a b`) + C(n > 1) + (1 | k) + I(c == '1')"
    )
    assert set(coded_columns(formula)) == {"why", "g", "a b", "k", "c"}
    assert coded_columns("y ~ (1 + x | a/b) + (x || d:e) + I(u > 1 | v > 2)") == tuple("abde")


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ as.factor(g)", r"C\(x\)"),
        ("y ~ rcs(x, 4)", r"s\(x\)"),
        ("y ~ relevel(g, ref='a')", "contr.treatment"),
        ("y ~ x + frailty(g)", r"\(1 \| g\)"),
        ("cbind(y, k) ~ x", r"prop\(cases, trials\)"),
        ("x ~ mono(log10(y))", r"plain mono\(y\)"),
    ],
)
def test_a_message_leads_to_our_spelling(build, table, formula, advice):
    with pytest.raises(InputError, match=advice):
        build(formula, table)


def test_a_number_compared_with_words_is_refused(build):
    with pytest.raises(InputError, match="'g' is never '1'"):
        build("I(g == 1) ~ y", {"g": WORDS, "y": np.arange(12.0)})
