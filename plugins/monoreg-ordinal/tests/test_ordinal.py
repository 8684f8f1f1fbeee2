import numpy as np
import pandas as pd
import pytest
from monoreg_ordinal import Ordinal

import monoreg
from monoreg.testing import check_likelihood

LEVELS = ["none", "mild", "moderate", "severe"]
CUTS = np.array([-1.0, 0.5, 3.0])


def graded(rows, levels=LEVELS):
    rng = np.random.default_rng(2)
    dose, z = rng.integers(0, 4, rows), rng.normal(size=rows)
    codes = np.searchsorted(CUTS, rng.logistic(1.0 * (dose >= 2) + 0.5 * z))
    grade = pd.Categorical(np.array(LEVELS)[codes], levels, ordered=True)
    return pd.DataFrame({"dose": dose, "z": z, "grade": grade, "score": codes + 1})


def fitted(formula, table, **options):
    return monoreg.fit(formula, table, likelihood="ordinal", chains=2, seed=1, **options)


def test_conforms():
    check_likelihood("ordinal", replicates=4000)


def test_recovers_the_cuts_and_the_odds_ratio():
    fit = fitted("grade ~ mono(dose) + z", graded(2000), draws=300)
    origin = fit.predict({"dose": [0], "z": [0.0]}, scale="link").squeeze("obs")
    answers = [
        (fit.posterior["cut"] - origin, CUTS),
        (np.log(fit.contrast("dose", at=[3], reference=0)), 1.0),
        (fit.posterior["beta"], 0.5),
    ]
    for draws, truth in answers:
        mean, spread = draws.mean(["chain", "draw"]), draws.std(["chain", "draw"])
        assert (abs(mean - truth) < 3.5 * spread).all()
        assert (spread < 0.15).all()


def test_predicts_a_probability_for_each_level_even_an_empty_one():
    levels = [*LEVELS[:2], "unseen", *LEVELS[2:]]
    fit = fitted("grade ~ mono(dose)", graded(300, levels), draws=100)
    shares = fit.predict({"dose": [0, 3]})
    assert list(shares["category"].values) == levels
    assert np.allclose(shares.sum("category"), 1)
    assert shares.sel(category="unseen").mean() < 0.02


def test_numbers_are_levels_once_they_are_listed():
    table = graded(100)
    by_label = fitted("grade ~ mono(dose)", table, draws=10)
    by_number = fitted("ordered(score, 1, 2, 3, 4) ~ mono(dose)", table, draws=10)
    assert np.array_equal(by_label.posterior["cut"], by_number.posterior["cut"])


@pytest.mark.parametrize("outcome", ["score", "(score > 1)", "prop(score, 4)"])
def test_refuses_an_outcome_without_three_levels(outcome):
    with pytest.raises(
        monoreg.InputError, match=r"three or more ordered levels|needs a plain value"
    ):
        fitted(f"{outcome} ~ mono(dose)", graded(50))


def test_probabilities_keep_their_digits_in_the_tails():
    shares = Ordinal().mean(np.array([-200.0, 200.0]), CUTS)
    assert np.log(shares[0, -1]) == pytest.approx(-203)
    assert np.log(shares[1, 0]) == pytest.approx(-201)
