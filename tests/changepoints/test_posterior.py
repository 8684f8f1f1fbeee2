"""With data, the sampler matches answers that share no code with it."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import monoreg
from monoreg.priors import ChangePoints, Normal
from monoreg.priors.changepoints.layout import cut_counts
from monoreg.testing import check_prior

from .helpers import LIMIT, fit, table, z_score

POOL = np.array([3, 2, 2, 2, 1]) / 10
DATA, WATCHED = table(10, seed=3), [0, 4, 7]
INTERCEPT = Normal(0.0, 0.7)


def prior_functions(monotone, levels, counts, size, rng):
    """Draws at the rows given the numbers of cuts, and which of them are monotone."""
    shape = tuple(np.array(counts) + 1)
    values = rng.normal(size=(size, *shape))
    values /= np.sqrt(rng.gamma(2, 1 / 1, size)).reshape(-1, *[1] * len(shape))
    rate = rng.gamma(3, 1 / 2, size) * np.dot(counts, monotone)
    ordered = np.ones(size, bool)
    for cell in np.ndindex(shape):
        below = [
            values[:, *cell[:axis], cell[axis] - 1, *cell[axis + 1 :]]
            for axis in range(len(shape))
            if monotone[axis] and cell[axis]
        ]
        if below and levels == "rises":
            values[:, *cell] = np.max(below, axis=0) + rng.exponential(1 / rate)
        elif below:
            ordered &= values[:, *cell] > np.max(below, axis=0)
    cells = [
        (rng.random((size, count, 1)) <= DATA[f"x{axis}"].to_numpy()).sum(axis=1)
        for axis, count in enumerate(counts)
    ]
    return values[np.arange(size)[:, None], *cells] - values.reshape(size, -1)[:, :1], ordered


@cache
def importance_sample(monotone, levels, size=300_000):
    """Posterior means of the features, and their standard errors."""
    rng, n_axes = np.random.default_rng(0), len(monotone)
    drawn = rng.multinomial(rng.choice(len(POOL), size, p=POOL), [1 / n_axes] * n_axes)
    weights, features = [], []
    for counts, repeats in zip(*np.unique(drawn, axis=0, return_counts=True), strict=True):
        values, ordered = prior_functions(monotone, levels, counts, repeats, rng)
        eta = values + rng.normal(INTERCEPT.mean, INTERCEPT.sd, (repeats, 1))
        weights.append(ordered * np.exp((DATA.y.to_numpy() * eta - np.exp(eta)).sum(axis=1)))
        features.append(features_of(np.tile(counts, (repeats, 1)), eta))
    weights, features = np.concatenate(weights), np.concatenate(features)
    weights /= weights.sum()
    means = weights @ features
    return means, np.sqrt(weights**2 @ (features - means) ** 2)


def features_of(counts, eta):
    return np.column_stack([counts, counts == 0, eta[:, WATCHED], eta[:, WATCHED] ** 2])


def worst_z_score(monotone, levels, strategy, pool=POOL):
    prior = ChangePoints(pool=pool, levels=levels, monotonicity=strategy)
    result = fit(monotone, DATA, prior, intercept=INTERCEPT, draws=3000)
    eta = result.predict(scale="link").to_numpy().reshape(-1, len(DATA))
    features = features_of(cut_counts(result.samples.functions[0], len(monotone)), eta)
    triples = zip(features.T, *importance_sample(monotone, levels), strict=True)
    return max(z_score(result, *triple) for triple in triples)


@pytest.mark.parametrize(
    ("levels", "strategy"),
    [
        *itertools.product(["rises"], ["propose", "reject"]),
        *itertools.product(["normal"], ["propose", "reject", "filter"]),
    ],
)
@pytest.mark.parametrize(
    "monotone", [(True,), (True, True), (True, False), (True, True, True)], ids=str
)
def test_each_strategy_matches_importance_sampling(monotone, levels, strategy):
    assert worst_z_score(monotone, levels, strategy) < LIMIT


def test_free_axes_match_importance_sampling():
    assert worst_z_score((False, False), "normal", "propose") < LIMIT


def test_a_birth_ratio_that_is_15_percent_too_large_is_caught():
    tilted = POOL * 1.15 ** np.arange(len(POOL))  # the moves read the pool only in that ratio
    assert worst_z_score((True, True), "rises", "propose", tilted) > LIMIT


@pytest.mark.parametrize(
    "settings",
    [{"spacing": "even", "prob_null": 0.1}, {"levels": "normal", "pool": [1, 2, 6, 20, 60]}],
    ids=["even", "normal"],
)
def test_other_settings_pass_the_joint_distribution_checks(settings):
    check_prior(ChangePoints(**settings), terms=["mono(x1, x2)"], replicates=3000)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(
    directions=st.lists(st.sampled_from(["", "dec", "free"]), min_size=1, max_size=3),
    ranked=st.booleans(),
    prior=st.sampled_from(
        [("rises", "propose"), ("rises", "reject"), ("normal", "propose"), ("normal", "filter")]
    ),
    seed=st.integers(0, 1000),
)
def test_every_draw_respects_the_partial_order(directions, ranked, prior, seed):
    names = [f"x{axis}" for axis in range(len(directions))]
    axes = [
        f"{direction}({f'rank({name})' if ranked else name})"
        for direction, name in zip(directions, names, strict=True)
    ]
    result = monoreg.fit(
        f"y ~ mono({', '.join(axes)})",
        table(15, seed),
        likelihood="poisson",
        prior=ChangePoints(pool=[0.1, 1, 2, 3, 4], levels=prior[0], monotonicity=prior[1]),
        chains=2,
        draws=30,
        seed=seed,
        max_sweeps=200,
    )
    lattice = pd.DataFrame(itertools.product(*[np.linspace(0, 1, 6)] * len(names)), columns=names)
    values = result.predict(lattice, scale="link").to_numpy().reshape(-1, *[6] * len(names))
    assert np.ptp(values.reshape(len(values), -1), axis=1).any()
    for axis, direction in enumerate(directions, start=1):
        sign = {"": 1, "dec": -1, "free": 0}[direction]
        assert (sign * np.diff(values, axis=axis) >= 0).all()


def test_a_step_is_found_in_counts_of_millions():
    x = np.linspace(0, 1, 41)
    truth = 14 + 0.01 * (x > 0.31) - 3 * (x > 0.71)
    data = pd.DataFrame({"x0": x, "y": np.random.default_rng(0).poisson(np.exp(truth))})
    result = fit((False,), data, None)
    assert result.diagnostics.converged
    estimate = result.predict(scale="link").mean(["chain", "draw"])
    assert np.abs(estimate - truth).max() < 4 * np.exp(-truth.min() / 2)
