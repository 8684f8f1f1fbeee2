"""Small faults that the kit must find at its defaults, and what a pass reports."""

import math
from types import FunctionType

import pytest
from attrs import frozen

from monoreg.compiled import jit, random_index
from monoreg.priors.ramps.layout import STRAIGHT
from monoreg.priors.ramps.moves import RampsReshape, reshape
from monoreg.priors.ramps.shapes import draw_ramp, is_in_prior
from monoreg.testing import CheckFailure, check_move
from tests.plugins import compiled_toys
from tests.plugins.toys import BirthDeath, Staircase


def replanted(function, **replacements):
    """A compiled function in which some global names mean something else."""
    code, names = function.py_func.__code__, function.py_func.__globals__ | replacements
    assert set(replacements) <= set(code.co_names)
    names["__name__"] = __name__  # or else the module's own helpers would be merged in
    return jit(FunctionType(code, names), inline=function.targetoptions["forceinline"])


@frozen
class TenPercentOff(BirthDeath):
    def log_odds(self, count, rate):
        return super().log_odds(count, rate) + math.log(1.1)


def test_finds_a_birth_ratio_that_is_ten_percent_off():
    with pytest.raises(CheckFailure, match="TenPercentOff is not reversible for the prior"):
        check_move(TenPercentOff(), prior=Staircase())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("birth", "does not keep the prior: .* rose"),
        pytest.param("heights", "does not keep the prior", marks=pytest.mark.slow),
        pytest.param("likelihood", "does not keep the posterior", marks=pytest.mark.slow),
    ],
)
def test_finds_three_percent_in_a_compiled_move(fault, words):
    with pytest.raises(CheckFailure, match=words):
        check_move(compiled_toys.Jump(), prior=compiled_toys.Stairs(**{fault: 1.03}))


@jit
def _steps_move_more_often(ramp, law, step_size, rng):
    """Where a curved ramp would change its bend, a step moves an end."""
    pick = rng.random()
    if pick < 0.43:
        draw_ramp(ramp, law, rng)
    elif pick < 0.55 and ramp.curve != STRAIGHT and ramp.reach > 0.0:
        ramp.bend = law.bend_sd * rng.standard_normal()
    else:
        step = 0.4 * math.exp(-(rng.random() ** 2)) * rng.standard_normal()
        ramp.centre += step
        ramp.reach += step * (random_index(rng, 3) - 1)
        if not is_in_prior(ramp, law):
            return -math.inf
    return 0.0


@frozen
class Unbalanced(RampsReshape):
    step = replanted(
        reshape._step, _vary=replanted(reshape._vary, _vary_ramp=_steps_move_more_often)
    )


def test_finds_steps_that_turn_into_ramps_too_often():
    with pytest.raises(CheckFailure, match=r"In mono\(x1\), Unbalanced"):
        check_move(Unbalanced())


def test_a_pass_reports_an_error_that_it_would_see():
    def check(birth, seed):
        prior = compiled_toys.Stairs(birth=birth)
        options = {"terms": ["mono(x1)"], "replicates": 1500, "seed": seed}
        return check_move(compiled_toys.Jump(), prior=prior, **options)

    report = check(1.0, 0)
    assert "is reversible for the posterior at temper 1 and weight 30,000" in str(report)
    births = next(test for test in report.tests if "birth" in test.odds_of)
    assert report.least_error <= births.least_error < 0.25
    for seed in range(3):
        with pytest.raises(CheckFailure):
            check(math.exp(births.least_error), seed)
    check(math.exp(births.least_error / 8), 0)
