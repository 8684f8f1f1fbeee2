"""What a likelihood, a function prior and a move are.

Components are frozen attrs classes that inherit from one of the protocols here. Their fields
are their settings, and must be JSON values or arrays once resolved, so that a fit can be saved.
Methods with a body are optional. Mutable state belongs to the chain.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from attrs import Factory, field, frozen
from numpy.typing import ArrayLike, NDArray

from monoreg.errors import InputError, listing

PROTOCOL_VERSION = 1

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Rng = np.random.Generator
Ranges = Mapping[int, tuple[float, float]]
"""A stretch (low, high] of some axes of a domain, by axis number."""


def _nothing() -> Array:
    return np.empty(0)


# Likelihoods


@frozen(eq=False)
class Response:
    """The left side of a formula, evaluated: one finite value per row."""

    kind: Literal["value", "prop", "surv"]
    label: str
    """The outcome as the user wrote it, for messages."""
    y: Array
    """The value, the cases of `prop`, or the 0/1 event of `Surv`."""
    rows: NDArray[Any]
    """The rows' labels in the user's table, for messages."""
    trials: Array | None = None
    entry: Array | None = None
    exit: Array | None = None
    levels: tuple[str, ...] = ()
    """For a yes/no or ordered outcome, the labels that y = 0, 1, ... stand for."""
    clocked: bool = False
    """Whether some axis of the model runs with `Surv`'s time."""

    def refuse(self, bad: Mask, problem: str, remedy: str) -> None:
        """Raise an `InputError` that names the rows where `bad` holds, if there are any."""
        if bad.any():
            noun = "row" if bad.sum() == 1 else "rows"
            raise InputError(
                f"{self.label!r} {problem} in {noun} {listing(self.rows[bad])}. {remedy}"
            )


@frozen
class Effect:
    """How to speak of a likelihood's mean, and of a difference in its linear predictor."""

    name: str
    """Such as "rate ratio" or "difference"."""
    mean: str
    """Such as "rate", "risk" or "mean"."""
    is_ratio: bool = True
    """Whether the effect is the exponential of the difference."""
    is_probability: bool = False
    """Whether the mean lies in [0, 1]."""


class LinkScale(NamedTuple):
    """Where the linear predictor lies, offsets aside, and the size of a large effect on it."""

    location: float
    unit: float = 1.0


@frozen(eq=False)
class FastPath:
    """A likelihood as compiled code on statistics that add up over rows with equal predictors."""

    statistics: Array
    """Shape (statistics, rows). Each chain gets a pooled copy, which `update` may rewrite."""
    log_likelihood: Callable[..., None]
    """`(statistics, parameters, eta, out)`: one value per row, up to terms that are free of eta.
    It gets the rows in batches."""
    offset: Array | None = None
    """What the statistics have not absorbed of the offset. The kernel adds it to eta."""
    labels: Array | None = None
    """Shape (labels, rows). Rows pool only if these agree; they follow the statistics unsummed."""
    update: Callable[..., None] | None = None
    """`(statistics, constants, parameters, eta, rng)`: redraws parameters and latent variables."""
    update_cost: float = 0.0
    """Rough nanoseconds per row, if `update` costs enough to matter in planning a sweep."""
    constants: Array = field(factory=_nothing)
    marginal: Callable[..., None] | None = None
    """Like `log_likelihood` with the latent variables integrated out, if it has any."""
    poisson_form: Callable[[Array, Array, Array, Rng], tuple[Array, Array]] | None = None
    """`(statistics, parameters, eta, rng)` to events d and exposure w, such that the
    log-likelihood is sum(d eta - w exp(eta)) given any latent variables that it draws."""
    moves: Callable[[Array, Array], Sequence[Move]] | None = None
    """`(statistics, covariates)` of the pooled rows to "exact" moves of the coefficients, which run
    beside their other moves. They may take the parameters along."""


@runtime_checkable
class Likelihood(Protocol):
    """The law of a response given a linear predictor `eta`, which includes any offset.

    `eta` has shape (..., rows) and `parameters` has shape (..., len(parameter_names)), with the
    same leading axes: none in the sampler, one of draws in analysis.
    """

    effect: ClassVar[Effect]

    @abstractmethod
    def resolve(self, response: Response, offset: Array) -> Self:
        """Check the response, and fix every default that depends on the data."""

    @abstractmethod
    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        """The location and unit of the default priors: finite, even with no events."""

    @abstractmethod
    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        """The normalised log density of each row, in the shape of `eta`."""

    @abstractmethod
    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        """A new response for the same rows, for one draw."""

    @abstractmethod
    def mean(self, eta: Array, parameters: Array) -> Array:
        """The mean per trial, in the shape of `eta`, with a last axis of `categories` if any."""

    @property
    def categories(self) -> tuple[str, ...]:
        """Labels of the mean's last axis, for a likelihood that predicts a vector."""
        return ()

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The likelihood's own parameters. Names such as "cut[low]" form one labelled array."""
        return ()

    def sample_parameters(self, rng: Rng) -> Array:
        """A draw of the parameters from their prior."""
        return _nothing()

    def update_parameters(
        self, response: Response, eta: Array, parameters: Array, rng: Rng
    ) -> Array:
        """New parameters, by a step that keeps their conditional law. Unused on a fast path."""
        return parameters

    def weights(self, response: Response, offset: Array) -> Array:
        """What each row counts for in ranks, centres and averages: trials, exposure or 1."""
        return np.ones_like(response.y)

    def baseline(self, parameters: Array) -> tuple[Array, Array]:
        """For `Surv`: the times that cut follow-up into pieces (a, b], and what each piece adds
        to the log hazard, in the shape (..., pieces)."""
        return _nothing(), np.zeros((*parameters.shape[:-1], 1))

    def fast_path(self, response: Response, offset: Array) -> FastPath | None:
        return None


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


