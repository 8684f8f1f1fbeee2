"""Positive measurements whose spread is in proportion to their size."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from attrs import frozen

from monoreg.protocols import Array, Effect, Response

from .normal import NormalErrors
from .poisson import exp_or_infinity


@frozen
class Lognormal(NormalErrors):
    """log y ~ N(eta, sigma^2). The means and SDs of `means` are those of y itself, and are
    converted by the lognormal law's moments.

    Predictions are means, exp(eta + sigma^2 / 2). `scale` is as in `Gaussian`, but for log y, and
    sigma's prior has 30 degrees of freedom.
    """

    effect: ClassVar[Effect] = Effect("ratio of means", "mean")
    outcomes = ("value", "means")
    link = "log"
    _degrees = 30.0  # the mean grows as exp(sigma^2 / 2), so the prior's tail must be light

    def _linked(self, response: Response) -> tuple[Array, Array | float]:
        variance = 0.0 if response.sd is None else np.log1p((response.sd / response.y) ** 2)
        return np.log(response.y) - variance / 2, np.sqrt(variance)

    def _unlinked(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        y = self.mean(mean[:, None], sd[:, None])[:, 0]
        return y, y * np.sqrt(np.expm1(sd**2))

    def resolve(self, response: Response, offset: Array) -> Self:
        response.refuse(
            response.y <= 0,
            "is 0 or negative",
            "The lognormal likelihood needs positive values. Use likelihood='gaussian'.",
        )
        return super().resolve(response, offset)

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        data = self.measurements(response)
        return super().log_density(response, eta, parameters) - data.n * data.mean

    def mean(self, eta: Array, parameters: Array) -> Array:
        return exp_or_infinity(eta + parameters**2 / 2)
