"""Yes/no outcomes and cases out of trials."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np
from attrs import evolve, field, frozen

from monoreg.compiled import fast_exp, jit, softplus
from monoreg.errors import InputError
from monoreg.protocols import Array, FastPath, Response, Rng
from monoreg.settings import one_of

from .poisson import EVENTS, EXPOSURE, events_and_exposure, poisson_form
from .risks import LINKS, Risks, draw_cases, trials_of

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


@cache
def _binomial(link: str) -> Callable[..., None]:
    log_risks = LINKS[link].compiled

    @jit(vectorise=True)
    def log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
        cases, trials = statistics[CASES], statistics[TRIALS]
        for row in range(len(out)):
            log_risk, log_rest = log_risks(eta[row])
            out[row] = cases[row] * log_risk + (trials[row] - cases[row]) * log_rest

    return log_likelihood


@frozen
class Bernoulli(Risks):
    """link(Pr(y = 1)) = eta, for a yes/no outcome or for `prop(cases, trials)`.

    Trials may be fractional, and cases may not. Moves that need events and exposure, such as
    `gibbs`, run through a latent xi ~ Gamma(trials, 1 + exp(eta)) per row.

    Args:
        latent: "poisson" samples the logit by Dunson's equation (15): y = 1(y* > 0), with y* ~
            Poisson(xi exp(eta)) and xi ~ Exp(1). The posterior is the same, but the chain slows as
            the risk nears 1.
        link: "logit" gives odds ratios, and "probit" differences in probits. "cloglog" gives hazard
            ratios, with `offset(log(years))` as the time over which a risk builds up.
    """

    latent: Literal["poisson"] | None = field(default=None, validator=one_of(None, "poisson"))

    outcomes = ("value", "prop")

    def __attrs_post_init__(self) -> None:
        if self.latent and self.link != "logit":
            raise InputError("Bernoulli(latent='poisson') needs the logit link. Leave one out.")

    @property
    def conditional_law(self) -> Literal["binomial"] | None:
        return "binomial" if self.link == "logit" else None

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        return evolve(response, y=draw_cases(trials_of(response), self.mean(eta, parameters), rng))

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        observed = np.array([response.y, trials_of(response)])
        left_over = offset if offset.any() else None
        if self.link != "logit":
            return FastPath(observed, _binomial(self.link), left_over)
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
