"""What a prior says of the turns of its valleys and peaks."""

from __future__ import annotations

import numpy as np

from monoreg.protocols import Draws
from monoreg.protocols.prior import TURNS

from .evidence import require, require_share
from .functions import Functions, tolerance

_INSPECTED = 200


def check_turns(functions: Functions, draws: Draws, name: str) -> None:
    prior, domain = functions.prior, functions.domain
    for axis, shape in enumerate(domain.shapes):
        if shape not in TURNS:
            continue
        turns = prior.turning_points(domain, draws, axis)
        positions = np.full((domain.n_axes, 42), 0.7)
        positions[axis, 1:] = np.linspace(0, 1, 41)
        for draw, turn in zip(draws.take(slice(_INSPECTED)), turns, strict=False):
            positions[axis, 0] = np.nan_to_num(turn)
            values = functions.values(Draws.of([draw]), positions) * (
                1 if shape == "valley" else -1
            )
            excess = np.ptp(values) if np.isnan(turn) else values[0, 0] - values.min()
            require(
                excess <= tolerance(values).item(),
                f"In {functions.label}, {name}.turning_points gives {turn:.3g} for a draw that is "
                f"more extreme elsewhere, by {excess:.3g}.",
            )
        what = f"{name}.prob_turn in {functions.label}"
        require_share(prior.prob_turn(domain, axis), (turns > 0) & (turns < 1), what)
