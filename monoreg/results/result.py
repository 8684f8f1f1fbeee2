"""A posterior and how it was obtained."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np
from attrs import evolve, frozen

from monoreg.kernel.problem import Problem
from monoreg.kernel.samples import RunStatistics, Samples
from monoreg.model import Model

from .diagnostics import Diagnostics, diagnose


@frozen(eq=False, repr=False)
class Result:
    problem: Problem
    samples: Samples
    statistics: RunStatistics
    seed: int
    moves: tuple[tuple[str, object, float], ...]
    """The schedule, as (part's name, move, weight)."""

    @property
    def model(self) -> Model:
        return self.problem.model

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.problem, self.samples)

    def thinned(self, draws: int) -> Self:
        """The same fit with about `draws` evenly spaced draws in all, if it has more."""
        samples, (chains, kept) = self.samples, self.samples.shape
        if (step := chains * kept // draws) <= 1:
            return self
        which = np.arange(chains * kept).reshape(chains, kept)[:, ::step].ravel()
        fewer = Samples(
            samples.coefficients[:, ::step].copy(),
            samples.parameters[:, ::step].copy(),
            tuple(function.take(which) for function in samples.functions),
        )
        return evolve(self, samples=fewer)
