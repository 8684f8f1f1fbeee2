"""Coverage and false alarms of each design. Run as a module, it prints them."""

import sys

import numpy as np
import pytest

import monoreg
from monoreg.results.estimates import coefficients

from .studies import DESIGNS, Z

DATASETS, RISE = 500, 1.5
SHORT = {"chains": 1, "draws": 600, "n_jobs": 1}


def fits(design, rise, count):
    for seed in range(count):
        study = design(np.random.default_rng([seed, bool(rise)]), rise)
        yield monoreg.fit(study.formula, study.data, **study.options, **SHORT, seed=seed)


def covers(draws, truth):
    low, high = np.quantile(draws, [0.05, 0.95])
    return low <= truth <= high


def coverage(design, count=DATASETS):
    """Of 90% intervals: for x at 0.9 against 0.1, and for the coefficient of z."""
    hits = []
    for fit in fits(design, RISE, count):
        effect = fit.contrast("x", at=0.9, reference=0.1).to_numpy()
        effect = np.log(effect) if fit.model.likelihood.effect.is_ratio else effect
        hits.append([covers(effect, 0.8 * RISE), covers(coefficients(fit)[1], Z)])
    return np.mean(hits, axis=0)


def false_alarms(design, count=DATASETS):
    return np.mean([fit.trend("x").prob_flat < 0.05 for fit in fits(design, 0.0, count)])


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover(design):
    assert coverage(design).min() >= 0.86


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_flat_truths_raise_few_alarms(design):
    assert false_alarms(design) <= 0.03


if __name__ == "__main__":
    for each in DESIGNS:
        if each.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(each.__name__, *coverage(each), false_alarms(each), flush=True)
