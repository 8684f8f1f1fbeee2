"""The built-in moves."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl
from monoreg.priors.changepoints.moves import GridBirthDeath, GridLevels, GridScale, GridShift
from monoreg.priors.increments.moves import (
    Gibbs,
    IncrementsBirthDeath,
    IncrementsHyper,
    IncrementsLevel,
    IncrementsShift,
)
from monoreg.priors.ramps.moves import (
    RampsBirthDeath,
    RampsHeights,
    RampsNudge,
    RampsReshape,
    RampsScale,
    RampsSplitMerge,
    RampsTurn,
)

from .coefficients import Coefficients

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_moves() -> dict[str, type]:
    return {
        "coefficients": Coefficients,
        "gibbs": Gibbs,
        "grid_birth_death": GridBirthDeath,
        "grid_levels": GridLevels,
        "grid_scale": GridScale,
        "grid_shift": GridShift,
        "increments_birth_death": IncrementsBirthDeath,
        "increments_hyper": IncrementsHyper,
        "increments_level": IncrementsLevel,
        "increments_shift": IncrementsShift,
        "ramps_birth_death": RampsBirthDeath,
        "ramps_heights": RampsHeights,
        "ramps_nudge": RampsNudge,
        "ramps_reshape": RampsReshape,
        "ramps_scale": RampsScale,
        "ramps_split_merge": RampsSplitMerge,
        "ramps_turn": RampsTurn,
    }
