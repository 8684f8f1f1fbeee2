"""What a likelihood is."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from attrs import field, frozen

from monoreg.errors import InputError

from .arrays import Array, Rng, nothing
from .link import Link, link_of
from .parameters import Parameter, ParameterTable
from .response import Measurements, OutcomeKind, Response
from .rough import RoughFit

if TYPE_CHECKING:
    from .move import Move

_STARTING_TAILS = 0.1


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
    """A likelihood as compiled code on statistics that add up over rows with equal predictors.

    With one, the kernel pools such rows and runs chains in parallel threads. Without one, it pools
    only rows that agree in their outcomes too, and chains run in one thread. A smooth likelihood
    without parameters needs none where there are 200 rows per distinct outcome and 1,000 in all:
    the kernel then tabulates its density, to nine digits of each outcome's peak.
    """

    statistics: Array
    """Shape (statistics, rows). Each chain gets a pooled copy, which `update` may rewrite."""
    log_likelihood: Callable[..., None]
    """`(statistics, parameters, eta, out)`: one value per row, up to terms that are free of eta
    and, if the framework samples them, of the parameters. It gets the rows in batches, so a row's
    value must depend on that row alone."""
    offset: Array | None = None
    """What the statistics have not absorbed of the offset. The kernel adds it to eta."""
    labels: Array | None = None
    """Shape (labels, rows). Rows pool only if these agree; they follow the statistics unsummed."""
    update: Callable[..., None] | None = None
    """`(statistics, constants, parameters, eta, rng)`: redraws parameters and latent variables.
    Without it, the framework samples any `parameter_priors`."""
    update_cost: float = 0.0
    """Rough nanoseconds per row, if `update` costs enough to matter in planning a sweep."""
    constants: Array = field(factory=nothing)
    """Passed to `update`, and to `log_likelihood` in place of parameters if there are none."""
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
    """Required: the words for its answers."""
    outcomes: ClassVar[tuple[OutcomeKind, ...]] = ()
    """The kinds that it takes; others are refused. If it names none, it gets plain values, `Surv`,
    and `prop` with whole trials. Either way, a fit is refused if the density does not change with
    each part of the outcome."""
    reads_repeats: ClassVar[bool] = False
    """Whether its defaults and its own updates weigh the rows by `response.repeats`. If not,
    `frequency=` really repeats the rows, up to 10 million."""
    link: Link | None = None
    """Read it through `link_of`, which finds it from `mean` if it is not declared. Under "log" an
    offset is a log exposure, unless the mean is a probability or there are `measurements`."""

    def resolve(self, response: Response, offset: Array) -> Self:
        """Check the response, and fix every default that depends on the data. Resolving twice must
        change nothing.
        """
        return self

    def interpret(self, response: Response) -> Response:
        """After `resolve`, for `Surv` and `Interval`: the times as they are to be fitted. A
        likelihood that reads `earliest` and `strata` says so by defining this."""
        if response.earliest is not None or response.strata is not None:
            raise InputError(
                f"The {type(self).__name__} likelihood does not say that it takes Interval() or "
                "strata(). Use likelihood='hazard'."
            )
        return response

    def refine(self, response: Response, offset: Array, rough: RoughFit) -> tuple[Self, Response]:
        """After `resolve`: fix the defaults that depend on residuals. It may add to `columns`."""
        return self, response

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
        """Labels of the mean's last axis, which then holds the probabilities of y = 0, 1, ..."""
        return ()

    @property
    def conditional_law(self) -> Literal["binomial", "poisson"] | None:
        """Which of these laws it is, if either. `strata()` can then put rows in matched sets."""
        return None

    @property
    def further_columns(self) -> tuple[str, ...]:
        """Numeric columns of the user's table that it reads from `response.columns`."""
        return ()

    @property
    def remark(self) -> str:
        """A sentence for the summary, on what was chosen from the data."""
        return ""

    @property
    def parameter_priors(self) -> Sequence[Parameter]:
        """Its own parameters, which the framework then names, draws and updates.

        Each prior is tabulated to about 1e-4, so it may be SciPy's even on a fast path. Each
        parameter gets a slice-sampling step per sweep, which takes about four passes over the rows.
        The model always has an intercept, so parameters that could absorb it, such as cut points,
        need a `parameter_basis`.
        """
        return ()

    @property
    def parameter_basis(self) -> Array | None:
        """For parameters under a linear constraint: the matrix that makes them of the values that
        `parameter_priors` describes. `parameter_names` must then name its rows."""
        return None

    @cached_property
    def parameter_table(self) -> ParameterTable:
        return ParameterTable(self.parameter_priors, self.parameter_basis)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The likelihood's own parameters. Names such as "cut[low]" form one labelled array."""
        return tuple(parameter.name for parameter in self.parameter_priors)

    def sample_parameters(self, rng: Rng) -> Array:
        """A draw of the parameters from their prior."""
        return self.parameter_table.sample(rng) if self.parameter_priors else nothing()

    def starting_parameters(self, rng: Rng) -> Array:
        """Where a chain starts: by default, in the middle 80% of each of `parameter_priors`."""
        if self.parameter_priors:
            return self.parameter_table.sample(rng, _STARTING_TAILS)
        return self.sample_parameters(rng)

    def update_parameters(
        self, response: Response, eta: Array, parameters: Array, rng: Rng
    ) -> Array:
        """New parameters, by a step that keeps their conditional law. Unused on a fast path."""
        if self.parameter_priors:
            parameters, repeats = parameters.copy(), response.repeats
            self.parameter_table.redraw(
                lambda at: float(self.log_density(response, eta, at) @ repeats),
                parameters,
                len(eta),
                rng,
            )
        return parameters

    def measurements(self, response: Response) -> Measurements | None:
        """The outcomes on the link scale, if that is the scale on which they scatter. The
        functions' unit is then what the covariates leave unexplained.
        """
        if response.kind != "value" or link_of(self) != "identity":
            return None
        return Measurements(response.y, np.ones_like(response.y), np.zeros_like(response.y))

    def sd(self, response: Response, eta: Array, parameters: Array) -> Array | None:
        """Of one measurement about eta, on the link scale, for `benchmark_dose(sd=)`. It broadcasts
        to the shape of `eta`.
        """
        return None

    def weights(self, response: Response, offset: Array) -> Array:
        """What each row counts for in ranks, centres and averages: trials, exposure or 1."""
        return np.ones_like(response.y)

    def baseline(self, parameters: Array) -> tuple[Array, Array]:
        """For `Surv`: the times that cut follow-up into pieces (a, b], and what each piece adds
        to the log hazard, in the shape (..., pieces). An infinite cut begins the next stratum."""
        return nothing(), np.zeros((*parameters.shape[:-1], 1))

    def fast_path(self, response: Response, offset: Array) -> FastPath | None:
        """The same likelihood as compiled code, if it has that."""
        return None
