"""A function's working precision, with coordinates integrated out, in the form that moves see.

That precision is H = diag(w) - C' inverse(A) C, where A is the coordinates' own precision and C
is what they share with the function's points. A `Block` has it as diag(weight) - loadings'
loadings, under which a constant costs nothing.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from monoreg.protocols import Array, Points

from . import tuning
from .sparse import Csr, solve_each

_SIGNS, _WAVES, _PILOT_PROBES, _REFINEMENTS = 8, 12, 8, 5


class Precision(NamedTuple):
    own: Array
    """w."""
    crossed: Any
    """C, dense or sparse, in the order of elimination."""
    root: Csr
    """Of A."""

    def times(self, probes: Array) -> Array:
        """H times each row. The function counts from its value at the origin."""
        anchored = probes - probes[:, :1]
        carried = np.ascontiguousarray((self.crossed @ anchored.T).T)
        solve_each(self.root, carried, True)
        images = anchored * self.own - (self.crossed.T @ carried.T).T
        images[:, 0] = -images[:, 1:].sum(axis=1)
        return images


def exact_form(precision: Precision, constant: Array) -> tuple[Array, Array] | None:
    """One loading per coordinate. `constant` is the change of coordinates that adds as much to the
    predictor as a constant 1 in the function would. None if it falls short of that: H would then
    be indefinite, and moves would sample another law than the correction divides by."""
    loadings = np.ascontiguousarray(precision.crossed.T)
    solve_each(precision.root, loadings, False)
    root = precision.root
    absorbed = np.add.reduceat(root.values * constant[root.columns], root.starts[:-1])
    loadings[0] = absorbed - loadings[1:].sum(axis=0)
    weight = (loadings @ absorbed).clip(min=0)
    scaled = loadings / np.sqrt(weight + 1e-12 * weight.sum() + 1e-300)[:, None]
    is_concave = np.linalg.eigvalsh(scaled.T @ scaled)[-1] < 1 + 1e-7
    return (weight, loadings.T) if is_concave else None


def reduced_form(precision: Precision, points: Points, pilot: Array) -> tuple[Array, Array]:
    """A few loadings, by a factor analysis of H within the span of some smooth probes.

    A random intercept absorbs a function that is constant within its groups point by point, which
    lowers the diagonal. One that varies within groups it absorbs in a few smooth directions.
    """
    own, count = precision.own, len(precision.own)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SIGNS, count))
    signs[:, 0] = 0.0
    waves = np.arange(1, 1 + max(_WAVES // len(points.ranks), 2))[:, None, None]
    probes = np.vstack([*np.cos(np.pi * waves * points.ranks), pilot[:_PILOT_PROBES]])
    probes = np.vstack([np.eye(1, count), probes, signs])
    images = precision.times(probes)
    floor = 1e-9 * own.sum() / count + 1e-100
    diagonal = np.clip((signs * images[-_SIGNS:]).mean(axis=0), 1e-6 * own, own)
    diagonal[0] = images[0, 0]
    diagonal = np.maximum(diagonal, floor)
    probes = probes[:-_SIGNS] - images[:-_SIGNS] / (own + diagonal)  # a step of the power method
    images, weight = precision.times(probes), diagonal
    for _ in range(_REFINEMENTS):
        weight = np.square(_loadings(weight, probes, images)).sum(axis=0) + diagonal
    return weight, _loadings(weight, probes, images)


def _loadings(weight: Array, probes: Array, images: Array) -> Array:
    """The constant, and the Ritz vectors in which H falls furthest short of diag(weight)."""
    centred = probes - (probes @ weight)[:, None] / weight.sum()
    lengths = np.sqrt(np.square(centred) @ weight)
    varies = lengths > 1e-7 * np.sqrt(np.square(probes) @ weight)  # by more than rounding
    scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=varies)[:, None]
    centred, images = centred * scales, images * scales
    sizes, axes = np.linalg.eigh((centred * weight) @ centred.T)
    basis = (axes[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])).T
    left, directions = np.linalg.eigh(basis @ (images @ centred.T) @ basis.T)
    kept = min(int((left < 1 - tuning.LEAST_LOADING).sum()), tuning.MOST_LOADINGS)
    shares = np.sqrt(1 - left[:kept].clip(min=0))[:, None]
    varying = shares * (directions[:, :kept].T @ basis @ centred)
    return weight * np.vstack([np.full(len(weight), weight.sum() ** -0.5), varying])
