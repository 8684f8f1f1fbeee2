"""The division of follow-up, against cutting it at every edge of every lattice."""

import numpy as np
import pytest
from attrs import evolve

import monoreg
from monoreg.api.targets import target_of
from monoreg.intercepts import Normal
from monoreg.kernel.target import Current
from monoreg.likelihoods import Hazard
from monoreg.model.predictor import anchored_values
from monoreg.model.samples import RunStatistics, Samples
from monoreg.results.result import Result
from monoreg.survival import cumulative, grids, hazards, tables
from monoreg.survival.fitted import pointwise_log_likelihood, simulate
from monoreg.survival.risks import risk

from ..analysis.test_plugin_questions import Weibull
from .helpers import log_hazard_by_hand, log_likelihood_by_hand, people, split_by_hand

FREE = Hazard("free", cuts=[1.5, 4], spread=0.5)
MODELS = [
    ("mono(x) + z", FREE, "increments"),
    ("mono(clock()) + mono(x)", None, "increments"),
    ("mono(dec(clock(age)), x) + z + offset(z / 2)", FREE, None),
    ("mono(rank(clock(age)), free(clock()))", None, None),
    ("mono(clock(age, per=2), by=g) + mono(free(clock()), x)", None, None),
    ("mono(dec(clock(age, per=2)), by=g) + z", None, None),
    ("mono(x, free(rank(clock(age))), dec(z))", None, None),
]


def prior_result(right, likelihood, prior, seed=0, digits=1):
    """Stands for a fit, with twenty independent draws from the prior."""
    problem = monoreg.prepare(
        f"Surv(entry, exit, event) ~ {right}",
        people(5, 25, digits=digits),
        likelihood=likelihood,
        prior=prior,
        intercept=Normal(-2, 0.5),
    )
    problem, rng = evolve(problem, coefficient_sd=0.3, unit=0.1), np.random.default_rng(seed)
    samples = Samples.end_to_end([problem.sample_prior(rng) for _ in range(20)])
    return Result(problem, samples, RunStatistics(0, 1, {}), seed, ())


@pytest.mark.parametrize("digits", [0, 1, None])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model[0])
def test_pointwise_log_likelihood(model, digits):
    result = prior_result(*model, digits=digits)
    expected = log_likelihood_by_hand(result.problem, result.samples)
    np.testing.assert_allclose(pointwise_log_likelihood(result), expected, rtol=1e-7)


@pytest.mark.parametrize("largest_table", [0, 10**6])
@pytest.mark.parametrize("model", [m for m in MODELS[1:] if m[1] is None], ids=lambda m: m[0])
def test_the_samplers_likelihood(model, largest_table, monkeypatch):
    monkeypatch.setattr(tables, "_LARGEST_TABLE", largest_table)
    result = prior_result(*model)
    check_the_target(result.problem, result.samples)


@pytest.mark.parametrize("right", ["mono(clock(age)) + x", "mono(clock(), x)"])
def test_a_hazard_of_another_shape_keeps_it_beside_a_clock(right):
    result = prior_result(right, Weibull(), None)
    check_the_target(result.problem, result.samples, pointwise_log_likelihood(result))


def check_the_target(problem, samples, expected=None):
    expected = log_likelihood_by_hand(problem, samples) if expected is None else expected
    target = target_of(evolve(problem, prior_only=False))
    rows = target.rows
    terms = zip(problem.programs, samples.functions, rows.sites, strict=True)
    linear = rows.coordinates.vectors(samples.coefficients[0])
    etas = rows.offset + rows.predictor(np.hstack([linear, *(anchored_values(*t) for t in terms)]))
    found = [
        target.pointwise(
            eta, samples.parameters[0, n], [Current(f[n], n) for f in samples.functions]
        ).sum()
        for n, eta in enumerate(etas)
    ]
    np.testing.assert_allclose(found, expected.sum(axis=1))


BESIDE_A_PACE = [
    ("mono(clock(age)) + mono(dec(clock())) + x", None, None),
    ("mono(dec(clock(age)), x) + z", FREE, None),
    ("mono(clock(age, per=2), by=g) + mono(free(clock()))", FREE, None),
    ("mono(dec(clock()), times=z)", FREE, None),
    ("mono(dec(clock()), times=x)", FREE, None),
    ("mono(clock(age), times=x)", Hazard("constant"), None),
    ("mono(clock())", FREE, None),
    ("mono(clock(per=3)) + mono(clock(age))", FREE, None),
    ("mono(clock(age, per=2)) + mono(dec(clock(x, per=1)))", None, None),
    ("mono(clock(age)) + x + strata(g)", FREE, None),
    ("mono(clock()) + strata(g)", FREE, None),
]


