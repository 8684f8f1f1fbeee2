"""Where along an axis the function changes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from monoreg.analysis.columns import axis_columns, places
from monoreg.analysis.reruns import reruns_of
from monoreg.analysis.spans import shown_values
from monoreg.analysis.trend import trend
from monoreg.results.layout import labels
from monoreg.results.result import Result

from . import canvas, framing
from .canvas import Panel

_FEWEST, _MOST, _MOST_FREE = 3, 8, 20
"""Stretches. Each takes a further fit, unless the prior defines their probabilities."""
_AFFORDABLE = 600_000
"""In rough nanoseconds a draw, over all stretches."""
_CHANGES = {"increasing": "rise", "decreasing": "fall", "free": "change"}


def rises(
    result: Result,
    columns: Sequence[str],
    *,
    breaks: Sequence[Any] | None = None,
    log_x: bool | None = None,
) -> list[Panel]:
    """For each stretch of an axis, the posterior and prior probability that it is not flat,
    as `trend` gives them."""
    model = result.model

    def panel(column: str, ax: Axes) -> None:
        axis, values = shown_values(model, column, _stretches(result, column) + 1)
        chosen = labels(axis, values).tolist() if breaks is None else breaks
        findings = trend(result, column, breaks=chosen).findings
        edges, groups = axis.numbers(chosen), canvas.groups(model, [column])
        changed = 1 - np.reshape([finding[:2] for finding in findings], (-1, len(groups), 2))
        legend = {}
        for number, colour in enumerate(canvas.colours(len(groups))):
            posterior, prior = changed[:, number].T
            ax.stairs(posterior, edges, fill=True, color=colour, alpha=0.2 / len(groups))
            line = ax.stairs(posterior, edges, baseline=None, color=colour, linewidth=1.5)
            legend[canvas.group_name(groups[number]) or "posterior"] = line
            dashed = ax.stairs(prior, edges, baseline=None, color="0.35", linestyle="--")
        canvas.set_up_axis(ax, "x", model, column, log_x)
        span = framing.shown_span(model, column, tails=breaks is not None)
        if span[0] > axis.low or span[1] < axis.high:
            ax.set_xlim(*span)
            canvas.set_note(ax, framing.cropping_note(model, column, span))
        change = _CHANGES[axis.direction]
        ax.set(ylim=(0, 1.03), ylabel=f"Pr({change} within the stretch)")
        canvas.add_legend(ax, legend | {"prior": dashed})

    return [partial(panel, column) for column in canvas.chosen_columns(model, columns)]


def is_affordable(result: Result) -> bool:
    """Whether the further fits that all axes would take are quick."""
    reruns, columns = reruns_of(result), axis_columns(result.model)
    refitted = [column for column in columns if _stretches(result, column) != _MOST_FREE]
    if not (reruns and refitted):
        return True
    # A surface that is cut into stretches mixes far more slowly than the whole did.
    has_surface = any(len(term.axes) > 1 for term in result.model.terms)
    return not has_surface and len(refitted) * _FEWEST * reruns.draw_cost <= _AFFORDABLE


def _stretches(result: Result, column: str) -> int:
    priors, reruns = result.problem.priors, reruns_of(result)
    if not reruns or all(priors[place.term].local_nulls for place in places(result.model, column)):
        return _MOST_FREE
    return int(np.clip(_AFFORDABLE / reruns.draw_cost, _FEWEST, _MOST))
