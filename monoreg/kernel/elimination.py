"""Which coordinates are integrated out together, and the pattern of their Cholesky factor.

Nested terms, finest first, fill nothing in. Two large crossed terms would, so each gets an
elimination of its own, with the coefficients and the small terms in both (Papaspiliopoulos,
Roberts and Zanella, "Scalable inference for crossed random effects models").
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from monoreg.protocols import Array, Indices

from . import tuning
from .coordinates import Coordinates
from .regressors import Slot
from .sparse import Above, Csr, filled, row_numbers
from .state import Cholesky


class Elimination:
    def __init__(self, spans: Sequence[range], coordinates: Coordinates, gram: Csr) -> None:
        """`spans` are in the order of elimination. `gram` has every entry that data can give."""
        self.spans, prior = spans, coordinates.prior.pattern
        self.members = np.concatenate([np.arange(each.start, each.stop) for each in spans])
        size = len(self.members)
        self._order = np.full(coordinates.size, -1)
        self._order[self.members] = range(size)
        self._prior_entries, prior_keys = self._upper(prior)
        self._keys = np.union1d(np.union1d(self._upper(gram)[1], prior_keys), _diagonal(size))
        if len(self._keys) < size * (size + 1) // 2:
            by_column = np.sort(self._keys % size * size + self._keys // size)
            self._keys = np.union1d(filled(_pattern(by_column, size)), _diagonal(size))
        self._prior_places = self._keys.searchsorted(prior_keys)
        self.pattern = _pattern(self._keys, size)
        rows, columns = np.divmod(self._keys, size)
        entries = np.flatnonzero(rows < columns)
        entries = entries[np.argsort(columns[entries], kind="stable")]
        starts = columns[entries].searchsorted(np.arange(size + 1))
        self._above = Above(starts, rows[entries].astype(np.uint32), entries)
        varying = [self._order[each.start] for each in coordinates.of_terms if each in spans]
        self._first_varying = int(min(varying, default=size))

    def places(self, span: range) -> tuple[int, int]:
        """Where a span begins and ends in the order of elimination."""
        return int(self._order[span.start]), int(self._order[span.start]) + len(span)

    @property
    def solve_cost(self) -> float:
        return 3 * len(self.members) + float(np.minimum(self._lengths, self._short).sum())

    @property
    def factor_cost(self) -> float:
        lengths = self._lengths[self._first_varying :]
        return 20 * len(lengths) + float(np.minimum(self._lengths, self._short) @ self._lengths)

    @property
    def _lengths(self) -> Indices:
        return np.diff(self.pattern.starts)

    @property
    def _short(self) -> Array:
        """The cost of a row on the vectorised path."""
        return 12 + 0.25 * self._lengths

    def data(self, gram: Csr) -> Array:
        """The data's share of the precision, laid out as the factor is."""
        entries, keys = self._upper(gram)
        values = np.zeros(len(self._keys))
        values[self._keys.searchsorted(keys)] = gram.values[entries]
        return values

    def cholesky(self, data: Array) -> Cholesky:
        """Buffers for one chain, still to be factorised."""
        return Cholesky(
            members=self.members.astype(np.uint32),
            root=self.pattern._replace(values=np.empty_like(data)),
            above=self._above,
            data=data,
            prior_entries=self._prior_entries,
            prior_places=self._prior_places,
            first_varying=self._first_varying,
            saved=np.empty_like(data),
            stale_from=np.zeros(1, np.int64),
            log_determinant=np.zeros(1),
        )

    def _upper(self, matrix: Csr) -> tuple[Indices, Indices]:
        """The entries that fall in the upper triangle, and row * size + column for each."""
        rows, columns = self._order[row_numbers(matrix)], self._order[matrix.columns]
        entries = np.flatnonzero((rows >= 0) & (rows <= columns))
        return entries, rows[entries] * len(self.members) + columns[entries]


def _diagonal(size: int) -> Indices:
    return np.arange(size) * (size + 1)


def _pattern(keys: Indices, size: int) -> Csr:
    starts = keys.searchsorted(np.arange(size + 1) * size)
    return Csr(starts, (keys % size).astype(np.uint32), np.empty(0))


def eliminations(coordinates: Coordinates, slots: Sequence[Slot], gram: Csr) -> list[Elimination]:
    terms = dict(zip(coordinates.of_terms, coordinates.terms, strict=True))
    smooths = [span for span, term in terms.items() if term.penalty is not None]
    factors = [span for span in (*terms, coordinates.of_sparse) if span and span not in smooths]

    def levels(span: range) -> Any:
        own = (slot.place for slot in slots if len(slot.place) and int(slot.place[0]) in span)
        return next(own, np.empty(0, np.uint32)).astype(np.int64)

    factors.sort(key=lambda span: -(terms[span].levels if span in terms else len(span)))
    large = [span for span in factors if len(span) > tuning.MOST_CROSSED]
    chains: list[list[range]] = []
    for span in large:
        for chain in chains:
            finer = levels(chain[-1])
            pairs = np.unique(finer * coordinates.size + levels(span))
            if len(pairs) <= 1.5 * len(np.unique(finer)):
                chain.append(span)
                break
        else:
            chains.append([span])
    small = [span for span in factors if span not in large]
    shared = [*small, *smooths, range(coordinates.intercept, coordinates.size)]
    return [
        Elimination(
            [span for span in (coordinates.of_sets, *chain, *shared) if span], coordinates, gram
        )
        for chain in chains or [[]]
    ]
