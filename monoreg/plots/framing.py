"""What a panel shows of a column and of a curve, so that sparse tails do not set the axes, and the
strip that shows where the data are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from monoreg.analysis.references import distribution, quantiles
from monoreg.analysis.spans import axis_of, is_dated, shown_values
from monoreg.model import Model
from monoreg.protocols import Array

from .canvas import plain_log_ticks

_TAIL, _LONG_TAIL, _MANY_VALUES = 0.005, 0.15, 40
"""A share of the data, and how far it must reach beyond the rest to be left out."""
_WIDEST, _MARGIN, _STRIP = 2.5, 0.05, 0.1
_BINS, _MOST_TICKS = 50, 150


def shown_span(model: Model, column: str, tails: bool, needed: Sequence[float] = ()) -> Array:
    """The lowest and highest raw value to draw. Finite `needed` values lie between them."""
    axis, (values, shares) = axis_of(model, column), distribution(model, column)
    whole = np.array([axis.low, axis.high])
    if tails or axis.levels or is_dated(model, column) or len(values) <= _MANY_VALUES:
        return whole
    core = quantiles(values, shares, [_TAIL, 1 - _TAIL])
    if not np.ptp(core) or abs(values[[0, -1]] - core).max() < _LONG_TAIL * np.ptp(core):
        return whole
    kept = [*core, *(value for value in needed if np.isfinite(value))]
    return np.clip([min(kept), max(kept)], *whole)


def values_within(model: Model, column: str, span: Array, size: int) -> Array:
    """About `size` raw values over a span: fitted ones, and more where those are far apart."""
    axis, values = shown_values(model, column, size)
    if axis.levels:
        return values
    values = np.union1d(span, values[(values > span[0]) & (values < span[1])])
    count = (len(values) - 1) * max(size // len(values), 1) + 1
    between = np.interp(np.linspace(0, len(values) - 1, count), np.arange(len(values)), values)
    return np.union1d(between, np.linspace(span[0], span[1], size // 4))


def cropping_note(model: Model, column: str, span: Array) -> str:
    values, shares = distribution(model, column)
    if axis_of(model, column).clock or not (
        left := shares[(values < span[0]) | (values > span[1])].sum()
    ):
        return ""
    return f"The outer {100 * left:.1g}% of the data are not shown"


def set_limits(
    side: Any, medians: Array, limits: Array, points: Sequence[float], has_strip: bool = False
) -> None:
    """Make room for medians and `points`, and for limits that are not far wider than most.

    `limits` has the shape (2, intervals), and `medians` has a value for each of those.
    """
    scale = side.get_transform()
    with np.errstate(all="ignore"):
        middle, ends = scale.transform(medians), scale.transform(limits.ravel()).reshape(2, -1)
        certain = np.r_[middle, scale.transform(np.array(points, float))]
        certain, widths = certain[np.isfinite(certain)], abs(ends - middle)
    if not len(certain) or not np.isfinite(widths).any():
        return
    room = max(_WIDEST * np.quantile(widths[np.isfinite(widths)], 0.75), np.ptp(certain) / 2)
    ends = ends[~np.isnan(ends)].clip(certain.min() - room, certain.max() + room)
    low, high = min(ends.min(), certain.min()), max(ends.max(), certain.max())
    if low == high:
        return
    margins = (high - low) * np.array([_MARGIN + 1.1 * _STRIP * has_strip, _MARGIN])
    view = scale.inverted().transform(np.array([low - margins[0], high + margins[1]]))
    side.axes.set(**{f"{side.axis_name}lim": view})
    if side.get_scale() == "log":
        plain_log_ticks(side, *view)
    elif low >= 0:
        side.set_major_locator(_NoNegativeTicks())


class _NoNegativeTicks(ticker.AutoLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        return [tick for tick in super().tick_values(vmin, vmax) if tick >= 0]


def draw_strip(ax: Axes, model: Model, column: str, span: Array) -> None:
    """Along the foot of a panel whose x axis is set up: a rug of few values, or a histogram."""
    values, shares = distribution(model, column)
    inside = (values >= span[0]) & (values <= span[1])
    values, shares = values[inside], shares[inside]
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "zorder": 0.5, "gid": "data"}
    if axis_of(model, column).clock:  # its values are the ends of cells
        edges = np.r_[span[0], values]
        density = shares / np.maximum(np.diff(ax.xaxis.get_transform().transform(edges)), 1e-300)
        density[np.diff(edges) <= 0] = 0
    elif len(values) <= _MOST_TICKS:
        is_even = np.ptp(shares) < 1e-9 * shares.max()
        heights = _STRIP * (0.4 if is_even else np.maximum(shares / shares.max(), 0.1))
        width = 0.8 if len(values) > _MANY_VALUES else 3
        ax.vlines(values, 0, heights, color="0.65", linewidth=width, **style)
        return
    else:
        scale = ax.xaxis.get_transform()
        density, edges = np.histogram(scale.transform(values), _BINS, weights=shares)
        edges = scale.inverted().transform(edges)
    ax.stairs(_STRIP * density / density.max(), edges, fill=True, color="0.82", **style)
