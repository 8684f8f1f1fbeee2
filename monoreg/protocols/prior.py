"""What a function's prior is, and the intercept's."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NamedTuple,
    Protocol,
    Self,
    runtime_checkable,
)

import numpy as np
from attrs import Factory, field, frozen
from numpy.typing import ArrayLike, NDArray

from monoreg.errors import InputError

from . import stored
from .arrays import Array, Indices, Mask, Ranges, Rng, nothing

if TYPE_CHECKING:
    from .move import Move

CURVATURES = ("convex", "concave")
"""Shapes of a monotone axis."""
TURNS = ("valley", "peak")
SHAPES = (*CURVATURES, "either", *TURNS)


@runtime_checkable
class InterceptPrior(Protocol):
    """The prior of the linear predictor at the low-risk end of every axis, at mean covariates."""

    @abstractmethod
    def sample(self, rng: Rng) -> float: ...

    @abstractmethod
    def natural_parameters(self) -> tuple[float, float, float]:
        """(a, b, c) in the log density a x - b exp(x) - c x^2 / 2."""

    def default_moves(self) -> Sequence[tuple[str | Move, float]]:
        """For the intercept and the covariates' coefficients."""
        return [("coefficients", 1.0)]


class Points(NamedTuple):
    """Points of a domain on two scales, each of shape (axes, points) and within [0, 1]."""

    values: Array
    ranks: Array


@frozen(eq=False)
class Domain:
    """The unit cube on which one function lives. Monotone axes are turned to be increasing."""

    names: tuple[str, ...]
    monotone: tuple[bool, ...]
    clocks: tuple[bool, ...]
    knots: tuple[Array, ...]
    """Per axis, the increasing positions at which the function is fitted, from 0 to 1."""
    ranks: tuple[Array, ...]
    """Per axis, the weighted rank of each knot, strictly increasing from 0 to 1."""
    raw: tuple[Array, ...] = field(default=Factory(lambda self: self.knots, takes_self=True))
    """Per axis, each knot in the user's units."""
    shapes: tuple[str | None, ...] = field(
        default=Factory(lambda self: (None,) * len(self.names), takes_self=True)
    )
    """Per axis, the one of `SHAPES` that the formula states, if any. Convex and concave axes are
    monotone too, and the others are not."""

    @property
    def n_axes(self) -> int:
        return len(self.names)

    def rank(self, axis: int, positions: ArrayLike) -> Array:
        return np.interp(np.asarray(positions, float), self.knots[axis], self.ranks[axis])

    def points(self, positions: ArrayLike) -> Points:
        """Positions of shape (axes, points), ready for `Program.evaluate`."""
        values = np.array(positions, dtype=float, order="C", ndmin=2)
        return Points(values, np.array([self.rank(*pair) for pair in enumerate(values)]))


