"""A sum of simple monotone shapes: the default prior."""

from .prior import Ramps

__all__ = ["Ramps"]
