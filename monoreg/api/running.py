"""From a problem to its fit: one run of the chains, or one for each imputed table."""

from __future__ import annotations

from collections.abc import Callable
from statistics import fmean

import numpy as np
from attrs import evolve

from monoreg.kernel.sampler import Sampler
from monoreg.model.problem import Problem
from monoreg.model.samples import RunStatistics, Samples
from monoreg.seeds import derive_seed

from .fit import Fit
from .stopping import run_to_end

NewSampler = Callable[[Problem, int], Sampler]
"""Takes a seed."""


class Run:
    """Chains that have converged or taken their draws. Under sampling weights, a pilot run first
    measures the design effect."""

    def __init__(
        self,
        problem: Problem,
        new_sampler: NewSampler,
        seed: int,
        draws: int | None,
        max_sweeps: int | None,
    ) -> None:
        self._seed, self._calibration = seed, None
        if problem.model.response.sampling_weights is not None and not problem.prior_only:
            from monoreg.designs.sandwich import PILOT_DRAWS, calibrate

            self._sampler = new_sampler(problem, derive_seed(seed, "pilot", "", 0))
            each = -(-PILOT_DRAWS // len(self._sampler.chains))
            self._calibration = calibrate(run_to_end(self._sampler, self._finish, each, max_sweeps))
            problem = self._calibration.rescaled(problem)
        self._sampler = new_sampler(problem, seed)
        self.fit = run_to_end(self._sampler, self._finish, draws, max_sweeps)

    def _finish(self, samples: Samples) -> Fit:
        sampler, problem, self._drawn = self._sampler, self._sampler.problem, samples
        if self._calibration:
            samples = self._calibration.adjusted(problem, samples)
        schedule = tuple(
            (part.name, entry.move, entry.weight)
            for part, entries in zip(problem.parts, sampler.schedule, strict=True)
            for entry in entries
        )
        return Fit(problem, samples, sampler.statistics(), self._seed, schedule)

    def extend(self, draws: int) -> None:
        """Until each chain has so many draws."""
        if missing := draws - self._drawn.shape[1]:
            chains = [
                Samples.end_to_end([self._drawn.of_chains(range(number, number + 1)), more])
                for number, more in enumerate(self._sampler.sample(missing))
            ]
            self.fit = self._finish(Samples.side_by_side(chains))


def run(
    problem: Problem, new_sampler: NewSampler, seed: int, draws: int | None, max_sweeps: int | None
) -> Fit:
    """Imputed tables are pooled with equally many draws, the chains of one after another's."""
    if not problem.model.imputed:
        return Run(problem, new_sampler, seed, draws, max_sweeps).fit
    runs = [
        Run(
            evolve(problem, model=model),
            new_sampler,
            derive_seed(seed, "table", "", table),
            draws,
            max_sweeps,
        )
        for table, model in enumerate(problem.model.imputed, start=1)
    ]
    longest = max(each.fit.samples.shape[1] for each in runs)
    for each in runs:
        each.extend(longest)
    fits, model = [each.fit for each in runs], problem.model
    if model.response.sampling_weights is not None:
        weights = np.hstack([np.asarray(fit.model.response.sampling_weights) for fit in fits])
        response = evolve(model.response, sampling_weights=weights)
        problem = evolve(problem, model=evolve(model, response=response))
    samples = Samples.side_by_side([fit.samples for fit in fits])
    return Fit(problem, samples, _pooled([fit.statistics for fit in fits]), seed, fits[0].moves)


def _pooled(runs: list[RunStatistics]) -> RunStatistics:
    acceptance = {
        part: {
            move: fmean(
                own[move] for each in runs if move in (own := each.acceptance.get(part, {}))
            )
            for move in moves
        }
        for part, moves in runs[0].acceptance.items()
    }
    return RunStatistics(
        max(each.warmup for each in runs), max(each.thinning for each in runs), acceptance
    )
