"""A model's right side, fitted by weighted least squares. It only guides a likelihood's choices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from monoreg.formula.labels import label_of
from monoreg.protocols import Array, Indices, Mask, Slots
from monoreg.protocols.rough import Smoothed

from .design import Design, Placement
from .encoded import Model
from .structures import Term

_MOST_ROWS, _MOST_KNOTS, _MOST_COLUMNS, _CHUNK = 4000, 60, 240, 4096
_MOST_SMOOTH_COLUMNS = 1000
_FEW_DOSES, _ROWS_PER_DOSE, _ROWS_PER_KNOT = 6, 3, 10
"""With so few doses, or so many rows for each, each dose gets a mean of its own."""
_BACKFITS, _RIDGE = 20, 1e-9


class _BrokenLine(NamedTuple):
    """A function's columns: products over its axes of lines that rise between two knots."""

    knots: list[Array]
    is_monotone: bool

    @classmethod
    def of(cls, term: Term, placement: Placement, sizes: Array, most: int) -> _BrokenLine:
        doses = [np.unique(positions) for positions in placement.own_positions]
        cells, rows = math.prod(map(len, doses)), float(sizes[placement.rows].sum())
        if cells <= min(max(_FEW_DOSES, rows / _ROWS_PER_DOSE), most):
            return cls(doses, is_monotone=False)
        domain = term.domain
        is_monotone = domain.monotone == (True,) and not any(domain.shapes)
        if not is_monotone:
            most = max(3, round(min(rows / _ROWS_PER_KNOT, most) ** (1 / len(doses))))
        places = (np.linspace(0, len(each) - 1, min(most, len(each))).round() for each in doses)
        return cls([d[p.astype(int)] for d, p in zip(doses, places, strict=True)], is_monotone)

    def columns(self, placement: Placement) -> Array:
        ones = np.ones((1, len(placement.active)))
        columns = ones * placement.active * (1.0 if placement.times is None else placement.times)
        for knots, positions in zip(self.knots, placement.positions, strict=True):
            rises = ((positions - knots[:-1, None]) / np.diff(knots)[:, None]).clip(0, 1)
            columns = (columns[:, None] * np.vstack([ones, rises])).reshape(-1, ones.size)
        return columns[1:]


class _Effects(NamedTuple):
    """One slot of random effects, under some weights."""

    place: Indices
    multiplier: Array
    gain: Array

    @classmethod
    def of(cls, place: Indices, multiplier: Array, weights: Array) -> _Effects:
        """A slope is taken about its group's mean, so that it is orthogonal to an intercept."""

        def in_group(values: Array) -> Array:
            return np.bincount(place, weights * values).astype(float)[place]

        if np.ptp(multiplier):
            multiplier = multiplier - in_group(multiplier) / (in_group(np.ones(1)) + _RIDGE)
        return cls(place, multiplier, weights * multiplier / (in_group(multiplier**2) + _RIDGE))

    def fit(self, values: Array) -> Array:
        return self.multiplier * np.bincount(self.place, self.gain * values)[self.place]


