"""How long the chains run."""

from __future__ import annotations

import math
from collections.abc import Callable

from monoreg.kernel import tuning
from monoreg.kernel.sampler import Sampler
from monoreg.model.samples import Samples
from monoreg.results.diagnostics import MAX_MCSE, flat_error

from .fit import Fit


def run_to_end(
    sampler: Sampler, finish: Callable[[Samples], Fit], draws: int | None, max_sweeps: int | None
) -> Fit:
    """Warm up, then take `draws` per chain or, without them, go on until converged."""
    chains = len(sampler.chains)
    effects = 1 + sum(term.size for term in sampler.problem.model.gaussian_terms)
    most_draws = min(tuning.MOST_DRAWS, tuning.MOST_KEPT_EFFECTS // effects)

    def cap() -> int:
        affordable = int(tuning.BUDGET / (chains * sampler.sweep_cost))
        return max_sweeps or min(max(affordable, tuning.LOWEST_CAP), tuning.HIGHEST_CAP)

    def first_batch(least_sweeps: int = 0) -> list[Samples]:
        in_all = tuning.FIRST_COSTLY_DRAWS if sampler.is_costly else tuning.FIRST_DRAWS
        count = draws or max(min(in_all, most_draws) // chains, 250)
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
        if 1 < shortfall < tuning.NEAR:
            room = min((cap() - sampler.sweeps) // sampler.thinning, most_draws // chains - count)
            if (missing := min(math.ceil(count * (tuning.MARGIN * shortfall - 1)), room)) > 0:
                kept = extended(missing)
                continue
        fit = finish(samples)
        if draws or fit.diagnostics.converged or sampler.sweeps + count * sampler.thinning > cap():
            return fit
        if chains * count < most_draws and not fit.diagnostics.rhat > tuning.HOPELESS_RHAT:
            kept = extended(count // (1 + sampler.is_costly))
        else:
            # What was drawn becomes warm-up, for a run at least twice as long.
            spent = count * sampler.thinning
            sampler.tune(lambda: min(sampler.sweeps + spent, cap() // 2))  # noqa: B023
            kept = first_batch(2 * spent)
