"""Formula and table to checked arrays, axes and terms."""

from monoreg.formula.parsing import parse_formula
from monoreg.formula.rows import as_frame
from monoreg.formula.selection import Condition

from .build import build_model, restore_model
from .design import Design, Placement
from .encoded import Model
from .structures import Axis, Clock, Term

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
    "restore_model",
]
