"""Merges a function's sites into fewer working points, where its draws vary little between them.

This shapes proposals only: the exact likelihood still sees every site.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from monoreg.protocols import Array, Indices, Points

from . import tuning

_VECTOR_LENGTH = 16


@frozen(eq=False)
class Partition:
    point_of: Indices
    """For each site, its working point."""
    site_at: Indices
    """For each working point, the site that stands for it. The origin stands alone."""

    @classmethod
    def finest(cls, count: int) -> Partition:
        return cls(np.arange(count), np.arange(count))

    def padded(self) -> Partition:
        """With weightless copies of the last point, so that vectorised loops have no remainder."""
        copies = np.full(-len(self.site_at) % _VECTOR_LENGTH, self.site_at[-1])
        return Partition(self.point_of, np.concatenate([self.site_at, copies]))


class Coarsener:
    """Cuts the cube in halves along each axis in turn. Every box is a run of the Z-order curve."""

    def __init__(self, sites: Points) -> None:
        n_axes, count = sites.values.shape
        self._count = count
        self._tolerance = (
            tuning.MERGING_VARIANCE if n_axes == 1 else tuning.SURFACE_MERGING_VARIANCE
        )
        bits = max(1, min(12, 60 // n_axes))
        self._order = np.arange(count)
        self._codes = np.arange(count)
        if n_axes > 1:
            steps = (sites.ranks * (2**bits - 1)).astype(np.int64)
            codes = np.zeros(count, np.int64)
            for bit in reversed(range(bits)):
                for step in steps[:60]:
                    codes = codes << 1 | step >> bit & 1
            self._order = np.argsort(codes, kind="stable")
            self._codes = codes[self._order]
        self._coordinates = np.vstack(sites)[:, self._order]

    def partition(self, weight: Array, deviations: Array, apart: Sequence[range]) -> Partition:
        """From the sites' weights, and pilot draws less their mean, of shape (draws, sites).
        The sites of a curve that are listed in `apart` stay so."""
        if self._count <= tuning.FEWEST_WORTH_MERGING:
            return Partition.finest(self._count)
        weight = weight[self._order] + 1e-9 * weight.mean() + 1e-100
        edges = self._edges(weight, deviations, apart)
        if len(edges) > 0.7 * self._count:
            return Partition.finest(self._count)
        starts = edges[:-1]
        box_of = np.repeat(np.arange(len(starts)), np.diff(edges))
        centres = np.add.reduceat(self._coordinates * weight, starts, axis=1)
        centres /= np.add.reduceat(weight, starts)
        distance = np.square(self._coordinates - centres[:, box_of]).sum(axis=0)
        nearest = np.flatnonzero(distance == np.minimum.reduceat(distance, starts)[box_of])
        point_of = np.empty_like(box_of)
        point_of[self._order] = box_of
        return Partition(point_of, self._order[nearest[nearest.searchsorted(starts)]])

    def _edges(self, weight: Array, deviations: Array, apart: Sequence[range]) -> Indices:
        """Split the worst boxes until the probes' variance within boxes is tolerable."""
        trends = self._coordinates * np.sqrt(6 * tuning.UNSEEN_TREND / weight.sum())
        probes = np.vstack([deviations[:, self._order] / np.sqrt(len(deviations)), trends])
        sums = np.zeros((self._count + 1, len(probes) + 2))
        sums[1:, 0] = weight
        sums[1:, 1] = weight * np.einsum("ps,ps->s", probes, probes)
        sums[1:, 2:] = (probes * weight).T
        np.cumsum(sums, axis=0, out=sums)

        edges = np.unique([0, 1, self._count, *(at for run in apart for at in (*run, run.stop))])
        while True:
            boxes = np.diff(sums[edges], axis=0)
            between = np.einsum("bp,bp->b", boxes[:, 2:], boxes[:, 2:])
            within = boxes[:, 1] - between / np.maximum(boxes[:, 0], 1e-100)
            first, last = self._codes[edges[:-1]], self._codes[edges[1:] - 1]
            within[first == last] = 0.0
            coarse = (np.diff(edges) > self._count / tuning.FEWEST_POINTS) & (first != last)
            if within.sum() > self._tolerance:
                coarse |= within > self._tolerance / len(within)
            if not coarse.any():
                return edges
            # The highest bit in which a box's codes differ says where it is halved.
            bit = np.frexp((first ^ last)[coarse])[1] - 1
            middles = self._codes.searchsorted(last[coarse] >> bit << bit)
            split = np.union1d(edges, middles)
            if len(split) == len(edges):
                return edges
            edges = split
