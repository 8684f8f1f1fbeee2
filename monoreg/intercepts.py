"""Priors for the intercept."""

from __future__ import annotations

import math

from attrs import field, frozen

from monoreg.protocols import InterceptPrior, Rng
from monoreg.settings import finite, positive


@frozen
class Normal(InterceptPrior):
    """intercept ~ N(mean, sd^2)."""

    mean: float = field(validator=finite)
    sd: float = field(validator=positive)

    def sample(self, rng: Rng) -> float:
        return rng.normal(self.mean, self.sd)

    def natural_parameters(self) -> tuple[float, float, float]:
        return self.mean / self.sd**2, 0.0, 1 / self.sd**2


@frozen
class LogGamma(InterceptPrior):
    """exp(intercept) ~ Gamma(shape, rate), as Dunson's gamma_1."""

    shape: float = field(validator=positive)
    rate: float = field(validator=positive)

    def sample(self, rng: Rng) -> float:
        # A small shape's gamma draw would underflow; this product's logarithm does not.
        boosted = math.log(rng.standard_gamma(self.shape + 1))
        return boosted - rng.standard_exponential() / self.shape - math.log(self.rate)

    def natural_parameters(self) -> tuple[float, float, float]:
        return self.shape, self.rate, 0.0


INTERCEPTS: dict[str, type] = {"normal": Normal, "loggamma": LogGamma}
"""By their names in files and on the command line."""
