"""The posterior odds of an effect, where they are too long to find by counting draws.

The chains are pulled step by step towards no effect, until they often have none. The pull leaves
the weight of that hypothesis alone, so the odds are those counted there, times what the other
draws have lost on the way. Path sampling gives that loss (Gelman and Meng, "Simulating normalizing
constants: from importance sampling to bridge sampling to path sampling"), by the trapezoid rule
with its correction for curvature (Friel, Hurn and Wyse, "Improving power posterior estimation of
statistical evidence").
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from monoreg.analysis.reruns import Estimate
from monoreg.kernel.pulled import PulledSampler
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, Mask

from ..targets import target_of

_CHAINS, _MOST_WARM_UP, _BURN_IN = 2, 3000, 10
_NEAR_DRAWS, _FAR_DRAWS, _NEAR = 400, 160, 10.0
"""Per chain and stop. An effect of fewer SDs than the last has less room for error."""
_LEAST_STEP, _MOST_STOPS = 2.5, 200
"""In posterior SDs of the effect's size."""
_STIFFNESS = 0.3
"""Beside the likelihood's curvature. A pure push would jump where that turns negative."""
_OFTEN, _TOO_OFTEN = 0.04, 0.9
_END_ERROR, _END_SHARE, _MOST_END_RUNS = 0.07, 0.004, 12
"""The error allowed in the counted log odds, or if larger, as a share of the loss."""


class _Stop(NamedTuple):
    pull: Array
    """Its push and stiffness."""
    statistics: Array
    """What those multiply in each draw that has an effect: (draws, 2)."""
    flat: Mask


def log_odds(problem: Problem, axes: Mapping[int, Sequence[int]], seed: int) -> Estimate | None:
    """Natural, against the terms being flat along their axes. None if the walk never ends."""
    sampler = PulledSampler(problem, target_of(problem), chains=_CHAINS, seed=seed)
    sampler.warm_up(lambda: _MOST_WARM_UP)
    statistics_of = sampler.aim(axes, Samples.side_by_side(sampler.sample(_FAR_DRAWS // 2)))

    def run(pull: Array, draws: int) -> _Stop:
        samples = Samples.side_by_side(sampler.sample(draws))
        flat = np.ones(math.prod(samples.shape), bool)
        for term, own in axes.items():
            domain, whole = problem.model.terms[term].domain, dict.fromkeys(own, (0.0, 1.0))
            flat &= problem.priors[term].is_flat(domain, samples.functions[term], whole)
        return _Stop(pull, statistics_of(samples).reshape(-1, 2)[~flat], flat)

    stops, step = [run(np.zeros(2), _NEAR_DRAWS)], _LEAST_STEP
    start = stops[0].statistics[:, 0]
    scale = start.mean()  # the first statistic is this times the share of the effect that is left
    draws = _NEAR_DRAWS if scale < _NEAR * start.std() else _FAR_DRAWS
    for _ in range(_MOST_STOPS):
        if stops[-1].flat.mean() >= _OFTEN:
            break
        size, sd = stops[-1].statistics[:, 0].mean(), stops[-1].statistics[:, 0].std()
        step = min(step, size / sd / 2)
        pull = _next_pull(stops[-1].pull, size / scale, sd / scale, step, scale)
        sampler.pull(*pull)
        sampler.sample(_BURN_IN)
        stop = run(pull, draws)
        if stop.flat.mean() > _TOO_OFTEN:
            step /= 2
            continue
        # A step may grow while the effect goes where a quadratic log posterior would take it.
        miss = abs((size - stop.statistics[:, 0].mean()) / (step * sd) - 1)
        if miss < 0.5 or step <= _LEAST_STEP:
            stops.append(stop)
        step = max(_LEAST_STEP, step * (2.0 if miss < 0.12 else 1.0 if miss < 0.25 else 0.5))
    else:
        return None
    loss, counts = _loss(stops), [stops[-1].flat]
    allowed = max(_END_ERROR, _END_SHARE * loss.value)
    while (end := Estimate.of_odds(np.concatenate(counts))).error > allowed:
        if len(counts) > _MOST_END_RUNS:
            break
        counts.append(run(stops[-1].pull, _NEAR_DRAWS).flat)
    return Estimate(loss.value + end.value, math.hypot(loss.error, end.error))


def _next_pull(pull: Array, share: float, sd: float, step: float, scale: float) -> Array:
    """The pull that balances the likelihood's once the effect's `share` is `step` SDs lower."""
    push, stiffness = pull
    curvature = 1 / (scale * sd**2) - stiffness
    stiffer = max(_STIFFNESS * curvature, -3 * curvature, 0.6 * stiffness)
    goal = share - step * sd
    return np.array([push + stiffer * goal - stiffness * share - curvature * step * sd, stiffer])


def _loss(stops: list[_Stop]) -> Estimate:
    """The log weight that draws with an effect lose from the first stop to the last."""
    shares = [np.zeros(len(stop.statistics)) for stop in stops]
    for number, (before, after) in enumerate(pairwise(stops)):
        for own, stop, sign in ((shares[number], before, 1), (shares[number + 1], after, -1)):
            change = stop.statistics @ (after.pull - before.pull)
            own -= change / 2 + sign * (change - change.mean()) ** 2 / 12
    parts = [Estimate.of_mean(own) for own in shares]
    return Estimate(sum(each.value for each in parts), math.hypot(*(each.error for each in parts)))
