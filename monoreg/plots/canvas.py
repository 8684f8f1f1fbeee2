"""Figures, and what all panels share: colours, labels that stay text, and axes in raw units."""

from __future__ import annotations

import io
import math
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps, dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monoreg.analysis.captions import effect_scale
from monoreg.analysis.checks import check
from monoreg.analysis.columns import axis_columns, places, require_axis
from monoreg.analysis.levels import split_levels
from monoreg.analysis.references import distribution
from monoreg.analysis.spans import axis_of, is_adjusted, is_dated, raw_values, shown_values
from monoreg.analysis.times import is_survival
from monoreg.errors import InputError, listing
from monoreg.model import Axis, Model
from monoreg.printable import printable
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.threads import single_threaded_blas

Panel = Callable[[Axes], float | None]
"""It may return the height in inches that it wants, if it has a figure to itself."""

MOST_PANELS, MOST_NAMED, _MOST_FINDINGS = 50, 20, 3
_SCALES = ("response", "effect")
_PLAIN, _SQUEEZED, _NAMED_DOSES = "{x:g}", 0.15, 10
_PANEL_SIZE, _SINGLE_SIZE = (4.6, 3.5), (6.4, 4.2)
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
ACCENT = _COLOURS[1]


class Picture(Figure):
    """A figure that shows itself in a notebook, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


@single_threaded_blas()
def draw(result: Result, panels: Sequence[Panel], ax: Any = None, checks: bool = True) -> Figure:
    """Draw each panel on axes of its own: the given ones, or those of a new figure."""
    if len(panels) > MOST_PANELS:
        raise InputError(
            f"This plot would have {len(panels)} panels, and the limit is {MOST_PANELS}. "
            "Name the axes to draw."
        )
    targets = _new_axes(result, len(panels)) if ax is None else list(np.ravel(ax))
    if len(targets) != len(panels) or not all(isinstance(each, Axes) for each in targets):
        raise InputError(
            f"ax= must hold matplotlib axes, one for each of this plot's {len(panels)} panels."
        )
    figure, findings = targets[0].figure.figure, _findings(result) if checks else []
    for panel, target in zip(panels, targets, strict=True):
        if (height := panel(target)) and ax is None and len(panels) == 1:
            figure.set_figheight(height + 0.3 * len(findings))
        if ax is not None:  # the figure's titles are the user's
            lines = [literal(line, 55) for line in (_warning(result), *findings) if line]
            style: Any = {"ha": "center", "va": "top", "transform": target.transAxes}
            target.text(0.5, 0.98, "\n".join(lines), color=ACCENT, size="small", **style)
    if ax is None and findings:
        lines = [literal(line, int(14 * figure.get_figwidth())) for line in findings]
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", color=ACCENT, size="small")
    return figure


def _findings(result: Result) -> list[str]:
    """The first clause of each finding, which says what is wrong."""
    messages = (each.message for each in check(result).findings if each.kind != "convergence")
    clauses = list(dict.fromkeys(re.split(r"\. |, (?:so|and) ", each)[0] for each in messages))
    if len(clauses) > _MOST_FINDINGS:
        clauses[_MOST_FINDINGS - 1 :] = [f"{len(clauses) - _MOST_FINDINGS + 1} more findings"]
    return [f"check(): {clause.rstrip('.')}." for clause in clauses]


def _warning(result: Result) -> str:
    warnings = {"Prior only": result.problem.prior_only}
    warnings["Not converged"] = not result.diagnostics.converged
    return ". ".join(warning for warning, holds in warnings.items() if holds)


def _new_axes(result: Result, count: int) -> list[Axes]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width, height = _SINGLE_SIZE if count == 1 else _PANEL_SIZE
    figure = Picture(figsize=(columns * width, rows * height), layout="constrained")
    if warning := _warning(result):
        figure.suptitle(warning, color=ACCENT, fontsize="medium")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes


def literal(label: object, width: int = 44) -> str:
    """A label that matplotlib will print as it is, on at most three lines."""
    lines = textwrap.wrap(printable(str(label)), width, max_lines=3, placeholder="...")
    return "\n".join(lines).replace("$", r"\$")


def set_note(ax: Axes, *sentences: str) -> None:
    """Small print in the place of a title."""
    lines = [literal(sentence, 62) for sentence in sentences if sentence]
    ax.set_title("\n".join(lines), loc="left", size="small", color="0.4")


def sentence_case(words: str) -> str:
    return words[:1].upper() + words[1:]


def mean_name(model: Model, name: object, columns: Sequence[str], horizon: float | None) -> str:
    """What to call an answer of `standardize`."""
    time = "" if horizon is None else f" by time {horizon}"
    adjusted = ", standardised" if is_adjusted(model, *columns) else ""
    return (
        f"{name}{time}{adjusted}{', averaged over groups' if model.encoder.random_effects else ''}"
    )


def effect_name(model: Model, against: str) -> str:
    """What to call an answer of `contrast`."""
    within = ", within a group" if model.encoder.random_effects else ""
    return f"{effect_scale(model)} {against}{within}"


def colours(count: int) -> Sequence[Any]:
    if count <= len(_COLOURS):
        return _COLOURS[:count]
    return list(colormaps["viridis"](np.linspace(0, 0.9, count)))


def chosen_columns(model: Model, columns: Sequence[str]) -> list[str]:
    """The named axes, or else all of them."""
    chosen = list(columns) or axis_columns(model)
    if not chosen:
        require_axis(model, None)  # which says that there is none
    for column in chosen:
        require_axis(model, column)
    return chosen


def groups(model: Model, columns: Sequence[str]) -> list[dict[str, Any]]:
    """Each combination of the levels of `by` that split these columns, in the order of answers."""
    levels = {by: each for by, each in split_levels(model, columns).items() if by not in columns}
    return [dict(zip(levels, cell, strict=True)) for cell in product(*levels.values())]


def group_name(group: Mapping[str, Any]) -> str:
    return ", ".join(f"{by} = {level}" for by, level in group.items())


def add_legend(ax: Axes, entries: Mapping[str, Any]) -> None:
    if 0 < len(entries) <= MOST_NAMED:  # more would hide the picture
        names = [" " + literal(name, 30) for name in entries]  # a leading "_" would hide one
        columns = math.ceil(len(entries) / 10)
        ax.legend(entries.values(), names, fontsize="small", frameon=False, ncols=columns)


def is_skewed(model: Model, column: str, span: Array) -> bool:
    """Whether the lower half of a positive axis's values would be squeezed into a corner."""
    axis = axis_of(model, column)
    if axis.levels or axis.clock or span[0] < 0:
        return False
    middle = np.median(np.unique(raw_values(model, column)))
    return bool(middle - span[0] < _SQUEEZED * np.ptp(span))


