import numpy as np
import pandas as pd
import pytest

from monoreg.likelihoods import Bernoulli, Gaussian, Hazard
from monoreg.model import build_model


@pytest.fixture(scope="session")
def build():
    by_kind = {"value": Gaussian(), "prop": Bernoulli(), "surv": Hazard()}

    def build(formula, data, likelihood=None):
        return build_model(formula, data, likelihood or (lambda response: by_kind[response.kind]))

    return build


@pytest.fixture
def table():
    rng, n = np.random.default_rng(1), 60
    return pd.DataFrame(
        {
            "y": rng.poisson(3, n),
            "x": rng.uniform(1, 9, n),
            "z": rng.normal(size=n),
            "w": rng.uniform(1, 2, n),
            "g": np.resize(["b", "a", "c"], n),
            "k": np.repeat([1, 2], n // 2),
            "flag": rng.uniform(size=n) < 0.3,
        }
    )
