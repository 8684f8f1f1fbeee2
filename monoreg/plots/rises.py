"""Where along an axis the function changes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from monoreg.analysis.spans import shown_values
from monoreg.analysis.trend import trend
from monoreg.results.layout import labels
from monoreg.results.result import Result

from . import canvas
from .canvas import Panel

_STRETCHES = 20
_CHANGES = {"increasing": "rise", "decreasing": "fall", "free": "change"}


def rises(
    result: Result,
    columns: Sequence[str],
    *,
    breaks: Sequence[Any] | None = None,
    log_x: bool | None = None,
) -> list[Panel]:
    """For each stretch of an axis, the posterior and prior probability that it is not flat."""
    model = result.model

    def panel(column: str, ax: Axes) -> None:
        axis, values = shown_values(model, column, _STRETCHES + 1)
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
        change = _CHANGES[axis.direction]
        ax.set(ylim=(0, 1.03), ylabel=f"Pr({change} within the stretch)")
        canvas.add_legend(ax, legend | {"prior": dashed})

    return [partial(panel, column) for column in canvas.chosen_columns(model, columns)]
