"""The lattice of an axis that runs with follow-up time.

Recorded times are rounded. A narrow cell around tied events would hold events but hardly any time
at risk, so time is cut only at recorded times, and other clocks no finer than the recording unit.
"""

from __future__ import annotations

import math

import numpy as np

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.rows import Rows
from monoreg.formula.tree import AxisSpec
from monoreg.protocols import Array, Response
from monoreg.survival.pieces import default_cuts
from monoreg.survival.times import has_window, last_seen, time_before, usual_gap

from .axes import FittedAxis, direction_of, span_of
from .knots import bins_of, knot_ranks, mid_ranks
from .structures import Axis, Clock


def fit_clock(spec: AxisSpec, rows: Rows, response: Response) -> FittedAxis:
    assert response.entry is not None
    assert response.exit is not None
    per = spec.per or 1.0
    origin = spec.expression.numbers(rows) if spec.expression else np.zeros(1)
    with np.errstate(over="ignore"):
        start, stop = origin + response.entry / per, origin + response.exit / per
    rows.refuse(np.isinf(stop), spec.label, "is infinite", "Check per=.")
    low, high = float(start.min()), float(stop.max())
    if np.ptp(origin) == 0:
        edges = _recorded_edges(low, origin[0] + _cell_ends(response) / per)
    else:
        _refuse_mixed_units(spec, origin, high, float(np.max(stop - start)))
        unit = usual_gap(np.diff(_distinct_times(np.append(_known_times(response), 0.0))))
        edges = _regular_edges(low, high, unit / per)
    if len(edges) < 3:
        raise InputError(
            f"The axis {spec.label!r} is constant: the recorded times leave it a single interval. "
            "Remove the axis."
        )
    ends = edges[1:].copy()
    entered, left = (time_before(edges, times, response.repeats) for times in (start, stop))
    mass = np.diff(entered - left).clip(min=0)
    rising = mid_ranks(mass) if "rank" in spec.wrappers else (ends - ends[0]) / (ends[-1] - ends[0])
    direction = direction_of(spec)
    positions = 1 - rising if direction == "decreasing" else rising
    edges[0], edges[-1] = low, high = span_of(spec, low, high)
    clock = Clock(per, edges, positions)
    axis = Axis(spec.column, spec.label, direction, low, high, clock=clock, table=(ends, rising))
    order = np.argsort(positions)
    knots = positions[order]
    return FittedAxis(axis, knots, knot_ranks(knots, mass[order]), np.zeros(len(rows)))


def _known_times(response: Response) -> Array:
    """The exits, or the ends of windows, inside which the data cannot see."""
    exit, windows = np.asarray(response.exit), has_window(response)
    if not windows.any():
        return exit
    return np.r_[exit[response.y > 0], last_seen(response)[windows], exit.max()]


def _cell_ends(response: Response) -> Array:
    """Beside a free baseline they are its cuts, or the function would follow the baseline's own
    changes within each piece."""
    if not response.clock_is_baseline:
        [cuts] = default_cuts(response, stratified=False)
        if len(cuts) > 1:
            return np.append(cuts, np.asarray(response.exit).max())
    times = _known_times(response)
    return times[times >= np.asarray(response.entry).min()]


def _distinct_times(times: Array) -> Array:
    """Sorted. Of times that differ by rounding error alone, the last stands for all."""
    times = np.unique(times)
    return times[np.diff(times, append=np.inf) > 1e-9 * (times[-1] - times[0])]


def _recorded_edges(low: float, stop: Array) -> Array:
    ends = _distinct_times(np.append(stop, low))[1:]
    if len(ends) > limits.KNOTS:
        bins = bins_of((ends - low) / (ends[-1] - low), np.ones(len(ends)), limits.CLOCK_CELLS)
        ends = ends[np.diff(bins, append=bins[-1] + 1) > 0]
    return np.append(low, ends)


def _regular_edges(low: float, high: float, unit: float) -> Array:
    """Cells of a whole number of units. The last one takes up the remainder."""
    step = unit * max(1, math.floor((high - low) / unit / limits.CLOCK_CELLS + 1e-6))
    cells = math.floor((high - low) / step + 1e-6)
    # A hair above the lattice, so that rounding error cannot carry an exit into the next cell.
    return np.concatenate([[low], low + step * (np.arange(1, cells) + 1e-7), [high]])


def _refuse_mixed_units(spec: AxisSpec, origin: Array, high: float, longest: float) -> None:
    if spec.per == 1:
        return
    first, last = origin.min(), origin.max()
    past_any_age = first >= 0 and 10 <= last <= 120 and high > 130
    past_any_year = first >= 1800 and last <= 2100 and high > 2100
    dwarfs_origin = spec.per is None and longest > 50 * max(abs(first), abs(last))
    stands_still = longest < (last - first) / 300
    if past_any_age or past_any_year or dwarfs_origin or stands_still:
        raise InputError(
            f"{spec.label!r} seems to mix units: {spec.column!r} starts between {first:g} and "
            f"{last:g}, and follow-up adds up to {longest:.4g} to it. Set per= to the units of "
            f"Surv's time in one unit of {spec.column!r}, such as per=365.25 for days and years. "
            "If both do have the same unit, write per=1."
        )
