import numpy as np
import pytest
from monoreg_pointprocess import PointProcess

import monoreg
from monoreg.protocols import Domain
from monoreg.testing import check_move, check_prior

PRIOR = PointProcess(prob_null=0.2, shape=1.5, mean_mark=0.7)


def test_conforms():
    check_prior("pointprocess", replicates=3000)


@pytest.mark.parametrize("move", ["point_birth_death", "point_shift", "point_marks"])
def test_each_move_conforms(move):
    check_move(move, prior=PRIOR, terms=["mono(x1, x2)"], replicates=3000)


def test_the_closed_form_gives_prob_null_at_the_top_corner():
    assert PRIOR.cdf([1, 1, 1], 0) == pytest.approx(0.2)


def test_independent_draws_follow_the_closed_form():
    ends, rng, count = (np.array([0.0, 1.0]),) * 3, np.random.default_rng(1), 20_000
    domain = Domain(("a", "b", "c"), (True,) * 3, (False,) * 3, ends, ends)
    positions = np.array([[0.3, 0.0, 0.0], [0.2, 0.9, 0.5], [1.0, 1.0, 0.1]])
    program, points = PRIOR.program(domain), domain.points(positions.T)
    values = np.empty((count, len(positions)))
    for row in values:
        program.evaluate(PRIOR.sample(domain, rng), program.settings, points, row)
    for level in (0.0, 0.4, 1.5):
        expected = np.array([PRIOR.cdf(position, level) for position in positions])
        error = np.sqrt(expected * (1 - expected) / count)
        assert (abs((values <= level).mean(axis=0) - expected) < 4.5 * error).all()


def test_the_moves_follow_the_closed_form():
    table = {"y": [0, 1, 0], "a": [0, 0.5, 1], "b": [1, 0, 0.5]}
    fit = monoreg.fit(
        "y ~ mono(a, b)", table, prior=PRIOR, prior_only=True, chains=32, draws=1000, seed=1
    )
    link = fit.predict({"a": [0, 0.7], "b": [0, 0.4]}, scale="link").values
    for level in (1e-9, 0.4, 1.5):
        by_chain = (link[..., 1] - link[..., 0] <= level).mean(axis=1)
        error = by_chain.std(ddof=1) / np.sqrt(len(by_chain))
        assert abs(by_chain.mean() - PRIOR.cdf([0.7, 0.4], level)) < 4.5 * error < 0.05


def test_serves_a_clock():
    rng = np.random.default_rng(3)
    early, late = rng.exponential(1 / 0.2, 800), 1 + rng.exponential(1 / 0.8, 800)
    time = np.where(early < 1, early, late)
    table = {"time": np.minimum(time, 2.5), "event": time < 2.5}
    fit = monoreg.fit(
        "Surv(time, event) ~ mono(clock())", table, prior="pointprocess", draws=200, seed=1
    )
    ratio = fit.contrast("time", at=[1.7], reference=0.5)
    assert float(ratio.median()) == pytest.approx(4, rel=0.25)


def test_refuses_a_free_axis_and_too_many_points():
    with pytest.raises(monoreg.InputError, match="all monotone"):
        monoreg.fit("y ~ mono(free(x))", {"y": [0, 1, 0], "x": [1, 2, 3]}, prior="pointprocess")
    with pytest.raises(monoreg.InputError, match="more than 10,000 points"):
        PointProcess(prob_null=1e-6)
