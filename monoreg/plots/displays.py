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


def _draw_events(model: Model, table: pd.DataFrame, ax: Axes) -> None:
    """Rows or trials and their events as dots, by area, with a histogram along each margin."""
    columns, outcome = list(table.columns[:2]), table.iloc[:, 2].to_numpy()
    x, y = (_numbers(model, name, table.iloc[:, number]) for number, name in enumerate(columns))
    has_trials = table.shape[1] > 3
    totals = table.iloc[:, 3].to_numpy() if has_trials else np.ones(len(x))
    layers, title = [(totals, "0.72")], f"{totals.sum():,.0f} {'trials' if has_trials else 'rows'}"
    if np.all((outcome >= 0) & (outcome % 1 == 0)):  # any other outcome has no events to mark
        layers.append((outcome, _RED))
        title += f" and {outcome.sum():,.0f} events (red)"

    spots, spot_of = np.unique(x + 1j * y, return_inverse=True)
    dots = spread(len(spots), _MOST_DOTS)
    amounts = np.array([np.bincount(spot_of, weights)[dots] for weights, _ in layers])
    area = np.clip(6000 / len(dots), 4, 300) / np.quantile(amounts.max(axis=0), 0.98)
    for amount, (_, colour) in zip(amounts, layers, strict=True):
        sizes = np.minimum(area * amount, 600)
        ax.scatter(spots.real[dots], spots.imag[dots], sizes, colour, linewidths=0, rasterized=True)
    ax.margins(0.12 if len(dots) < 100 else 0.04)
    for side, column in zip("xy", columns, strict=True):
        canvas.set_up_axis(ax, side, model, column)

    top = ax.inset_axes((0, 1.01, 1, 0.16), sharex=ax)
    right = ax.inset_axes((1.01, 0, 0.13, 1), sharey=ax)
    for margin, column, values, drawn in [
        (top, columns[0], x, ax.xaxis),
        (right, columns[1], y, ax.yaxis),
    ]:
        scale = drawn.get_transform()
        edges = scale.inverted().transform(np.histogram_bin_edges(scale.transform(values), _BINS))
        if levels := places(model, column)[0].axis.levels:
            edges = np.arange(len(levels) + 1) - 0.5
        for weights, colour in layers:
            margin.stairs(
                np.histogram(values.clip(edges[0], edges[-1]), edges, weights=weights)[0],
                edges,
                fill=True,
                color=colour,
                orientation="vertical" if margin is top else "horizontal",
            )
        margin.set_axis_off()
    _title(top, title)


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
