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

_CHAINS, _MOST_WARM_UP = 2, 3000
_NEAR_DRAWS, _FAR_DRAWS, _NEAR = 400, 160, 10.0
"""Per chain and stop. An effect of fewer SDs than the last has less room for error."""
_FIRST_STEP, _LEAST_STEP, _MOST_STOPS = 2.5, 0.4, 200
"""In posterior SDs of the effect's size."""
_MOST_OVERSHOOTS = 3
"""Pulls that leave nothing along the target, yet few flat draws. A curve that may turn can escape
sideways like this, and would do so until the last stop."""
_STIFFNESS, _SOFTENED = 0.6, 3.0
"""As shares of the information. Where a variance grows to absorb the effect, information is lost
and the log likelihood turns convex. The pull must outweigh that, or the chains would jump."""
_OFTEN, _TOO_OFTEN = 0.04, 0.9
_ERROR, _ERROR_SHARE, _MOST_REPEATS = 0.08, 0.005, 12
"""Allowed in the loss and in the counted log odds: the first, or that share of the loss."""
_QUICK_BUDGET, _BUDGET = 4e9, 1000e9
"""For the walk, in rough nanoseconds."""


class _Stop(NamedTuple):
    pull: Array
    """Its push and stiffness."""
    statistics: Array
    """What those multiply in each draw that has an effect: (draws, 2)."""
    flat: Mask
    information: float


def log_odds(
    problem: Problem, axes: Mapping[int, Sequence[int]], quick: bool, seed: int
) -> Estimate | None:
    """Natural, against the terms being flat along their axes. None if the walk takes too long.

    Unless `quick`, a walk whose error is large is retraced in half steps, with more draws.
    """
    sampler = PulledSampler(problem, target_of(problem), axes, chains=_CHAINS, seed=seed)
    sampler.warm_up(lambda: _MOST_WARM_UP)
    statistics_of = sampler.aim(Samples.side_by_side(sampler.sample(_FAR_DRAWS // 2)))
    whole = {term: dict.fromkeys(own, (0.0, 1.0)) for term, own in axes.items()}

    def run(pull: Array, draws: int) -> _Stop:
        samples = Samples.side_by_side(sampler.sample(draws))
        flat = problem.is_flat(samples, whole).ravel()
        return _Stop(pull, statistics_of(samples).reshape(-1, 2)[~flat], flat, sampler.information)

    stops, step = [run(np.zeros(2), _NEAR_DRAWS)], _FIRST_STEP
    start = stops[0].statistics[:, 0]
    draws = _NEAR_DRAWS if start.mean() < _NEAR * start.std() else _FAR_DRAWS
    overshoots = 0
    for _ in range(_MOST_STOPS):
        if stops[-1].flat.mean() >= _OFTEN:
            break
        if _CHAINS * sampler.sweeps * sampler.sweep_cost > (_QUICK_BUDGET if quick else _BUDGET):
            return None
        size, sd = stops[-1].statistics[:, 0].mean(), stops[-1].statistics[:, 0].std()
        if (overshoots := overshoots + (size <= 0)) > _MOST_OVERSHOOTS:
            return None
        step = min(step, size / sd / 2)
        pull = _next_pull(stops[0], stops[-1], step)
        sampler.pull(*pull)
        stop = run(pull, draws)
        if stop.flat.mean() > _TOO_OFTEN:
            step /= 2
            continue
        # A step may grow while the effect goes where a quadratic log posterior would take it.
        made = (size - stop.statistics[:, 0].mean()) / (step * sd)
        if made < 1.6 or step <= _LEAST_STEP:
            stops.append(stop)
        miss = abs(made - 1)
        step *= 2.0 if miss < 0.12 else 1.0 if miss < 0.25 else 0.5
        step = max(step, _FIRST_STEP if stops[-1] is stop else _LEAST_STEP)
    else:
        return None
    loss, counts = _loss(stops), [stops[-1].flat]
    allowed = max(_ERROR, _ERROR_SHARE * loss.value)
    while (end := Estimate.of_odds(np.concatenate(counts))).error > allowed:
        if len(counts) > _MOST_REPEATS:
            break
        counts.append(run(stops[-1].pull, _NEAR_DRAWS).flat)
    if not quick and loss.error > 1.5 * allowed:
        draws *= min(math.ceil((loss.error / allowed) ** 2 / 2), _MOST_REPEATS)
        pulls = np.repeat([stop.pull for stop in reversed(stops)], 2, axis=0)
        stops.clear()
        for pull in (pulls[1:] + pulls[:-1]) / 2:
            sampler.pull(*pull)
            stops.insert(0, run(pull, draws))
        loss = _loss(stops)
    return Estimate(loss.value + end.value, math.hypot(loss.error, end.error))


def _next_pull(first: _Stop, last: _Stop, step: float) -> Array:
    """The pull that balances the likelihood's once the effect is `step` SDs smaller."""
    scale = first.statistics[:, 0].mean()  # that statistic is this times the share that is left
    share, sd = last.statistics[:, 0].mean() / scale, last.statistics[:, 0].std() / scale
    (push, stiffness), kept = last.pull, last.information / first.information
    curvature = 1 / (scale * sd**2) - stiffness
    stiffer = max(kept * (_STIFFNESS + _SOFTENED * max(1 - kept, 0.0)), 0.6 * stiffness)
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
