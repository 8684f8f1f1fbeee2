"""The Gaussian working likelihood that moves see, fitted to where the chains are.

Around a reference state, each row's log-likelihood is replaced by a parabola in its linear
predictor. The coefficients are then Gaussian given the functions f_t:

    coefficients = centre + root (pull - sum_t loadings_t f_t + residuals),  residuals ~ N(0, I),

which integrates them out of what a function's moves see. The intercept's prior counts as one
more row, at the origin of every function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from monoreg.model.problem import Problem
from monoreg.protocols import Array, Indices, Points

from .coarsening import Coarsener, Partition
from .rows import Rows
from .state import UNCOUPLED, Coupling

_CHUNK = 16_384


@frozen(eq=False)
class Cloud:
    """A few states of the chains, which say where the posterior lies and how wide it is."""

    values: tuple[Array, ...]
    """Per term, of shape (states, sites), in the prior's units."""
    coefficients: Array
    parameters: Array
    statistics: Array
    reference: Array
    """The mean linear predictor."""


@frozen(eq=False)
class WorkingTerm:
    points: Points
    site_at: NDArray[np.uint32]
    weight: Array
    score: Array
    """With every other function at zero."""
    loadings: Array
    coupling: Coupling
    coarsened: bool


@frozen(eq=False)
class Working:
    terms: tuple[WorkingTerm, ...]
    row_weight: Array
    """In the priors' units."""
    centre: Array
    pull: Array
    root: Array
    inverse_root: Array
    reference: Array
    """The linear predictor at which the parabolas touch."""
    spread: Array
    """Its standard deviation in the cloud."""


def _parabola(
    log_density: Callable[[Array], Array], centre: Array, spread: Array, unit: float
) -> tuple[Array, Array]:
    """Slope and curvature of the parabola that fits best under N(centre, spread^2).

    Three-point Gauss-Hermite quadrature makes that a central difference of step sqrt(3) spread.
    """
    step = np.clip(np.sqrt(3) * spread, 1e-3 * unit, 2 * unit)
    below, middle, above = (log_density(centre + shift) for shift in (-step, 0.0, step))
    slope = (above - below) / (2 * step)
    curvature = (2 * middle - above - below) / step**2
    usable = np.isfinite(curvature)
    return np.where(usable, slope, 0.0), np.where(usable & (curvature > 0), curvature, 0.0)


def aligned(values: NDArray[Any]) -> Array:
    """A copy that starts on a cache line, where vector loads are about twice as fast."""
    copy = aligned_zeros(values.size).reshape(values.shape)
    copy[...] = values
    return copy


def aligned_zeros(count: int) -> Array:
    buffer = np.zeros(count + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:count]


class _Placed(NamedTuple):
    point_of: Indices
    """For each row, its working point."""
    weight: Array
    loadings: Array


def _couplings(terms: Sequence[_Placed], row_weight: Array) -> list[Coupling]:
    if len(terms) < 2:
        return [UNCOUPLED] * len(terms)
    from scipy import sparse

    def incidence(point_of: Indices, count: int, entries: Array) -> Any:
        starts = np.arange(len(point_of) + 1)
        return sparse.csr_array((entries, point_of, starts), (len(point_of), count))

    # Every function is zero at its origin, where the rows of other `by` levels lie.
    columns = [incidence(of, len(weight), (of > 0).astype(float)) for of, weight, _ in terms]
    everything = sparse.hstack(columns, format="csr")
    everything.eliminate_zeros()
    owner = np.repeat(np.arange(len(terms)), [len(placed.weight) for placed in terms])
    couplings = []
    for term, (point_of, weight, _) in enumerate(terms):
        crossed = incidence(point_of, len(weight), row_weight).T.tocsr() @ everything
        crossed.data[owner[crossed.indices] == term] = 0.0
        crossed.eliminate_zeros()
        starts, points = crossed.indptr.astype(np.int64), crossed.indices.astype(np.uint32)
        couplings.append(Coupling(starts, points, crossed.data))
    return couplings


