"""Moves for the `increments` prior."""

from .birth_death import IncrementsBirthDeath
from .gibbs import Gibbs
from .hyper import IncrementsHyper
from .level import IncrementsLevel
from .shift import IncrementsShift

__all__ = ["Gibbs", "IncrementsBirthDeath", "IncrementsHyper", "IncrementsLevel", "IncrementsShift"]
