"""A curve along one column, with its band and the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from monoreg.analysis.columns import require_predictor
from monoreg.analysis.effects import contrast, standardize
from monoreg.analysis.intervals import describe
from monoreg.analysis.observed import Observed
from monoreg.analysis.references import given_references, reference_of
from monoreg.analysis.spans import (
    acts_alone,
    as_raw,
    as_written,
    axis_of,
    curve_columns,
    knots_along,
    modified_columns,
    usual_step,
)
from monoreg.analysis.summary.curves import TOLERANCE
from monoreg.analysis.times import is_survival
from monoreg.errors import InputError
from monoreg.model import Axis
from monoreg.protocols import Array
from monoreg.results.result import Result

from . import canvas, framing
from .benchmarks import Doses
from .canvas import Panel
from .points import points_of

if TYPE_CHECKING:
    import xarray as xr

_DRAWS, _POINTS, _MOST_BANDS = 1000, 80, 6
_DODGE = 3.0
"""In points, between the error bars of neighbouring curves."""


def curves(
    result: Result,
    columns: Sequence[str],
    *,
    level: float = 0.95,
    scale: str | None = None,
    reference: Any = None,
    horizon: float | None = None,
    start: float | None = None,
    benchmark: Any = None,
    data: bool = True,
    tails: bool = False,
    log_x: bool | None = None,
    log_y: bool | None = None,
) -> list[Panel]:
    """The posterior median of `standardize` or, with `scale="effect"`, of `contrast`."""
    model, doses = result.model, None
    if benchmark is not None and benchmark is not False:
        doses = Doses.of(result, columns[0] if len(columns) == 1 else None, benchmark)
        if columns and doses.column not in columns:
            raise InputError(f"benchmark= is a value of {doses.column!r}. Draw that column.")
    chosen = columns or ([doses.column] if doses else curve_columns(model))
    chosen = chosen or canvas.chosen_columns(model, [])
    for column in chosen:
        require_predictor(model, column)
    if reference is not None and scale == "response":
        raise InputError("reference= draws an effect, so it cannot go with scale='response'.")
    as_effect = canvas.uses_effect(model, "effect" if reference is not None else scale, horizon)
    if reference is not None and not isinstance(reference, Mapping):
        reference = dict.fromkeys(chosen, reference)
    references = given_references(model, reference, chosen)
    if start is not None and horizon is None:
        raise InputError("start= says where a risk begins, so it needs horizon=.")
    times = {"start": start, "horizon": horizon}
    # Events are comparable with a hazard ratio or a mean, but not with a risk to a horizon.
    has_points = data and as_effect == is_survival(model) and not result.problem.prior_only
    observed = cache(lambda: Observed.of(result))

    def panel(column: str, modified: str | None, ax: Axes) -> None:
        """The column's own curve, or the effect of the `modified` column along it."""
        axis, is_effect = axis_of(model, column), as_effect or modified is not None
        groups = canvas.groups(model, [*filter(None, [modified]), column])
        categories = () if is_effect else model.likelihood.categories
        lines = list(np.ndindex(len(groups), len(categories) or 1))
        is_crowded = len(lines) > _MOST_BANDS
        is_costly = is_crowded or any(len(term.axes) > 2 for term in model.terms)
        marked = doses if doses and doses.column == column and not modified else None

        base = reference_of(model, column, references) if as_effect and not modified else None
        needed = [] if base is None else as_raw(model, column, [base]).tolist()
        span = framing.shown_span(
            model, column, tails, [*needed, *(marked.values.flat if marked else ())]
        )
        size = max(_POINTS // 3 if is_costly else _POINTS, 3 * knots_along(model, column))
        x = np.union1d(framing.values_within(model, column, span, size), needed)
        thinned = result.thinned(_DRAWS // 3 if is_costly else _DRAWS)
        answer, name = _answer(thinned, column, as_written(model, axis, x), base, modified, times)
        table = describe(answer.to_numpy().reshape(-1, len(x) * len(lines)), level)
        table = table.where(table.abs() < 1e100)  # a vague prior's draws can overflow
        figures = table[["median", "lower", "upper"]].to_numpy().T.reshape(3, len(x), len(lines))

        canvas.set_up_axis(ax, "x", model, column, log_x, span)
        is_ratio = is_effect and model.likelihood.effect.is_ratio
        if is_ratio if log_y is None else log_y:
            ax.set_yscale("log", nonpositive="mask")
        if is_effect:
            ax.axhline(float(is_ratio), color="0.75", linewidth=0.8, zorder=1)
        colours, legend, points = canvas.colours(len(lines)), {}, []
        curve = [partial(np.interp, xp=x, fp=medians) for medians in figures[0].T]
        if len(lines) > canvas.MOST_NAMED:
            paths = np.stack(np.broadcast_arrays(x, figures[0].T), axis=-1)
            ax.add_collection(LineCollection(list(paths), colors=colours, linewidths=0.5))
            ax.autoscale_view()
        for number, (group, category) in enumerate(
            lines if len(lines) <= canvas.MOST_NAMED else ()
        ):
            line = _draw_curve(ax, axis, x, figures[..., number], colours[number], not is_crowded)
            words = [canvas.group_name(groups[group]), *categories[category : category + 1]]
            if title := ", ".join(filter(None, words)):
                legend[title] = line
            if has_points and not (axis.clock or modified or is_crowded):
                points.append(
                    points_of(observed(), column, span, lines[number], curve[number], level)
                )
                shift = _DODGE * (number - (len(lines) - 1) / 2)
                points[-1].draw(ax, colours[number] if len(lines) > 1 else "0.15", shift)

        has_strip = data and not (points and all(each.are_groups for each in points))
        if has_strip:
            framing.draw_strip(ax, model, column, span)
        medians = np.concatenate([figures[0].ravel(), *(each.y for each in points)])
        bands = figures[[0, 0] if is_crowded else [1, 2]].reshape(2, -1)
        limits = np.hstack([bands, *(each.limits for each in points)])
        certain = [float(is_ratio)] * is_effect
        if not (has_strip or is_effect or ax.get_yscale() == "log"):
            certain += [end for each in points for end in each.limits.flat]
        framing.set_limits(ax.yaxis, medians, limits, certain, has_strip)

        notes = ["Medians" if is_crowded else f"Median and {100 * level:g}% interval"]
        notes.append(framing.cropping_note(model, column, span))
        if marked:
            notes.append(canvas.sentence_case(marked.caption))
            if len(marked.values) != len(groups):
                raise InputError("benchmark= needs a dose for each curve. Ask it without given=.")
            for group in range(len(groups) * (len(groups) <= _MOST_BANDS)):
                first = group * (len(lines) // len(groups))
                colour = colours[first] if len(groups) > 1 else canvas.ACCENT
                names = marked.draw(ax, group, curve[first], span, colour)
                legend |= {f"{text}{' ' * group}": line for text, line in names.items()}
        ax.set_ylabel(canvas.literal(canvas.sentence_case(name), 38))
        canvas.set_note(ax, *notes)
        canvas.add_legend(ax, legend)

    panels: list[Panel] = []
    for column in chosen:
        is_own = (
            (column in references and bool(columns)) or horizon is not None or scale == "response"
        )
        modified: list[str | None] = [] if is_own else [*modified_columns(model, column)]
        own = [None] if is_own or acts_alone(model, column) else []
        panels += [partial(panel, column, other) for other in (*own, *modified)]
    return panels


def _answer(
    result: Result,
    column: str,
    at: list[Any],
    reference: Any,
    modified: str | None,
    times: Mapping[str, Any],
) -> tuple[xr.DataArray, str]:
    """The draws of a curve, and what to call them. Without a reference it is a mean."""
    model = result.model
    if modified:
        value, base = usual_step(model, modified)
        answer = contrast(result, modified, value, base, along={column: at}, tolerance=TOLERANCE)
        words = f"for {modified} = {_brief(value)} against {_brief(base)}"
        return answer, canvas.effect_name(model, words)
    if reference is not None:
        answer = contrast(result, column, at, reference, tolerance=TOLERANCE)
        return answer, canvas.effect_name(model, f"against {_brief(reference)}")
    answer = standardize(result, {column: at}, **times, tolerance=TOLERANCE)
    return answer, canvas.mean_name(model, answer.attrs["scale"], [column], times["horizon"])


def _brief(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _draw_curve(ax: Axes, axis: Axis, x: Array, figures: Array, colour: Any, band: bool) -> Any:
    median, lower, upper = figures
    if band and axis.levels:
        ax.vlines(x, lower, upper, color=colour, linewidth=12, alpha=0.2, gid="band")
    elif band:
        ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, gid="band")
    style: dict[str, Any] = {
        "marker": "_",
        "markersize": 12,
        "markeredgewidth": 2,
        "linewidth": 0.8,
    }
    return ax.plot(x, median, color=colour, gid="curve", **(style if axis.levels else {}))[0]
