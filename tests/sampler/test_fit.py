"""The arguments of `fit`."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import monoreg
from monoreg.api import progress
from monoreg.priors import Increments, LogGamma, Ramps
from monoreg.study.scenarios import curve

DATA = curve("threshold", "poisson", 200, 1, covariates=True)


def fit(formula="y ~ mono(x) + z1", **options):
    return monoreg.fit(formula, DATA, **{"likelihood": "poisson", "seed": 1} | options)


def assert_same_draws(one, other):
    np.testing.assert_array_equal(one.samples.coefficients, other.samples.coefficients)
    np.testing.assert_array_equal(
        one.samples.functions[0].values, other.samples.functions[0].values
    )


def test_a_seed_fixes_the_result_whatever_the_threads():
    alone = fit(n_jobs=1)
    with ThreadPoolExecutor(3) as pool:
        for other in pool.map(lambda n_jobs: fit(n_jobs=n_jobs), [2, 4, None]):
            assert_same_draws(alone, other)
    assert not np.array_equal(*alone.samples.coefficients[:2])
    assert not np.array_equal(alone.samples.coefficients, fit(seed=2).samples.coefficients)


def test_an_unseeded_fit_records_a_seed_that_repeats_it():
    first = fit(seed=None, draws=20)
    assert_same_draws(first, fit(seed=first.seed, draws=20))


def test_by_default_the_chains_run_until_converged():
    diagnostics = fit().diagnostics
    assert diagnostics.rhat <= 1.01
    assert diagnostics.ess >= 400
    assert diagnostics.mcse_flat <= 0.01


def test_at_the_cap_the_fit_says_that_it_has_not_converged():
    stuck = fit(prior="increments", moves=["increments_level"], max_sweeps=3000)
    assert not stuck.diagnostics.converged
    assert "not converged" in str(stuck).lower()


@pytest.mark.parametrize(("chains", "draws"), [(1, 1), (3, 5000)])
def test_draws_are_per_chain(chains, draws):
    assert fit(chains=chains, draws=draws).posterior["beta"].shape == (chains, draws, 1)


def test_priors_by_term():
    priors = fit(
        "y ~ mono(x) + mono(z1)", prior={"mono( z1 )": "increments"}, draws=5
    ).problem.priors
    assert priors == (Ramps(), Increments())


def test_a_guess_is_read_in_the_axis_units():
    doses = {"dose": [0, 10, 40], "y": [1, 2, 5]}
    prior = Increments(
        guess=lambda dose: dose / 20, precision=(1e4, 1.0), prob_null=0.01, alpha_shape=9
    )
    drawn = monoreg.fit(
        "y ~ mono(dose)", doses, likelihood="poisson", prior=prior, prior_only=True, seed=1
    )
    jumps = drawn.predict(doses, scale="link").diff("obs")
    np.testing.assert_allclose(
        jumps.where(jumps > 0).median(("chain", "draw")), [0.5, 1.5], atol=0.01
    )


def test_long_work_shows_a_bar_on_request(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0.0)
    fit(draws=30_000, chains=2)
    assert capsys.readouterr().err == ""
    fit(draws=30_000, chains=2, progress=True)
    assert "Sampling" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": None}, "name its likelihood"),
        ({"likelihood": "poison"}, "Did you mean 'poisson'"),
        ({"prior": Increments}, r"an instance, Increments\(\), or a name"),
        ({"prior": {"dose": "ramps"}}, "no term of the formula"),
        ({"prior": {"x": "ramps", "mono(x)": "ramps"}}, "two priors"),
        ({"prior": Increments(guess=lambda x: np.inf)}, "must be finite"),
        ({"prior": Increments(prob_null=1e-9, alpha_shape=0.1)}, "Raise one of the two"),
        ({"formula": "y ~ mono(x, z1)", "prior": "increments"}, "one monotone axis"),
        ({"formula": "y ~ mono(free(x))", "prior": "ramps"}, "changepoints"),
        ({"intercept": 3}, "Normal or LogGamma"),
        ({"moves": ["gibbs"]}, "'gibbs' applies to no part"),
        ({"moves": {"ramps_heights": -1}}, "must be positive"),
        ({"moves": "gibbs", "prior": "increments", "likelihood": "gaussian"}, "needs poisson_form"),
        ({"chains": 0}, "chains="),
        ({"draws": 10**9}, "draws="),
        ({"draws": 2.5}, "draws="),
        ({"seed": -1}, "seed="),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(monoreg.InputError, match=message):
        fit(**options)


@pytest.mark.parametrize(
    ("component", "settings"),
    [
        (Increments, {"prob_null": 1}),
        (Increments, {"slope": (1, -1)}),
        (Increments, {"rate": "holm"}),
        (Ramps, {"step_share": 0.8, "line_share": 0.8}),
        (LogGamma, {"shape": 0, "rate": 1}),
    ],
)
def test_bad_settings_are_named(component, settings):
    with pytest.raises(monoreg.InputError, match=next(iter(settings))):
        component(**settings)


@pytest.mark.parametrize("prior", ["ramps", "increments", "changepoints"])
def test_a_strong_covariate_does_not_hide_a_gaussian_trend(prior):
    rng = np.random.default_rng(1)
    x, z = rng.uniform(size=300), rng.normal(size=300)
    y = 0.9 * x + rng.normal(size=300)
    weak, strong = (
        monoreg.fit(
            "y ~ mono(x) + z",
            {"x": x, "z": z, "y": y + slope * z},
            likelihood="gaussian",
            prior=prior,
            seed=1,
        )
        for slope in (0, 1000)
    )
    assert strong.diagnostics.converged
    assert strong.trend().prob_flat == pytest.approx(weak.trend().prob_flat, abs=0.04)
    assert strong.trend().prob_flat < 0.5


def test_a_fit_that_reaches_its_cap_says_what_would_do():
    options = {"data": monoreg.datasets.downs(), "seed": 1}
    with pytest.warns(monoreg.ConvergenceWarning, match=r"max_sweeps=\d") as caught:
        monoreg.fit("prop(r, m) ~ mono(age)", draws=20, max_sweeps=40, **options)
    advised = int(re.search(r"max_sweeps=(\d+)", str(caught[0].message))[1])
    assert monoreg.fit(
        "prop(r, m) ~ mono(age)", max_sweeps=advised, **options
    ).diagnostics.converged


def test_a_guessed_curve_is_on_the_link_scale():
    x = np.repeat(np.arange(5.0), 4)
    data = {"x": x, "y": np.random.default_rng(1).normal(0, 50, len(x))}
    prior = Increments(guess=lambda x: 30 * x, prob_null=1e-3, alpha_shape=50, precision=(1e4, 1))
    fit = monoreg.fit(
        "y ~ mono(x)", data, likelihood="gaussian", prior=prior, prior_only=True, seed=1
    )
    assert float(fit.contrast("x", at=4, reference=0).max()) == pytest.approx(120, rel=0.05)
