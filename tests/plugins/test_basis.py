"""Priors that give only a basis."""

import itertools
from functools import partial

import numpy as np
import pytest
from attrs import field, frozen
from monoreg_isplines import ISplines
from scipy.special import logsumexp

import monoreg
from monoreg import study
from monoreg.likelihoods import Poisson
from monoreg.priors import Normal
from monoreg.priors.basis import BasisPrior
from monoreg.priors.basis.moves import BasisSwitch
from monoreg.protocols import Draws
from monoreg.results.mixing import mcse
from monoreg.study.scenarios import curve
from monoreg.testing import check_move, check_prior

DOSES = {"x": [0.0, 0.25, 0.5, 1.0], "y": [3, 2, 7, 9]}


@frozen
class Given(BasisPrior):
    function: object = field(default=None)

    def basis(self, x):
        return self.function(x)


@frozen
class Awkward(BasisPrior):
    """A constant, a step, a steep root, a hinge, and a multiple of that hinge."""

    def basis(self, x):
        hinge = np.maximum(x - 0.3, 0)
        return np.column_stack([x**0, x >= 0.45, x**0.1, hinge, 1e6 * hinge - 5])


def test_an_awkward_basis_conforms():
    check_prior(Awkward(), replicates=3000)


def test_the_switch_is_reversible():
    check_move(BasisSwitch(), prior=ISplines(pieces=2, prob_null=0.3), terms=["mono(x1)"])


def test_a_flat_truth_converges_in_few_sweeps():
    rng = np.random.default_rng(1)
    data = {"x": rng.random(100), "y": rng.poisson(2, 100)}
    fit = monoreg.fit("y ~ mono(x)", data, likelihood="poisson", prior=ISplines(), seed=1)
    assert fit.diagnostics.converged
    assert fit.diagnostics.sweeps < 3000


def test_the_table_is_the_basis():
    problem = monoreg.prepare("y ~ mono(x)", DOSES, likelihood="poisson", prior=Awkward())
    program, domain = problem.programs[0], problem.parts[0].domain
    x = np.r_[0, 1e-9, 0.3, np.nextafter(0.45, 0), 0.45, np.linspace(0, 1, 777)]
    out = np.empty(len(x))
    program.evaluate(np.ones(5), program.settings, domain.points(x), out)
    assert out == pytest.approx((x >= 0.45) + x**0.1 + 2 * np.maximum(x - 0.3, 0) / 0.7, abs=5e-5)


def test_flat_probabilities_count_the_sets_of_functions():
    prior = ISplines(pieces=4, degree=2, prob_null=0.3)
    domain = monoreg.prepare("y ~ mono(x)", DOSES, likelihood="poisson").parts[0].domain
    sets = np.array(list(itertools.product([0.0, 1.0], repeat=5)))
    sizes = sets.sum(axis=1).astype(int)
    chances = np.where(sizes, 0.7 / 5 / np.bincount(sizes)[sizes], 0.3)
    draws = Draws.of([np.r_[1.0, each] for each in sets])
    for span, rising in [((0, 1), 5), ((0, 0.25), 2), ((0.25, 0.75), 3), ((0.2, 0.3), 3)]:
        flat = prior.is_flat(domain, draws, {0: span})
        assert flat.sum() == 2 ** (5 - rising)
        assert prior.prob_flat(domain, {0: span}) == pytest.approx(chances @ flat)


def test_matches_importance_sampling():
    prior, rng = ISplines(pieces=2, degree=2), np.random.default_rng(0)
    options = {"likelihood": Poisson(), "prior": prior, "intercept": Normal(1, 1)}
    fit = monoreg.fit("y ~ mono(x)", DOSES, **options, draws=5000, seed=1)
    count = 400_000
    used = rng.integers(1, 4, (count, 1)) * (rng.random((count, 1)) < 0.5)
    chosen = rng.permuted(np.arange(3) < used, axis=1)
    rates = rng.gamma(3, 1 / 2, (count, 1)) * np.maximum(used, 1)
    heights = chosen * rng.standard_exponential((count, 3)) / rates
    eta = rng.normal(1, 1, (count, 1)) + fit.problem.unit * heights @ prior.basis(DOSES["x"]).T
    log_weights = eta @ DOSES["y"] - np.exp(eta.clip(max=50)).sum(axis=1)
    weights = np.exp(log_weights - logsumexp(log_weights))
    trend, found = fit.trend(), fit.predict(scale="link").to_numpy()
    assert trend.prob_flat == pytest.approx(weights @ (used[:, 0] == 0), abs=4 * trend.mcse)
    for row in range(4):
        error = 4 * mcse(found[..., row])
        assert found[..., row].mean() == pytest.approx(weights @ eta[:, row], abs=error)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x, "one column per function"),
        (lambda x: np.array([x, x**2]), r"shape \(2, 257\)"),
        (lambda x: np.c_[x, np.sin(3 * x)], "falls after x = 0.52"),
        (lambda x: np.c_[1 - x], "falls after x = 0"),
        (lambda x: np.c_[x, np.where(x > 0, x, -np.inf)], "Column 1 .* not finite at x = 0"),
        (lambda x: np.c_[x**0], "functions that rise, not 0"),
        (lambda x: x[:, None] ** np.arange(1, 300), "from 1 to 200 functions"),
    ],
)
def test_refuses_a_faulty_basis(function, words):
    with pytest.raises(monoreg.InputError, match=words):
        monoreg.prepare("y ~ mono(x)", DOSES, likelihood="poisson", prior=Given(function))


def test_refuses_several_axes_and_draws_of_another_basis():
    with pytest.raises(monoreg.InputError, match="takes one monotone axis"):
        monoreg.prepare("y ~ mono(free(x))", DOSES, likelihood="poisson", prior=ISplines())
    domain = monoreg.prepare("y ~ mono(x)", DOSES, likelihood="poisson").parts[0].domain
    arrays = ISplines(pieces=2).store(domain, Draws.of([np.ones(5)]))
    with pytest.raises(monoreg.InputError, match="does not match the basis"):
        ISplines().restore(domain, arrays, 1)


def test_runs_in_a_study_beside_the_default():
    scenario = study.Scenario(partial(curve, "threshold", "poisson", 100), "y ~ mono(x)", "poisson")
    methods = {"ramps": "ramps", "isplines": "isplines"}
    results = study.run({"threshold": scenario}, methods, replicates=3, n_jobs=1)
    default, splines = results.fit_rmse.mean("replicate").squeeze().to_numpy()
    assert splines < 2 * default
