"""Event columns that are empty where nothing happened."""

import numpy as np
import pandas as pd
import pytest

from monoreg import InputError


def cohort(survivors, n=300):
    """Survivors are followed to the end, and have no cause of death."""
    rng, died = np.random.default_rng(1), np.arange(n) >= survivors
    icd = np.where(died, rng.choice([160, 410], n), np.nan)
    return pd.DataFrame(
        {
            "t": np.where(died, rng.uniform(0, 10, n), 10),
            "x": rng.uniform(size=n),
            "icd": icd,
            "cause": pd.Series(icd).map({160: "cancer", 410: "heart"}),
            "died": np.where(died, "yes", None),
        }
    )


@pytest.mark.parametrize(
    ("outcome", "survivors", "sign", "remedy"),
    [
        ("Surv(t, cause == 'heart')", 200, "67% of all rows", "fill(cause, 'no')"),
        ("Surv(t, icd in [410])", 30, "followed longer", "fill(icd, 0)"),
        ("Surv(t, died)", 3, "every other row has the event", "fill(died, 'no')"),
        ("cause == 'heart'", 200, "67% of all rows", "fill(cause, 'no')"),
    ],
)
def test_empty_survivors_are_refused_and_the_remedy_keeps_them(
    build, outcome, survivors, sign, remedy
):
    data, column = cohort(survivors), remedy[5:].split(",")[0]
    with pytest.raises(InputError, match=sign) as refusal:
        build(f"{outcome} ~ mono(x)", data)
    assert remedy in str(refusal.value)
    formula = f"{outcome.replace(column, remedy)} ~ mono(x)"
    expected = data["icd"].notna() if column == "died" else data["icd"] == 410
    model = build(formula, data)
    assert model.dropped == 0
    for each in (model, build(formula, model.data)):
        np.testing.assert_array_equal(each.response.y, expected)


def test_unknown_outcomes_are_dropped(build):
    data = cohort(0)
    data.loc[::10, "icd"] = np.nan
    assert build("Surv(t, icd == 160) ~ mono(x)", data).dropped == 30
    data["icd"] = np.resize([0, 160, np.nan, np.nan], 300)
    assert build("Surv(t, icd == 160) ~ mono(x)", data).dropped == 150


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(t, died) ~ fill(x, 0)", "out of place"),
        ("Surv(fill(t, 1), died) ~ x", "out of place"),
        ("Surv(t, fill(icd, 'none') == 160) ~ x", "holds numbers"),
        ("Surv(t, fill(icd + 1, 0) == 160) ~ x", "wrong arguments"),
        ("Surv(t, fill(icd, 0) == fill(icd, 1)) ~ x", "one value for each column"),
    ],
)
def test_misuse_of_fill(build, formula, message):
    with pytest.raises(InputError, match=message):
        build(formula, cohort(30))
