"""How long the chains run."""

from __future__ import annotations

import math
from collections.abc import Callable

from monoreg.kernel import tuning
from monoreg.kernel.sampler import Sampler
from monoreg.model import Model
from monoreg.model.samples import Samples
from monoreg.results.diagnostics import MAX_MCSE, flat_error

from .fit import Fit

_FEWEST_DRAWS = 250
"""Per chain."""
_FOR_ANY_ODDS = 6000
"""Over all chains: half as many, if independent, give any Pr(flat) the precision that it needs."""


def _most_draws(model: Model) -> int:
    """Over all chains."""
    for_functions = max(tuning.MOST_KEPT_FUNCTIONS // (1 + len(model.terms)), _FOR_ANY_ODDS)
    effects = 1 + sum(term.size for term in model.gaussian_terms)
    return min(tuning.MOST_DRAWS, for_functions, tuning.MOST_KEPT_EFFECTS // effects)


def run_to_end(
    sampler: Sampler, finish: Callable[[Samples], Fit], draws: int | None, max_sweeps: int | None
) -> Fit:
    """Warm up, then take `draws` per chain or, without them, go on until converged."""
    chains, most_draws = len(sampler.chains), _most_draws(sampler.problem.model)

    def cap() -> int:
        affordable = int(tuning.BUDGET / (chains * sampler.sweep_cost))
        return max_sweeps or min(max(affordable, tuning.LOWEST_CAP), tuning.HIGHEST_CAP)

    def room() -> int:
        return cap() - sampler.sweeps

    def first_batch(least_sweeps: int = 0) -> list[Samples]:
        in_all = tuning.FIRST_COSTLY_DRAWS if sampler.is_costly else tuning.FIRST_DRAWS
        count = draws or max(min(in_all, most_draws) // chains, _FEWEST_DRAWS)
        thinning = max(sampler.thinning, least_sweeps // count)
        sampler.thinning = max(1, min(thinning, room() // count))
        return sampler.sample(count)

    def lengthened(share: float) -> list[Samples]:
        """By a share of its length, within the cap. A run that would outgrow memory is thinned."""
        chain_by_chain, count = kept, kept[0].shape[1]
        while count * (1 + share) > max(most_draws / chains, 2 * _FEWEST_DRAWS):
            chain_by_chain, count = [each.every(2) for each in chain_by_chain], -(-count // 2)
            sampler.thinning *= 2
        more = max(min(math.ceil(count * share), room() // sampler.thinning), 1)
        pairs = zip(chain_by_chain, sampler.sample(more), strict=True)
        return [Samples.end_to_end(pair) for pair in pairs]

    sampler.warm_up(lambda: cap() // 8)
    kept = first_batch()
    while True:
        samples = Samples.side_by_side(kept)
        spent = samples.shape[1] * sampler.thinning
        # Pr(flat) is cheap to judge, and often the last to settle. If it is near, make up for it.
        shortfall = 0.0 if draws else (flat_error(sampler.problem, samples) / MAX_MCSE) ** 2
        if 1 < shortfall < tuning.NEAR and room() > spent / 10:
            kept = lengthened(tuning.MARGIN * shortfall - 1)
            continue
        fit = finish(samples)
        if draws or fit.diagnostics.converged or room() < spent / 2:
            return fit
        if not fit.diagnostics.rhat > tuning.HOPELESS_RHAT or room() < spent:
            kept = lengthened(0.5 if sampler.is_costly else 1.0)
        else:
            # What was drawn becomes warm-up, for a run at least twice as long.
            sampler.tune(lambda: min(sampler.sweeps + spent, cap() // 2))  # noqa: B023
            kept = first_batch(2 * spent)
