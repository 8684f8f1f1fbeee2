"""How a draw and the prior's settings lie in flat arrays.

A draw holds the number of cuts (change points) on each axis, then the sorted cuts axis by axis,
then the cells' levels in C order. The levels matter only up to a constant.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from monoreg.compiled import as_records, jit, record
from monoreg.protocols import Array, Draws, Indices, Points

STRATEGIES = ("propose", "reject", "filter")
PROPOSE, REJECT, FILTER = range(len(STRATEGIES))

OPTIONS = record(
    "rate_shape",  # the gamma prior of the rises' rate
    "rate_rate",
    "precision_shape",  # the gamma prior of the normal levels' precision
    "precision_rate",
    integers=(
        "n_axes",
        "monotone",  # one bit per axis
        "max_cuts",
        "max_cells",
        "even_spacing",
        "normal_levels",
        "strategy",
    ),
)
POOL = record("log_weight", integers=("allowed",))
OPTIONS_LENGTH = OPTIONS.itemsize // 8
_CHUNK = 1024  # points that stay in the fastest cache


def pack_settings(pool: Array, **options: float) -> Array:
    """`Program.settings`: the options, then a record for each K up to the largest in p(K).

    Births and deaths change K by one. So that they can cross values that p(K) rules out, and
    move change points between axes when K is fixed, those values get weights as stepping stones.
    """
    header = np.array([tuple(options[name] for name in OPTIONS.names or ())], OPTIONS)
    sizes, support = np.arange(len(pool)), np.flatnonzero(pool)
    records = np.zeros(len(pool), POOL)
    records["log_weight"] = np.interp(sizes, support, np.log(pool[support]))
    records["log_weight"][sizes < support[0] - 1] = -np.inf
    records["allowed"] = pool > 0
    return np.concatenate([header.view(float), records.view(float)])


@jit(inline=True)
def options_of(settings: Array) -> Any:
    return as_records(settings[:OPTIONS_LENGTH], OPTIONS)[0]


@jit(inline=True)
def pool_entry(settings: Array, n_cuts: int) -> Any:
    return as_records(settings[OPTIONS_LENGTH:], POOL)[n_cuts]


@jit(inline=True)
def is_monotone(options: Any, axis: int) -> bool:
    return (options.monotone >> axis) & 1 == 1


@jit(inline=True)
def first_cut(draw: Array, n_axes: int, axis: int) -> int:
    """Where an axis's cuts start in a draw. With `axis = n_axes`, where the levels start."""
    start = n_axes
    for earlier in range(axis):
        start += int(draw[earlier])
    return start


@jit
def evaluate(draw: Array, settings: Array, points: Points, out: Array) -> None:
    n_axes = len(points.values)
    for start in range(0, len(out), _CHUNK):
        values, at, stride = out[start : start + _CHUNK], first_cut(draw, n_axes, n_axes), 1.0
        for point in range(len(values)):
            values[point] = at  # until the last loop, where in the draw the point's level is
        for axis in range(n_axes - 1, -1, -1):
            positions, end = points.values[axis][start:], at
            at -= int(draw[axis])
            for index in range(at, end, 2):
                cut, following = draw[index], draw[index + 1] if index + 1 < end else np.inf
                for point in range(len(values)):
                    passed = stride if positions[point] >= cut else 0.0
                    values[point] += 2 * stride if positions[point] >= following else passed
            stride *= draw[axis] + 1.0
        for point in range(len(values)):
            values[point] = draw[np.uint32(values[point])]


def pack_draw(cuts: Sequence[Array], levels: Array) -> Array:
    return np.concatenate([[len(each) for each in cuts], *cuts, levels.ravel() - levels.flat[0]])


def cut_counts(draws: Draws, n_axes: int) -> Indices:
    """Shape (draws, axes)."""
    return draws.values[draws.offsets[:-1, None] + np.arange(n_axes)].astype(np.int64)


def cuts_between(draws: Draws, n_axes: int, axis: int, low: float, high: float) -> Indices:
    """Per draw, the number of an axis's cuts in (low, high]."""
    counts = cut_counts(draws, n_axes)
    start = draws.offsets[:-1] + n_axes + counts[:, :axis].sum(axis=1)
    so_far = np.cumsum((draws.values > low) & (draws.values <= high))
    return so_far[start + counts[:, axis] - 1] - so_far[start - 1]
