"""Size and power on assays, whose score and information at no effect have a closed form."""

import numpy as np
import pytest
from scipy.special import ndtr

from monoreg.analysis import significance
from monoreg.analysis.reruns import NullScore
from monoreg.priors import Ramps
from tests.analysis.handmade import handmade

DOSES, ANIMALS, STUDIES = np.linspace(0, 1, 5), 50, 20_000


def rejections(risks):
    """The shares of studies that reach 5%: by `p_value`, and by the Cochran-Armitage test."""
    data = {"x": DOSES, "y": np.round(ANIMALS * np.array(risks)), "n": [ANIMALS] * 5}
    fit = handmade("prop(y, n) ~ mono(x)", data, prior=Ramps())
    points = fit.model.terms[0].domain.points(DOSES)
    events = np.random.default_rng(0).binomial(ANIMALS, risks, (STUDIES, 5))
    totals, found = events.sum(axis=1), np.zeros(2)
    for total in np.unique(totals[totals > 0]):
        scores, risk = events[totals == total] - total / 5, total / 5 / ANIMALS
        weight = np.full(5, ANIMALS * risk * (1 - risk))
        information = np.diag(weight) - weight / 5
        ours = significance.tail(fit, 0, [0], NullScore(points, scores, information, weight))
        theirs = ndtr(-scores @ DOSES / np.sqrt(DOSES @ information @ DOSES))
        found += np.sum(np.array([ours, theirs]) <= 0.05, axis=1)
    return found / STUDIES


@pytest.fixture(autouse=True)
def one_batch(monkeypatch):
    monkeypatch.setattr(significance, "LEAST_P_VALUE", 1e-4)


@pytest.mark.parametrize("risk", [0.015, 0.1, 0.5])
def test_size(risk):
    assert 0.03 < rejections([risk] * 5)[0] <= 0.06


@pytest.mark.parametrize(
    ("risks", "least"),
    [
        (0.1 + 0.15 * DOSES, 0.95),
        ([0.1, 0.1, 0.1, 0.1, 0.26], 1.0),
        ([0.1, 0.1, 0.1, 0.22, 0.22], 1.0),
        ([0.06, 0.22, 0.22, 0.22, 0.22], 1.0),
    ],
)
def test_power(risks, least):
    ours, theirs = rejections(risks)
    assert ours >= least * theirs