class Approximator:
    """Builds working likelihoods for one problem."""

    def __init__(self, problem: Problem, rows: Rows) -> None:
        self._problem, self._rows = problem, rows
        self._partitions: dict[int, Partition] = {}
        self._coarseners = [
            Coarsener(sites) if program.coarsen else None
            for sites, program in zip(rows.sites, problem.programs, strict=True)
        ]

    def fit(self, cloud: Cloud, damping: float = 0.0, *, regroup: bool = True) -> Working:
        """With `damping` 1, no row pulls its predictor by more than two units. Without `regroup`
        the working points stay as they were."""
        rows, unit, reach = self._rows, self._problem.unit, self._problem.link_scale.unit
        means = [values.mean(axis=0) for values in cloud.values]
        deviations = [values - mean for values, mean in zip(cloud.values, means, strict=True)]
        centre = cloud.coefficients.mean(axis=0)
        spread = self._spread(deviations, cloud.coefficients - centre)
        slope, curvature = _parabola(
            lambda eta: rows.log_terms(cloud.statistics, cloud.parameters, eta, marginal=True),
            cloud.reference,
            spread,
            reach,
        )
        curvature += damping * np.abs(slope) / (2 * reach)
        prior_slope, prior_curvature = self._coefficient_prior(cloud.coefficients, damping)

        inverse_root: Any = np.linalg.cholesky(
            self._information(curvature) + np.diag(prior_curvature)
        ).T
        root: Any = np.triu(np.linalg.inv(inverse_root))
        pull = root.T @ (np.r_[slope.sum(), rows.covariates @ slope] + prior_slope)

        # From here on, in the priors' units, and about zero functions in place of their means.
        row_weight, row_score = unit**2 * curvature, unit * slope
        placed = []
        for term, mean in enumerate(means):
            if regroup:
                self._partitions[term] = self._partition(term, row_weight, deviations[term])
            partition = self._partitions[term]
            point_of, at_points = partition.point_of[rows.site_of[term]], mean[partition.site_at]
            weighted = (row_weight * column for column in (1.0, *rows.covariates))
            crossed = np.array([np.bincount(point_of, w, len(at_points)) for w in weighted], float)
            crossed[0, 0] += unit**2 * prior_curvature[0]
            placed.append(_Placed(point_of, crossed[0], root.T @ crossed / unit))
            pull += placed[-1].loadings @ at_points
            row_score += row_weight * at_points[point_of]

        terms = []
        for term, coupling in enumerate(_couplings(placed, row_weight)):
            point_of, weight, loadings = placed[term]
            score = np.bincount(point_of, row_score, len(weight)) - pull @ loadings
            score[0] += unit * prior_slope[0]
            site_at = self._partitions[term].site_at
            terms.append(
                WorkingTerm(
                    points=Points(*(aligned(scale[:, site_at]) for scale in rows.sites[term])),
                    site_at=site_at.astype(np.uint32),
                    weight=aligned(weight),
                    score=score,
                    loadings=aligned(loadings),
                    coupling=coupling,
                    coarsened=self._coarseners[term] is not None,
                )
            )
        root, inverse_root = aligned(root), aligned(inverse_root)
        return Working(
            tuple(terms), row_weight, centre, pull, root, inverse_root, cloud.reference, spread
        )

    def _chunks(self) -> Iterator[slice]:
        return (slice(start, start + _CHUNK) for start in range(0, len(self._rows), _CHUNK))

    def _information(self, curvature: Array) -> Array:
        """X' W X, for the intercept and the covariates."""
        information = np.zeros((1 + len(self._rows.covariates),) * 2)
        for chunk in self._chunks():
            root = np.sqrt(curvature[chunk])
            scaled = np.vstack([root, self._rows.covariates[:, chunk] * root])
            information += scaled @ scaled.T
        return information

    def _spread(self, deviations: Sequence[Array], coefficients: Array) -> Array:
        scaled = [self._problem.unit * deviation for deviation in deviations]
        spread = np.empty(len(self._rows))
        for chunk in self._chunks():
            eta = self._rows.predictor(scaled, coefficients, chunk)
            spread[chunk] = np.sqrt(np.einsum("dr,dr->r", eta, eta) / len(eta))
        return spread

    def _coefficient_prior(self, coefficients: Array, damping: float) -> tuple[Array, Array]:
        """Slope and curvature of the coefficients' log prior at the cloud's centre."""
        problem, centre = self._problem, coefficients.mean(axis=0)
        curvature = np.full(len(centre), problem.coefficient_sd**-2)
        slope = -curvature * centre
        linear, exponential, quadratic = problem.intercept.natural_parameters()
        growth = exponential and exponential * np.exp(coefficients[:, 0]).mean()
        slope[0] = linear - growth - quadratic * centre[0]
        curvature[0] = growth + quadratic + damping * abs(slope[0]) / (2 * problem.link_scale.unit)
        curvature[0] = max(curvature[0], 1e-6 / problem.link_scale.unit**2)
        return slope, curvature

    def _partition(self, term: int, row_weight: Array, deviations: Array) -> Partition:
        coarsener, count = self._coarseners[term], deviations.shape[1]
        if coarsener is None:
            return Partition.finest(count)
        weight = np.bincount(self._rows.site_of[term], row_weight, count).astype(float)
        return coarsener.partition(weight, deviations).padded()
