"""Dunson's one-inflated gamma increments."""

from .prior import Increments

__all__ = ["Increments"]