@pytest.mark.parametrize("digits", [0, None])
@pytest.mark.parametrize("model", BESIDE_A_PACE, ids=lambda model: model[0])
def test_a_clock_beside_a_pace_needs_no_dividing(model, digits, monkeypatch):
    monkeypatch.setattr(tables, "_LARGEST_TABLE", 0)
    right, likelihood, prior = model
    result = prior_result(right, evolve(likelihood or Hazard(), rounding="none"), prior, 1, digits)

    def updated():
        target, parameters = target_of(result.problem), result.samples.parameters[0, 0].copy()
        functions = [Current(draws[0], 0) for draws in result.samples.functions]
        target.update(np.linspace(-3, -1, 25), parameters, functions, np.random.default_rng(1))
        return parameters

    with monkeypatch.context() as patch:
        patch.setattr(cumulative, "_integrate_spells", None)
        check_the_target(result.problem, result.samples)
        undivided = updated()
    monkeypatch.setattr(cumulative._Undivided, "of", lambda *_: None)
    check_the_target(result.problem, result.samples)
    np.testing.assert_allclose(updated(), undivided, rtol=1e-6)
    monkeypatch.setattr("monoreg.survival.target._piece_response", lambda *_: None)
    np.testing.assert_allclose(updated(), undivided, rtol=1e-6)


@pytest.mark.parametrize("most_boxes", [0, 10**5])
@pytest.mark.parametrize("digits", [0, None])
def test_one_clock_beside_a_grid_of_any_size(most_boxes, digits, monkeypatch):
    monkeypatch.setattr(tables, "_LARGEST_TABLE", 0)
    monkeypatch.setattr(grids, "_MOST_BOXES", most_boxes)
    result = prior_result(*MODELS[-1], seed=1, digits=digits)
    check_the_target(result.problem, result.samples)


def test_the_guide_expects_the_events_of_all_follow_up_at_each_age(monkeypatch):
    problem = monoreg.prepare("Surv(entry, exit, event) ~ mono(clock(age)) + x", people(1, 2000))
    expected = []
    for largest_table in (0, 10**6):
        monkeypatch.setattr(tables, "_LARGEST_TABLE", largest_table)
        target = target_of(problem)
        rows, response = target.guide, target.response
        time = target.likelihood.weights(response, np.zeros(len(response.y)))
        time = time * np.exp(rows.offset) if target.fast is None else target.statistics[1]
        position = rows.sites[0].values[0, rows.function(0).place]
        rate = 0.03 * np.exp(2 * position + 0.3 * rows.dense[0])
        expected.append(np.histogram(position, 100, (0, 1), weights=time * rate)[0])
    assert np.sum((expected[0] - expected[1]) ** 2 / expected[1]) < 0.4


@pytest.mark.parametrize("pair", [(0, 0), (0, 3), (2, 4)])
def test_cumulative_incidence(pair):
    causes = [prior_result(*MODELS[index], seed=seed) for seed, index in enumerate(pair)]
    own, other = ((cause, cause.model.design) for cause in causes)
    found = risk(*own, 0.55, 6, competing=other)
    for row in range(0, 25, 6):
        ends = np.union1d(*(split_by_hand(cause.problem, row, 0.55, 6.55) for cause in causes))
        middles = (ends[1:] + ends[:-1]) / 2
        first, second = (
            np.exp(log_hazard_by_hand(cause.problem, cause.samples, row, middles))
            for cause in causes
        )
        surviving = np.exp(-np.cumsum((first + second) * np.diff(ends), axis=1))
        ending = -np.diff(surviving, axis=1, prepend=1)
        np.testing.assert_allclose(found[:, row], (ending * first / (first + second)).sum(axis=1))


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2]], ids=lambda model: model[0])
def test_simulated_events_are_as_many_as_their_follow_up_leads_to_expect(model):
    result, which = prior_result(*model), np.full(600, 3)
    design, entry = result.model.design, result.model.response.entry
    exits, events = simulate(result, which, np.random.default_rng(1))
    assert (exits > entry).all()
    assert exits.max() == 8
    for until in (2, 8):
        expected = sum(
            hazards.cumulative_hazard(result, design, entry, exit.clip(entry, until), which[:1])
            for exit in exits
        ).sum()
        assert abs(events[exits <= until].sum() - expected) < 4 * np.sqrt(expected)
