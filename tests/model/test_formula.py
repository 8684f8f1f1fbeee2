import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoreg import InputError
from monoreg.model import Condition, parse_formula


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mono(x)", "needs one ~"),
        ("y ~", "needs one ~"),
        ("y ~ mono(x) * g", "by=g"),
        ("y ~ g:mono(x)", "by=g"),
        ("y ~ (z + mono(x)):g", "by=g"),
        ("y ~ z - mono(x)", "only be added"),
        ("y ~ mono(x) + x", "both an axis"),
        ("y ~ mono(log(x)) + C(x)", "both an axis"),
        ("y ~ mono(x, by=x)", "both an axis"),
        ("y ~ mono(x) + mono(dec(x))", "axis twice"),
        ("y ~ mono(y)", "both sides"),
        ("y ~ mono(x / z)", "exactly one column"),
        ("y ~ mono(dec(free(x)))", "two directions"),
        ("y ~ mono()", "wrong arguments"),
        ("y ~ mono(x, bye=g)", "wrong arguments"),
        ("y ~ mono(x, by='g')", "without quotes"),
        ("y ~ mono(x, range=(5, 1))", "low < high"),
        ("y ~ mono(x, z, range=(0, 1))", "each axis"),
        ("y ~ dec(x)", "inside mono"),
        ("y ~ mon(x)", "Did you mean 'mono'"),
        ("y ~ mono(clock())", "must be Surv"),
        ("Surv(t, e) ~ mono(clock(age, per=0))", "positive"),
        ("Surv(t) ~ mono(x)", "Surv.time, event."),
        ("y ~ 0 + mono(x)", "intercept"),
        ("y ~ mono(x) - 1", "intercept"),
        ("y ~ mono(x) + z**2", "inside I"),
        ("y ~ mono(dose mg/kg)", "backticks"),
        ("y ~ mono(x) z", "lacks a"),
        ("y ~ mono(`x)", "never closes"),
        ("y ~ mono(x", "brackets"),
        ("y ~ mono(x))", r"lacks a \("),
        ("y ~ mono(x) + sbp-dbp", "'- dbp' removes a term that the formula does not have"),
        ("y ~ offset(log(t)) + offset(log(t))", "stands 2 times"),
        ("Surv(t, e) ~ mono(x) + offset(log(t))", "already counts the time at risk"),
        ("status = 2 ~ mono(x)", "written =="),
        ("y ~ mono(x:z)", r"surface is mono\(x, z\)"),
        ("y ~ mono(decreasing(x))", r"mono\(dec\(x\)\)"),
        ("y ~ cr(x, 1)", "from 2 to"),
        ("y ~ .", "Name each column"),
        ("y ~ mono(x) + 1 | g", "brackets of their own"),
        ("y ~ z * (1 | g)", "brackets of their own"),
        ("y ~ (1 | g):z", "only be added"),
        ("y ~ (0 | g)", "has no effect"),
        ("y ~ (x | 1)", "needs a grouping"),
        ("y ~ (1 | g) + (x | g)", r"twice.*0 \+ x"),
        ("y ~ (mono(x) | g)", "only be added"),
        ("y ~ (1 | y)", "both sides"),
        ("y ~ s(x):g", r"s\(x, by=g\)"),
        ("y ~ s(x, z)", "wrong arguments"),
        ("y ~ s(x, k=2.5)", "whole number"),
        ("y ~ s(x, period=0)", "positive"),
        ("y ~ s(x) + s(x, k=5)", "twice"),
        ("y ~ s(x) + C(x)", "leaves nothing"),
        ("y ~ s(x) + mono(x)", "both an axis"),
        ("y ~ mono(x, times=x)", "both an axis"),
        ("y ~ mono(x, times=bs(z, df=4))", "not a basis"),
        ("y ~ C(g, contr.sum)", "reference level"),
    ],
)
def test_a_faulty_formula_is_refused_without_a_table(formula, message):
    with pytest.raises(InputError, match=message):
        parse_formula(formula)


@pytest.mark.parametrize(
    "term",
    [
        "__import__('os')",
        "I(open('f', 'w'))",
        "I(np.load('f'))",
        "I((x).__class__)",
        "I(x[0])",
        "I([x for x in z])",
        "I((lambda: 1)())",
        "log(x, out=z)",
        "log(*x)",
        "log(x)(z)",
        "C(g, levels=eval('1'))",
    ],
)
def test_a_formula_cannot_run_code(term):
    with pytest.raises(InputError):
        parse_formula(f"y ~ {term}")


