"""What a likelihood, a function prior and a move are.

Components are frozen attrs classes that inherit from one of the protocols here. Abstract methods
are required, and the others optional. Chains share a component, so it keeps no state, and draws
only from the `rng` that it is given.

A component's fields are its settings, and it can be chosen by name only if all have defaults. Once
resolved they must be numbers, text, None, arrays, or tuples, lists and dicts of these, so that a
fit can be saved. A setting added later takes `field(default=..., metadata={"absent": value})`,
where `value` is what files saved without it meant.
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
