"""The built-in likelihoods."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl

from .bernoulli import Bernoulli
from .betabinomial import BetaBinomial
from .gaussian import Gaussian
from .hazard import Hazard
from .lognormal import Lognormal
from .negbinomial import NegativeBinomial
from .poisson import Poisson

__all__ = [
    "Bernoulli",
    "BetaBinomial",
    "Gaussian",
    "Hazard",
    "Lognormal",
    "NegativeBinomial",
    "Poisson",
]

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_likelihoods() -> dict[str, type]:
    return {
        "poisson": Poisson,
        "bernoulli": Bernoulli,
        "binomial": Bernoulli,
        "betabinomial": BetaBinomial,
        "negbinomial": NegativeBinomial,
        "gaussian": Gaussian,
        "lognormal": Lognormal,
        "hazard": Hazard,
    }