@pytest.mark.parametrize(
    "right",
    [
        "*".join(f"x{i}" for i in range(40)),
        f"({'+'.join(f'x{i}' for i in range(200))})**3",
        "(x + z)**99999",
        "poly(x, 1e9)",
        f"mono({','.join(f'x{i}' for i in range(21))})",
        f"I({'-' * 500}x)",
        f"I({'(' * 5000}x{')' * 5000})",
        "x + " * 10_000 + "x",
        "I(x * 9**9**9)",
        "I(x * 1" + "0" * 5000 + ")",
        "I(x + 'a' * 99999999999)",
    ],
    ids=range(11),
)
def test_unbounded_work_is_refused(build, table, right):
    with pytest.raises(InputError, match=r"limit|cannot be read|whole number|infinite|numbers"):
        build(f"y ~ {right}", table)


@pytest.mark.parametrize(
    "name", ["lambda", "flc.grp", "in", "or", "log", "C", "None", "µg", "_0", "v0", "class"]
)
def test_awkward_names_need_no_backticks(build, table, name):
    model = build(f"y ~ mono({name}) + z", table.rename(columns={"x": name}))
    assert model.terms[0].axes[0].column == name
    model = build(f"y ~ mono(x) + {name}*g", table.rename(columns={"z": name}))
    assert f"{name}:g[T.c]" in model.coefficient_names


@pytest.mark.parametrize("name", ["dose mg/kg", "a~b", "it's", "2-AAF (%)", "True", "a, b"])
def test_any_name_works_in_backticks(build, table, name):
    data = table.rename(columns={"w": name})
    model = build(f"y ~ `{name}` + log(`{name}`)", data)
    assert model.coefficient_names == (name, f"log(`{name}`)")
    np.testing.assert_allclose(
        model.encoder.standardization.centres, [table.w.mean(), np.log(table.w).mean()]
    )


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("g=a", "g == 'a'"),
        ("k = 2", "k == 2"),
        ("x > 5 & g != 'a'", "x > 5 and g != 'a'"),
        ("2 < x <= 5 | !flag", "2 < x <= 5 or not flag"),
        ("g %in% c('a', 'c')", "g != 'b'"),
        ("g not in ['a'] and flag == TRUE", "g != 'a' and flag"),
        ("x^2 > 9", "x > 3"),
        ("ordered(g, 'c', 'a', 'b') >= 'a'", "g != 'c'"),
    ],
)
def test_conditions_select_what_pandas_does(table, text, query):
    assert Condition.parse(text).select(table).equals(table.query(query))


@pytest.mark.parametrize(
    ("text", "message"),
    [("g=d", "never 'd'"), ("x > 99", "No row"), ("x", "no condition"), ("x=a", "holds numbers")],
)
def test_a_useless_condition_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        Condition.parse(text).select(table)


ATOMS = st.sampled_from(["x", "z", "g", "k", "flag", "0", "2", "-1.5", "'a'", "[1, 2]", "True"])
CALLS = "mono dec free rank log C I offset ordered poly bs cr center scale minimum".split()  # noqa: SIM905
SIGNS = ["+", "-", "*", ":", "/", "**", "==", "<", " in ", ",", ",by=", ",range=", ",levels=", "&"]
PHRASES = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from([*CALLS, ""]), inner)
        | st.builds("{}{}{}".format, inner, st.sampled_from(SIGNS), inner)
    ),
    max_leaves=5,
)


def test_any_formula_gives_a_finite_design_or_an_input_error(build, table):
    @settings(max_examples=600, derandomize=True, deadline=None)
    @given(st.just("y") | PHRASES, PHRASES)
    def check(left, right):
        with contextlib.suppress(InputError):
            model = build(f"{left} ~ {right}", table)
            again = model.design_for(model.data)
            assert np.isfinite(model.design.covariates).all()
            np.testing.assert_allclose(again.covariates, model.design.covariates, atol=1e-9)

    check()


def test_a_saved_formula_keeps_its_slips():
    assert len(parse_formula("y ~ x + z - w", saved=True).terms) == 2


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y | k ~ mono(x)", "'y' is not yes or no.*prop"),
        ("Surv(flag, x) ~ z", r"Write Surv\(time, event\)"),
        ("y ~ cr(k, df=4)", "needs more than 4 distinct values, and 'k' has 2"),
        ("y ~ sin(2 * pi * x)", "write 3.14159"),
        ("y ~ mono(x, g)", "by=g"),
        ("prop(flag, w) ~ z + strata(g)", "fractional trials"),
    ],
)
def test_a_hurried_formula_is_told_its_remedy(build, table, formula, message):
    with pytest.raises(InputError, match=message):
        build(formula, table)
