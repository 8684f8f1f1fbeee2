"""The Gaussian working likelihood that moves see, fitted to where the chains are.

Around a centre, each row's log-likelihood is replaced by a parabola in its linear predictor. The
coordinates are then Gaussian given the functions, which integrates them out of what a function's
moves see. The intercept's prior counts as one more row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from attrs import frozen

from monoreg.model.problem import Problem
from monoreg.protocols import Array, Points

from . import tuning
from .coarsening import Coarsener, Partition
from .conditional import refactorise
from .elimination import Elimination, eliminations
from .jumps import sharp_jumps, straddle
from .loadings import Precision, exact_form, reduced_form
from .pinned import Pinned
from .regressors import Slot
from .sparse import Csr, Places, compressed, diagonal_entries
from .target import Target

_CHUNK = 16_384
_UNCOUPLED = compressed(np.empty((0, 0)))


@frozen(eq=False)
class Snapshots:
    """A few states of the chains, which say where the posterior lies and how wide it is."""

    values: Array
    """Shape (states, values), as `Regressors` reads them."""
    spreads: Array
    """Shape (any number of states, spreads)."""
    parameters: Array
    statistics: Array


@frozen(eq=False)
class WorkingFunction:
    points: Points
    site_at: Places
    centre: Array
    weight: Array
    loadings: Array
    base_score: Array
    coupling: Csr
    crossed: Csr
    elimination: int
    coarsened: bool


@frozen(eq=False)
class Working:
    functions: tuple[WorkingFunction, ...]
    centre: Array
    pull: Array
    gram: Csr
    eliminated: tuple[tuple[Elimination, Array], ...]
    """Each elimination, and `gram` as it lays it out."""
    levels: Csr
    """Each slot's coordinates, with their diagonal of `gram`."""
    spread_centres: Array
    spread_deviations: Array
    """Of log SDs and atanh(correlations) among the chains."""
    reference: Array
    """The linear predictor at which the parabolas touch."""
    uncertainty: Array
    """Its standard deviation among the snapshots."""
    curvature: Array


def aligned(values: Any) -> Array:
    """A copy that starts on a cache line, where vector loads are about twice as fast."""
    copy = aligned_zeros(values.size).reshape(values.shape)
    copy[...] = values
    return copy


def aligned_zeros(count: int) -> Array:
    buffer = np.zeros(count + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:count]


def _matrix(slots: Sequence[Slot], width: int) -> Any:
    """Slots as a scipy.sparse matrix of shape (rows, width)."""
    from scipy import sparse

    ones = np.ones(len(slots[0].place))
    entries = np.column_stack([slot.weighted(slot.factor * ones) for slot in slots])
    places = np.column_stack([slot.place for slot in slots]).astype(np.int64)
    starts = len(slots) * np.arange(len(ones) + 1)
    return sparse.csr_array((entries.ravel(), places.ravel(), starts), (len(ones), width))


def _scaled(matrix: Any, weight: Array) -> Any:
    """Each row of a CSR matrix times its weight."""
    scaled = matrix.copy()
    scaled.data *= np.repeat(weight, np.diff(matrix.indptr))
    return scaled


