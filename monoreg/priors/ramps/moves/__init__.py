"""Moves for the `ramps` prior."""

from .birth_death import RampsBirthDeath
from .heights import RampsHeights
from .nudge import RampsNudge
from .reshape import RampsReshape
from .scale import RampsScale
from .split_merge import RampsSplitMerge
from .turn import RampsTurn

__all__ = [
    "RampsBirthDeath",
    "RampsHeights",
    "RampsNudge",
    "RampsReshape",
    "RampsScale",
    "RampsSplitMerge",
    "RampsTurn",
]
