"""The moves of the `changepoints` prior."""

from .birth_death import GridBirthDeath
from .levels import GridLevels
from .scale import GridScale
from .shift import GridShift

__all__ = ["GridBirthDeath", "GridLevels", "GridScale", "GridShift"]