class Approximator:
    """Builds working likelihoods for one target."""

    def __init__(self, problem: Problem, target: Target) -> None:
        self._problem, self._target, self._rows = problem, target, target.guide
        coordinates = self._coordinates = self._rows.coordinates
        slots = list(self._rows.linear)
        if target.sets is not None:
            slots.append(Slot((target.sets + coordinates.of_sets.start).astype(np.uint32)))
        self._sparse = _matrix(slots, coordinates.intercept) if slots else None
        self.eliminations = eliminations(coordinates, slots, self._pattern())
        self._partitions: dict[int, Partition] = {}
        self._site_weights: dict[int, Array] = {}
        self._coarseners = [
            Coarsener(sites) if program.coarsen else None
            for sites, program in zip(self._rows.sites, problem.programs, strict=True)
        ]

    def reference(self, snapshots: Snapshots) -> Array:
        return self._rows.offset + self._rows.predictor(snapshots.values.mean(axis=0))

    def fit(self, snapshots: Snapshots, damping: float = 0.0, *, regroup: bool = True) -> Working:
        """With `damping` 1, no row pulls its predictor by more than two units. Without `regroup`
        the working points stay as they were."""
        rows, to_intercept = self._rows, self._coordinates.to_intercept
        jumps = [self._jumps(number, snapshots, damping) for number in range(len(rows.functions))]
        means, reference = snapshots.values.mean(axis=0), self.reference(snapshots)
        deviations = snapshots.values - means
        uncertainty = self._uncertainty(deviations)
        slope, curvature = self._parabolas(snapshots, reference, uncertainty, damping)
        intercepts = snapshots.values[:, : len(to_intercept)] @ to_intercept
        prior_slope, prior_curvature = self._intercept_prior(intercepts, damping)
        pull = np.r_[[] if self._sparse is None else slope @ self._sparse, slope.sum()]
        pull = np.append(pull, rows.dense @ slope) + prior_slope * to_intercept
        gram = self._gram(self._sparse, curvature, prior_curvature)
        eliminated = tuple((each, each.data(gram)) for each in self.eliminations)

        placed, pilots, centres = [], [], []
        for number, slot in enumerate(rows.functions):
            own = slice(*rows.edges[number : number + 2])
            if regroup:
                self._partitions[number] = self._partition(
                    number, curvature, deviations[:, own], jumps[number]
                )
            partition = self._partitions[number]
            placed.append(slot._replace(place=partition.point_of.astype(np.uint32)[slot.place]))
            pilots.append(deviations[:, own][:, partition.site_at])
            centres.append(means[own][partition.site_at])
        typical, free_centres, free_deviations = self._typical_spreads(snapshots.spreads)
        roots = self._roots(eliminated, typical) if placed else []
        couplings = _couplings(placed, list(map(len, centres)), curvature)
        parts = zip(placed, centres, pilots, couplings, strict=True)
        functions = tuple(
            self._function(number, *part, slope, curvature, roots)
            for number, part in enumerate(parts)
        )
        members = self._target.rows.members
        diagonal = np.append(gram.values, 0.0)[diagonal_entries(gram)]
        return Working(
            functions=functions,
            centre=means[: len(to_intercept)].copy(),
            pull=pull,
            gram=gram,
            eliminated=eliminated,
            levels=members._replace(values=diagonal[members.columns]),
            spread_centres=free_centres,
            spread_deviations=free_deviations,
            reference=reference,
            uncertainty=uncertainty,
            curvature=curvature,
        )

    # The rows

    def _chunks(self) -> Iterator[slice]:
        return (slice(start, start + _CHUNK) for start in range(0, len(self._rows), _CHUNK))

    def _uncertainty(self, deviations: Array) -> Array:
        result = np.empty(len(self._rows))
        for chunk in self._chunks():
            eta = self._rows.predictor(deviations, chunk)
            result[chunk] = np.sqrt(np.einsum("dr,dr->r", eta, eta) / len(eta))
        return result

    def _parabolas(
        self, snapshots: Snapshots, reference: Array, uncertainty: Array, damping: float
    ) -> tuple[Array, Array]:
        """Those that fit best under N(reference, uncertainty^2). Three-point Gauss-Hermite
        quadrature makes that a central difference of step sqrt(3) uncertainty."""
        unit = self._problem.link_scale.unit
        step = np.clip(np.sqrt(3) * uncertainty, 1e-3 * unit, 2 * unit)
        slope, curvature = self._target.parabolas(
            reference, step, snapshots.parameters, snapshots.statistics
        )
        usable = np.isfinite(curvature)
        slope, curvature = np.where(usable, slope, 0.0), np.where(usable, curvature, 0.0)
        return slope, curvature.clip(min=0) + damping * np.abs(slope) / (2 * unit)

    # The coordinates

    def _intercept_prior(self, intercepts: Array, damping: float) -> tuple[float, float]:
        """Its slope and curvature among the snapshots."""
        unit = self._problem.link_scale.unit
        linear, exponential, quadratic = self._problem.intercept.natural_parameters()
        growth = exponential and exponential * np.exp(intercepts).mean()
        slope = linear - growth - quadratic * intercepts.mean()
        return slope, max(growth + quadratic + damping * abs(slope) / (2 * unit), 1e-6 / unit**2)

    def _gram(self, design: Any, weight: Array, intercept_weight: float) -> Csr:
        """X' W X for the coordinates."""
        dense = self._rows.dense
        corner = np.zeros((1 + len(dense),) * 2)
        for chunk in self._chunks():
            root = np.sqrt(weight[chunk])
            scaled = np.vstack([root, dense[:, chunk] * root])
            corner += scaled @ scaled.T
        if design is None:
            corner[0, 0] += intercept_weight
            return compressed(corner)
        from scipy import sparse

        weighted = _scaled(design, weight).T
        side = np.column_stack([weighted @ column for column in (np.ones(len(weight)), *dense)])
        row = sparse.csr_array(self._coordinates.to_intercept[None])
        gram = sparse.block_array([[weighted @ design, side], [side.T, corner]], format="csr")
        return compressed(gram + intercept_weight * (row.T @ row))

    def _pattern(self) -> Csr:
        """Every entry that `_gram` can have."""
        size, first = self._coordinates.size, self._coordinates.intercept
        if self._sparse is None:
            return compressed(np.ones((size, size)))
        from scipy import sparse

        design, row = abs(self._sparse), sparse.csr_array(self._coordinates.to_intercept[None])
        side, corner = np.ones((first, size - first)), np.ones((size - first,) * 2)
        gram = sparse.block_array([[design.T @ design, side], [side.T, corner]], format="csr")
        return compressed(gram + abs(row.T @ row))

    def _typical_spreads(self, spreads: Array) -> tuple[list[Array], Array, Array]:
        """Per term, and the mean and SD of all on the scale on which they are proposed."""
        terms = self._coordinates.terms
        is_sd = np.array([n < term.width for term in terms for n in range(term.n_spreads)], bool)
        free = np.empty_like(spreads)
        free[:, is_sd], free[:, ~is_sd] = np.log(spreads[:, is_sd]), np.arctanh(spreads[:, ~is_sd])
        centres = free.mean(axis=0)
        typical = np.where(is_sd, np.exp(centres), np.tanh(centres))
        edges = np.cumsum([0, *(term.n_spreads for term in terms)])
        return [typical[low:high] for low, high in pairwise(edges)], centres, free.std(axis=0)

    def _roots(
        self, eliminated: Sequence[tuple[Elimination, Array]], spreads: Sequence[Array]
    ) -> list[Csr]:
        """Each elimination's factor, at typical spreads."""
        (pattern, pair), coordinates = self._coordinates.prior, self._coordinates
        precision = pattern.values.copy()
        for term, span, own in zip(coordinates.terms, coordinates.of_terms, spreads, strict=True):
            inverse = np.linalg.inv(term.root(own))
            entries = slice(pattern.starts[span.start], pattern.starts[span.stop])
            precision[entries] *= (inverse.T @ inverse).ravel()[pair[entries]]
        choleskys = [elimination.cholesky(data) for elimination, data in eliminated]
        pinned = Pinned(choleskys, choleskys[0])
        for number in range(len(choleskys)):
            refactorise(pinned, number, precision, np.empty(coordinates.size))
        return [cholesky.root for cholesky in choleskys]

    # The functions

    def _jumps(self, number: int, snapshots: Snapshots, damping: float) -> list[range]:
        """A curve's sharp jumps, once the chains have arrived. Its snapshots then straddle them."""
        if damping or self._rows.sites[number].values.shape[0] > 1:
            return []
        values = snapshots.values[:, slice(*self._rows.edges[number : number + 2])]
        if values.shape[1] <= tuning.FEWEST_WORTH_MERGING or number not in self._site_weights:
            return []
        runs = sharp_jumps(self._site_weights[number], values.mean(axis=0))
        for run in runs:
            straddle(values, run)
        return runs

    def _partition(
        self, number: int, curvature: Array, deviations: Array, apart: Sequence[range]
    ) -> Partition:
        coarsener, slot = self._coarseners[number], self._rows.functions[number]
        weight = self._site_weights[number] = _own_weight(slot, curvature, deviations.shape[1])
        if coarsener is None:
            return Partition.finest(deviations.shape[1])
        return coarsener.partition(weight, deviations, apart).padded()

    def _function(
        self,
        number: int,
        slot: Slot,
        centre: Array,
        pilot: Array,
        coupling: Csr,
        slope: Array,
        curvature: Array,
        roots: Sequence[Csr],
    ) -> WorkingFunction:
        """`slot` leads to the working points."""
        rows, count, site_at = self._rows, len(centre), self._partitions[number].site_at
        points = Points(*(aligned(scale[:, site_at]) for scale in rows.sites[number]))
        # The rows at the origin, such as those of other levels of `by`, play no part.
        acting: Any = np.flatnonzero(slot.place)
        acting = acting if 2 * len(acting) < len(rows) else slice(None)
        slot, slope, curvature = slot.take(acting), slope[acting], curvature[acting]
        own, shared = _own_weight(slot, curvature, count), slot.weighted(slot.factor * curvature)
        columns = (1.0, *rows.dense[:, acting])
        crossed: Any = np.array(
            [np.bincount(slot.place, shared * x, count) for x in columns], float
        )
        if self._sparse is not None:
            from scipy import sparse

            at_points = _matrix([Slot(slot.place, shared)], count)
            crossed = sparse.vstack([self._sparse[acting].T @ at_points, crossed], format="csr")
        precisions = [
            Precision(own, crossed[elimination.members], root)
            for elimination, root in zip(self.eliminations, roots, strict=True)
        ]
        chosen = _most_absorbing(precisions, points)
        if self._sparse is None and len(crossed) <= tuning.MOST_EXACT_LOADINGS:
            weight, loadings = exact_form(precisions[0], self._constant(number))
        else:
            weight, loadings = reduced_form(precisions[chosen], points, pilot)
        score = np.bincount(slot.place, slot.weighted(slot.factor * slope), count).astype(float)
        return WorkingFunction(
            points=points,
            site_at=site_at.astype(np.uint32),
            centre=centre,
            weight=aligned(weight),
            loadings=aligned(loadings),
            base_score=score + weight * centre - (loadings @ centre) @ loadings,
            coupling=coupling,
            crossed=compressed(crossed),
            elimination=chosen,
            coarsened=self._coarseners[number] is not None,
        )

    def _constant(self, number: int) -> Array:
        """The coefficients that add as much as a constant 1 in a function."""
        slot, dense = self._rows.functions[number], self._rows.dense
        if slot.multiplier is None or not len(slot.multiplier):
            return slot.factor * np.eye(1, 1 + len(dense))[0]
        design = np.vstack([np.ones(len(slot.multiplier)), dense])
        return slot.factor * np.linalg.lstsq(design @ design.T, design @ slot.multiplier)[0]


