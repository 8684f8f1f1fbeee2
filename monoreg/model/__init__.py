"""Formula and table to checked arrays, axes and terms."""

from .build import build_model
from .formula import parse_formula
from .rows import as_frame
from .selection import Condition
from .structures import Axis, Clock, Design, Model, Placement, Term

__all__ = [
    "Axis",
    "Clock",
    "Condition",
    "Design",
    "Model",
    "Placement",
    "Term",
    "as_frame",
    "build_model",
    "parse_formula",
]
