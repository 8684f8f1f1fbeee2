"""A model's right side, fitted by weighted least squares. It only guides a likelihood's choices."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from monoreg.formula.labels import label_of
from monoreg.protocols import Array, Indices
from monoreg.protocols.rough import Smoothed

from .encoded import Model
from .structures import Design, Placement, Term

_MOST_ROWS, _MOST_KNOTS, _MOST_COLUMNS = 4000, 60, 240
_FEW_DOSES, _ROWS_PER_KNOT = 6, 3
"""With so few doses, or so many rows for each, a curve need not be monotone to leave residuals."""
_MOST_DENSE_EFFECTS, _BACKFITS, _RIDGE = 100, 8, 1e-9


class LeastSquares:
    """A `RoughFit`. Functions are broken lines, and random effects count as fixed."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def has_random_effects(self) -> bool:
        return bool(self._model.encoder.random_effects)

    @cached_property
    def rows(self) -> Indices:
        """A sample keeps the rows of the finest random effect's groups together."""
        model, rng = self._model, np.random.default_rng(0)
        count, most = len(model.data), max(_MOST_ROWS, 3 * len(model.coefficient_names))
        if count <= most:
            return np.arange(count)
        terms = zip(model.gaussian_terms, model.design.effects, strict=True)
        size, place = max(
            ((term.size, slots.place[0]) for term, slots in terms),
            key=lambda pair: pair[0],
            default=(0, np.empty(0, np.uint32)),
        )
        keys = rng.random(size)[place] if size > _MOST_DENSE_EFFECTS else 0.0
        return np.sort(np.argpartition(keys + 1e-9 * rng.random(count), most)[:most])

    def groups(self, most: int) -> tuple[Indices, tuple[str, ...]] | None:
        terms, data = self._model.terms, self._model.data
        names = [name for term in terms for name in (*(a.column for a in term.axes), term.by)]
        table = data[[name for name in dict.fromkeys(names) if name in data]]
        if not table.shape[1] or table.head(10_000).nunique().max() > most:
            return None
        grouped = table.reset_index(drop=True).groupby(list(table), observed=True)
        if grouped.ngroups > most:
            return None
        cells = pd.DataFrame(index=grouped.size().index).reset_index().itertuples(index=False)
        labels = tuple(", ".join(map(label_of, cell)) for cell in cells)
        return grouped.ngroup().to_numpy(np.int64), labels

    def smooth(self, values: Array, weights: Array) -> Smoothed:
        (free, curves), weights = self._columns, weights / weights.max()
        both = np.vstack([free, *curves])
        if curves:
            both = np.vstack([free, _rising_part(free, curves, values, weights)])
        basis = _orthonormal(both, weights)
        leverage = weights * np.square(basis).sum(axis=0)
        slots = list(self._sparse_slots())
        totals = [np.bincount(place, weights * z**2)[place] + _RIDGE for place, z in slots]
        parts = np.zeros((1 + len(slots), len(values)))
        for _ in range(_BACKFITS if slots else 1):
            parts[0] = basis @ (weights * (values - parts[1:].sum(axis=0))) @ basis
            for part, (place, z), total in zip(parts[1:], slots, totals, strict=True):
                left = values - parts.sum(axis=0) + part
                part[:] = z * np.bincount(place, weights * z * left)[place] / total
        leverage += sum(weights * z**2 / total for (_, z), total in zip(slots, totals, strict=True))
        return Smoothed(parts.sum(axis=0), leverage.clip(max=1))

    @cached_property
    def _design(self) -> Design:
        return self._model.design.take(self.rows)

    def _is_dense(self, number: int) -> bool:
        term = self._model.gaussian_terms[number]
        return term.penalty is not None or term.size <= _MOST_DENSE_EFFECTS

    def _sparse_slots(self) -> Iterator[tuple[Indices, Array]]:
        for number, slots in enumerate(self._design.effects):
            if not self._is_dense(number):
                for place, z in zip(slots.place, slots.multiplier, strict=True):
                    # A slope is taken about its group's mean, so that backfitting ends at once.
                    means = np.bincount(place, z)[place] / np.bincount(place)[place]
                    yield place.astype(np.int64), z - means * bool(np.ptp(z))

    @cached_property
    def _columns(self) -> tuple[Array, list[Array]]:
        """Those whose coefficients are free, and for each monotone curve those of its rises."""
        model, design = self._model, self._design
        free, curves = [np.ones((1, len(self.rows))), design.covariates], []
        for number, (term, slots) in enumerate(
            zip(model.gaussian_terms, design.effects, strict=True)
        ):
            if self._is_dense(number):
                free.append(slots.apply(np.eye(term.size)))
        sizes = model.response.repeats * (1.0 if model.response.n is None else model.response.n)
        most = int(np.clip(_MOST_COLUMNS // max(len(model.terms), 1), 2, _MOST_KNOTS))
        for function, placement in zip(model.terms, design.placements, strict=True):
            if placement.active.any():
                columns, is_free = _function_columns(function, placement, sizes[self.rows], most)
                (free if is_free else curves).append(columns)
        return np.vstack(free), curves


def _function_columns(
    term: Term, placement: Placement, sizes: Array, most: int
) -> tuple[Array, bool]:
    """A function's columns, and whether their coefficients may have either sign."""
    active, count = placement.active, len(term.axes)
    affordable = max(_FEW_DOSES, int(sizes[active].sum()) // _ROWS_PER_KNOT)
    doses = len(np.unique(placement.positions[0, active]))
    is_free = count > 1 or not term.domain.monotone[0] or doses <= min(affordable, most)
    is_free |= any(getattr(term.domain, "shapes", ()))
    knots = max(2, int(min(affordable, most) ** (1 / count) + 0.5)) if is_free else most
    rises = [_rises(positions, active, knots) for positions in placement.positions]
    ones = np.ones((1, len(active)))
    columns = reduce(
        lambda all_, own: (all_[:, None] * np.vstack([ones, own])).reshape(-1, len(active)),
        rises,
        ones,
    )[1:]
    return columns * active * (1.0 if placement.times is None else placement.times), is_free


def _rises(positions: Array, active: Array, most: int) -> Array:
    """For each pair of neighbouring knots, a line from 0 at the first to 1 at the second."""
    distinct = np.unique(positions[active])
    knots = distinct[
        np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(int)
    ]
    return ((positions - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1)


def _orthonormal(columns: Array, weights: Array) -> Array:
    """Rows with the same span, orthonormal under the weights."""
    gram = (columns * weights) @ columns.T
    scales = 1 / np.sqrt(gram.diagonal() + 1e-300)
    sizes, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    kept = sizes > _RIDGE * sizes.max()
    return (vectors[:, kept] / np.sqrt(sizes[kept])).T * scales @ columns


def _rising_part(free: Array, curves: list[Array], values: Array, weights: Array) -> Array:
    """The rises that the best monotone fit uses. Each curve runs the way that the data do."""
    from scipy.optimize import nnls

    basis, root = _orthonormal(free, weights), np.sqrt(weights)

    def adjusted(rows: Array) -> Array:
        return (rows - (rows * weights) @ basis.T @ basis) * root

    target, lines = adjusted(values), np.array([curve.sum(axis=0) for curve in curves])
    signs = np.where(np.linalg.lstsq(adjusted(lines).T, target)[0] < 0, -1, 1)
    rises = np.vstack([sign * curve for sign, curve in zip(signs, curves, strict=True)])
    triangle = np.linalg.qr(np.vstack([adjusted(rises), target]).T, mode="r")
    return rises[nnls(triangle[:, :-1], triangle[:, -1], maxiter=50 * len(rises))[0] > 0]