def _own_weight(slot: Slot, curvature: Array, count: int) -> Array:
    weight = slot.weighted(slot.weighted(slot.factor**2 * curvature))
    return np.bincount(slot.place, weight, count).astype(float)


def _most_absorbing(precisions: Sequence[Precision], points: Points) -> int:
    """The elimination that leaves a trend the most room."""
    if len(precisions) == 1:
        return 0
    return int(np.argmin([np.vdot(each.times(points.ranks), points.ranks) for each in precisions]))


def _couplings(slots: Sequence[Slot], counts: Sequence[int], curvature: Array) -> list[Csr]:
    if len(slots) < 2:
        return [_UNCOUPLED] * len(slots)
    from scipy import sparse

    # Every function is zero at its origin, where the rows of other `by` levels lie.
    acting = [np.flatnonzero(slot.place) for slot in slots]
    edges = np.cumsum([0, *counts])
    taken = [slot.take(rows) for slot, rows in zip(slots, acting, strict=True)]
    entries = [slot.weighted(np.full(len(slot.place), slot.factor)) for slot in taken]
    points = [slot.place + start for slot, start in zip(taken, edges, strict=False)]
    design = sparse.csr_array(
        (np.concatenate(entries), (np.concatenate(acting), np.concatenate(points))),
        (len(curvature), edges[-1]),
    )
    gram = (design.T @ _scaled(design, curvature)).tocsr()
    gram.setdiag(0.0)  # all that a function shares with itself
    gram.eliminate_zeros()
    starts, columns, values = compressed(gram)
    return [Csr(starts[low : high + 1], columns, values) for low, high in pairwise(edges)]
