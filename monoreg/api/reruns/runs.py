"""Runs like a fit's own, on its problem or a variant. Nothing that a saved fit lacks goes in."""

from __future__ import annotations

import math

from attrs import frozen

from monoreg.kernel.sampler import Sampler
from monoreg.model.problem import Problem
from monoreg.results.result import Result
from monoreg.seeds import derive_seed

from ..fit import Fit
from ..running import run
from ..targets import target_of

_FEWEST_PER_CHAIN = 250
_MOST_SLOWING, _FEWEST_SWEEPS = 3, 2000
"""The parts of a cut surface can trade the other axes' effects so slowly that thinning would grow
without end, though the stretch's own flatness mixes. Its Monte Carlo error shows if it does not."""


@frozen
class Runner:
    seed: int
    chains: int
    """For each imputed table."""
    fitted_draws: int
    thinning: int

    @classmethod
    def of(cls, result: Result) -> Runner:
        (chains, draws), tables = result.samples.shape, max(len(result.model.imputed), 1)
        fitted = chains * max(draws, _FEWEST_PER_CHAIN)
        return cls(result.seed, chains // tables, fitted, int(result.statistics.thinning))

    def seed_for(self, purpose: object) -> int:
        return derive_seed(self.seed, "rerun", repr(purpose), 0)

    def fit(self, problem: Problem, draws: int, seed: int) -> Fit:
        """With about so many draws in all."""

        def new_sampler(problem: Problem, seed: int) -> Sampler:
            return Sampler(problem, target_of(problem), chains=self.chains, seed=seed)

        each = math.ceil(draws / self.chains / max(len(problem.model.imputed), 1))
        most_sweeps = max(_MOST_SLOWING * self.thinning * each, _FEWEST_SWEEPS)
        return run(problem, new_sampler, seed, each, most_sweeps)
