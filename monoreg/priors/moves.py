"""What the built-in compiled moves have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Literal

from monoreg.protocols import Move, Part


class PriorMove(Move):
    """A move for one class of prior, with one step function whatever the domain."""

    stage: ClassVar[Literal["working", "prior", "exact"]] = "working"
    prior: ClassVar[type]
    step: ClassVar[Callable[..., float]]

    def applies_to(self, part: Part) -> bool:
        return isinstance(part.prior, self.prior)

    def stepper(self, part: Part) -> Callable[..., float]:
        return type(self).step
