"""A posterior and how it was obtained."""

from __future__ import annotations

import inspect
import math
import warnings
from functools import cached_property
from typing import Self

from attrs import evolve, frozen

from monoreg.errors import ConvergenceWarning
from monoreg.model import Model
from monoreg.model.problem import Problem
from monoreg.model.samples import RunStatistics, Samples

from .diagnostics import Diagnostics, diagnose, worst_of


@frozen(eq=False, repr=False)
class Result:
    problem: Problem
    samples: Samples
    statistics: RunStatistics
    seed: int
    """It repeats the fit, also where none was given."""
    moves: tuple[tuple[str, object, float], ...]
    """The schedule, as (part's name, move, weight)."""

    @property
    def model(self) -> Model:
        """The rows, terms and likelihood that were fitted."""
        return self.problem.model

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Whether the chains have converged."""
        tables = [each.diagnostics for each in self.imputed]
        found = worst_of(tables) if tables else diagnose(self.problem, self.samples)
        run = self.statistics
        return evolve(found, sweeps=run.warmup + run.thinning * self.samples.shape[1])

    @cached_property
    def imputed(self) -> tuple[Self, ...]:
        """The fit to each imputed table. Their chains follow one another in the pooled fit, whose
        rows are those of all tables, labelled (imputation, row).
        """
        each = self.samples.shape[0] // max(len(self.model.imputed), 1)
        return tuple(
            evolve(self.on(model), samples=self.samples.of_chains(range(n * each, (n + 1) * each)))
            for n, model in enumerate(self.model.imputed)
        )

    def on(self, model: Model) -> Self:
        """The same draws, for other rows of the same model."""
        return evolve(self, problem=evolve(self.problem, model=model))

    def warn_unless_converged(self) -> None:
        """Issue a `ConvergenceWarning`, at the user's own line, if the chains fail a criterion."""
        if self.diagnostics.converged:
            return
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__name__", "").startswith("monoreg."):
            frame, level = frame.f_back, level + 1
        warnings.warn(self.diagnostics.warning, ConvergenceWarning, stacklevel=level)

    def thinned(self, draws: int) -> Self:
        """The same fit with about `draws` evenly spaced draws in all, if it has more."""
        step = math.prod(self.samples.shape) // draws
        return self if step <= 1 else evolve(self, samples=self.samples.every(step))
