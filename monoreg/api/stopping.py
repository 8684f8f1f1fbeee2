"""How long the chains run."""

from __future__ import annotations

from collections.abc import Callable

from monoreg.kernel.sampler import Sampler
from monoreg.kernel.samples import Samples

from .fit import Fit

# The default cap on sweeps per chain: what this much work buys, within these bounds.
_BUDGET_NANOSECONDS, _LOWEST_CAP, _HIGHEST_CAP = 90e9, 5000, 400_000
# Draws over all chains: to begin with, the same where a draw is costly, and at the most.
_FIRST_DRAWS, _FIRST_COSTLY_DRAWS, _MOST_DRAWS = 4000, 1000, 16_000
_COSTLY_NANOSECONDS = 1e6
_HOPELESS_RHAT = 1.05


def run_to_end(
    sampler: Sampler, finish: Callable[[Samples], Fit], draws: int | None, max_sweeps: int | None
) -> Fit:
    """Warm up, then take `draws` per chain or, without them, go on until converged."""
    chains = len(sampler.chains)

    def cap() -> int:
        affordable = int(_BUDGET_NANOSECONDS / (chains * sampler.sweep_cost))
        return max_sweeps or min(max(affordable, _LOWEST_CAP), _HIGHEST_CAP)

    def first_batch() -> list[Samples]:
        costly = sampler.thinning * sampler.sweep_cost > _COSTLY_NANOSECONDS
        count = draws or max((_FIRST_COSTLY_DRAWS if costly else _FIRST_DRAWS) // chains, 250)
        sampler.thinning = max(1, min(sampler.thinning, (cap() - sampler.sweeps) // count))
        return sampler.sample(count)

    sampler.warm_up(lambda: cap() // 8)
    kept = first_batch()
    while True:
        fit = finish(Samples.side_by_side(kept))
        count = kept[0].shape[1]
        if draws or fit.diagnostics.converged or sampler.sweeps + count * sampler.thinning > cap():
            return fit
        if chains * count < _MOST_DRAWS and not fit.diagnostics.rhat > _HOPELESS_RHAT:
            more = sampler.sample(count)
            kept = [Samples.end_to_end(pair) for pair in zip(kept, more, strict=True)]
        else:
            # What was drawn becomes warm-up, for a run at least twice as long.
            spent = count * sampler.thinning
            sampler.tune(lambda: min(sampler.sweeps + spent, cap() // 2))  # noqa: B023
            sampler.thinning = max(sampler.thinning, 2 * spent * chains // _FIRST_DRAWS)
            kept = first_batch()
