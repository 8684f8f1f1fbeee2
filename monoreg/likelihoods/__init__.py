"""The built-in likelihoods."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl

from .bernoulli import Bernoulli
from .gaussian import Gaussian
from .hazard import Hazard
from .negbinomial import NegativeBinomial
from .poisson import Poisson

__all__ = ["Bernoulli", "Gaussian", "Hazard", "NegativeBinomial", "Poisson"]

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_likelihoods() -> dict[str, type]:
    return {
        "poisson": Poisson,
        "bernoulli": Bernoulli,
        "binomial": Bernoulli,
        "negbinomial": NegativeBinomial,
        "gaussian": Gaussian,
        "hazard": Hazard,
    }
