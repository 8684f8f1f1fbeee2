import attrs
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from monoreg.model.samples import Samples
from monoreg.protocols import Draws
from monoreg.results.diagnostics import diagnose, watched_positions
from monoreg.results.mixing import mcse, rhat_and_ess


def with_coefficients(fit, change):
    coefficients = fit.samples.coefficients.copy()
    change(coefficients)
    return diagnose(fit.problem, attrs.evolve(fit.samples, coefficients=coefficients))


def test_rhat_and_ess_are_arvizs_with_ties_an_odd_length_and_unequal_spreads():
    draws = np.random.default_rng(0).normal(size=(4, 3, 301))
    draws[1] = draws[1].round()
    draws[2, 0] *= 3
    draws[3] = draws[3].cumsum(axis=-1)
    rhat, ess = rhat_and_ess(draws)
    np.testing.assert_allclose(rhat, array_stats.rhat(draws, chain_axis=1, draw_axis=2))
    np.testing.assert_allclose(ess, array_stats.ess(draws, chain_axis=1, draw_axis=2))
    assert rhat[2] > 1.05


@pytest.mark.parametrize("length", [8, 9, 11, 14, 100, 1001])
@pytest.mark.parametrize("memory", [-0.9, 0.0, 0.6, 0.999])
def test_sizes_and_errors_are_arvizs_for_any_length_and_autocorrelation(length, memory):
    noise = np.random.default_rng(length).normal(size=(30, 3, length))
    draws = lfilter([1], [1, -memory], noise)
    axes = {"chain_axis": 1, "draw_axis": 2}
    expected = array_stats.rhat(draws, **axes), array_stats.ess(draws, **axes)
    np.testing.assert_allclose(rhat_and_ess(draws), expected)
    np.testing.assert_allclose(list(map(mcse, draws)), array_stats.mcse(draws, **axes))


def test_one_chain_is_judged_by_its_halves():
    steady = np.random.default_rng(0).normal(size=1000)
    rhat, _ = rhat_and_ess(np.array([[steady], [steady + np.linspace(0, 3, 1000)]]))
    assert rhat[0] < 1.01 < rhat[1]


def test_mcse_of_an_indicator():
    independent = np.random.default_rng(0).random((4, 1000)) < 0.3
    assert mcse(independent) == pytest.approx(np.sqrt(0.3 * 0.7 / 4000), rel=0.1)
    assert mcse(np.repeat(independent, 10, axis=1)) == pytest.approx(mcse(independent), rel=0.15)
    assert mcse(np.zeros((4, 100), bool)) == mcse(np.ones((4, 100), bool)) == 0
    assert mcse(np.repeat([[0], [0], [0], [1]], 1000, axis=1)) > 0.1
    assert np.isnan(mcse(np.zeros((4, 3))))


def test_a_default_fit_meets_every_criterion(counts):
    found = counts.diagnostics
    assert found.converged
    assert found.rhat <= 1.01
    assert found.ess >= 400
    assert found.mcse_flat <= 0.01


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c[0, :, 1].__iadd__(1), "for the coefficient of age, above 1.01"),
        (lambda c: c[..., 1].__setitem__(..., np.arange(4)[:, None]), "coefficient of age"),
        (lambda c: c.__setitem__((0, 5, 2), np.nan), "not finite"),
        (lambda c: c[..., 0].fill(1), "never moved"),
    ],
    ids=["shifted", "stuck apart", "nan", "frozen"],
)
def test_faulty_chains_are_named(counts, change, words):
    found = with_coefficients(counts, change)
    assert not found.converged
    assert words in " ".join(found.problems)
    assert ("max_sweeps" in found.remedy) == ("age" in words)


def test_a_chain_that_stays_flat_is_caught(counts):
    [prior], [term] = counts.problem.priors, counts.model.terms
    rng, (chains, kept) = np.random.default_rng(0), counts.samples.shape
    candidates = Draws.of([prior.sample(term.domain, rng) for _ in range(50)])
    flat = candidates[int(prior.is_flat(term.domain, candidates, {0: (0, 1)}).argmax())]
    rising = counts.samples.functions[0].take(slice(kept, chains * kept))
    stuck = Draws.join([Draws.of([flat] * kept), rising])
    found = diagnose(counts.problem, attrs.evolve(counts.samples, functions=(stuck,)))
    assert found.mcse_flat > 0.1
    assert "Pr(flat)" in found.problems[-1]
    assert "mono(dose) at point" in found.problems[0]


def test_too_few_draws_never_pass(counts):
    assert "effective sample size" in " ".join(counts.thinned(100).diagnostics.problems)
    found = counts.thinned(8).diagnostics
    assert not found.converged
    assert np.isnan(found.rhat)


def test_the_likelihoods_parameters_are_watched(quick):
    fit = quick("level ~ mono(dose)", likelihood="gaussian")
    samples = fit.samples
    apart = samples.parameters + np.array([0, 10])[:, None, None]
    found = diagnose(fit.problem, Samples(samples.coefficients, apart, samples.functions))
    assert "the parameter sigma" in found.problems[0]


def test_watched_points_are_observed_and_ignore_the_order_of_rows(quick, table):
    models = [quick("ill ~ mono(dose, age)", rows, draws=8).model for rows in (table, table[::-1])]
    forwards, backwards = (watched_positions(model, 0) for model in models)
    np.testing.assert_array_equal(forwards, backwards)
    observed = set(map(tuple, models[0].design.placements[0].positions.T))
    assert len(observed & set(map(tuple, forwards.T))) == 9
