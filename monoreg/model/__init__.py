"""Formula and table to checked arrays, axes and terms."""

from .structures import Axis, Clock, Design, Model, Placement, Term

__all__ = ["Axis", "Clock", "Design", "Model", "Placement", "Term"]
