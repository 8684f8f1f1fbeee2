"""One function's side of the working likelihood: its points, and what its moves see there."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from monoreg.protocols import Array, Indices, Points

from . import tuning
from .alignment import aligned
from .coarsening import Coarsener, Partition
from .jumps import sharp_jumps, straddle
from .loadings import Precision, exact_form, reduced_form
from .nesting import Nest
from .regressors import Regressors, Slot, scaled_rows, sparse_design
from .sparse import Csr, Places, compressed

_UNCOUPLED = compressed(np.empty((0, 0)))


class Parabolas(NamedTuple):
    """Of each row's log-likelihood."""

    slope: Array
    curvature: Array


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
    level: int
    coarsened: bool


class FunctionApproximator:
    """Each refit calls `find_jumps`, `regroup` unless the points are to stay, and `fit`. They take
    the snapshots of all values."""

    def __init__(
        self, rows: Regressors, sparse: Any, number: int, nest: Nest | None, *, coarsen: bool
    ) -> None:
        """`sparse` is the design of the coordinates before the intercept, if there are any."""
        self._rows, self._sparse, self._nest = rows, sparse, nest
        # The rows at the origin, such as those of other levels of `by`, play no part.
        whole = rows.function(number)
        acting = np.flatnonzero(whole.place)
        self.acting: Any = acting if 2 * len(acting) < len(rows) else slice(None)
        self._sites, self._to_sites = rows.sites[number], whole.take(self.acting)
        self._multiplier = whole.multiplier
        self._own = slice(*rows.edges[number : number + 2])
        self._coarsener = Coarsener(self._sites) if coarsen else None
        self._site_weights = np.zeros(self._sites.values.shape[1])
        self._partition = Partition.finest(len(self._site_weights))
        self._jumps: list[range] = []
        self.slot = self._to_sites
        """From the acting rows into the working points."""

    @property
    def n_points(self) -> int:
        return len(self._partition.site_at)

    def find_jumps(self, values: Array, *, arrived: bool) -> None:
        """Once the chains have arrived, make the snapshots straddle a curve's sharp jumps."""
        (n_axes, count), own = self._sites.values.shape, values[:, self._own]
        is_worth_it = arrived and n_axes == 1 and count > tuning.FEWEST_WORTH_MERGING
        self._jumps = sharp_jumps(self._site_weights, own.mean(axis=0)) if is_worth_it else []
        for run in self._jumps:
            straddle(own, run)

    def regroup(self, deviations: Array, curvature: Array) -> None:
        self._site_weights = _own_weight(
            self._to_sites, curvature[self.acting], len(self._site_weights)
        )
        if self._coarsener is not None:
            self._partition = self._coarsener.partition(
                self._site_weights, deviations[:, self._own], self._jumps
            ).padded()
            place = self._partition.point_of.astype(np.uint32)[self._to_sites.place]
            self.slot = self._to_sites._replace(place=place)

    def fit(
        self,
        values: Array,
        parabolas: Parabolas,
        factors: Sequence[tuple[Indices, Csr]],
        diagonal: Array,
        coupling: Csr,
    ) -> WorkingFunction:
        """`factors` has each elimination's members and root, and `diagonal` the precision of each
        coordinate alone."""
        site_at, count = self._partition.site_at, self.n_points
        points = Points(*(aligned(scale[:, site_at]) for scale in self._sites))
        pilot = values[:, self._own][:, site_at]
        centre = pilot.mean(axis=0)
        slot, (slope, curvature) = self.slot, (each[self.acting] for each in parabolas)
        own, crossed = _own_weight(slot, curvature, count), self._crossed(curvature)
        if nest := self._nest:
            level = np.array([nest.coordinate])
            factors = [(level, compressed(np.sqrt(diagonal[None, level])))]
        precisions = [Precision(own, crossed[members], root) for members, root in factors]
        chosen = _most_absorbing(precisions, points)
        precision, form = precisions[chosen], None
        if nest:
            alone = precision._replace(crossed=precision.crossed.toarray())
            form = exact_form(alone, np.array([slot.factor / nest.multiplier]))
        elif self._sparse is None and len(crossed) <= tuning.MOST_EXACT_LOADINGS:
            form = exact_form(precision, self._constant())
        weight, loadings = form or reduced_form(precision, points, pilot - centre)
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
            elimination=nest.slot if nest else chosen,
            level=nest.coordinate if nest else -1,
            coarsened=self._coarsener is not None,
        )

    def _crossed(self, curvature: Array) -> Any:
        """The weight that each coordinate shares with each point."""
        slot, acting = self.slot, self.acting
        shared, count = slot.weighted(slot.factor * curvature), self.n_points
        columns = (1.0, *self._rows.dense[:, acting])
        dense = np.array([np.bincount(slot.place, shared * x, count) for x in columns], float)
        if self._sparse is None:
            return dense
        from scipy import sparse

        at_points = sparse_design([Slot(slot.place, shared)], count)
        return sparse.vstack([self._sparse[acting].T @ at_points, dense], format="csr")

    def _constant(self) -> Array:
        """The coefficients that add as much as a constant 1 in the function."""
        slot, dense = self.slot._replace(multiplier=self._multiplier), self._rows.dense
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


def couplings(functions: Sequence[FunctionApproximator], curvature: Array) -> list[Csr]:
    if len(functions) < 2:
        return [_UNCOUPLED] * len(functions)
    from scipy import sparse

    # Every function is zero at its origin.
    away = [np.flatnonzero(each.slot.place) for each in functions]
    everyone, edges = np.arange(len(curvature)), np.cumsum([0, *(f.n_points for f in functions)])
    acting = [everyone[each.acting][rows] for each, rows in zip(functions, away, strict=True)]
    taken = [each.slot.take(rows) for each, rows in zip(functions, away, strict=True)]
    entries = [slot.weighted(np.full(len(slot.place), slot.factor)) for slot in taken]
    points = [slot.place + start for slot, start in zip(taken, edges, strict=False)]
    design = sparse.csr_array(
        (np.concatenate(entries), (np.concatenate(acting), np.concatenate(points))),
        (len(curvature), edges[-1]),
    )
    gram = (design.T @ scaled_rows(design, curvature)).tocsr()
    gram.setdiag(0.0)  # all that a function shares with itself
    gram.eliminate_zeros()
    starts, columns, values = compressed(gram)
    return [Csr(starts[low : high + 1], columns, values) for low, high in pairwise(edges)]
