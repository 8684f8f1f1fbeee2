"""The draws of `Ramps` in a file.

Version 2 has each field of the header and the number of `shapes` per draw, and each field of a ramp
as an array of (shapes of all draws, 1 + axes). Version 1 has fewer fields, laid end to end.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.protocols import Domain, Draws, stored

from .layout import EITHER, HEADER, HEADER_LENGTH, LEDGE, N_FORMS, RAMP, RAMP_LENGTH
from .scales import ARM_SHARES

_VERSION_1_RAMP = ("weight", "form", "warp", "centre", "reach", "curve", "bend", "ranked")
_MOST_BEND = 200.0  # its exponential must stay finite


def store(domain: Domain, draws: Draws) -> dict[str, Any]:
    headers, counts, shapes = draws.split(HEADER_LENGTH, RAMP_LENGTH * (1 + domain.n_axes))
    ramps = shapes.view(RAMP)
    named = dict(zip(HEADER.names or (), headers.T, strict=True)) | {"shapes": counts}
    return named | {name: ramps[name].copy() for name in RAMP.names or ()}


def _from_version_1(domain: Domain, arrays: stored.Arrays) -> stored.Arrays:
    width = len(_VERSION_1_RAMP)
    headers, counts, shapes = Draws.from_stored(arrays).split(1, width * (1 + domain.n_axes))
    named = {name: shapes[:, place::width] for place, name in enumerate(_VERSION_1_RAMP)}
    named |= dict.fromkeys(("knee", "arm"), np.zeros_like(named["weight"]))
    named |= dict.fromkeys(("turn", "turn_rank"), np.zeros(len(counts)))
    return named | {"height_rate": headers[:, 0], "shapes": counts}


def restore(domain: Domain, arrays: stored.Arrays, version: int, most_shapes: int) -> Draws:
    if version == 1:
        arrays = _from_version_1(domain, arrays)
    counts = stored.counts(arrays, "shapes", (None,), most_shapes)
    ranges = {"height_rate": (1e-300, np.inf), "turn": (0, 1), "turn_rank": (0, 1)}
    headers = [stored.numbers(arrays, n, counts.shape, *ranges[n]) for n in HEADER.names or ()]
    size = (int(counts.sum()), 1 + domain.n_axes)
    fields = {name: stored.numbers(arrays, name, size) for name in RAMP.names or ()}
    shapes = np.stack(list(fields.values()), axis=-1)
    _check(shapes.view(RAMP)[..., 0])
    return Draws.assemble(np.column_stack(headers), counts, shapes)


def _check(shapes: Any) -> None:
    """Ramps that are not in use may hold anything."""
    stored.require(shapes["weight"] >= 0, "a height or share is negative")
    in_use = shapes["weight"] > 0
    order = in_use[:, 1:].sum(axis=1)
    stored.require(order > 0, "a shape has no axis")
    knees = np.abs(shapes["knee"][:, 1:][in_use[:, 1:]])
    stored.require((knees == 0) | (np.abs(np.log(knees + 1e-300)) < 100), "a knee is out of range")
    leads = shapes[(order > 1) | (shapes.shape[1] == 2), 0]
    stored.require(leads["knee"] == 0, "a shape has a misplaced knee")
    stored.require(np.isin(leads["arm"], range(len(ARM_SHARES))), "a shape has an unknown arm")
    stored.require(np.isin(leads["form"], range(N_FORMS)), "a shape has an unknown form")
    in_use[:, 0] = (order > 1) & (shapes["form"][:, 0] > EITHER)
    ramps = shapes[in_use]
    stored.require(np.isin(ramps["curve"], range(LEDGE + 1)), "a ramp has an unknown curve")
    stored.require(np.isin(ramps["ranked"], (0, 1)), "a ramp has an unknown scale")
    stored.require(np.abs(ramps["centre"] - 0.5) <= 0.5, "a ramp lies outside its axis")
    stored.require(np.abs(np.r_[ramps["bend"], leads["warp"]]) < _MOST_BEND, "a bend is too large")
