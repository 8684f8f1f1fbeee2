"""Offsets that are the log of what a count is counted over."""

from __future__ import annotations

import ast

from monoreg.formula.expressions import Expression
from monoreg.formula.syntax import called
from monoreg.model import Model
from monoreg.protocols.link import link_of

from .times import is_survival


def is_logged(offset: Expression) -> bool:
    return called(offset.tree) in ("log", "np.log")


def is_exposure(offset: Expression) -> bool:
    """Whether an offset of counts is a log exposure, not a known effect such as 0.05 * age."""
    return offset.is_column or any(
        called(node) in ("log", "np.log")
        for node in ast.walk(offset.tree)
        if isinstance(node, ast.Call)
    )


def exposure_name(offset: Expression) -> str:
    return offset.text.partition("(")[2][:-1] if is_logged(offset) else f"exp({offset.text})"


def has_exposure(model: Model) -> bool:
    """Whether the mean is a count, and the offset the log of what it is counted over."""
    likelihood = model.likelihood
    if link_of(likelihood) != "log" or likelihood.effect.is_probability or is_survival(model):
        return False
    return likelihood.measurements(model.response.take(slice(1))) is None
