"""The piecewise-exponential likelihood, beside the compiled updates of its baseline."""

from .likelihood import Hazard

__all__ = ["Hazard"]
