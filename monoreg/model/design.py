"""The right side of a formula, evaluated on some rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np
from attrs import evolve, field, frozen

from monoreg.protocols import Array, Indices, Mask, Slots

Groups = Literal["known", "any", "none"]


@frozen(eq=False)
class Membership:
    """Which of the functions of one `mono()` acts on each row."""

    levels: Indices
    """Each row's level of `by`, or 0 without one. It is -1 where `times` is 0."""

    def rows(self, level: int) -> Indices:
        order, ordered = self._sorted
        return order[ordered.searchsorted(level) : ordered.searchsorted(level, "right")]

    @cached_property
    def present(self) -> frozenset[int]:
        """The levels that have rows."""
        return frozenset((np.flatnonzero(np.bincount(self.levels + 1)) - 1).tolist())

    @cached_property
    def _sorted(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.levels, kind="stable")
        return order, self.levels[order]


@frozen(eq=False)
class Placement:
    """Where some rows lie in one term.

    The levels of `by` share their arrays. `rows` and `own_positions` cost only as much as the
    level has rows, while `active` and `positions` are built anew for all rows.
    """

    _positions: Array
    """Shape (axes, rows). Only those of the active rows count."""
    membership: Membership
    level: int
    origins: dict[int, Array]
    """For each clock axis, by number, each row's raw value at t = 0."""
    times: Array | None = None
    """What the function is multiplied by in each row. None stands for 1."""

    @property
    def rows(self) -> Indices:
        """The active ones, in order."""
        return self.membership.rows(self.level)

    @property
    def own_positions(self) -> Array:
        """Shape (axes, active rows). Clock axes lie at 0."""
        return self._positions.take(self.rows, axis=1)

    @property
    def active(self) -> Mask:
        """False for rows of another `by` level, and where `times` is 0."""
        return self.membership.levels == self.level

    @property
    def positions(self) -> Array:
        """Shape (axes, rows). Rows that are not active lie at 0, and so do clock axes."""
        return self._positions if (active := self.active).all() else self._positions * active

    @property
    def positions_in_any_level(self) -> Array:
        """Shape (axes, rows): each row in its own level of `by`."""
        return self._positions * (self.membership.levels >= 0)

    def take(self, rows: slice | Indices) -> Placement:
        return Placement(
            _columns(self._positions, rows),
            Membership(self.membership.levels[rows]),
            self.level,
            {axis: origin[rows] for axis, origin in self.origins.items()},
            None if self.times is None else self.times[rows],
        )

    @staticmethod
    def take_each(placements: Sequence[Placement], rows: slice | Indices) -> Iterator[Placement]:
        """Those that share their arrays still do afterwards. Beyond the first of them, the levels
        that are left with no rows share one placement."""
        for _, run in groupby(placements, lambda each: (each.membership, id(each._positions))):
            first, *others = run
            yield (taken := first.take(rows))
            present, idle = taken.membership.present if others else (), None
            for each in others:
                if each.level in present:
                    yield evolve(taken, level=each.level)
                else:
                    yield (idle := idle or evolve(taken, level=each.level))


@frozen(eq=False)
class Design:
    placements: tuple[Placement, ...]
    """One per term."""
    covariates: Array
    """Shape (coefficients, rows), standardised. The intercept is not among them."""
    offset: Array
    effects: tuple[Slots, ...] = ()
    """One per Gaussian term. They add nothing to the rows of an unseen group."""
    unseen: Mapping[int, Slots] = field(factory=dict)
    """By the number of a Gaussian term that has rows of unseen groups: the design of those groups'
    own effects, which count from 0. Its multipliers are 0 in the other rows."""
    strata: Indices | None = None
    """For `Surv`, the stratum whose baseline each row has."""

    def take(self, rows: slice | Indices) -> Design:
        return Design(
            tuple(Placement.take_each(self.placements, rows)),
            _columns(self.covariates, rows),
            self.offset[rows],
            tuple(slots.take(rows) for slots in self.effects),
            {number: slots.take(rows) for number, slots in self.unseen.items()},
            None if self.strata is None else self.strata[rows],
        )


def _columns(matrix: Array, rows: slice | Indices) -> Array:
    return matrix[:, rows].copy() if isinstance(rows, slice) else matrix.take(rows, axis=1)
