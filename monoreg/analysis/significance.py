"""How often data without an effect would give as much evidence for one.

The statistic is the Bayes factor of the score at no effect, averaged over steps, a line and shapes
from the prior, each at a size that the data could just detect. Its null distribution is simulated
from the score's variance and skewness, which needs no refitting.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from monoreg.model.predictor import anchored_values
from monoreg.protocols import Array, Ranges
from monoreg.protocols.link import link_of
from monoreg.results.result import Result

from .evidence import prior_draws
from .reruns import NullScore, reruns_of

LEAST_P_VALUE = 1e-5
_SHAPES, _STEPS, _SIZE = 400, 24, 2.5
"""Prior draws; steps, closest at the middle rank; and a shape's size in standard errors."""
_SHARES = 0.3, 0.1, 0.6
"""Of the prior's shapes, a line and the steps. The first alone find a step less often than a test
for a line does."""
_BATCH, _ENOUGH = 10_000, 400
"""Simulation stops at the batch in which so many have given as much evidence."""


def p_value(result: Result, ranges: Mapping[int, Ranges]) -> float:
    """That terms are flat along whole axes. Several are combined by Bonferroni's rule."""
    if result.imputed:
        return _pooled([p_value(each, ranges) for each in result.imputed])
    if result.problem.prior_only or not (reruns := reruns_of(result)):
        return math.nan
    scores = reruns.null_scores(ranges)
    least = min(tail(result, term, list(ranges[term]), scores[term]).item() for term in ranges)
    return min(least * len(ranges), 1.0)


def tail(result: Result, term: int, axes: list[int], null: NullScore) -> Array:
    """The p-value of a score, or of each of several with the same information."""
    used = null.weight > 1e-9 * null.weight.max()
    scale = np.sqrt(null.weight[used])
    sizes, vectors = np.linalg.eigh(null.information[np.ix_(used, used)] / np.outer(scale, scale))
    root = (vectors * np.sqrt(sizes.clip(min=0))) @ vectors.T
    shapes, shares = _shapes(result, term, axes, null)
    shapes = shapes[:, used]
    directions = (shapes * scale) @ root
    errors = np.linalg.norm(directions, axis=1)
    seen = errors > 1e-5 * np.linalg.norm(shapes * scale, axis=1)
    if not seen.any():
        return np.ones(null.score.shape[:-1])
    directions = (directions[seen] / errors[seen, None]).T.astype(np.float32)

    def evidence(z: Array) -> Array:
        return np.exp(_SIZE * z.clip(max=30)) @ shares[seen].astype(z.dtype)

    observed = evidence(null.score[..., used] @ shapes[seen].T / errors[seen])
    # Each point's score is a gamma variable with its skewness, in standard units.
    halved = _jump(result, term) / scale / 2
    halved = np.copysign(np.abs(halved).clip(1e-3, 30), halved)
    rng, reached, tried = np.random.default_rng(result.seed), np.zeros(observed.shape), 0
    while reached.min() < _ENOUGH and tried * LEAST_P_VALUE < 1:
        scores = halved * rng.standard_gamma(halved**-2, (_BATCH, len(scale))) - 1 / halved
        simulated = np.sort(evidence(scores.astype(np.float32) @ directions))
        reached += _BATCH - simulated.searchsorted(observed)
        tried += _BATCH
    return np.minimum((reached + 1) / tried, 1.0)


def _shapes(result: Result, term: int, axes: list[int], null: NullScore) -> tuple[Array, Array]:
    """At the points, with any other axes midway, and the weight of each."""
    problem, domain = result.problem, result.model.terms[term].domain
    positions = np.full_like(null.points.values, 0.5)
    positions[axes] = null.points.values[axes]
    draws = prior_draws(problem, term, _SHAPES)
    drawn = anchored_values(problem.programs[term], draws, domain.points(positions))
    drawn = drawn[drawn.any(axis=1)]
    lines, ranks = positions[axes], null.points.ranks[axes]
    places = np.arccos(1 - (2 * np.arange(_STEPS) + 1) / _STEPS) / np.pi
    steps = 1.0 * np.vstack([*(ranks > places[:, None, None])])
    if not all(domain.monotone[axis] for axis in axes):
        lines, steps = np.vstack([lines, -lines]), np.vstack([steps, -steps])
    groups = drawn, lines, steps
    pairs = zip(groups, _SHARES, strict=True)
    shares = [np.full(len(shapes), share / max(len(shapes), 1)) for shapes, share in pairs]
    return np.vstack(groups), np.concatenate(shares)


def _jump(result: Result, term: int) -> float:
    """A score's third cumulant over its variance: 1 for a count, whose events come one by one."""
    model = result.model
    response, likelihood = model.response, model.likelihood
    if likelihood.effect.is_probability and not likelihood.categories:
        trials = 1 if response.trials is None else response.trials
        jump = 1 - 2 * (response.repeats * response.y).sum() / (response.repeats * trials).sum()
    else:
        jump = float(link_of(likelihood) == "log")
    if (times := model.design.placements[term].times) is not None:
        jump *= (times**3).sum() / (times**2).sum()
    return float(jump * result.problem.unit)


def _pooled(values: Sequence[float]) -> float:
    """Rubin's rules on normal scores (Licht, "New methods for generating significance levels from
    multiply-imputed data")."""
    from scipy.special import ndtri, stdtr

    scores = ndtri(np.clip(values, LEAST_P_VALUE, 1 - LEAST_P_VALUE))
    between = max((1 + 1 / len(scores)) * scores.var(ddof=1), 1e-9)
    freedom = (len(scores) - 1) * (1 + 1 / between) ** 2
    return max(float(stdtr(freedom, scores.mean() / math.sqrt(1 + between))), LEAST_P_VALUE)
