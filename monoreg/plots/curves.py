"""A curve along one column, with its band and the data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from monoreg.analysis.columns import require_predictor
from monoreg.analysis.effects import contrast, standardize
from monoreg.analysis.intervals import describe
from monoreg.analysis.spans import (
    acts_alone,
    curve_columns,
    knots_along,
    modified_columns,
    shown_values,
    usual_step,
)
from monoreg.analysis.summary.curves import TOLERANCE
from monoreg.errors import InputError
from monoreg.model import Axis, Model
from monoreg.protocols import Array
from monoreg.results.layout import labels
from monoreg.results.result import Result

from . import canvas
from .canvas import Panel
from .observed import Observed

_DRAWS, _POINTS, _MOST_BANDS = 1000, 80, 6


def curves(
    result: Result,
    columns: Sequence[str],
    *,
    level: float = 0.95,
    scale: str | None = None,
    reference: Any = None,
    horizon: float | None = None,
    data: bool = True,
    log_x: bool | None = None,
    log_y: bool | None = None,
) -> list[Panel]:
    """The posterior median of `standardize` or, with `scale="effect"`, of `contrast`."""
    model = result.model
    is_costly = any(len(term.axes) > 2 for term in model.terms)
    thinned = result.thinned(_DRAWS // 2 if is_costly else _DRAWS)
    as_effect = canvas.uses_effect(model, "effect" if reference is not None else scale, horizon)
    if reference is not None and scale == "response":
        raise InputError("reference= draws an effect, so it cannot go with scale='response'.")
    # Events are comparable with a hazard ratio or a mean, but not with a risk to a horizon.
    comparable = as_effect == (model.response.kind == "surv") and not result.problem.prior_only
    observed = Observed.of(result) if data and comparable else None

    def panel(column: str, modified: str | None, ax: Axes) -> None:
        """The column's own curve, or the effect of the `modified` column along it."""
        axis, values = _values(model, column, _POINTS // 3 if is_costly else _POINTS)
        at, is_effect = labels(axis, values).tolist(), as_effect or modified is not None
        if modified:
            value, base = usual_step(model, modified)
            answer = contrast(
                thinned, modified, value, base, along={column: at}, tolerance=TOLERANCE
            )
            name = canvas.effect_name(
                model, f"for {modified} = {_brief(value)} against {_brief(base)}"
            )
        elif as_effect:
            answer = contrast(thinned, column, at, reference, tolerance=TOLERANCE)
            name = canvas.effect_name(model, f"against {_brief(answer.attrs['reference'])}")
        else:
            answer = standardize(thinned, {column: at}, horizon=horizon, tolerance=TOLERANCE)
            name = canvas.mean_name(model, answer.attrs["scale"], [column], horizon)
        if is_effect:
            ax.axhline(float(model.likelihood.effect.is_ratio), color="0.75", linewidth=0.8)

        categories = () if is_effect else model.likelihood.categories
        lines = [
            (group, category)
            for group in canvas.groups(model, [*filter(None, [modified]), column])
            for category in range(len(categories) or 1)
        ]
        draws = answer.to_numpy().reshape(-1, len(values), len(lines))
        legend = {}
        for number, colour in enumerate(canvas.colours(len(lines))):
            (group, category), table = lines[number], describe(draws[..., number], level)
            line = _draw_curve(ax, axis, values, table, colour, len(lines) <= _MOST_BANDS)
            words = [canvas.group_name(group), *categories[category : category + 1]]
            if title := ", ".join(filter(None, words)):
                legend[title] = line
            if observed and not (axis.clock or modified):
                curve = partial(np.interp, xp=values, fp=table["median"])
                x, y, weight = observed.points(column, group, category, curve)
                ax.scatter(x, y, 8 + 30 * np.sqrt(weight), [colour], alpha=0.55, linewidths=0)

        canvas.set_up_axis(ax, "x", model, column, log_x)
        is_ratio = is_effect and model.likelihood.effect.is_ratio
        if is_ratio if log_y is None else log_y:
            ax.set_yscale("log", nonpositive="mask")
            canvas.plain_log_ticks(ax.yaxis, *ax.get_ylim())
        ax.set_ylabel(canvas.literal(canvas.sentence_case(name), 38))
        ax.set_title(f"Median and {100 * level:g}% interval", loc="left", size="small", color="0.4")
        canvas.add_legend(ax, legend)

    panels: list[Panel] = []
    for column in columns or curve_columns(model) or canvas.chosen_columns(model, []):
        require_predictor(model, column)
        is_own = reference is not None or horizon is not None or scale == "response"
        modified: list[str | None] = [] if is_own else [*modified_columns(model, column)]
        own = [None] if is_own or acts_alone(model, column) else []
        panels += [partial(panel, column, other) for other in (*own, *modified)]
    return panels


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _values(model: Model, column: str, size: int) -> tuple[Axis, Array]:
    """Fitted values, and more between them where they are far apart."""
    size = max(size, 3 * knots_along(model, column))
    axis, values = shown_values(model, column, size)
    if axis.levels:
        return axis, values
    steps = np.linspace(0, len(values) - 1, (len(values) - 1) * (size // len(values)) + 1)
    between = np.interp(steps, np.arange(len(values)), values)
    return axis, np.union1d(between, np.linspace(values[0], values[-1], size // 4))


def _draw_curve(
    ax: Axes, axis: Axis, x: Array, table: pd.DataFrame, colour: Any, band: bool
) -> Any:
    table = table.where(table.abs() < 1e100)  # a vague prior's draws can overflow
    if band and axis.levels:
        ax.vlines(x, table["lower"], table["upper"], color=colour, linewidth=7, alpha=0.25)
    elif band:
        ax.fill_between(x, table["lower"], table["upper"], color=colour, alpha=0.2, linewidth=0)
    style: dict[str, Any] = {
        "marker": "_",
        "markersize": 14,
        "markeredgewidth": 2,
        "linewidth": 0.8,
    }
    return ax.plot(x, table["median"], color=colour, **(style if axis.levels else {}))[0]