class LeastSquares:
    """A `RoughFit`. Functions are broken lines, and random effects count as fixed."""

    def __init__(self, model: Model) -> None:
        self._model, self._n_random = model, len(model.encoder.random_effects)

    @property
    def has_random_effects(self) -> bool:
        return bool(self._n_random)

    @cached_property
    def rows(self) -> Indices:
        """A sample keeps the rows of small groups together."""
        model, rng = self._model, np.random.default_rng(0)
        count, most = len(model.data), max(_MOST_ROWS, 3 * len(model.coefficient_names))
        if count <= most:
            return np.arange(count)
        keys, terms = rng.random(count), model.gaussian_terms[: self._n_random]
        if terms:
            number = int(np.argmax([term.levels for term in terms]))
            # Whole groups or, of large ones, about a hundred rows.
            place, share = model.design.effects[number].place[0], 100 * terms[number].levels / count
            keys = rng.random(terms[number].size)[place] + keys * (keys > share) + 1e-9 * keys
        return np.sort(np.argpartition(keys, most)[:most])

    def groups(self, most: int) -> tuple[Indices, tuple[str, ...]] | None:
        terms, data = self._model.terms, self._model.data
        names = [name for term in terms for name in (*(a.column for a in term.axes), term.by)]
        names = [name for name in dict.fromkeys(names) if name in data]
        if not names or any(data[name].iloc[:_MOST_ROWS].nunique() > most for name in names):
            return None
        grouped = data[names].reset_index(drop=True).groupby(names, observed=True)
        if grouped.ngroups > most:
            return None
        cells = pd.DataFrame(index=grouped.size().index).reset_index().itertuples(index=False)
        labels = tuple(", ".join(map(label_of, cell)) for cell in cells)
        return grouped.ngroup().to_numpy(np.int64), labels

    def smooth(self, values: Array, weights: Array) -> Smoothed:
        (columns, curves), weights = self._sample, weights / weights.max()
        gram, pull = (columns * weights) @ columns.T, columns @ (weights * values)
        used = _monotone_columns(gram, pull, curves)
        root = _inverse_root(gram[np.ix_(used, used)])
        basis, slots = root @ columns[used], self._slots(self._design, weights)
        effects = np.zeros((len(slots), len(values)))
        for _ in range(_BACKFITS if slots else 1):
            scores = basis @ (weights * (values - effects.sum(axis=0)))
            _refit(effects, slots, values - scores @ basis)
        leverage = weights * np.square(basis).sum(axis=0) + _leverage(slots)

        def everywhere(values: Array, weights: Array) -> Array:
            design, coefficients = self._model.design, np.zeros(len(used))
            coefficients[used] = scores @ root
            chunks = (design.take(slice(at, at + _CHUNK)) for at in range(0, len(values), _CHUNK))
            fitted = np.concatenate([coefficients @ np.vstack(self._blocks(d)) for d in chunks])
            slots = self._slots(design, weights / weights.max())
            _refit(effects := np.zeros((len(slots), len(values))), slots, values - fitted)
            return fitted + effects.sum(axis=0) * (1 - np.clip(_leverage(slots), 0, 1))

        return Smoothed(scores @ basis + effects.sum(axis=0), leverage.clip(max=1), everywhere)

    @cached_property
    def _design(self) -> Design:
        return self._model.design.take(self.rows)

    @cached_property
    def _lines(self) -> list[_BrokenLine]:
        terms, response = self._model.terms, self._model.response.take(self.rows)
        sizes = response.repeats * (1.0 if response.n is None else response.n)
        most = int(np.clip(_MOST_COLUMNS // max(len(terms), 1), 2, _MOST_KNOTS))
        pairs = zip(terms, self._design.placements, strict=True)
        return [_BrokenLine.of(term, placement, sizes, most) for term, placement in pairs]

    def _blocks(self, design: Design) -> list[Array]:
        """The functions' columns, then the others."""
        lines = zip(self._lines, design.placements, strict=True)
        smooths = list(zip(self._model.gaussian_terms, design.effects, strict=True))
        return [
            *(line.columns(placement) for line, placement in lines),
            *(_smooth_columns(slots, term.size) for term, slots in smooths[self._n_random :]),
            design.covariates,
            np.ones((1, len(design.offset))),
        ]

    @cached_property
    def _sample(self) -> tuple[Array, Mask]:
        """The columns, and for each monotone curve which are its own."""
        blocks = self._blocks(self._design)
        owners = np.repeat(range(len(blocks)), list(map(len, blocks)))
        curves = [number for number, line in enumerate(self._lines) if line.is_monotone]
        return np.vstack(blocks), owners == np.array(curves)[:, None]

    def _slots(self, design: Design, weights: Array) -> list[_Effects]:
        return [
            _Effects.of(place.astype(np.int64), multiplier, weights)
            for slots in design.effects[: self._n_random]
            for place, multiplier in zip(*slots, strict=True)
        ]


def _smooth_columns(slots: Slots, size: int) -> Array:
    """Its basis functions or, if they are very many, the sums of a few neighbours."""
    joined = math.ceil(size / _MOST_SMOOTH_COLUMNS)
    return Slots(slots.place // joined, slots.multiplier).apply(np.eye(math.ceil(size / joined)))


def _refit(effects: Array, slots: Sequence[_Effects], values: Array) -> None:
    for own, slot in zip(effects, slots, strict=True):
        own += slot.fit(values - effects.sum(axis=0))


def _leverage(slots: Sequence[_Effects]) -> Array | float:
    return sum(slot.multiplier * slot.gain for slot in slots)


def _inverse_root(gram: Array) -> Array:
    """The combinations of some columns that are orthonormal, and span them."""
    scales = 1 / np.sqrt(gram.diagonal() + 1e-100)
    sizes, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    kept = sizes > _RIDGE * sizes.max()
    return (vectors[:, kept] / np.sqrt(sizes[kept])).T * scales


def _solve(gram: Array, pull: Array) -> Array:
    return np.linalg.solve(gram + np.diag(_RIDGE * gram.diagonal() + 1e-100), pull).astype(float)


def _monotone_columns(gram: Array, pull: Array, curves: Mask) -> Mask:
    """Drops the rises that run against their curve until none does, which pools adjacent
    violators. Each curve runs the way that the data do."""
    used = np.ones(len(pull), bool)
    if not len(curves):
        return used
    straight = np.vstack([curves, np.eye(len(pull))[~curves.any(axis=0)]])
    slopes = _solve(straight @ gram @ straight.T, straight @ pull)[: len(curves)]
    signs = np.where(slopes < 0, -1.0, 1.0) @ curves
    while (wrong := signs[used] * _solve(gram[np.ix_(used, used)], pull[used]) < 0).any():
        used[np.flatnonzero(used)[wrong]] = False
    return used
