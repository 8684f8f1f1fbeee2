"""The Gaussian working likelihood that moves see, fitted to where the chains are.

Around a centre, each row's log-likelihood is replaced by a parabola in its linear predictor. The
coordinates are then Gaussian given the functions, which integrates them out of what a function's
moves see. The intercept's prior counts as one more row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from attrs import frozen

from monoreg.model.problem import Problem
from monoreg.protocols import Array, Indices

from .conditional import refactorise
from .elimination import Elimination, eliminations
from .nesting import nests
from .pinned import Pinned
from .regressors import Slot, scaled_rows, sparse_design
from .sparse import Csr, compressed, diagonal_entries
from .target import Target
from .working_function import FunctionApproximator, Parabolas, WorkingFunction, couplings

_CHUNK = 16_384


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
class Working:
    functions: tuple[WorkingFunction, ...]
    centre: Array
    pull: Array
    gram: Csr
    eliminated: tuple[tuple[Elimination, Array], ...]
    """Each elimination, and `gram` as it lays it out."""
    weights: Array
    """The diagonal of `gram`."""
    spread_centres: Array
    spread_deviations: Array
    """Of log SDs and atanh(correlations) among the chains."""
    reference: Array
    """The linear predictor at which the parabolas touch."""
    uncertainty: Array
    """Its standard deviation among the snapshots."""
    curvature: Array


class Approximator:
    """Builds working likelihoods for one target."""

    def __init__(self, problem: Problem, target: Target) -> None:
        self._problem, self._target, self._rows = problem, target, target.guide
        coordinates = self._coordinates = self._rows.coordinates
        slots = list(self._rows.linear)
        if target.sets is not None:
            slots.append(Slot((target.sets + coordinates.of_sets.start).astype(np.uint32)))
        self._sparse = sparse_design(slots, coordinates.intercept) if slots else None
        self.eliminations = eliminations(coordinates, slots, self._pattern())
        self.nests = nests(problem, target)
        self._functions = [
            FunctionApproximator(
                self._rows, self._sparse, number, self.nests.get(number), coarsen=program.coarsen
            )
            for number, program in enumerate(problem.programs)
        ]

    def reference(self, snapshots: Snapshots) -> Array:
        return self._rows.offset + self._rows.predictor(snapshots.values.mean(axis=0))

    def fit(self, snapshots: Snapshots, damping: float = 0.0, *, regroup: bool = True) -> Working:
        """With `damping` 1, no row pulls its predictor by more than two units. Without `regroup`
        the working points stay as they were."""
        rows, to_intercept = self._rows, self._coordinates.to_intercept
        for function in self._functions:
            function.find_jumps(snapshots.values, arrived=not damping)
        means, reference = snapshots.values.mean(axis=0), self.reference(snapshots)
        deviations = snapshots.values - means
        uncertainty = self._uncertainty(deviations)
        slope, curvature = parabolas = self._parabolas(snapshots, reference, uncertainty, damping)
        intercepts = snapshots.values[:, : len(to_intercept)] @ to_intercept
        prior_slope, prior_curvature = self._intercept_prior(intercepts, damping)
        pull = np.r_[[] if self._sparse is None else slope @ self._sparse, slope.sum()]
        pull = np.append(pull, rows.dense @ slope) + prior_slope * to_intercept
        gram = self._gram(curvature, prior_curvature)
        eliminated = tuple((each, each.data(gram)) for each in self.eliminations)

        for function in self._functions if regroup else ():
            function.regroup(deviations, curvature)
        typical, free_centres, free_deviations = self._typical_spreads(snapshots.spreads)
        prior = self._prior_precision(typical)
        factors = self._factors(eliminated, prior.values) if self._functions else []
        weights = _diagonal(gram)
        precisions = weights + _diagonal(prior)
        pairs = zip(self._functions, couplings(self._functions, curvature), strict=True)
        functions = tuple(
            function.fit(snapshots.values, parabolas, factors, precisions, coupling)
            for function, coupling in pairs
        )
        return Working(
            functions=functions,
            centre=means[: len(to_intercept)].copy(),
            pull=pull,
            gram=gram,
            eliminated=eliminated,
            weights=weights,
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
    ) -> Parabolas:
        """Those that fit best under N(reference, uncertainty^2). Three-point Gauss-Hermite
        quadrature makes that a central difference of step sqrt(3) uncertainty."""
        unit = self._problem.link_scale.unit
        step = np.clip(np.sqrt(3) * uncertainty, 1e-3 * unit, 2 * unit)
        slope, curvature = self._target.parabolas(
            reference, step, snapshots.parameters, snapshots.statistics
        )
        usable = np.isfinite(curvature)
        slope, curvature = np.where(usable, slope, 0.0), np.where(usable, curvature, 0.0)
        return Parabolas(slope, curvature.clip(min=0) + damping * np.abs(slope) / (2 * unit))

    # The coordinates

    def _intercept_prior(self, intercepts: Array, damping: float) -> tuple[float, float]:
        """Its slope and curvature among the snapshots."""
        unit = self._problem.link_scale.unit
        linear, exponential, quadratic = self._problem.intercept.natural_parameters()
        growth = exponential and exponential * np.exp(intercepts).mean()
        slope = linear - growth - quadratic * intercepts.mean()
        return slope, max(growth + quadratic + damping * abs(slope) / (2 * unit), 1e-6 / unit**2)

    def _gram(self, weight: Array, intercept_weight: float) -> Csr:
        """X' W X for the coordinates."""
        dense, design = self._rows.dense, self._sparse
        corner = np.zeros((1 + len(dense),) * 2)
        for chunk in self._chunks():
            root = np.sqrt(weight[chunk])
            scaled = np.vstack([root, dense[:, chunk] * root])
            corner += scaled @ scaled.T
        if design is None:
            corner[0, 0] += intercept_weight
            return compressed(corner)
        from scipy import sparse

        weighted = scaled_rows(design, weight).T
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

    def _prior_precision(self, spreads: Sequence[Array]) -> Csr:
        (pattern, pair), coordinates = self._coordinates.prior, self._coordinates
        precision = pattern.values.copy()
        for term, span, own in zip(coordinates.terms, coordinates.of_terms, spreads, strict=True):
            inverse = np.linalg.inv(term.root(own))
            entries = slice(pattern.starts[span.start], pattern.starts[span.stop])
            precision[entries] *= (inverse.T @ inverse).ravel()[pair[entries]]
        return pattern._replace(values=precision)

    def _factors(
        self, eliminated: Sequence[tuple[Elimination, Array]], precision: Array
    ) -> list[tuple[Indices, Csr]]:
        """Each elimination's members and root, under these values of the prior's precision."""
        choleskys = [elimination.cholesky(data) for elimination, data in eliminated]
        pinned = Pinned(choleskys, choleskys[0])
        for number in range(len(choleskys)):
            refactorise(pinned, number, precision, np.empty(self._coordinates.size))
        return [(cholesky.members.astype(int), cholesky.root) for cholesky in choleskys]


def _diagonal(matrix: Csr) -> Array:
    return np.append(matrix.values, 0.0)[diagonal_entries(matrix)]