@frozen(eq=False)
class Draws:
    """Draws of a function, each a flat array of its own length, laid end to end."""

    values: Array
    offsets: Indices
    """Draw i is `values[offsets[i] : offsets[i + 1]]`."""

    @classmethod
    def of(cls, draws: Sequence[Array]) -> Draws:
        return cls(np.concatenate(draws), np.cumsum([0, *map(len, draws)]))

    @classmethod
    def join(cls, parts: Sequence[Draws]) -> Draws:
        values = [part.values[part.offsets[0] : part.offsets[-1]] for part in parts]
        lengths = np.concatenate([[0], *(part.lengths for part in parts)])
        return cls(np.concatenate(values), np.cumsum(lengths))

    @classmethod
    def assemble(cls, headers: Array, counts: Indices, items: Array) -> Draws:
        """Draw i is row i of `headers`, then the next `counts[i]` rows of `items`."""
        skip, width = headers.shape[1], math.prod(items.shape[1:])
        offsets = np.concatenate([[0], np.cumsum(skip + width * counts)])
        in_header = np.zeros(offsets[-1], bool)
        in_header[offsets[:-1, None] + np.arange(skip)] = True
        values = np.empty(offsets[-1])
        values[in_header], values[~in_header] = headers.ravel(), items.ravel()
        return cls(values, offsets)

    @classmethod
    def from_stored(cls, arrays: stored.Arrays) -> Draws:
        """From the arrays "values" and "offsets" of a file, with the offsets checked."""
        values = stored.floats(arrays, "values", (None,))
        offsets = stored.counts(arrays, "offsets", (None,), len(values))
        stored.require(len(offsets) and np.diff(offsets) >= 0, "the offsets are out of order")
        return cls(values, offsets)

    def split(self, skip: int, width: int) -> tuple[Array, Indices, Array]:
        """The reverse of `assemble`, for headers of `skip` numbers and items of `width`."""
        counts, rest = np.divmod(self.lengths - skip, width)
        stored.require((counts >= 0) & (rest == 0), "a draw has an impossible length")
        headers = self.values[self.offsets[:-1, None] + np.arange(skip)]
        return headers, counts, self.items(skip, np.dtype(float))[1].reshape(-1, width)

    @property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Array:
        return self.values[self.offsets[:-1][index] : self.offsets[1:][index]]

    def __iter__(self) -> Iterator[Array]:
        return (self.values[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def headers(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The record with which each draw begins."""
        places = self.offsets[:-1, None] + np.arange(dtype.itemsize // 8)
        return self.values[places].view(dtype)[:, 0]

    def items(self, skip: int, dtype: np.dtype[Any]) -> tuple[Indices, NDArray[Any]]:
        """The records that follow the first `skip` numbers of each draw, and the draw of each."""
        in_item = np.zeros(len(self.values), bool)
        in_item[self.offsets[0] : self.offsets[-1]] = True
        in_item[self.offsets[:-1, None] + np.arange(skip)] = False
        counts = (self.lengths - skip) // (dtype.itemsize // 8)
        return np.repeat(np.arange(len(self)), counts), self.values[in_item].view(dtype)

    def take(self, which: slice | Indices) -> Draws:
        lengths = self.lengths[which]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        shift = np.repeat(self.offsets[:-1][which] - offsets[:-1], lengths)
        return Draws(self.values[np.arange(offsets[-1]) + shift], offsets)


@frozen(eq=False)
class Program:
    """What the kernel runs for one prior on one domain.

    Its functions and the steps of moves may be compiled or plain. One plain function makes the
    chains run in a single thread.
    """

    evaluate: Callable[[Array, Array, Points, Array], None]
    """`(draw, settings, points, out)`: overwrites `out` with f at the points, up to a constant."""
    capacity: int
    """The length of the longest draw. Neither `sample` nor a move may exceed it."""
    settings: Array = field(factory=nothing)
    """Floats for `evaluate` and the moves."""
    begin: Callable[..., float] | None = None
    """`(block, rng)`: rebuilds `block.scratch` before each stretch of moves. It returns a float."""
    scratch: Callable[[int, int], int] = lambda points, loadings: 0
    """The length of `block.scratch`, given the numbers of working points and loadings."""
    coarsen: bool = False
    """Whether a move's cost grows with the points, so that the kernel should merge similar ones.
    If not, the points of a function of one axis are its knots."""
    admits: Callable[..., float] | None = None
    """`(block, rng)`: 0.0 for a state that must not be recorded, where moves roam beyond the
    prior's support."""


@runtime_checkable
class FunctionPrior(Protocol):
    """A law of functions on a `Domain`, in units of `LinkScale.unit`.

    A draw is a flat float array in a layout of the prior's choosing, hyperparameters included.
    The model uses f(x) - f(0), so a draw's constant does not matter.
    """

    shapes: ClassVar[frozenset[str]] = frozenset()
    """Those of `SHAPES` that it serves. It is never given a domain with any other."""
    local_nulls: ClassVar[bool] = False
    """Whether it defines the probability that a stretch is flat. If not, a stretch is judged in a
    further fit, where `resolve` gets a part of the domain. If that raises `InputError`, the fit's
    own draws judge it."""
    stored_version: ClassVar[int] = 1
    """The version of the arrays that `store` gives. Version 1 is the draws as they are. A prior
    that changes its layout raises it, and goes on reading the earlier ones in `restore`."""

    @abstractmethod
    def sample(self, domain: Domain, rng: Rng) -> Array:
        """An independent draw."""

    @abstractmethod
    def program(self, domain: Domain) -> Program:
        """How the kernel evaluates a draw, and what its moves need."""

    @abstractmethod
    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        """Per draw, whether f is constant along each axis over its range, whatever the others.
        `ranges` maps an axis's number to (low, high].
        """

    @abstractmethod
    def default_moves(self, domain: Domain) -> Sequence[tuple[str | Move, float]]:
        """Moves, by name or as instances, each with its weight."""

    def in_unit(self, unit: float) -> Self:
        """Convert settings that are given on the link scale, where a function counts `unit` times.
        It is called once, before `resolve`."""
        return self

    def resolve(self, domain: Domain) -> Self:
        """Refuse a domain that the prior cannot serve, and fix defaults that depend on it."""
        return self

    def prob_flat(self, domain: Domain, ranges: Ranges) -> float | None:
        """The prior probability of `is_flat`. None has it estimated from `sample`."""
        return None

    def interacts(self, domain: Domain, draws: Draws, pair: tuple[int, int]) -> Mask | None:
        """Per draw, whether f is not additive in two axes. None if the prior cannot say."""
        return None

    def prob_interaction(self, domain: Domain, pair: tuple[int, int]) -> float | None:
        """The prior probability of `interacts`. None has it estimated from `sample`."""
        return None

    def turning_points(self, domain: Domain, draws: Draws, axis: int) -> Array:
        """Per draw, where a valley is lowest or a peak highest: 0 or 1 if the draw goes one way
        only, and NaN if it is flat. Needed of a prior that serves those shapes."""
        raise InputError(f"The prior {type(self).__name__} does not say where a function turns.")

    def prob_turn(self, domain: Domain, axis: int) -> float | None:
        """The prior probability of a turning point strictly between 0 and 1. None has it
        estimated from `sample`."""
        return None

    def breakpoints(self, domain: Domain, draw: Array, axis: int) -> Array | None:
        """Sorted positions b such that f is constant along the axis on each [b_i, b_i+1).

        None for a prior that is not piecewise constant, which then cannot have a clock axis.
        """
        return None

    def hyperparameters(self, domain: Domain, draws: Draws) -> Mapping[str, NDArray[Any]]:
        """Numbers to report in the posterior, one per draw."""
        return {}

    def store(self, domain: Domain, draws: Draws) -> dict[str, NDArray[Any]]:
        """The draws as named arrays of numbers, for a file."""
        return {"values": draws.values, "offsets": draws.offsets}

    def restore(self, domain: Domain, arrays: stored.Arrays, version: int) -> Draws:
        """The draws from what any version of `store` gave. Raises InputError for arrays that
        compiled code could not safely read."""
        stored.require_version(self, version)
        draws = Draws.from_stored(arrays)
        stored.require(draws.lengths <= self.program(domain).capacity, "a draw is too long")
        if not np.isfinite(draws.values).all():
            # Some layouts hold infinities, or integers whose bits read as NaN.
            rng = np.random.default_rng(0)
            own = np.concatenate([self.sample(domain, rng) for _ in range(200)])
            stored.require(not np.isfinite(own).all(), "a value is not finite")
        return draws


def require_shapes(prior: FunctionPrior, domain: Domain) -> None:
    """Refuse a prior that would ignore a shape that the formula states."""
    for name, shape in zip(domain.names, domain.shapes, strict=True):
        if shape and shape not in prior.shapes:
            raise InputError(
                f"The prior {type(prior).__name__} cannot keep a function to the shape "
                f"{shape}({name}). Leave this term at its default prior, or remove {shape}()."
            )
