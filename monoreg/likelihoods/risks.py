"""The links of a risk, and what laws of cases out of trials share."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Literal, NamedTuple, Self

import numpy as np
from attrs import field, frozen

from monoreg.compiled import fast_exp, jit, softplus
from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, Likelihood, LinkScale, Response, Rng
from monoreg.settings import one_of

from .responses import LARGEST_COUNT, refuse_categories
from .special import log_event_chance, log_normal_tail, log_one_plus


class RiskLink(NamedTuple):
    effect: Effect
    unit: float
    of_risk: Callable[[float], float]
    risk: Callable[[Array], Array]
    log_risks: Callable[[Array], tuple[Array, Array]]
    """log p and log(1 - p), accurate in both tails."""
    compiled: Callable[[float], tuple[float, float]]
    """The same, of one number."""


def _expit(eta: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-eta))


def _logit_logs(eta: Array) -> tuple[Array, Array]:
    shared = np.log1p(np.exp(-np.abs(eta)))
    return np.minimum(eta, 0) - shared, -np.maximum(eta, 0) - shared


@jit(inline=True)
def _compiled_logit(eta: float) -> tuple[float, float]:
    shared = softplus(-abs(eta))
    return min(eta, 0.0) - shared, -max(eta, 0.0) - shared


def _normal_risk(eta: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(eta)


def _probit_logs(eta: Array) -> tuple[Array, Array]:
    from scipy.special import log_ndtr

    return log_ndtr(eta), log_ndtr(-eta)


@jit(inline=True)
def _compiled_probit(eta: float) -> tuple[float, float]:
    small = log_normal_tail(abs(eta))
    large = log_one_plus(-fast_exp(small))
    return (large, small) if eta > 0 else (small, large)


def _cloglog_logs(eta: Array) -> tuple[Array, Array]:
    hazard = np.exp(eta.clip(-700, 700))
    return np.log(-np.expm1(-hazard)) + np.minimum(eta + 700, 0), -hazard


@jit(inline=True)
def _compiled_cloglog(eta: float) -> tuple[float, float]:
    hazard = fast_exp(eta)
    return log_event_chance(hazard) + min(eta - math.log(1e-300), 0.0), -hazard


LINKS = {
    "logit": RiskLink(
        Effect("odds ratio", "risk", is_probability=True),
        1.0,
        lambda risk: math.log(risk / (1 - risk)),
        _expit,
        _logit_logs,
        _compiled_logit,
    ),
    "probit": RiskLink(
        Effect("difference in probits", "risk", is_ratio=False, is_probability=True),
        0.6,  # of a probit, which changes a risk about as much as 1 of log odds
        NormalDist().inv_cdf,
        _normal_risk,
        _probit_logs,
        _compiled_probit,
    ),
    "cloglog": RiskLink(
        Effect("hazard ratio", "risk", is_probability=True),
        1.0,
        lambda risk: math.log(-math.log1p(-risk)),
        lambda eta: -np.expm1(-np.exp(np.minimum(eta, 700))),
        _cloglog_logs,
        _compiled_cloglog,
    ),
}


def trials_of(response: Response) -> Array:
    return np.ones_like(response.y) if response.trials is None else response.trials


def log_orders(response: Response) -> Array | float:
    """The log of each row's binomial coefficient."""
    if response.trials is None:
        return 0.0
    from scipy.special import betaln

    return -betaln(response.y + 1, response.trials - response.y + 1) - np.log1p(response.trials)


def overall_risk(response: Response) -> float:
    """With half a case and half a non-case added, so that it is neither 0 nor 1."""
    cases, trials = response.y @ response.repeats, trials_of(response) @ response.repeats
    return min(float((cases + 0.5) / (trials + 1)), 1 - 1e-16)


def draw_cases(trials: Array, risks: Array, rng: Rng) -> Array:
    """A fraction of a trial is a whole one with that chance."""
    whole = trials.astype(np.int64)
    if (whole < trials).any():
        whole += rng.random(len(trials)) < trials - whole
    return rng.binomial(whole, risks).astype(float)


@frozen
class Risks(Likelihood):
    """A law whose mean per trial is a risk, with eta as its `link`."""

    link: Literal["logit", "probit", "cloglog"] = field(
        default="logit", validator=one_of(*LINKS), kw_only=True, metadata={"absent": "logit"}
    )

    reads_repeats = True

    @property
    def effect(self) -> Effect:  # type: ignore[override]
        return LINKS[self.link].effect

    def resolve(self, response: Response, offset: Array) -> Self:
        refuse_categories(response, type(self).__name__)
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
        link = LINKS[self.link]
        shift = np.average(offset, weights=trials_of(response) * response.repeats)
        return LinkScale(link.of_risk(overall_risk(response)) - float(shift), link.unit)

    def weights(self, response: Response, offset: Array) -> Array:
        return trials_of(response)

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        """The binomial law's."""
        cases, trials = response.y, trials_of(response)
        log_risk, log_rest = LINKS[self.link].log_risks(eta)
        return cases * log_risk + (trials - cases) * log_rest + log_orders(response)

    def mean(self, eta: Array, parameters: Array) -> Array:
        return LINKS[self.link].risk(eta)
