"""Where a dose adds the same to every row, the short way gives the answers of the long one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from monoreg.analysis import averaging
from monoreg.analysis.crossings import root
from monoreg.analysis.shifts import ShiftedPopulation
from tests.analysis.handmade import ThreeGrades, handmade

RISE = {"relative_rise": 0.3}


@pytest.mark.parametrize(
    ("formula", "likelihood", "times", "benchmark", "is_additive"),
    [
        ("ill ~ mono(dose) + z", None, {}, {"risk": 0.45}, True),
        ("ill ~ mono(dec(dose), by=sex) + z + (1 | centre)", None, {}, {}, True),
        ("ill ~ mono(dose) + mono(dose, times=z) + s(age)", None, {}, {}, False),
        ("ill ~ mono(dose) + s(age)", None, {}, {}, True),
        (
            "cases ~ mono(dose) + z + (1 + z | centre) + offset(log(years))",
            "poisson",
            {},
            RISE,
            True,
        ),
        ("z ~ mono(dose, by=sex) + age", "gaussian", {}, {"sd": 0.1}, True),
        ("stage ~ mono(dose) + z", ThreeGrades(), {}, {"at_least": "severe"}, True),
        ("Surv(years, ill) ~ mono(dose) + z + strata(sex)", None, {"horizon": 3}, RISE, True),
        ("Surv(years, ill) ~ mono(dose) + z", None, {"at_time": 3}, RISE, True),
        ("ill ~ mono(dose, age)", None, {}, {}, False),
        ("ill ~ mono(dose) + z + (1 + dose | centre)", None, {}, {}, False),
        ("ill ~ mono(dose) + z + offset(dose / 10)", None, {}, {}, False),
    ],
)
def test_both_ways_agree(formula, likelihood, times, benchmark, is_additive, monkeypatch):
    fit, made = handmade(formula, likelihood=likelihood), []
    choose = averaging.shifted_if_additive

    def answers(way):
        monkeypatch.setattr(averaging, "shifted_if_additive", way)
        means = fit.standardize({"dose": [9, 0, 4]}, **times)
        return means, fit.benchmark_dose("dose", **benchmark, **times)

    short = answers(lambda *arguments: made.append(choose(*arguments)) or made[-1])
    long = answers(lambda rows, settings: rows)
    assert [isinstance(each, ShiftedPopulation) for each in made] == [is_additive] * 2
    assert np.isfinite(long[1]).mean() > 0.1
    assert_allclose(short[0], long[0], rtol=1e-9)
    assert_allclose(short[1], long[1], atol=1e-3)


def test_a_root_is_found_where_the_curve_is_far_from_straight():
    goals, calls = np.array([1e-4, 0.01, 0.3, 0.6, 0.999]), []

    def excess(points, which):
        calls.append(len(which))
        return logit((expit(points - 6) + expit(points + 6)) / 2) - logit(goals[which])

    ends, every = np.full((2, 5), [[-30.0], [30.0]]), np.arange(5)
    found = root(excess, *ends, excess(ends[0], every), excess(ends[1], every))
    assert_allclose(excess(found, every), 0, atol=1e-4)
    assert len(calls) < 25
