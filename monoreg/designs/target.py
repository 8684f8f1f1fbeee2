"""The kernel's target for matched sets."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from monoreg.kernel.coordinates import Coordinates
from monoreg.kernel.regressors import Regressors, equal_rows
from monoreg.kernel.target import Target
from monoreg.model.problem import Problem
from monoreg.protocols import Array, FastPath

from .sets import Sets

_WORTH_POOLING = 0.5
"""Pooled rows take the slower of the two ways to a set's likelihood, so they must be far fewer."""
_ROW_COST = 4.0


class SetTarget(Target):
    """The conditional likelihood. The level of each set is free in the working likelihood."""

    def __init__(self, problem: Problem) -> None:
        model = problem.model
        sets = Sets.of(model.likelihood, model.response)
        coordinates = Coordinates(problem, len(sets.starts))
        rows = Regressors.of(problem, model.design, coordinates).take(sets.order)
        group, first = equal_rows([sets.number, *rows.keys], give_up_at=_WORTH_POOLING)
        rows, sets = rows.take(first), sets.pooled(group, first)
        sizes = np.bincount(sets.number)

        def within_sets(values: Array) -> Array:
            return values - np.repeat(sets.sums(values) / sizes, sizes, axis=-1)

        rows = evolve(rows, dense=within_sets(rows.dense), offset=within_sets(rows.offset))
        fast = FastPath(sets.statistics, sets.compiled)
        super().__init__(rows.take(slice(None)), model.likelihood, model.response, fast)
        self.sets, self._likelihood = sets.number, sets

    @property
    def cost(self) -> float:
        return _ROW_COST * len(self.rows)

    def parabolas(
        self, centre: Array, step: Array, parameters: Array, statistics: Array
    ) -> tuple[Array, Array]:
        slope, curvature = self._likelihood.derivatives(centre)
        return slope, curvature + 1e-12  # so that no set's level is left without any
