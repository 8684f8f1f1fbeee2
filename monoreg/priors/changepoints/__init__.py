"""The random change-point grid of Arjas and Saarela."""

from .prior import ChangePoints

__all__ = ["ChangePoints"]
