"""The data as the kernel reads them: equal rows pooled, and each function's distinct points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from numpy.typing import NDArray

from monoreg.model.problem import Problem
from monoreg.protocols import Array, Domain, FastPath, Indices, Likelihood, Points, Response, Rng

# Past this share of distinct rows, pooling is not worth its time.
_MOSTLY_DISTINCT = 0.9


@frozen(eq=False)
class Rows:
    sites: tuple[Points, ...]
    """Per term, the distinct points of the rows. The first is the origin."""
    site_of: NDArray[np.uint32]
    """Shape (terms, rows)."""
    covariates: Array
    offset: Array
    likelihood: Likelihood
    response: Response
    fast: FastPath | None
    """With one column of statistics per row. Without it the rows are the response's, or none."""
    exact: Callable[[Sequence[Array], Array, Array], float] | None = None
    """`(draws, coefficients, parameters)` to the log-likelihood, where the rows only sketch it."""
    exact_update: Callable[[Sequence[Array], Array, Array, Rng], Array] | None = None
    """The same arguments and a random source to new parameters, along with `exact`."""
    exact_cost: float = 0.0
    """Of a call of `exact`, in rough nanoseconds."""

    def __len__(self) -> int:
        return len(self.offset)

    def predictor(self, values: Iterable[Array], coefficients: Array, rows: slice) -> Array:
        """Offsets aside, from each term's values at its sites. Leading axes are draws."""
        eta = coefficients[..., 1:] @ self.covariates[:, rows] + coefficients[..., :1]
        for at_sites, site_of in zip(values, self.site_of, strict=True):
            eta += at_sites.take(site_of[rows], axis=-1)
        return eta

    def log_terms(
        self, statistics: Array, parameters: Array, eta: Array, *, marginal: bool = False
    ) -> Array:
        """Each row's log-likelihood, up to terms that are free of eta."""
        if not len(self):
            return np.empty(0)
        if self.fast is None:
            return self.likelihood.log_density(self.response, eta, parameters)
        out = np.empty_like(eta)
        function = (marginal and self.fast.marginal) or self.fast.log_likelihood
        function(statistics, parameters, eta, out)
        return out


def sites_of(domain: Domain, positions: Array) -> tuple[Points, NDArray[np.uint32]]:
    """The distinct points among positions that lie on the knots, and each row's among them."""
    if domain.n_axes == 1:
        knots = domain.knots[0]
        return domain.points(knots), knots.searchsorted(positions[0]).astype(np.uint32)
    positions = np.column_stack([np.zeros(domain.n_axes), positions])
    group, first = _groups(positions, give_up_at=np.inf)
    return domain.points(positions[:, first]), group[1:].astype(np.uint32)


def _groups(columns: Iterable[NDArray[Any]], give_up_at: float) -> tuple[Indices, Indices]:
    """Each row's group of equal rows, numbered by first appearance, and each group's first row.

    Once `give_up_at` of the rows are distinct, every row is a group of its own.
    """
    group: Any = 0
    for column in columns:
        codes, distinct = pd.factorize(column)
        group, distinct = pd.factorize(group * len(distinct) + codes)
        if len(distinct) >= min(give_up_at, 1.0) * len(group):
            return np.arange(len(group)), np.arange(len(group))
    highest = np.maximum.accumulate(group)
    return group, np.flatnonzero(np.r_[True, highest[1:] > highest[:-1]])


def pooled_rows(problem: Problem) -> Rows:
    model, design = problem.model, problem.model.design
    placed = [
        sites_of(term.domain, placement.positions)
        for term, placement in zip(model.terms, design.placements, strict=True)
    ]
    site_of = np.array([index for _, index in placed], np.uint32).reshape(-1, len(design.offset))
    fast = None if problem.prior_only else model.likelihood.fast_path(model.response, design.offset)
    offset = design.offset
    kept: Indices | slice = slice(0 if problem.prior_only else None)
    if fast is not None:
        offset = np.zeros_like(offset) if fast.offset is None else fast.offset
        labels = np.empty((0, len(offset))) if fast.labels is None else fast.labels
        keys = [*design.covariates, *labels, *site_of, offset]
        group, first = _groups(keys, give_up_at=_MOSTLY_DISTINCT)
        kept = slice(None) if len(first) == len(group) else first
        sums = [np.bincount(group, statistic) for statistic in fast.statistics]
        fast = evolve(fast, statistics=np.array([*sums, *labels[:, kept]]))
    return Rows(
        tuple(points for points, _ in placed),
        np.require(site_of[:, kept], requirements=["C", "W"]),
        np.require(design.covariates[:, kept], requirements=["C", "W"]),
        np.require(offset[kept], requirements=["C", "W"]),
        model.likelihood,
        model.response,
        fast,
    )
