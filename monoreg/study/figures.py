"""A study's results as pictures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from monoreg.errors import InputError

from .measures import MEASURES
from .tables import both_dimensions, measured

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

MAX_SCENARIOS = 60
MARKERS = "osD^vP<X>"
PANELS_ACROSS = 3


def plot(results: xr.Dataset, measures: str | Sequence[str] | None = None) -> Figure:
    """A panel per measure, with bars of two Monte Carlo errors and a line at any nominal value."""
    results = both_dimensions(results)
    names = measured(results, measures)
    if not names:
        raise InputError("There is nothing to plot: no fit has succeeded.")
    scenarios, methods = results.sizes["scenario"], results.sizes["estimator"]
    figure, panels = _grid(results, len(names), 0.8 + scenarios * (0.12 + 0.07 * methods))
    nominal = {"bias": 0, "coverage": results.level, "type_1_error": results.alpha}
    for panel, name in zip(panels, names, strict=True):
        for index in range(methods):
            one = results.isel(estimator=index)
            rows = np.arange(scenarios) + 0.7 * ((index + 0.5) / methods - 0.5)
            panel.errorbar(one[name], rows, xerr=2 * one[f"{name}_mcse"], **_style(index, ""))
        if name in nominal:
            panel.axvline(nominal[name], color="0.4", linewidth=0.8, linestyle="--")
        if name in ("rmse", "width", "seconds", "ess_per_second"):
            panel.set_xlim(left=0)
        panel.set_title(MEASURES[name], fontsize=10)
        panel.set_yticks(range(scenarios), _labels(results.scenario))
        panel.set_yticks(np.arange(scenarios - 1) + 0.5, minor=True)
        panel.set_ylim(scenarios - 0.5, -0.5)
        panel.tick_params(axis="y", which="both", length=0)
        panel.grid(axis="y", which="minor", color="0.9")
        panel.locator_params(axis="x", nbins=4)
    return _with_legend(figure, results)


def plot_bias(results: xr.Dataset) -> Figure:
    """A panel per scenario: the bias in each tenth of the rows, with two Monte Carlo errors."""
    results = both_dimensions(results)
    figure, panels = _grid(results, results.sizes["scenario"], 2.2)
    for scenario, (panel, name) in enumerate(zip(panels, _labels(results.scenario), strict=True)):
        for index in range(results.sizes["estimator"]):
            one = results.isel(scenario=scenario, estimator=index)
            panel.errorbar(one.tenth, one.local_bias, 2 * one.local_bias_mcse, **_style(index, "-"))
        panel.axhline(0, color="0.4", linewidth=0.8, linestyle="--")
        panel.set_title(name, fontsize=10)
    figure.supxlabel("Tenth of the rows", fontsize=10)
    figure.supylabel("Bias", fontsize=10)
    return _with_legend(figure, results)


def _grid(results: xr.Dataset, count: int, height: float) -> tuple[Figure, list[Any]]:
    from monoreg.plots.canvas import Picture

    if results.sizes["scenario"] > MAX_SCENARIOS:
        raise InputError(
            f"A plot holds at most {MAX_SCENARIOS} scenarios. Pick some with results.sel."
        )
    across = min(count, PANELS_ACROSS)
    down = math.ceil(count / across)
    figure = Picture(figsize=(2 + 2.4 * across, 0.5 + height * down), layout="constrained")
    panels = list(figure.subplots(down, across, sharey=True, squeeze=False).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _style(method: int, line: str) -> dict[str, Any]:
    marker = MARKERS[method % len(MARKERS)]
    return {"color": f"C{method}", "marker": marker, "markersize": 4, "linestyle": line}


def _with_legend(figure: Figure, results: xr.Dataset) -> Figure:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], **_style(index, "")) for index in range(results.sizes["estimator"])]
    labels = _labels(results.estimator)
    figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _labels(coordinate: xr.DataArray) -> list[str]:
    from monoreg.plots.canvas import literal

    return [literal(name, 36) for name in coordinate.values]
