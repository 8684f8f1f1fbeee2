"""What a likelihood is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    Self,
    runtime_checkable,
)

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from monoreg.errors import InputError, listing

from .arrays import Array, Mask, Rng, nothing
from .link import Link

if TYPE_CHECKING:
    from .move import Move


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
    """Whether the effect is the exponential of the difference. It says nothing of the link."""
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
    constants: Array = field(factory=nothing)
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
    link: Link | None = None
    """Read it through `link_of`, which finds it from `mean` if it is not declared."""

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
        return nothing()

    def starting_parameters(self, rng: Rng) -> Array:
        """Where a chain starts, if a draw from the prior would be too far out."""
        return self.sample_parameters(rng)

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
        return nothing(), np.zeros((*parameters.shape[:-1], 1))

    def fast_path(self, response: Response, offset: Array) -> FastPath | None:
        return None
