"""Priors that are sums of fixed monotone functions."""

from .prior import BasisPrior

__all__ = ["BasisPrior"]
