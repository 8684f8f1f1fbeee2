"""A posterior and how it was obtained."""

from __future__ import annotations

from functools import cached_property

from attrs import frozen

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
