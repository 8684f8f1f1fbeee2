"""What a move is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal, Protocol, runtime_checkable

from attrs import frozen

from .arrays import Array, Rng
from .prior import Domain, FunctionPrior, InterceptPrior, Points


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
    """The functions' unit: a term adds unit * (f(x) - f(0)) to the predictor."""

    coefficients: Array
    """The intercept, then the covariates' coefficients, standardised so that their priors are
    independent. Assign to change them."""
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

    def set_draw(self, part: Part, draw: Array) -> None:
        """Replace a function's current draw."""

    def log_likelihood(self) -> float:
        """At the current state, up to terms that are free of eta."""

    def poisson_form(self, part: Part) -> tuple[Points, Array, Array]:
        """A function's points, with the events and the expected events at each, as of now."""


@runtime_checkable
class Move(Protocol):
    """An update of one part of the model. Its `stage` says what it must preserve.

    - "working": `step(block, rng)` is reversible for the prior times the Gaussian working
      likelihood in `block`, at any temper. The kernel runs a stretch of such steps, picked at
      random by weight, then accepts or undoes it by the exact likelihood. A fixed order of Gibbs
      updates is not reversible: pick the order, or its direction, at random.
    - "prior": `step(block, rng)` keeps the prior and leaves the function's values alone. It runs
      about once per sweep, without `Program.begin`.
    - "exact": `step(chain, part)` keeps the posterior. It is plain Python, run once per sweep.

    A step returns `ACCEPTED` (1), `REJECTED` (0), or `SKIPPED` (-1) if it proposed nothing.
    """

    stage: ClassVar[Literal["working", "prior", "exact"]]
    needs: ClassVar[frozenset[str]] = frozenset()
    """What else the move needs from the state. The kernel can offer "poisson_form"."""

    @abstractmethod
    def applies_to(self, part: Part) -> bool:
        """Whether the move can update this part."""

    @abstractmethod
    def stepper(self, part: Part) -> Callable[..., float]:
        """The function `step`, compiled or plain."""