def set_up_axis(
    ax: Axes,
    side: str,
    model: Model,
    column: str,
    log: bool | None = None,
    span: Array | None = None,
) -> None:
    """Label and scale the side "x" or "y" for a column, or for a span of its raw values, and name
    its levels if it has any."""
    axis, drawn = axis_of(model, column), getattr(ax, f"{side}axis")
    label = literal(column)
    low, high = span = np.array([axis.low, axis.high]) if span is None else span
    values = distribution(model, column)[0]
    if axis.levels:
        _name_levels(drawn, axis, turn=side == "x")
    elif is_dated(model, column):  # matplotlib too counts days since 1970
        drawn.set_major_locator(locator := dates.AutoDateLocator())
        drawn.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif is_skewed(model, column, span) if log is None else log:
        if low < 0:
            raise InputError(f"{column!r} has negative values, so it has no log scale.")
        label += " (log scale)"
        if low > 0:
            getattr(ax, f"set_{side}scale")("log")
            plain_log_ticks(drawn, low, high)
        else:  # linear up to the first dose or power of ten, to give 0 a place
            first = shown_values(model, column, 25)[1][1]
            first = first if len(values) <= _NAMED_DOSES else 10.0 ** math.floor(math.log10(first))
            getattr(ax, f"set_{side}scale")("symlog", linthresh=first, linscale=0.5)
            drawn.set_major_formatter(_PLAIN)
        steps = np.diff(drawn.get_transform().transform(values))
        if len(values) <= _NAMED_DOSES and steps.min() > 0.07 * steps.sum():
            drawn.set_major_locator(ticker.FixedLocator(values.tolist()))
            drawn.set_minor_locator(ticker.NullLocator())
    elif len(values) <= _NAMED_DOSES and not (values % 1).any():
        drawn.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    drawn.set_label_text(label)


def plain_log_ticks(drawn: Any, low: float, high: float) -> None:
    """Ticks such as 0.5, 1, 2, 5 on a log scale, in place of powers of ten."""
    decades = math.log10(high) - math.log10(low)
    if decades < 0.45:
        drawn.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 1.5, 2, 3, 5, 7) if decades < 1.2 else (1, 2, 5) if decades < 3 else (1,)
        drawn.set_major_locator(ticker.LogLocator(subs=steps))
    drawn.set_major_formatter(_PLAIN)
    drawn.set_minor_locator(ticker.NullLocator())


def cell_edges(model: Model, column: str, values: Array) -> Array:
    """The edges of cells that are centred on some raw values of an axis."""
    margin = 0.5 if places(model, column)[0].axis.levels else 0.0
    return np.r_[values[0] - margin, (values[:-1] + values[1:]) / 2, values[-1] + margin]


def _name_levels(drawn: Any, axis: Axis, turn: bool) -> None:
    ticks = range(0, len(axis.levels), math.ceil(len(axis.levels) / 15))
    names = [literal(axis.levels[tick], 18) for tick in ticks]
    crowded = turn and len(names) * max(map(len, names)) > 40
    style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    drawn.set_ticks(ticks, names, **style)


def uses_effect(model: Model, scale: str | None, horizon: float | None) -> bool:
    """Whether to draw a ratio or difference, as a hazard does by default, and not a mean."""
    if scale not in (None, *_SCALES):
        raise InputError(f"scale= must be one of {listing(map(repr, _SCALES))}, not {scale!r}.")
    if scale == "effect" and horizon is not None:
        raise InputError("horizon= draws a risk, so it cannot go with scale='effect'.")
    if scale is None:
        return model.response.in_sets or (is_survival(model) and horizon is None)
    return scale == "effect"
