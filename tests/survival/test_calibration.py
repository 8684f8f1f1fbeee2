"""Coverage and false alarms of each design that involves time, over many small data sets."""

from functools import partial

import numpy as np
import pytest

import monoreg
from monoreg.survival.proportionality import changing_effects

from . import cohorts

REPLICATES, ROWS = 500, 300
SURV, RIGHT = "Surv(time, event)", "mono(x) + z"
DESIGNS = {
    "whole years": (f"{SURV} ~ {RIGHT}", partial(cohorts.followed, rounding=np.ceil)),
    "completed years": (f"{SURV} ~ {RIGHT}", partial(cohorts.followed, rounding=np.floor)),
    "current status": (f"Interval(left, right) ~ {RIGHT}", cohorts.current_status),
    "visits": (f"Interval(entry, left, right) ~ {RIGHT}", cohorts.visited),
    "strata": (f"{SURV} ~ {RIGHT} + strata(g)", partial(cohorts.followed, strata=6)),
    "pairs": (f"{SURV} ~ {RIGHT} + strata(g)", partial(cohorts.followed, strata=ROWS // 2)),
    "split rows": (
        f"Surv(start, stop, event) ~ {RIGHT}",
        lambda *arguments: cohorts.split(cohorts.followed(*arguments), every=2),
    ),
    "waning": (f"{SURV} ~ mono(dec(clock()), times=z)", cohorts.waning),
}


def covers(draws, truth):
    low, high = np.quantile(draws, [0.05, 0.95])
    return low <= truth <= high


def replicate(design, seed):
    """Whether 90% intervals cover, and whether a flat truth or proportional hazards alarm."""
    formula, simulate = DESIGNS[design]
    rng = np.random.default_rng(seed)
    rising, flat = (
        monoreg.fit(formula, simulate(rng, ROWS, slope), chains=1, draws=500, seed=seed)
        for slope in (1.0, 0.0)
    )
    if design == "waning":
        ratio = rising.contrast("z", 1, 0, at_time=2)
        return {
            "contrast": covers(ratio, np.exp(0.7 + np.exp(-1))),
            "trend": flat.trend("time").prob_flat < 0.05,
        }
    found = {
        "contrast": covers(rising.contrast("x", 0.75, 0.25, extrapolate="flat"), np.exp(0.5)),
        "coefficient": covers(rising.contrast("z", 1, 0), np.exp(0.7)),
        "trend": flat.trend("x").prob_flat < 0.05,
        "proportionality": bool(list(changing_effects(rising))),
    }
    if "strata" not in formula:
        risk = flat.standardize({"z": 1}, horizon=2, start=0)
        found["risk"] = covers(risk, -np.expm1(-np.exp(0.7) * 0.5**1.3))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_calibrated(design):
    outcomes = [replicate(design, seed) for seed in range(REPLICATES)]
    shares = {name: np.mean([each[name] for each in outcomes]) for name in outcomes[0]}
    assert shares.pop("trend") <= 0.03
    assert shares.pop("proportionality", 0) <= 0.04
    assert min(shares.values()) >= 0.86, shares
