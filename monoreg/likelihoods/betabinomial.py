"""Cases out of trials whose risk varies between like rows, as it does between litters."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from monoreg.compiled import fast_exp, jit
from monoreg.errors import InputError
from monoreg.protocols import Array, FastPath, Parameter, Response, Rng, RoughFit
from monoreg.settings import positive

from .chances import chi_squared_tail
from .rising import log_rising
from .risks import LINKS, Risks, draw_cases, overall_risk, trials_of

ROWS, CASES, TRIALS = range(3)
_LEAST_RISK = 1e-200
_CHANCE, _CHANCE_WITH_GROUPS, _LEAST_EXCESS = 0.01, 0.001, 1.2
"""When a binomial is given up. Random effects say that the user has seen to clustering."""
_ITERATIONS, _LARGEST_LOGIT = 10, 20.0


@jit(inline=True)
def _beyond_binomial(cases: float, trials: float, risk: float, rest: float, size: float) -> float:
    of_cases = log_rising(size * max(risk, _LEAST_RISK), cases)
    of_others = log_rising(size * max(rest, _LEAST_RISK), trials - cases)
    return of_cases + of_others - log_rising(size, trials)


@jit
def _add_beyond_binomial(
    cases: Array, trials: Array, risks: Array, rests: Array, sizes: Array, out: Array
) -> None:
    for draw in range(len(out)):
        for row in range(len(cases)):
            out[draw, row] += _beyond_binomial(
                cases[row], trials[row], risks[draw, row], rests[draw, row], sizes[draw]
            )


@cache
def _log_likelihood(link: str) -> Callable[..., None]:
    log_risks = LINKS[link].compiled

    @jit
    def log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
        size = 1.0 / parameters[0] - 1.0
        for row in range(len(out)):
            cases, trials = statistics[CASES, row], statistics[TRIALS, row]
            log_risk, log_rest = log_risks(eta[row])
            extra = _beyond_binomial(cases, trials, fast_exp(log_risk), fast_exp(log_rest), size)
            binomial = cases * log_risk + (trials - cases) * log_rest
            out[row] = statistics[ROWS, row] * (binomial + extra)

    return log_likelihood


@frozen
class BetaBinomial(Risks):
    """Cases out of n trials with mean n p and variance n p (1 - p) (1 + (n - 1) dispersion).

    The dispersion is the correlation between two trials of a row.

    Args:
        variation: The prior mean of sqrt(dispersion / (1 - dispersion)), which is exponential and
            so leans to the binomial. By default it is sqrt(p (1 - p)) at the overall risk, so
            that the log odds of like rows have an SD of about 1.
        excess: Set where the fit chose this likelihood: the variance over the binomial's.
        link: "logit", "probit" or "cloglog".
    """

    variation: float | None = field(default=None, validator=optional(positive))
    excess: float | None = field(default=None, validator=optional(positive), repr=False)

    outcomes = ("prop",)

    @property
    def remark(self) -> str:
        if self.excess is None:
            return ""
        return (
            f"Like rows vary {self.excess:.1f} times as much as a binomial allows, so the fit uses "
            "the beta-binomial. To overrule that, name the likelihood 'binomial'."
        )

    @property
    def parameter_priors(self) -> tuple[Parameter, ...]:
        def log_prior(dispersion: Array) -> Array:
            root = np.sqrt(dispersion / (1 - dispersion))
            return -root / self.variation - np.log(root) - 2 * np.log1p(-dispersion)

        return (Parameter("dispersion", log_prior, 0.0, 1.0),)

    def resolve(self, response: Response, offset: Array) -> Self:
        super().resolve(response, offset)
        if trials_of(response).max() <= 1:
            raise InputError(
                f"{response.label!r} has no row of several trials, so it cannot be overdispersed. "
                "Use likelihood='binomial', with (1 | litter) if rows come in groups."
            )
        risk = overall_risk(response)
        return evolve(self, variation=self.variation or math.sqrt(risk * (1 - risk)))

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        out = np.ascontiguousarray(super().log_density(response, eta, parameters))
        risks, rests = np.exp(LINKS[self.link].log_risks(eta.reshape(-1, eta.shape[-1])))
        sizes = np.broadcast_to(1 / parameters[..., 0] - 1, eta.shape[:-1]).flatten()
        cases, trials = np.array([response.y, trials_of(response)])
        _add_beyond_binomial(cases, trials, risks, rests, sizes, out.reshape(risks.shape))
        return out

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        shares = np.exp(LINKS[self.link].log_risks(eta)).clip(min=_LEAST_RISK)
        risks = rng.beta(*shares * (1 / parameters[0] - 1))
        return evolve(response, y=draw_cases(trials_of(response), risks, rng))

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        return FastPath(
            np.ones((1, len(offset))),
            _log_likelihood(self.link),
            offset if offset.any() else None,
            labels=np.array([response.y, trials_of(response)]),
            update_cost=200.0,
        )


def excess_variance(response: Response, offset: Array, rough: RoughFit) -> float | None:
    """The variance about a rough logistic fit over the binomial's, if chance cannot explain it.

    It is Pearson's statistic, in which rows that expect few cases count for little.
    """
    sample, offset = response.take(rough.rows), offset[rough.rows]
    cases, trials, repeats = sample.y, trials_of(sample), sample.repeats
    if trials.max() <= 1:
        return None
    eta = np.log((cases + 0.5) / (trials - cases + 0.5))
    for _ in range(_ITERATIONS + 1):
        risks = LINKS["logit"].risk(eta)
        variances = trials * risks * (1 - risks) + 1e-300
        residuals = (cases - trials * risks) / variances
        smoothed = rough.smooth(eta - offset + residuals, repeats * variances)
        step = (smoothed.fitted + offset).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT) - eta
        eta += step.clip(-3, 3)
        if variances @ step**2 < 0.01:
            break
    weights = variances / (variances + 1) * (1 - 1 / np.maximum(trials, 1))
    degrees = (repeats - smoothed.leverage).clip(min=0)
    kurtosis = (1 - 6 * risks * (1 - risks)) / variances * (degrees / (repeats + 1e-300)) ** 2
    mean, variance = weights @ degrees, (weights**2 * degrees) @ (2 + kurtosis)
    if mean < 0.5:
        return None
    excess = float((weights * repeats) @ (variances * residuals**2) / mean)
    like = 2 * mean**2 / variance  # the degrees of a chi-squared law with the same two moments
    least = _CHANCE_WITH_GROUPS if rough.has_random_effects else _CHANCE
    is_real = excess > _LEAST_EXCESS and chi_squared_tail(excess * like, like) < least
    return excess if is_real else None
