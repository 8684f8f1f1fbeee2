"""Sharp jumps of a curve, near which a site is at one level or the other and seldom between.

A parabola fitted at one level misjudges the other, so the chains would never show that the jump
can move. These sites get parabolas that pass through both levels, and are never merged.
"""

from __future__ import annotations

import numpy as np

from monoreg.protocols import Array

from . import tuning


def sharp_jumps(weight: Array, means: Array) -> list[range]:
    """Runs of sites that a jump could reach, from their weights and the curve's mean there."""
    rises = np.abs(np.diff(means, prepend=0.0))
    around = np.pad(rises, 3, mode="edge")
    costs = 0.5 * weight * (rises - np.maximum(around[:-6], around[6:])).clip(min=0) ** 2
    runs: list[range] = []
    for site in np.argsort(-costs)[: tuning.MOST_JUMPS].tolist():
        if costs[site] > tuning.JUMP_COST and not any(site in run for run in runs):
            reach = int(np.clip(tuning.JUMP_REACH / costs[site], 1, 8)) + 1
            runs.append(range(max(site - reach, 1), min(site + reach, len(means) - 1)))
    return [run for run in runs if run]


def straddle(values: Array, run: range) -> None:
    """Move these sites' snapshots to where the parabolas' three nodes are the jump's two levels
    and their midpoint."""
    low, high = values[:, run.start - 1], values[:, run.stop]
    sides = np.resize([-1, 1], len(values)) / np.sqrt(3)
    values[:, run.start : run.stop] = ((low + high + sides * (high - low)) / 2)[:, None]
