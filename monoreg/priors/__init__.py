"""The built-in priors for functions and for the intercept."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl
from monoreg.intercepts import LogGamma, Normal

from . import equations
from .changepoints import ChangePoints
from .increments import Increments
from .ramps import Ramps

__all__ = ["ChangePoints", "Increments", "LogGamma", "Normal", "Ramps", "equations"]

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_priors() -> dict[str, type]:
    return {"changepoints": ChangePoints, "increments": Increments, "ramps": Ramps}
