"""The marked point process prior, with its compiled moves."""

import monoreg

from .moves import PointBirthDeath, PointMarks, PointShift
from .prior import PointProcess

__all__ = ["PointBirthDeath", "PointMarks", "PointProcess", "PointShift"]

MONOREG_PROTOCOL = 1


@monoreg.hookimpl
def monoreg_priors() -> dict[str, type]:
    return {"pointprocess": PointProcess}


@monoreg.hookimpl
def monoreg_moves() -> dict[str, type]:
    return {
        "point_birth_death": PointBirthDeath,
        "point_marks": PointMarks,
        "point_shift": PointShift,
    }