# Function priors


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

    @property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Array:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))

    def headers(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The record with which each draw begins."""
        return self.values[self.offsets[:-1, None] + np.arange(dtype.itemsize // 8)].view(dtype)[
            :, 0
        ]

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
    """What the kernel runs for one prior on one domain. Functions may be compiled or plain."""

    evaluate: Callable[[Array, Array, Points, Array], None]
    """`(draw, settings, points, out)`: the function at the points, up to a constant."""
    capacity: int
    """The length of the longest draw."""
    settings: Array = field(factory=_nothing)
    begin: Callable[..., float] | None = None
    """`(block, rng)`: fills `block.scratch` for the moves that follow."""
    scratch: Callable[[int, int], int] = lambda points, loadings: 0
    """The length of `block.scratch`, given the numbers of working points and loadings."""
    coarsen: bool = False
    """Whether a move's cost grows with the points, so that the kernel should merge similar ones.
    If not, the points of a function of one axis are its knots."""
    admits: Callable[..., float] | None = None
    """`(block, rng)`: zero for a state that must not be recorded."""


@runtime_checkable
class FunctionPrior(Protocol):
    """A law of functions on a `Domain`, in units of `LinkScale.unit`.

    A draw is a flat float array in a layout of the prior's choosing, hyperparameters included.
    The model uses f(x) - f(0), so a draw's constant does not matter.
    """

    @abstractmethod
    def sample(self, domain: Domain, rng: Rng) -> Array:
        """An independent draw."""

    @abstractmethod
    def program(self, domain: Domain) -> Program: ...

    @abstractmethod
    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        """Per draw, whether f is constant along each axis over its range, whatever the others."""

    @abstractmethod
    def default_moves(self, domain: Domain) -> Sequence[tuple[str | Move, float]]:
        """Moves, by name or as instances, each with its weight."""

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

    def breakpoints(self, domain: Domain, draw: Array, axis: int) -> Array | None:
        """Sorted positions b such that f is constant along the axis on each [b_i, b_i+1).

        None for a prior that is not piecewise constant, which then cannot have a clock axis.
        """
        return None

    def hyperparameters(self, domain: Domain, draws: Draws) -> Mapping[str, NDArray[Any]]:
        """Numbers to report in the posterior, one per draw."""
        return {}


# Moves


@frozen(eq=False)
class Part:
    """A part of the model that moves can update: one function, or the coefficients."""

    name: str
    prior: FunctionPrior | None = None
    """None for the coefficients, which include the intercept."""
    domain: Domain | None = None


class ChainView(Protocol):
    """One chain's state, as an "exact" move sees it."""

    rng: Rng
    intercept_prior: InterceptPrior
    unit: float
    """The size of a large effect on the link scale."""

    coefficients: Array
    """The intercept, then the standardised covariates' coefficients. Assign to change them."""
    coefficient_sd: float
    """Of the normal prior of a standardised covariate's coefficient."""

    parameters: Array
    statistics: Array
    """The fast path's own moves may rewrite these two, and must then assign `coefficients`."""

    def predictor(self) -> Array:
        """The linear predictor of each pooled row."""

    def log_density(self, coefficients: Array) -> float:
        """The log posterior at these coefficients and the rest of the state, up to a constant."""

    def draw(self, part: Part) -> Array:
        """A copy of a function's current draw."""

    def set_draw(self, part: Part, draw: Array) -> None: ...

    def log_likelihood(self) -> float: ...

    def poisson_form(self, part: Part) -> tuple[Points, Array, Array]:
        """A function's points, with the events and the expected events at each, as of now."""


@runtime_checkable
class Move(Protocol):
    """An update of one part of the model. Its `stage` says what it must preserve.

    "working": `step(block, rng)` is reversible for the prior times the Gaussian working
    likelihood in `block`. The kernel runs a stretch of such steps, then accepts or undoes it by
    the exact likelihood.
    "prior": `step(block, rng)` keeps the prior and leaves the function's values alone.
    "exact": `step(chain, part)` keeps the posterior. It is plain Python, run once per sweep.

    A step returns 1 if it accepted a proposal, 0 if it rejected one, and -1 if it made none.
    """

    stage: ClassVar[Literal["working", "prior", "exact"]]
    needs: ClassVar[frozenset[str]] = frozenset()
    """What else the move needs from the state. The kernel can offer "poisson_form"."""

    @abstractmethod
    def applies_to(self, part: Part) -> bool: ...

    @abstractmethod
    def stepper(self, part: Part) -> Callable[..., float]:
        """The function `step`, compiled or plain."""
