"""What a likelihood, a function prior and a move are.

Components are frozen attrs classes that inherit from one of the protocols here. Their fields
are their settings, and must be JSON values or arrays once resolved, so that a fit can be saved.
Methods with a body are optional. Mutable state belongs to the chain.
"""

from . import stored
from .arrays import Array, Indices, Mask, Ranges, Rng
from .likelihood import Effect, FastPath, Likelihood, LinkScale
from .link import Link, link_of
from .move import ChainView, Move, Part
from .parameters import Parameter
from .prior import Domain, Draws, FunctionPrior, InterceptPrior, Points, Program
from .response import Measurements, Response
from .rough import RoughFit
from .term import GaussianTerm, Slots

PROTOCOL_VERSION = 1

__all__ = [
    "PROTOCOL_VERSION",
    "Array",
    "ChainView",
    "Domain",
    "Draws",
    "Effect",
    "FastPath",
    "FunctionPrior",
    "GaussianTerm",
    "Indices",
    "InterceptPrior",
    "Likelihood",
    "Link",
    "LinkScale",
    "Mask",
    "Measurements",
    "Move",
    "Parameter",
    "Part",
    "Points",
    "Program",
    "Ranges",
    "Response",
    "Rng",
    "RoughFit",
    "Slots",
    "link_of",
    "stored",
]
