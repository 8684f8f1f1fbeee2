"""One vector for all that enters the predictor linearly, and its Gaussian prior.

In order, it holds each Gaussian term's effects, any shifts of sets that the likelihood ignores,
the coefficients of sparse covariates, the intercept, and the other coefficients. A sparse
covariate is 0 in most rows instead of centred, so this intercept is not quite the model's.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from monoreg.model import Design
from monoreg.model.problem import Problem
from monoreg.model.samples import Samples
from monoreg.protocols import Array, GaussianTerm, Indices, Mask, Slots

from . import tuning
from .sparse import Csr


class Prior(NamedTuple):
    """The precision matrix. A Gaussian term's entries are those of `pattern`, each times an entry
    of the term's inverse covariance. The intercept has a prior of its own."""

    pattern: Csr
    pair: Indices
    """For each entry, its place in that inverse covariance."""


class Coordinates:
    def __init__(self, problem: Problem, n_sets: int = 0) -> None:
        self._problem, self.terms = problem, problem.model.gaussian_terms
        covariates = problem.model.design.covariates
        may_nest = len(problem.model.terms) >= tuning.FEWEST_NESTED
        fewest = tuning.FEWEST_NESTED - 1 if may_nest else tuning.FEWEST_SPARSE_COLUMNS
        self._families, self._usual = _sparse_families(covariates, fewest)
        sparse = [column for family in self._families for column in family]
        self._dense = np.setdiff1d(np.arange(len(covariates)), sparse)
        edges = np.cumsum([0, *(term.size for term in self.terms), n_sets, len(sparse)]).tolist()
        *self.of_terms, self.of_sets, self.of_sparse = (range(*pair) for pair in pairwise(edges))
        self.intercept = edges[-1]
        self.size = self.intercept + 1 + len(self._dense)
        self.of_covariates = np.empty(len(covariates), np.int64)
        self.of_covariates[sparse] = self.of_sparse
        self.of_covariates[self._dense] = range(self.intercept + 1, self.size)
        self.to_intercept = np.zeros(self.size)
        """The model's intercept is this times the vector."""
        self.to_intercept[self.of_covariates] = -self._usual
        self.to_intercept[self.intercept] = 1.0
        self.prior = self._prior()

    def dense(self, design: Design) -> Array:
        return design.covariates[self._dense] if self._families else design.covariates

    def slots(self, design: Design) -> list[Slots]:
        """The sparse design of each Gaussian term, and of each family of sparse covariates."""
        slots = [
            Slots(own.place + np.uint32(span.start), own.multiplier)
            for own, span in zip(design.effects, self.of_terms, strict=True)
        ]
        for family in self._families:
            place = np.full(len(design.offset), self.of_covariates[family[0]], np.uint32)
            multiplier = np.zeros(len(place))
            for column in family:
                values = design.covariates[column] - self._usual[column]
                rows = np.flatnonzero(values)
                place[rows], multiplier[rows] = self.of_covariates[column], values[rows]
            slots.append(Slots(place[None], multiplier[None]))
        return slots

    def vectors(self, coefficients: Array, effects: Sequence[Any] = ()) -> Array:
        """From the model's coefficients and effects. Leading axes are draws."""
        vectors = np.zeros((*coefficients.shape[:-1], self.size))
        vectors[..., self.of_covariates] = coefficients[..., 1:]
        vectors[..., self.intercept] = coefficients[..., 0] + coefficients[..., 1:] @ self._usual
        for span, values in zip(self.of_terms, effects, strict=False):
            vectors[..., span.start : span.stop] = values
        return vectors

    def coefficients(self, vectors: Array) -> Array:
        slopes = vectors[..., self.of_covariates]
        intercept = vectors[..., self.intercept] - slopes @ self._usual
        return np.concatenate([intercept[..., None], slopes], axis=-1)

    def samples(self, vectors: Array, parameters: Array, functions: Any, spreads: Array) -> Samples:
        effects = (vectors[..., each.start : each.stop] for each in self.of_terms)
        edges = np.cumsum([0, *(term.n_spreads for term in self.terms)])
        return Samples(
            self.coefficients(vectors),
            parameters.copy(),
            functions,
            tuple(values.astype(np.float32) for values in effects),
            tuple(spreads[..., low:high].copy() for low, high in pairwise(edges)),
        )

    def _prior(self) -> Prior:
        precision = self._problem.coefficient_penalty / self._problem.coefficient_sd**2
        first, second = np.nonzero(precision)
        at = self.of_covariates
        parts = [(at[first], at[second], precision[first, second], np.zeros_like(first))]
        parts += map(_entries, self.terms, self.of_terms)
        rows, columns, values, pair = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort([columns, rows])
        starts = np.searchsorted(rows[order], np.arange(self.size + 1))
        return Prior(Csr(starts, columns[order].astype(np.uint32), values[order]), pair[order])


def _entries(term: GaussianTerm, span: range) -> tuple[Indices, Indices, Array, Indices]:
    """Rows, columns, values and pairs of kron(penalty, inverse covariance)."""
    rows = columns = np.arange(term.levels)
    values = np.ones(term.levels)
    if term.penalty is not None:
        penalty = term.penalty.tocsr().tocoo()  # which adds up repeated entries
        rows, columns, values = penalty.row, penalty.col, penalty.data
    width = term.width
    first, second = np.nonzero(np.ones((width, width)) if term.correlated else np.eye(width))
    return (
        (span.start + width * rows[:, None] + first).ravel(),
        (span.start + width * columns[:, None] + second).ravel(),
        np.repeat(values, len(first)),
        np.tile(width * first + second, len(values)),
    )


def _sparse_families(covariates: Array, fewest: int) -> tuple[list[list[int]], Array]:
    """Families of many two-valued columns whose rarer values share no row, such as a factor's.
    Also the usual value of each such column, and 0 for the others."""
    families: list[tuple[list[int], Mask]] = []
    usual = np.zeros(len(covariates))
    for index, column in enumerate(covariates if len(covariates) >= fewest else ()):
        is_low, is_high = column == column.min(), column == column.max()
        if (is_low | is_high).all():
            rare = min(is_low, is_high, key=np.count_nonzero)
            usual[index] = column[rare.argmin()]
            family = next((each for each in families if not each[1][rare].any()), None)
            if family is None:
                families.append(([index], rare))
            else:
                family[0].append(index)
                family[1][rare] = True
    large = [columns for columns, _ in families if len(columns) >= fewest]
    is_sparse = np.isin(np.arange(len(usual)), [column for each in large for column in each])
    return large, usual * is_sparse
