"""Functions of `by=` that share one pass, against the same model with a pass for each."""

import numpy as np
import pytest

import monoreg
from monoreg.api.targets import target_of
from monoreg.kernel import tuning
from monoreg.kernel.nesting import Nest, nests, runs
from monoreg.kernel.sampler import Sampler
from monoreg.model.predictor import linear_predictor

from .helpers import estimate


def table(levels, each):
    rng, g = np.random.default_rng(1), np.repeat(np.arange(levels), each)
    x, w, z = rng.integers(4, size=(3, len(g))) / 3
    y = rng.poisson(np.exp(g % 3 * x + 0.5 * z - 0.5))
    time = rng.exponential(np.exp(-(g % 3) * x))
    return {"x": x, "w": w, "z": z + x, "g": g, "y": y, "time": time, "event": y > 0}


@pytest.mark.parametrize(
    ("formula", "options", "nested"),
    [
        ("y ~ mono(x, by=g) + z", {"likelihood": "poisson"}, 4),
        ("y ~ mono(x, by=g) + mono(w, by=g) + mono(z)", {"likelihood": "negbinomial"}, 8),
        ("y ~ mono(x, by=g) + (1 | w)", {"likelihood": "poisson", "prior": "increments"}, 4),
        ("Surv(time, event) ~ mono(x, by=g)", {}, 4),
    ],
)
def test_sharing_a_pass_keeps_the_posterior(formula, options, nested, monkeypatch):
    problem, found = monoreg.prepare(formula, table(5, 8), **options), []
    for fewest, expected in [(tuning.FEWEST_NESTED, nested), (np.inf, 0)]:
        monkeypatch.setattr(tuning, "FEWEST_NESTED", fewest)
        assert len(nests(problem, target_of(problem))) == expected
        samples = monoreg.sample(problem, draws=4000, seed=1).samples
        eta = linear_predictor(problem, samples, problem.model.design).reshape(*samples.shape, -1)
        flat = [problem.is_flat(samples, {term: {0: (0.0, 1.0)}}) for term in range(5)]
        found.append(estimate(np.dstack([eta, np.tanh(eta) ** 2, *flat])))
    (mean, error), (other, other_error) = found
    assert np.all(np.abs(mean - other) <= 4.5 * np.hypot(error, other_error))
    assert np.median(error) < 0.01


def test_the_work_of_a_sweep_grows_in_step_with_the_levels():
    def work(levels):
        problem = monoreg.prepare("y ~ mono(x, by=g) + z", table(levels, 100), likelihood="poisson")
        sampler = Sampler(problem, target_of(problem), chains=1, seed=1)
        sampler.warm_up(lambda: 1)
        sampler.thinning = 1
        sampler.sample(50)
        return sampler.work

    assert work(100) < 20 * work(10)


def test_two_functions_of_one_level_never_share_a_pass():
    found = {0: Nest(0, 7, 1.0), 1: Nest(0, 7, 2.0), 2: Nest(0, 8, 1.0), 3: Nest(1, 9, 1.0)}
    assert list(runs([0, 1, 2, 3, 4], found)) == [[0], [1, 2], [3], [4]]
