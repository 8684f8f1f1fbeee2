"""What the grid's moves have in common."""

from __future__ import annotations

from typing import ClassVar, Literal

from monoreg.priors.changepoints import ChangePoints
from monoreg.protocols import Move, Part


class GridMove(Move):
    stage: ClassVar[Literal["working", "prior", "exact"]] = "working"

    def applies_to(self, part: Part) -> bool:
        return isinstance(part.prior, ChangePoints)
