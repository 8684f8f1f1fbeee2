"""A design as the kernel reads it: dense columns, and slots that look values up for each row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from numpy.typing import NDArray

from monoreg.model import Design
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Domain, Indices, Points

from .coordinates import Coordinates
from .sparse import Csr, Places


class Slot(NamedTuple):
    """Adds factor * multiplier * values[place] to the rows. None stands for a multiplier of 1."""

    place: Places
    multiplier: Array | None = None
    factor: float = 1.0

    def take(self, rows: slice | Indices) -> Slot:
        multiplier = None if self.multiplier is None else self.multiplier[rows]
        return Slot(self.place[rows], multiplier, self.factor)

    def weighted(self, values: Any) -> Any:
        return values if self.multiplier is None else values * self.multiplier


@frozen(eq=False)
class Regressors:
    """The predictor is linear in the *values*: the coordinates, then each function at its sites."""

    coordinates: Coordinates
    dense: Array
    linear: tuple[Slot, ...]
    """Into the coordinates."""
    sites: tuple[Points, ...]
    """Per function, the distinct points of the rows. The first is the origin, where it is 0."""
    shaped: tuple[Slot, ...]
    """Into the functions' values. Neighbours on separate rows, as under `by=`, share one."""
    slot_numbers: tuple[int, ...]
    """Per function, its place in `shaped`."""
    offset: Array

    @classmethod
    def of(cls, problem: Problem, design: Design, coordinates: Coordinates) -> Regressors:
        sites, numbers, shaped = [], [], list[Slot]()
        start, taken = coordinates.size, np.zeros(len(design.offset), bool)
        for term, placement in zip(problem.model.terms, design.placements, strict=True):
            (points, site_of), rows = _sites(term.domain, placement.own_positions), placement.rows
            if not shaped or taken[rows].any() or not _same(shaped[-1].multiplier, placement.times):
                origins = np.full(len(taken), start, np.uint32)
                shaped.append(Slot(origins, placement.times, float(problem.unit)))
                taken[:] = False
            shaped[-1].place[rows], taken[rows] = start + site_of, True
            sites.append(points)
            numbers.append(len(shaped) - 1)
            start += points.values.shape[1]
        linear = tuple(
            Slot(place, None if (multiplier == 1).all() else multiplier)
            for slots in coordinates.slots(design)
            for place, multiplier in zip(*slots, strict=True)
        )
        dense = coordinates.dense(design)
        return cls(
            coordinates, dense, linear, tuple(sites), tuple(shaped), tuple(numbers), design.offset
        )

    def __len__(self) -> int:
        return len(self.offset)

    def take(self, rows: slice | Indices) -> Regressors:
        """Contiguous and writable, as compiled code needs them."""
        return evolve(
            self,
            dense=np.require(self.dense[:, rows], requirements=["C", "W"]),
            linear=tuple(slot.take(rows) for slot in self.linear),
            shaped=tuple(slot.take(rows) for slot in self.shaped),
            offset=np.require(self.offset[rows], requirements=["C", "W"]),
        )

    @property
    def keys(self) -> list[NDArray[Any]]:
        """Rows that agree in these have one predictor."""
        parts = (part for slot in self.slots for part in slot[:2])
        return [*self.dense, *(part for part in parts if part is not None), self.offset]

    @cached_property
    def edges(self) -> Indices:
        """Where each function begins among the values, and where the last one ends."""
        return np.cumsum([self.coordinates.size, *(each.values.shape[1] for each in self.sites)])

    @property
    def slots(self) -> list[Slot]:
        return [*self.linear, *self.shaped]

    def function(self, number: int) -> Slot:
        """Into its own sites. The rows on which it does not act lie at its origin."""
        slot, (start, stop) = self.shaped[self.slot_numbers[number]], self.edges[number:][:2]
        is_own = (start <= slot.place) & (slot.place < stop)
        return slot._replace(place=(slot.place - np.uint32(start)) * is_own)

    @cached_property
    def members(self) -> Csr:
        """The coordinates that each linear slot reaches."""
        reached = [np.unique(slot.place) for slot in self.linear]
        columns = np.concatenate([np.empty(0, np.uint32), *reached])
        return Csr(np.cumsum([0, *map(len, reached)]), columns, np.empty(0))

    def predictor(self, values: Array, rows: slice = slice(None)) -> Array:
        """Offsets aside. Leading axes are draws."""
        first, last = self.coordinates.intercept, self.coordinates.size
        eta = values[..., first + 1 : last] @ self.dense[:, rows] + values[..., first, None]
        for slot in (slot.take(rows) for slot in self.slots):
            eta += slot.weighted(slot.factor * values.take(slot.place, axis=-1))
        return eta


def _same(one: Array | None, other: Array | None) -> bool:
    return one is other or (one is not None and other is not None and np.array_equal(one, other))


def _sites(domain: Domain, positions: Array) -> tuple[Points, Places]:
    """The distinct points among positions that lie on the knots, and each row's among them."""
    if domain.n_axes == 1:
        knots = domain.knots[0]
        return domain.points(knots), knots.searchsorted(positions[0]).astype(np.uint32)
    positions = np.column_stack([np.zeros(domain.n_axes), positions])
    group, first = equal_rows(positions)
    return domain.points(positions[:, first]), group[1:].astype(np.uint32)


def equal_rows(columns: Iterable[NDArray[Any]], give_up_at: float = 1.0) -> tuple[Indices, Indices]:
    """Each row's group of equal rows, numbered by first appearance, and each group's first row.

    Once `give_up_at` of the rows are distinct, every row is a group of its own.
    """
    group: Any = 0
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        group, distinct = pd.factorize(group * len(distinct) + codes)
        if len(distinct) >= give_up_at * len(group):
            return np.arange(len(group)), np.arange(len(group))
    highest = np.maximum.accumulate(group)
    return group, np.flatnonzero(np.r_[True, highest[1:] > highest[:-1]])


def sparse_design(slots: Sequence[Slot], width: int) -> Any:
    """Slots as a scipy.sparse matrix of shape (rows, width)."""
    from scipy import sparse

    ones = np.ones(len(slots[0].place))
    entries = np.column_stack([slot.weighted(slot.factor * ones) for slot in slots])
    places = np.column_stack([slot.place for slot in slots]).astype(np.int64)
    starts = len(slots) * np.arange(len(ones) + 1)
    return sparse.csr_array((entries.ravel(), places.ravel(), starts), (len(ones), width))


def scaled_rows(matrix: Any, weight: Array) -> Any:
    """Each row of a CSR matrix times its weight."""
    scaled = matrix.copy()
    scaled.data *= np.repeat(weight, np.diff(matrix.indptr))
    return scaled
