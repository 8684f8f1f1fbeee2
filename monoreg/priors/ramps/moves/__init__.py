"""Moves for the `ramps` prior."""

from .birth_death import RampsBirthDeath
from .heights import RampsHeights
from .refit import RampsRefit
from .reshape import RampsReshape
from .scale import RampsScale
from .split_merge import RampsSplitMerge
from .turn import RampsTurn

__all__ = [
    "RampsBirthDeath",
    "RampsHeights",
    "RampsRefit",
    "RampsReshape",
    "RampsScale",
    "RampsSplitMerge",
    "RampsTurn",
]
