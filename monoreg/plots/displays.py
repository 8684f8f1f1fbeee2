"""The displays of Arjas and Saarela, and change points on their own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from monoreg.analysis import displays as data
from monoreg.analysis.arrays import spread
from monoreg.analysis.columns import places
from monoreg.model import Model
from monoreg.protocols import Array
from monoreg.results.result import Result

from . import canvas
from .canvas import Panel, cell_edges

if TYPE_CHECKING:
    import xarray as xr

_MOST_DOTS, _BINS = 5000, 30
_BLUE, _RED = canvas.colours(2)


def displays(
    result: Result,
    columns: Sequence[str],
    *,
    horizon: float | None = None,
    log_linear: Result | None = None,
    given: data.Given = None,
    level: float = 0.9,
    points: int = 30,
) -> list[Panel]:
    """Everything in `Fit.displays`, whose options these are."""
    shown = data.displays(
        result,
        columns,
        horizon=horizon,
        log_linear=log_linear,
        given=given,
        level=level,
        points=points,
    )
    model = result.model
    name = f"{shown.median.name}{'' if horizon is None else f' by time {horizon}'}"
    maps: list[tuple[str, Any, dict[str, Any]]] = [
        (f"Posterior median {name}", shown.median, {"cmap": "viridis"}),
        (f"Length of the {100 * level:g}% interval", shown.interval_length, {"cmap": "magma"}),
        (
            "Difference from the log-linear fit",
            shown.difference,
            {"cmap": "RdBu_r", "norm": CenteredNorm()},
        ),
    ]
    panels: list[Panel] = [partial(_draw_map, model, *each) for each in maps if each[1] is not None]
    panels.append(partial(_draw_events, model, shown.events))
    panels += [partial(_draw_projection, model, name, *each) for each in shown.projections.items()]
    if shown.counts is not None:
        panels.append(partial(_draw_counts, shown.counts))
    return panels + [partial(_draw_positions, model, *each) for each in shown.positions.items()]


def changepoints(
    result: Result, columns: Sequence[str], *, given: data.Given = None, bins: int = _BINS
) -> list[Panel]:
    """The number of change points, and their positions on each axis."""
    panels: list[Panel] = [
        partial(_draw_counts, data.changepoint_counts(result, columns, given=given))
    ]
    for column in columns or data.stepped_columns(result):
        positions = data.changepoint_positions(result, column, given=given, bins=bins)
        panels.append(partial(_draw_positions, result.model, column, positions))
    return panels


def _numbers(model: Model, column: str, values: Any) -> Array:
    return places(model, column)[0].axis.numbers(values)


def _title(ax: Axes, text: str) -> None:
    ax.set_title(canvas.literal(text, 50), loc="left", size="medium")


def _draw_map(
    model: Model, title: str, surface: xr.DataArray, style: dict[str, Any], ax: Axes
) -> None:
    columns = [str(name) for name in surface.dims]
    edges = [
        cell_edges(model, name, _numbers(model, name, surface[name].to_numpy())) for name in columns
    ]
    mesh = ax.pcolormesh(*edges, surface.to_numpy().T, rasterized=True, **style)
    ax.figure.colorbar(mesh, ax=ax)
    for side, column in zip("xy", columns, strict=True):
        canvas.set_up_axis(ax, side, model, column)
    _title(ax, title)


def _draw_events(model: Model, events: pd.DataFrame, ax: Axes) -> None:
    """Rows as dots, with a histogram along each margin."""
    columns, outcome = list(events.columns[:2]), events.iloc[:, 2].to_numpy()
    x, y = (_numbers(model, name, events.iloc[:, number]) for number, name in enumerate(columns))
    # Counts of events are marked. Any other outcome only has its rows shown.
    is_count = bool(np.all((outcome >= 0) & (outcome % 1 == 0)))
    marked = (outcome > 0) & is_count
    dots = spread(len(x), _MOST_DOTS)
    size = np.clip(1500 / len(dots), 4, 20)
    for rows, colour in [(~marked, "0.72"), (marked, _RED)]:
        shown = dots[rows[dots]]
        ax.scatter(x[shown], y[shown], size, colour, linewidths=0, rasterized=True)
    for side, column in zip("xy", columns, strict=True):
        canvas.set_up_axis(ax, side, model, column)
    top = ax.inset_axes((0, 1.01, 1, 0.16), sharex=ax)
    right = ax.inset_axes((1.01, 0, 0.13, 1), sharey=ax)
    for margin, values, drawn in [(top, x, ax.xaxis), (right, y, ax.yaxis)]:
        scale = drawn.get_transform()
        edges = scale.inverted().transform(np.histogram_bin_edges(scale.transform(values), _BINS))
        inside = values.clip(edges[0], edges[-1])
        for counted, colour in [(inside, "0.72"), (inside[marked], _RED)]:
            margin.stairs(
                np.histogram(counted, edges)[0],
                edges,
                fill=True,
                color=colour,
                orientation="vertical" if margin is top else "horizontal",
            )
        margin.set_axis_off()
    rows_in_all = f"{len(x):,} rows"
    _title(top, f"{rows_in_all}, {marked.sum():,} with an event (red)" if is_count else rows_in_all)


def _draw_projection(model: Model, name: str, column: str, table: pd.DataFrame, ax: Axes) -> None:
    values = _numbers(model, column, table.index.to_numpy())
    ax.fill_between(values, table["lower"], table["upper"], color=_BLUE, alpha=0.2, linewidth=0)
    ax.plot(values, table["median"], color=_BLUE)
    canvas.set_up_axis(ax, "x", model, column)
    ax.set_ylabel(canvas.literal(canvas.sentence_case(name)))
    _title(ax, "Projection")


def _draw_counts(counts: pd.DataFrame, ax: Axes) -> None:
    *by_axis, (name, total) = counts.items()
    legend: dict[str, Any] = {
        str(name): ax.bar(counts.index, total, color="0.72" if by_axis else _BLUE)
    }
    for (name, shares), colour in zip(by_axis, canvas.colours(len(by_axis)), strict=True):
        legend[str(name)] = ax.plot(counts.index, shares, ".-", color=colour, linewidth=1)[0]
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Change points", ylabel="Posterior probability")
    canvas.add_legend(ax, legend)
    _title(ax, "Number of change points")


def _draw_positions(model: Model, column: str, table: pd.DataFrame, ax: Axes) -> None:
    edges = _numbers(model, column, [*table["low"], table["high"].iloc[-1]])
    ax.stairs(table["mean"], edges, fill=True, color=_BLUE, alpha=0.6)
    canvas.set_up_axis(ax, "x", model, column)
    ax.set_ylabel("Mean number per stretch")
    _title(ax, "Positions of change points")
