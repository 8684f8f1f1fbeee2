"""The compiled pass over batches of rows, against NumPy on all rows at once."""

import numpy as np
import pytest

import monoreg
from monoreg.api.targets import target_of
from monoreg.kernel.sampler import Sampler
from monoreg.kernel.state import BATCH


@pytest.mark.parametrize("rows", [BATCH - 1, BATCH, 2 * BATCH + 37])
@pytest.mark.parametrize(
    ("likelihood", "covariates"), [("poisson", 4), ("bernoulli", 9), ("negbinomial", 3)]
)
def test_the_kernel_holds_the_likelihood_of_its_state(rows, likelihood, covariates):
    rng = np.random.default_rng(1)
    others = [f"z{index}" for index in range(covariates)]
    data = {name: rng.normal(size=rows) for name in ["x", "w", "shift", *others]}
    data["y"] = 1 * (rng.logistic(data["x"] + data["w"] + data["z2"]) > 0)
    formula = " + ".join(["y ~ mono(x) + mono(w) + offset(shift)", *others])
    problem = monoreg.prepare(formula, data, likelihood=likelihood)
    sampler = Sampler(problem, target_of(problem), chains=1, seed=1)
    sampler.warm_up(lambda: 50)
    for _ in range(5):
        sampler.sample(1)
        chain = sampler.chains[0]
        assert chain.status[0].log_likelihood == pytest.approx(chain.log_likelihood(), rel=1e-10)
