"""What a Gaussian term is: a sparse design and a penalty, as for random effects and smooths."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from .arrays import Array, Rng

SD_DEGREES = 3.0
"""Each SD has a half-t prior with so many degrees of freedom."""
LKJ_SHAPE = 1.0
"""Of the correlations' prior (Lewandowski, Kurowicka and Joe, "Generating random correlation
matrices based on vines and extended onion method")."""


class Slots(NamedTuple):
    """A sparse design. Row i gets the sum over slots s of multiplier[s, i] * values[place[s, i]].

    Each value belongs to one slot, so the values of a slot act on separate rows.
    """

    place: NDArray[np.uint32]
    multiplier: Array

    def take(self, rows: Any) -> Slots:
        return Slots(self.place[:, rows].copy(), self.multiplier[:, rows].copy())

    def apply(self, values: NDArray[Any]) -> Array:
        """From values (..., size) to what they add to each row, (..., rows)."""
        pairs = zip(self.place, self.multiplier, strict=True)
        return reduce(np.add, (values.take(place, axis=-1) * factor for place, factor in pairs))


@frozen(eq=False)
class GaussianTerm:
    """Effects of shape (levels, width), laid out level by level, with a normal prior of mean 0.

    Its precision is kron(penalty, inverse(covariance)). The covariance, of shape (width, width),
    is sampled. Its *spreads* are the `width` SDs and then, if `correlated`, the canonical partial
    correlations of the pairs (1, 0), (2, 0), (2, 1), ...
    """

    name: str
    levels: int
    scales: tuple[float, ...]
    """Of each SD's prior, in the likelihood's unit."""
    correlated: bool = False
    penalty: Any = None
    """A sparse, positive definite matrix. None makes the levels independent."""

    @property
    def width(self) -> int:
        return len(self.scales)

    @property
    def size(self) -> int:
        return self.levels * self.width

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(i, j) for i in range(self.width * self.correlated) for j in range(i)]

    @property
    def n_spreads(self) -> int:
        return self.width + len(self.pairs)

    def beta_shape(self, column: int) -> float:
        """Under the prior, (1 + a partial correlation) / 2 is Beta(shape, shape)."""
        return LKJ_SHAPE + (self.width - 2 - column) / 2

    def root(self, spreads: Array) -> Array:
        """The covariance's lower Cholesky factor: (..., spreads) to (..., width, width)."""
        root = np.zeros((*spreads.shape[:-1], self.width, self.width))
        root[..., range(self.width), range(self.width)] = spreads[..., : self.width]
        for number, (row, column) in enumerate(self.pairs, self.width):
            root[..., row, column] = root[..., row, row] * spreads[..., number]
            root[..., row, row] *= np.sqrt(1 - spreads[..., number] ** 2)
        return root

    def sample(self, unit: float, rng: Rng) -> tuple[Array, Array]:
        """Effects and spreads from the prior."""
        sds = unit * np.multiply(self.scales, np.abs(rng.standard_t(SD_DEGREES, self.width)))
        shapes = np.array([self.beta_shape(column) for _, column in self.pairs])
        spreads = np.append(sds, 2 * rng.beta(shapes, shapes) - 1)
        effects: Any = rng.standard_normal((self.levels, self.width)) @ self.root(spreads).T
        if self.penalty is not None:
            effects = np.linalg.solve(np.linalg.cholesky(self.penalty.toarray()).T, effects)
        return effects.ravel(), spreads
