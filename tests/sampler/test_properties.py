"""What must hold of every fit, whatever the data."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import monoreg

from .helpers import estimate, is_flat

PRIORS = st.sampled_from(["ramps", "increments", "changepoints"])
AWKWARD_DOSES = st.sampled_from([0.0, 1.0, 1.0 + 1e-12, 2.0, -3.0, 1e-9, 1e9]) | st.floats(0, 10)
OUTCOMES = {
    "poisson": ("y", st.sampled_from([0, 0, 1, 2, 40, 3_000_000])),
    "negbinomial": ("y", st.sampled_from([0, 0, 1, 2, 40, 3_000_000])),
    "bernoulli": ("prop(y, 20)", st.sampled_from([0, 0, 7, 20, 20])),
    "gaussian": ("y", st.sampled_from([0.0, 0.0, 1e-9, -1.0, 2.5, 1e9])),
    "hazard": ("Surv(time, y)", st.sampled_from([0, 1])),
}


@st.composite
def awkward_problems(draw):
    likelihood = draw(st.sampled_from(sorted(OUTCOMES)))
    outcome, values = OUTCOMES[likelihood]
    columns = {
        "x": AWKWARD_DOSES,
        "w": st.sampled_from([0.0, 1.0, 5.0]),
        "y": values,
        "time": st.sampled_from([0.0, 1e-6, 1.0, 1.0, 3.5, 1e4]),
    }
    rows = draw(st.lists(st.fixed_dictionaries(columns), min_size=2, max_size=9))
    terms = draw(
        st.sampled_from(["mono(x)", "mono(rank(x)) + w", "mono(x, dec(w))", "mono(x) + (1 | w)"])
    )
    return f"{outcome} ~ {terms}", pd.DataFrame(rows), likelihood


def test_a_fit_is_finite_and_monotone_or_refused():
    fitted = Counter()

    @settings(max_examples=200)
    @given(awkward_problems(), PRIORS, st.integers(0, 100))
    def run(problem, prior, seed):
        fitted[problem[-1]] += is_fitted_soundly(problem, prior, seed)

    run()
    assert min(fitted[likelihood] for likelihood in OUTCOMES) >= 3
    assert fitted.total() >= 50


def is_fitted_soundly(problem, prior, seed):
    formula, data, likelihood = problem
    try:
        fit = monoreg.fit(
            formula,
            data,
            likelihood=likelihood,
            prior=prior,
            chains=2,
            draws=30,
            max_sweeps=400,
            seed=seed,
        )
    except monoreg.InputError:
        return False
    doses = np.unique([*data["x"], *np.linspace(data["x"].min(), data["x"].max(), 20)])
    for w in (data["w"].min(), data["w"].max()):
        eta = fit.predict({"x": doses, "w": np.full(len(doses), w)}, scale="link").values
        assert np.isfinite(eta).all()
        assert (np.diff(eta) >= -1e-12 * np.abs(eta).max()).all()
    assert 0 <= fit.trend().prob_flat <= 1
    assert "nan" not in str(fit).split()
    return True


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["", "dec"]), min_size=1, max_size=4), st.integers(0, 1000))
def test_every_ramps_draw_respects_the_partial_order(directions, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.lognormal(size=(60, len(directions)))).add_prefix("x")
    axes = ", ".join(f"{word}({name})" for word, name in zip(directions, data, strict=True))
    fit = monoreg.fit(
        f"y ~ mono({axes})",
        data.assign(y=rng.poisson(2, 60)),
        likelihood="poisson",
        prior=monoreg.priors.Ramps(prob_null=0.2, joint_share=0.9),
        prior_only=True,
        draws=50,
        seed=seed,
    )
    other = data.sample(frac=1, random_state=seed, ignore_index=True)
    rises = np.broadcast_to(np.array(directions) == "", data.shape)
    smaller, larger = np.minimum(data, other), np.maximum(data, other)
    low, high = smaller.where(rises, larger), larger.where(rises, smaller)
    difference = fit.predict(high, scale="link") - fit.predict(low, scale="link")
    assert difference.min() >= -1e-12
    assert difference.max() > 0


def bioassay(seed):
    rng = np.random.default_rng(seed)
    groups = pd.DataFrame({"dose": np.tile([0.0, 1, 3, 10], 2), "age": np.repeat([30.0, 60], 4)})
    groups["m"] = rng.integers(5, 25, len(groups))
    return groups.assign(y=rng.binomial(groups["m"], 0.25 + 0.02 * groups["dose"]))


def conclusions(formula, data, prior, seed, at):
    fit = monoreg.fit(formula, data, prior=prior, draws=1500, seed=seed)
    risks = fit.predict(at).values
    return estimate(np.dstack([is_flat(fit, {0: (0.0, 1.0)}), risks]))


@settings(max_examples=6)
@pytest.mark.parametrize("change", ["units", "order", "ungrouped"])
@given(PRIORS, st.integers(0, 1000), st.floats(-8, 8), st.floats(-100, 100))
def test_conclusions_do_not_depend_on_how_the_data_are_written(change, prior, seed, power, shift):
    data = changed = at = changed_at = bioassay(seed)
    formula = changed_formula = "prop(y, m) ~ mono(dose) + age"
    if change == "units":
        dose, age = (data["dose"] + shift) * 10**power, (data["age"] - shift) / 10**power
        changed = changed_at = data.assign(dose=dose, age=age)
    elif change == "order":
        changed = data.sample(frac=1, random_state=seed)
    else:
        rows = data.loc[data.index.repeat(data["m"])]
        changed = rows.assign(y=(rows.groupby(level=0).cumcount() < rows["y"]).astype(int))
        changed_formula = "y ~ mono(dose) + age"
    mean, error = conclusions(formula, data, prior, 1, at)
    other, other_error = conclusions(changed_formula, changed, prior, 2, changed_at)
    assert np.all(np.abs(mean - other) <= 4.5 * np.hypot(error, other_error))


@pytest.mark.parametrize("prior", ["ramps", "increments"])
@pytest.mark.parametrize(
    ("formula", "y", "likelihood", "fitted"),
    [
        ("y", [0, 0, 0, 0], "poisson", [0, 0, 0, 0]),
        ("prop(y, 50)", [0, 0, 50, 50], "bernoulli", [0, 0, 1, 1]),
        ("prop(y, 50)", [50, 50, 50, 50], "bernoulli", [1, 1, 1, 1]),
        ("y", [2e6, 2e6, 3e6, 9e6], "poisson", [2e6, 2e6, 3e6, 9e6]),
    ],
)
def test_extreme_outcomes_converge(formula, y, likelihood, fitted, prior):
    data = {"x": [0, 1, 2, 3], "y": y}
    fit = monoreg.fit(f"{formula} ~ mono(x)", data, likelihood=likelihood, prior=prior, seed=1)
    assert fit.diagnostics.converged
    median = fit.predict(data).median(("chain", "draw"))
    np.testing.assert_allclose(median, fitted, rtol=1e-3, atol=0.05)
