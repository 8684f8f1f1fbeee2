"""How long the chains run."""

from __future__ import annotations

import math
from collections.abc import Callable

from monoreg.kernel.sampler import Sampler
from monoreg.model.samples import Samples
from monoreg.results.diagnostics import MAX_MCSE, flat_error

from .fit import Fit

# The default cap on sweeps per chain: what this much work buys, within these bounds.
_BUDGET_NANOSECONDS, _LOWEST_CAP, _HIGHEST_CAP = 90e9, 5000, 400_000
# Draws over all chains: to begin with, the same where a draw is costly, and at the most.
_FIRST_DRAWS, _FIRST_COSTLY_DRAWS, _MOST_DRAWS = 4000, 1000, 16_000
_HOPELESS_RHAT = 1.05
# As multiples of the draws in hand: a shortfall that is near, and what to add to one.
_NEAR, _MARGIN = 5.0, 1.1


def run_to_end(
    sampler: Sampler, finish: Callable[[Samples], Fit], draws: int | None, max_sweeps: int | None
) -> Fit:
    """Warm up, then take `draws` per chain or, without them, go on until converged."""
    chains = len(sampler.chains)

    def cap() -> int:
        affordable = int(_BUDGET_NANOSECONDS / (chains * sampler.sweep_cost))
        return max_sweeps or min(max(affordable, _LOWEST_CAP), _HIGHEST_CAP)

    def first_batch(least_sweeps: int = 0) -> list[Samples]:
        in_all = _FIRST_COSTLY_DRAWS if sampler.is_costly else _FIRST_DRAWS
        count = draws or max(in_all // chains, 250)
        thinning = max(sampler.thinning, least_sweeps // count)
        sampler.thinning = max(1, min(thinning, (cap() - sampler.sweeps) // count))
        return sampler.sample(count)

    def extended(count: int) -> list[Samples]:
        return [Samples.end_to_end(pair) for pair in zip(kept, sampler.sample(count), strict=True)]

    sampler.warm_up(lambda: cap() // 8)
    kept = first_batch()
    while True:
        samples = Samples.side_by_side(kept)
        count = samples.shape[1]
        # Pr(flat) is cheap to judge, and often the last to settle. If it is near, make up for it.
        shortfall = 0.0 if draws else (flat_error(sampler.problem, samples) / MAX_MCSE) ** 2
        if 1 < shortfall < _NEAR:
            room = min((cap() - sampler.sweeps) // sampler.thinning, _MOST_DRAWS // chains - count)
            if (missing := min(math.ceil(count * (_MARGIN * shortfall - 1)), room)) > 0:
                kept = extended(missing)
                continue
        fit = finish(samples)
        if draws or fit.diagnostics.converged or sampler.sweeps + count * sampler.thinning > cap():
            return fit
        if chains * count < _MOST_DRAWS and not fit.diagnostics.rhat > _HOPELESS_RHAT:
            kept = extended(count // (1 + sampler.is_costly))
        else:
            # What was drawn becomes warm-up, for a run at least twice as long.
            spent = count * sampler.thinning
            sampler.tune(lambda: min(sampler.sweeps + spent, cap() // 2))  # noqa: B023
            kept = first_batch(2 * spent)
