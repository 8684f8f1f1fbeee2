"""Yes/no outcomes and cases out of trials, with a logit link."""

from __future__ import annotations

import math
from typing import ClassVar, Literal, Self

import numpy as np
from attrs import evolve, field, frozen

from monoreg.compiled import fast_exp, jit, softplus
from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, FastPath, Likelihood, LinkScale, Response, Rng
from monoreg.settings import one_of

from .poisson import EVENTS, EXPOSURE, events_and_exposure, poisson_form
from .responses import LARGEST_COUNT, require_kind

# Counted from the end, since the latent scheme puts its events and exposure first.
CASES, TRIALS = -2, -1


@jit(vectorise=True)
def _logistic(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    cases, trials = statistics[CASES], statistics[TRIALS]
    for row in range(len(out)):
        out[row] = cases[row] * eta[row] - trials[row] * softplus(eta[row])


def _one_latent_form(
    statistics: Array, parameters: Array, eta: Array, rng: Rng
) -> tuple[Array, Array]:
    """(1 + e^eta)^-m is the mean of exp(-xi e^eta) over xi ~ Gamma(m, 1)."""
    return statistics[CASES], rng.standard_gamma(statistics[TRIALS]) * np.exp(-np.logaddexp(0, eta))


@jit(allocates=True)  # numba's Poisson generator builds a list
def _redraw_latent_counts(
    statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng
) -> None:
    """Dunson's (15), summed over trials: y = 1(y* > 0), y* ~ Poisson(xi e^eta), xi ~ Exp(1).

    With xi integrated out, a case's y* is 1 plus a geometric count, so a row's total is negative
    binomial. Then the total xi is Gamma(trials + y*, 1 + e^eta).
    """
    for row in range(len(eta)):
        odds, cases = fast_exp(eta[row]), statistics[CASES, row]
        extra = rng.standard_gamma(cases) * odds
        count = cases + (rng.poisson(extra) if extra < 1e18 else extra)  # int64 would overflow
        statistics[EVENTS, row] = count
        statistics[EXPOSURE, row] = rng.standard_gamma(statistics[TRIALS, row] + count) / (1 + odds)


def _trials(response: Response) -> Array:
    return np.ones_like(response.y) if response.trials is None else response.trials


@frozen
class Bernoulli(Likelihood):
    """logit Pr(y = 1) = eta, for a yes/no outcome or for `prop(cases, trials)`.

    `latent="poisson"` samples by Dunson's latent counts. The posterior is the same, but the
    chain slows as the risk nears 1.
    """

    latent: Literal["poisson"] | None = field(default=None, validator=one_of(None, "poisson"))

    effect: ClassVar[Effect] = Effect("odds ratio", "risk", is_probability=True)
    outcomes = ("value", "prop")
    reads_repeats = True

    @property
    def conditional_law(self) -> Literal["binomial"]:
        return "binomial"

    def resolve(self, response: Response, offset: Array) -> Self:
        require_kind(response, "Bernoulli", "value", "prop")
        if response.trials is None:
            response.refuse(
                (response.y != 0) & (response.y != 1),
                "is neither 0 nor 1",
                "Write prop(cases, trials) for groups, or a comparison such as (y == 2) for "
                "another coding.",
            )
            return self
        response.refuse(
            response.trials > LARGEST_COUNT, "has over 1e15 trials", "Check the column."
        )
        if not response.trials.any():
            raise InputError(f"{response.label!r} has no trials in any row. Check the columns.")
        return self

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        trials, cases = _trials(response) * response.repeats, response.y @ response.repeats
        log_odds = math.log((cases + 0.5) / (trials.sum() - cases + 0.5))
        return LinkScale(log_odds - float(np.average(offset, weights=trials)))

    def weights(self, response: Response, offset: Array) -> Array:
        return _trials(response)

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        from scipy.special import betaln

        cases, trials = response.y, _trials(response)
        log_orders = -betaln(cases + 1, trials - cases + 1) - np.log1p(trials)
        shared = trials * np.log1p(np.exp(-np.abs(eta)))
        return eta * np.where(eta > 0, cases - trials, cases) - shared + log_orders

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        cases = rng.binomial(_trials(response).astype(np.int64), self.mean(eta, parameters))
        return evolve(response, y=cases.astype(float))

    def mean(self, eta: Array, parameters: Array) -> Array:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-eta))

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        observed = np.array([response.y, _trials(response)])
        left_over = offset if offset.any() else None
        if self.latent is None:
            return FastPath(observed, _logistic, left_over, poisson_form=_one_latent_form)
        return FastPath(
            np.vstack([np.zeros_like(observed), observed]),
            events_and_exposure,
            left_over,
            update=_redraw_latent_counts,
            marginal=_logistic,
            poisson_form=poisson_form,
        )
