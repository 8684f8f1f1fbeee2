"""`BasisPrior`."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from attrs import field, frozen

from monoreg import settings
from monoreg.errors import InputError
from monoreg.protocols import (
    Array,
    Domain,
    Draws,
    FunctionPrior,
    Mask,
    Move,
    Program,
    Ranges,
    Rng,
    stored,
)

from . import layout
from .table import Table, tabulate


@frozen(kw_only=True)
class BasisPrior(FunctionPrior):
    """A sum of some of a fixed set of monotone functions of one axis. A subclass gives `basis`.

    Unless the sum is flat, the number k of functions in it is uniform, and all sets of k are
    equally likely. Their heights are exponential with the rate k * lambda, so that the whole rise
    is about 1 / lambda however many share it. The posterior holds k as `functions`, and 1 / lambda
    as `height_scale`.

    There can be K <= 200 functions, which are tabulated to about 1e-5. A range on which m of them
    rise is flat with the probability `prob_null + (1 - prob_null) (K - m) / (K (m + 1))`.

    Args:
        prob_null: The prior probability of a flat function.
        height: The (shape, rate) of the gamma prior on lambda. Bayes factors depend on this.
    """

    prob_null: float = field(default=0.5, validator=settings.probability)
    height: tuple[float, float] = field(
        default=(3.0, 2.0), converter=settings.as_tuple, validator=settings.shape_and_rate
    )

    @abstractmethod
    def basis(self, x: Array) -> Array:
        """Shape (len(x), functions), for x in [0, 1]. No function may fall. Their scales and
        levels do not matter."""

    @cached_property
    def _table(self) -> Table:
        return tabulate(self.basis, f"{type(self).__name__}.basis")

    @property
    def _count(self) -> int:
        return self._table.values.shape[1]

    def resolve(self, domain: Domain) -> Self:
        if domain.monotone != (True,):
            raise InputError(
                f"The prior {type(self).__name__} takes one monotone axis. Give each axis a term "
                "of its own, or leave this term at its default prior."
            )
        self.program(domain)  # refuses a faulty basis
        return self

    def sample(self, domain: Domain, rng: Rng) -> Array:
        draw = np.zeros(1 + self._count)
        draw[0] = max(rng.gamma(self.height[0], 1 / self.height[1]), 1e-100)
        if rng.random() >= self.prob_null:
            used = 1 + int(rng.random() * self._count)
            draw[1 : 1 + used] = rng.exponential(1 / (used * draw[0]), used)
            rng.shuffle(draw[1:])
        return draw

    def program(self, domain: Domain) -> Program:
        count = self._count
        chances = [(1 - self.prob_null) / count / math.comb(count, k) for k in range(1, count + 1)]
        return Program(
            evaluate=layout.evaluate,
            capacity=1 + count,
            settings=layout.pack(self.height, np.log([self.prob_null, *chances]), self._table),
            begin=layout.begin,
            scratch=partial(layout.scratch_length, count),
            coarsen=True,
        )

    def default_moves(self, domain: Domain) -> Sequence[tuple[str | Move, float]]:
        from .moves import BasisHeight, BasisScale, BasisShare, BasisSwitch

        return [
            (BasisHeight(), 0.6),
            *[(BasisShare(), 0.4)] * (self._count > 1),
            (BasisSwitch(), 0.25),
            (BasisScale(), 1.0),
        ]

    def _heights(self, draws: Draws) -> Array:
        return draws.split(1 + self._count, 1)[0][:, 1:]

    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        rising = self._table.rises(*ranges.get(0, (0.0, 0.0)))
        return np.asarray((self._heights(draws)[:, rising] == 0).all(axis=1))

    def prob_flat(self, domain: Domain, ranges: Ranges) -> float:
        """Were k uniform from 0, then m given functions would be unused once in m + 1 times."""
        rising, count = int(self._table.rises(*ranges.get(0, (0.0, 0.0))).sum()), self._count
        return self.prob_null + (1 - self.prob_null) * (count - rising) / (count * (rising + 1))

    def hyperparameters(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        return {
            "functions": np.count_nonzero(self._heights(draws), axis=1),
            "height_scale": 1 / draws.values[draws.offsets[:-1]],
        }

    def restore(self, domain: Domain, arrays: stored.Arrays, version: int) -> Draws:
        draws = super().restore(domain, arrays, version)
        stored.require(draws.lengths == 1 + self._count, "a draw does not match the basis")
        stored.require(draws.values >= 0, "a height is negative")
        stored.require(draws.values[draws.offsets[:-1]] > 0, "the heights' rate is 0")
        return draws
