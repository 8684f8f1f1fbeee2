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
from .risks import LINKS, Risks, draw_cases, log_orders, overall_risk, trials_of
from .special import LARGEST_SIZE, log_rising

ROWS, CASES, TRIALS = range(3)
_LEAST_LOG_RISK = -400.0
_CHANCE, _CHANCE_WITH_GROUPS, _LEAST_EXCESS = 0.01, 0.001, 1.2
"""When a binomial is given up. Random effects say that the user has seen to clustering."""
_ITERATIONS, _LARGEST_LOGIT = 10, 20.0


@cache
def _log_likelihood(link: str) -> Callable[..., None]:
    log_risks = LINKS[link].compiled

    @jit(vectorise=True)
    def log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
        rows, cases, trials = statistics[ROWS], statistics[CASES], statistics[TRIALS]
        size = min(1.0 / parameters[0] - 1.0, LARGEST_SIZE)
        for row in range(len(out)):
            log_risk, log_rest = log_risks(eta[row])
            out[row] = rows[row] * (
                _log_share(size, log_risk, cases[row])
                + _log_share(size, log_rest, trials[row] - cases[row])
                - log_rising(size, trials[row])
            )

    return log_likelihood


@jit(inline=True)
def _log_share(size: float, log_risk: float, count: float) -> float:
    """The factor of the cases, or of the others. It keeps falling below the least risk."""
    floor = max(log_risk, _LEAST_LOG_RISK)
    return log_rising(size * fast_exp(floor), count) + min(count, 1.0) * (log_risk - floor)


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
        cases, trials = response.y, trials_of(response)
        statistics = np.array([np.ones(len(cases)), cases, trials])
        dispersions = np.broadcast_to(parameters, (*eta.shape[:-1], 1)).reshape(-1, 1).copy()
        out, predictors = np.empty(eta.shape), np.array(eta.reshape(-1, len(cases)), order="C")
        for arrays in zip(dispersions, predictors, out.reshape(predictors.shape), strict=True):
            _log_likelihood(self.link)(statistics, *arrays)
        return out + log_orders(response)

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        shares = np.exp(np.maximum(LINKS[self.link].log_risks(eta), _LEAST_LOG_RISK))
        risks = rng.beta(*shares * (1 / parameters[0] - 1))
        return evolve(response, y=draw_cases(trials_of(response), risks, rng))

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        return FastPath(
            np.ones((1, len(offset))),
            _log_likelihood(self.link),
            offset if offset.any() else None,
            labels=np.array([response.y, trials_of(response)]),
            update_cost=50.0,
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
