"""The one argument, besides a random source, of every compiled move."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monoreg.protocols import Array, Points, Rng

from .decorator import jit
from .vectors import dot

ACCEPTED, REJECTED, SKIPPED = 1.0, 0.0, -1.0


def record(*floats: str, integers: tuple[str, ...] = ()) -> np.dtype[Any]:
    """A dtype of named numbers, for `buffer.view(dtype)`. Avoid arrays' names, as `size`."""
    fields = [(name, "f8") for name in floats] + [(name, "i8") for name in integers]
    return np.dtype((np.record, fields))


CONTROL = record(
    "temper",  # in [0, 1]: the power on the working likelihood
    "step",  # in (0, 1]: how bold a coefficient move should be
    integers=(
        "length",  # of the draw; a move that changes the dimension sets it
        "revised",  # nonzero if the score changed since `begin`; all else changes with `scratch`
    ),
)


class Block(NamedTuple):
    """One function of one chain, and the working likelihood that its moves see.

    With f the function's values at `points`, the working log-likelihood is

        temper * (score . f  -  weight . f^2 / 2  +  |loadings f|^2 / 2).

    It is a Gaussian approximation to the exact one, with the intercept and the covariates'
    coefficients integrated out, so adding a constant to f does not change it. On one axis the
    points are increasing. `temper` may be 0, which leaves the prior alone.

    For the coefficients, `draw` holds residuals whose working law is N(0, 1 / temper).
    """

    draw: Array
    """A buffer of `Program.capacity` numbers. The draw is its first `control[0].length`."""
    control: NDArray[Any]
    """One record. A birth or death sets its `length`. `temper` lies in [0, 1]. `revised` is nonzero
    if the score has changed since `begin`. `step`, in (0, 1], says how bold a move of the
    coefficients should be."""
    settings: Array
    points: Points
    weight: Array
    score: Array
    loadings: Array
    """Shape (1 + covariates, points)."""
    scratch: Array
    """For caches. The kernel may undo moves, so `Program.begin` must rebuild them from `draw`.
    It is all zero whenever the points, weights and loadings are new."""


@jit(vectorise=True)
def working_log_likelihood(block: Block, values: Array) -> float:
    """The tempered working log-likelihood of a function with these values at `block.points`."""
    temper = block.control[0].temper
    if temper == 0.0:
        return 0.0
    total = 0.0
    for point in range(len(values)):
        total += values[point] * (block.score[point] - 0.5 * block.weight[point] * values[point])
    for row in range(len(block.loadings)):
        total += 0.5 * dot(block.loadings[row], values) ** 2
    return temper * total


@jit
def accept(rng: Rng, log_ratio: float) -> bool:
    """The Metropolis-Hastings decision. A NaN ratio rejects."""
    return log_ratio >= 0.0 or rng.standard_exponential() > -log_ratio


@jit
def random_index(rng: Rng, count: int) -> int:
    """One of 0, 1, ..., count - 1, with equal chances."""
    return int(rng.random() * count)


@jit
def reflect(value: float, low: float, high: float) -> float:
    """Fold a value into [low, high]. A symmetric random walk stays symmetric."""
    period = 2.0 * (high - low)
    folded = value - low - period * math.floor((value - low) / period)
    return low + min(folded, period - folded)
