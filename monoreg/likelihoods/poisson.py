"""Counts with a log link."""

from __future__ import annotations

import math
from typing import ClassVar, Literal, Self

import numpy as np
from attrs import evolve, frozen

from monoreg.compiled import fast_exp, jit
from monoreg.protocols import Array, Effect, FastPath, Likelihood, LinkScale, Response, Rng

from .responses import LARGEST_COUNT, require_counts

EVENTS, EXPOSURE = 0, 1


@jit(vectorise=True)
def events_and_exposure(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    """The log-likelihood d eta - w exp(eta)."""
    events, exposure = statistics[EVENTS], statistics[EXPOSURE]
    for row in range(len(out)):
        out[row] = events[row] * eta[row] - exposure[row] * fast_exp(eta[row])


def poisson_form(statistics: Array, parameters: Array, eta: Array, rng: Rng) -> tuple[Array, Array]:
    return statistics[EVENTS], statistics[EXPOSURE]


def crude_log_rate(events: Array, exposure: Array) -> LinkScale:
    """With half an event added, so that it is finite when there is none."""
    return LinkScale(math.log((events.sum() + 0.5) / exposure.sum()))


def draw_counts(log_mean: Array, rng: Rng) -> Array:
    """Poisson counts. A mean is capped at the largest count, which a prior draw can exceed."""
    return rng.poisson(np.exp(np.minimum(log_mean, math.log(LARGEST_COUNT)))).astype(float)


def exp_or_infinity(eta: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.exp(eta)


@frozen
class Counts(Likelihood):
    """What laws of counts with the mean exp(eta) share. An offset is a log exposure."""

    effect: ClassVar[Effect] = Effect("rate ratio", "rate")
    outcomes = ("value",)
    reads_repeats = True

    def resolve(self, response: Response, offset: Array) -> Self:
        require_counts(response, offset, type(self).__name__)
        return self

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        return crude_log_rate(response.y * response.repeats, np.exp(offset) * response.repeats)

    def weights(self, response: Response, offset: Array) -> Array:
        return np.exp(offset)

    def mean(self, eta: Array, parameters: Array) -> Array:
        return exp_or_infinity(eta)


@frozen
class Poisson(Counts):
    """y ~ Poisson(exp(eta)). Person-time enters as `offset(log(years))`."""

    @property
    def conditional_law(self) -> Literal["poisson"]:
        return "poisson"

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        from scipy.special import gammaln

        return response.y * eta - self.mean(eta, parameters) - gammaln(response.y + 1)

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        return evolve(response, y=draw_counts(eta, rng))

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        statistics = np.array([response.y, np.exp(offset)])
        return FastPath(statistics, events_and_exposure, poisson_form=poisson_form)
