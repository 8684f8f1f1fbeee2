"""Risk against time, for chosen values of a column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from matplotlib.axes import Axes

from monoreg.analysis.columns import require_predictor
from monoreg.analysis.effects import risk_curve
from monoreg.analysis.intervals import describe
from monoreg.analysis.spans import usual_step, usual_values
from monoreg.analysis.summary.curves import TOLERANCE
from monoreg.errors import InputError
from monoreg.results.result import Result

from . import canvas
from .canvas import Panel

_DRAWS, _MOST_BANDS, _MOST_LINES = 500, 6, 50


def risks(
    result: Result,
    columns: Sequence[str],
    *,
    at: Any = None,
    horizons: Any = None,
    start: float | None = None,
    competing: Result | None = None,
    level: float = 0.95,
) -> list[Panel]:
    """The posterior median of `risk_curve`: a panel for each column with a line for each value of
    `at`, or with no column the study's risk as it is."""
    model, thinned = result.model, result.thinned(_DRAWS)
    if at is not None and len(columns) != 1:
        raise InputError("at= gives the values of one column, so name exactly one.")

    def panel(values: Mapping[str, Any], ax: Axes) -> None:
        answer = risk_curve(
            thinned, values, horizons, start=start, competing=competing, tolerance=TOLERANCE
        )
        *names, _ = answer.dims[2:]
        lines = list(product(*(answer[name].to_numpy().tolist() for name in names)))
        if len(lines) > _MOST_LINES:
            raise InputError(
                f"That makes {len(lines):,} curves. Choose up to {_MOST_LINES} in at=."
            )
        times, has_bands = answer[answer.dims[-1]].to_numpy(), len(lines) <= _MOST_BANDS
        draws, legend = answer.to_numpy().reshape(-1, len(lines), len(times)), {}
        for number, colour in enumerate(canvas.colours(len(lines))):
            table = describe(draws[:, number], level)
            if has_bands:
                low, high = table["lower"], table["upper"]
                ax.fill_between(times, low, high, color=colour, alpha=0.2, linewidth=0)
            [line] = ax.plot(times, table["median"], color=colour)
            if names:
                legend[
                    canvas.group_name(dict(zip(map(str, names), lines[number], strict=True)))
                ] = line
        ax.set_ylim(bottom=0)
        ax.set_xlabel("Time at risk" if start is None else f"Time since {start:g}")
        name = canvas.mean_name(model, answer.name, list(values), None)
        ax.set_ylabel(canvas.literal(canvas.sentence_case(name)))
        canvas.set_note(ax, f"Median and {100 * level:g}% interval" if has_bands else "Medians")
        canvas.add_legend(ax, legend)

    def shown(column: str) -> Any:
        require_predictor(model, column)
        if at is not None:
            return at
        usual = usual_values(model, column)
        is_few = len(usual) <= _MOST_BANDS or isinstance(usual[0], str)
        return usual if is_few else sorted(usual_step(model, column))

    return [partial(panel, values) for values in [{c: shown(c)} for c in columns] or [{}]]
