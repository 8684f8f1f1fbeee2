"""A curve along one column, with its band and the data."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import frozen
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
from monoreg.model import Axis, Model
from monoreg.protocols import Array
from monoreg.results.result import Result

from . import canvas, framing
from .benchmarks import Doses
from .canvas import Panel
from .points import Points, points_of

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
    observed = cache(lambda: Observed.of(result)) if has_points else None
    style = _Style(level, data, tails, log_x, log_y)

    def panel(column: str, modified: str | None, ax: Axes) -> None:
        marked = doses if doses and doses.column == column and not modified else None
        base = reference_of(model, column, references) if as_effect and not modified else None
        found = _Curves.of(result, column, base, modified, times, marked, style)
        found.draw(ax, style, observed, marked)

    panels: list[Panel] = []
    for column in chosen:
        is_own = (
            (column in references and bool(columns)) or horizon is not None or scale == "response"
        )
        modified: list[str | None] = [] if is_own else [*modified_columns(model, column)]
        own = [None] if is_own or acts_alone(model, column) else []
        panels += [partial(panel, column, other) for other in (*own, *modified)]
    return panels


class _Style(NamedTuple):
    level: float
    data: bool
    tails: bool
    log_x: bool | None
    log_y: bool | None


@frozen(eq=False)
class _Curves:
    """Those of one panel: a line for each level of `by`, and each category of the outcome."""

    model: Model
    column: str
    name: str
    is_effect: bool
    is_own: bool
    """Whether they are the column's own, and not the effect of another along it."""
    groups: list[dict[str, Any]]
    categories: tuple[str, ...]
    x: Array
    figures: Array
    """The median and both limits: (3, x, lines)."""

    @classmethod
    def of(
        cls,
        result: Result,
        column: str,
        reference: Any,
        modified: str | None,
        times: Mapping[str, Any],
        doses: Doses | None,
        style: _Style,
    ) -> _Curves:
        model, is_effect = result.model, reference is not None or modified is not None
        groups = canvas.groups(model, [*filter(None, [modified]), column])
        is_costly = len(groups) > _MOST_BANDS or any(len(term.axes) > 2 for term in model.terms)
        base = [] if reference is None else as_raw(model, column, [reference]).tolist()
        needed = [*base, *(doses.values.flat if doses else ())]
        span = framing.shown_span(model, column, style.tails, needed)
        size = max(_POINTS // 3 if is_costly else _POINTS, 3 * knots_along(model, column))
        x = np.union1d(framing.values_within(model, column, span, size), base)
        at = as_written(model, axis_of(model, column), x)
        thinned = result.thinned(_DRAWS // 3 if is_costly else _DRAWS)
        answer, name = _answer(thinned, column, at, reference, modified, times)
        table = describe(answer.to_numpy().reshape(math.prod(answer.shape[:2]), -1), style.level)
        table = table.where(table.abs() < 1e100)  # a vague prior's draws can overflow
        figures = table[["median", "lower", "upper"]].to_numpy().T.reshape(3, len(x), -1)
        categories = () if is_effect else model.likelihood.categories
        return cls(model, column, name, is_effect, not modified, groups, categories, x, figures)

    @property
    def span(self) -> Array:
        return self.x[[0, -1]]

    @property
    def colours(self) -> Sequence[Any]:
        return canvas.colours(self.figures.shape[-1])

    def median(self, line: int) -> Callable[[Array], Any]:
        return partial(np.interp, xp=self.x, fp=self.figures[0, :, line])

    def draw(
        self, ax: Axes, style: _Style, observed: Callable[[], Observed] | None, doses: Doses | None
    ) -> None:
        model, has_bands = self.model, len(self.colours) <= _MOST_BANDS
        is_ratio = self.is_effect and model.likelihood.effect.is_ratio
        canvas.set_up_axis(ax, "x", model, self.column, style.log_x, self.span)
        if is_ratio if style.log_y is None else style.log_y:
            ax.set_yscale("log", nonpositive="mask")
        certain = [float(is_ratio)] if self.is_effect else []
        for height in certain:
            ax.axhline(height, color="0.75", linewidth=0.8, zorder=1)
        legend, points = self._draw_lines(ax, has_bands), []
        if observed and has_bands and self.is_own and not axis_of(model, self.column).clock:
            points = self._draw_points(ax, observed(), style.level)
        if has_strip := style.data and not (points and all(each.are_groups for each in points)):
            framing.draw_strip(ax, model, self.column, self.span)
        if ax.get_yscale() == "linear":
            certain += [end for each in points for end in each.limits.flat]
        medians = np.concatenate([self.figures[0].ravel(), *(each.y for each in points)])
        bands = self.figures[[1, 2] if has_bands else [0, 0]].reshape(2, -1)
        limits = np.hstack([bands, *(each.limits for each in points)])
        framing.set_limits(ax.yaxis, medians, limits, certain, has_strip)
        if doses and has_bands:
            legend |= self._draw_doses(ax, doses)
        ax.set_ylabel(canvas.literal(canvas.sentence_case(self.name), 38))
        canvas.set_note(
            ax,
            f"Median and {100 * style.level:g}% interval" if has_bands else "Medians",
            framing.cropping_note(model, self.column, self.span),
            canvas.sentence_case(doses.caption) if doses and has_bands else "",
        )
        canvas.add_legend(ax, legend)

    def _lines(self) -> list[tuple[int, int]]:
        """The number of each one's group, and of its category."""
        return list(product(range(len(self.groups)), range(len(self.categories) or 1)))

    def _draw_lines(self, ax: Axes, has_bands: bool) -> dict[str, Any]:
        """It returns their legend."""
        if len(self._lines()) > canvas.MOST_NAMED:
            return self._draw_crowd(ax)
        axis, legend = axis_of(self.model, self.column), {}
        for number, (title, colour) in enumerate(zip(self._titles(), self.colours, strict=True)):
            line = _draw_curve(ax, axis, self.x, self.figures[..., number], colour, has_bands)
            if title:
                legend[title] = line
        return legend

    def _draw_crowd(self, ax: Axes) -> dict[str, Any]:
        """Lines too many to tell apart are grey, but for the extremes. It returns their legend."""
        medians, titles = self.figures[0].T, self._titles()
        paths = np.stack(np.broadcast_arrays(self.x, medians), axis=-1)
        strength = float(np.clip(25 / len(paths), 0.15, 0.7))
        crowd = LineCollection(list(paths), colors="0.4", linewidths=0.6, alpha=strength)
        ax.add_collection(crowd)
        legend: dict[str, Any] = {f"all {len(paths):,} curves": crowd}
        filled = np.nan_to_num(medians)
        heights, extremes = filled.mean(axis=1), defaultdict(list)
        extremes[heights.argmax()].append("highest")
        extremes[heights.argmin()].append("lowest")
        extremes[np.ptp(filled, axis=1).argmax()].append("steepest")
        for (number, words), colour in zip(extremes.items(), canvas.colours(3), strict=False):
            [line] = ax.plot(self.x, medians[number], color=colour, gid="curve")
            legend[f"{titles[number]} ({', '.join(words)})"] = line
        return legend

    def _titles(self) -> list[str]:
        names = [
            [canvas.group_name(self.groups[group]), *self.categories[category:][:1]]
            for group, category in self._lines()
        ]
        return [", ".join(filter(None, words)) for words in names]

    def _draw_points(self, ax: Axes, observed: Observed, level: float) -> list[Points]:
        lines, drawn = self._lines(), []
        for number, line in enumerate(lines):
            points = points_of(observed, self.column, self.span, line, self.median(number), level)
            colour = self.colours[number] if len(lines) > 1 else "0.15"
            points.draw(ax, colour, shift=_DODGE * (number - (len(lines) - 1) / 2))
            drawn.append(points)
        return drawn

    def _draw_doses(self, ax: Axes, doses: Doses) -> dict[str, Any]:
        """It returns their legend, in which blanks keep equal entries of two groups apart."""
        legend: dict[str, Any] = {}
        has_own = len(doses.values) == len(self.groups)  # not so if given= chose one curve
        for group in range(len(doses.values)):
            line = self._lines().index((group, 0))
            colour = self.colours[line] if has_own and len(self.groups) > 1 else canvas.ACCENT
            entries = doses.draw(
                ax, group, self.median(line) if has_own else None, self.span, colour
            )
            legend |= {text + " " * group: drawn for text, drawn in entries.items()}
        return legend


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
        words = f"for {modified} = {_brief(value, 4)} against {_brief(base, 4)}"
        return answer, canvas.effect_name(model, words)
    if reference is not None:
        answer = contrast(result, column, at, reference, tolerance=TOLERANCE)
        return answer, canvas.effect_name(model, f"against {_brief(reference)}")
    answer = standardize(result, {column: at}, **times, tolerance=TOLERANCE)
    return answer, canvas.mean_name(model, answer.attrs["scale"], [column], times["horizon"])


def _brief(value: Any, digits: int = 8) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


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
