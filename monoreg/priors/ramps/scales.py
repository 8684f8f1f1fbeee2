"""The scales on which ramps act. Each function serves compiled code and, as `py_func`, arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.compiled import jit

BOTH, LEFT, RIGHT = range(3)
ARM_SHARES = (0.7, 0.15, 0.15)
STRETCH = 2.0
"""Of the range of reaches, for ramps that are never steps."""
_TINY = 1e-100


@jit(inline=True)
def log_position(position: Any, knee: Any) -> Any:
    """log(1 + x / knee), scaled to [0, 1]. A negative knee counts x down from position 1."""
    is_flipped, side = 1.0 * (knee < 0.0), np.sign(knee)
    risen = np.log1p((is_flipped + side * position) / np.abs(knee)) / np.log1p(1.0 / np.abs(knee))
    return is_flipped + side * risen


@jit(inline=True)
def arm_slopes(turn: Any, arm: Any, warp: Any) -> tuple[Any, Any, Any]:
    """The arguments of `distance`, which make it 1 at the far end of the arms in use.

    With the turn at an end there is one arm, on which every shape acts, and no rounding.
    """
    shorter = np.minimum(turn, 1.0 - turn)
    on_left, on_right = (arm != RIGHT) | (shorter == 0.0), (arm != LEFT) | (shorter == 0.0)
    length = np.maximum(on_left * turn, on_right * (1.0 - turn))
    return on_left / length, on_right / length, 2.0 * shorter * np.exp(warp)


@jit(inline=True)
def distance(offset: Any, left: Any, right: Any, rounding: Any) -> Any:
    """From the turn. It grows as a square up to about `rounding`, and as a line from there."""
    straight = np.maximum(-offset * left, offset * right)
    return straight * straight * (1.0 + rounding) / (straight + rounding + _TINY)
