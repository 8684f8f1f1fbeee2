"""The built-in priors for functions and for the intercept."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl
from monoreg.intercepts import LogGamma, Normal

from . import equations
from .increments import Increments
from .ramps import Ramps

__all__ = ["Increments", "LogGamma", "Normal", "Ramps", "equations"]

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_priors() -> dict[str, type]:
    return {"increments": Increments, "ramps": Ramps}
