"""A function of two axes, as a map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from monoreg.analysis.arrays import spread
from monoreg.analysis.captions import equations
from monoreg.analysis.columns import applies, low_risk_end, places, rows_in
from monoreg.analysis.effects import standardize
from monoreg.analysis.spans import axis_columns, shown_values
from monoreg.analysis.summary.curves import TOLERANCE
from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.model.predictor import term_values
from monoreg.protocols import Array
from monoreg.results.layout import labels
from monoreg.results.result import Result

from . import canvas
from .canvas import Panel

_DRAWS, _POINTS, _MOST_DOTS = 200, 24, 1000


def surfaces(
    result: Result,
    columns: Sequence[str],
    *,
    scale: str | None = None,
    horizon: float | None = None,
    data: bool = True,
    most_axes: int = 4,
) -> list[Panel]:
    """The posterior median over a pair of axes, or over each pair in terms of up to `most_axes`.

    It is that of `standardize` or, with `scale="effect"`, of the effect against the low-risk
    corner, with other axes of the same term at their medians.
    """
    model, thinned = result.model, result.thinned(_DRAWS)
    if model.likelihood.categories:
        if scale == "response":
            raise InputError("This outcome has a mean per category. Use scale='effect'.")
        scale = scale or "effect"
    as_effect = canvas.uses_effect(model, scale, horizon)

    def grids_of(pair: tuple[str, ...]) -> dict[str, Array]:
        return {column: shown_values(model, column, _POINTS)[1] for column in pair}

    @cache
    def maps(pair: tuple[str, ...]) -> tuple[Array, Normalize, str]:
        """The medians by level of `by`, their common scale of colours, and their name."""
        grids, groups = grids_of(pair), canvas.groups(model, pair)
        if as_effect:
            corner = {column: low_risk_end(places(model, column)[0].axis) for column in pair}
            name = canvas.effect_name(model, f"against {equations(corner)}")
            medians = np.stack([_effect(thinned, grids, group) for group in groups], axis=-1)
        else:
            values = {c: labels(places(model, c)[0].axis, grids[c]).tolist() for c in pair}
            answer = standardize(thinned, values, horizon=horizon, tolerance=TOLERANCE)
            name = canvas.mean_name(model, answer.attrs["scale"], pair, horizon)
            medians = np.median(answer, axis=(0, 1)).reshape(*answer.shape[2:4], len(groups))
        medians = medians.clip(-1e100, 1e100)
        is_wide = 0 < 10 * medians.min() < medians.max()
        return medians, (LogNorm if is_wide else Normalize)(medians.min(), medians.max()), name

    def panel(pair: tuple[str, ...], number: int, group: Mapping[str, Any], ax: Axes) -> None:
        medians, norm, name = maps(pair)
        _draw(model, grids_of(pair), group, medians[..., number], norm, name, data, ax)

    return [
        partial(panel, pair, number, group)
        for pair in _pairs(model, columns, most_axes)
        for number, group in enumerate(canvas.groups(model, pair))
    ]


def _pairs(model: Model, columns: Sequence[str], most_axes: int) -> list[tuple[str, ...]]:
    chosen = canvas.chosen_columns(model, columns)
    if len(set(chosen)) == len(chosen) == 2:
        return [tuple(chosen)]
    pairs = dict.fromkeys(
        pair
        for term in model.terms
        if len(term.axes) <= most_axes
        for pair in combinations([axis.column for axis in term.axes], 2)
    )
    if len(axis_columns(model)) < 2:
        raise InputError("A surface needs two axes, and this model has one.")
    if columns or not pairs:
        example = tuple(axis_columns(model)[:2])
        raise InputError(f"Name the two axes of the surface, as in plot({example}).")
    return list(pairs)


def _effect(result: Result, grids: Mapping[str, Array], group: Mapping[str, Any]) -> Array:
    model = result.model
    mesh = dict(zip(grids, np.meshgrid(*grids.values(), indexing="ij"), strict=True))
    shape, total = tuple(map(len, grids.values())), np.zeros((1, 1))
    for number in sorted({place.term for column in grids for place in places(model, column)}):
        if applies(model, number, group):
            term = model.terms[number]
            positions = np.zeros((len(term.axes), 1 + np.prod(shape)))  # the corner comes first
            for index, axis in enumerate(term.axes):
                if axis.column in mesh:
                    positions[index, 1:] = axis.positions(mesh[axis.column].ravel())
                else:
                    knots, ranks = term.domain.knots[index], term.domain.ranks[index]
                    positions[index] = np.interp(0.5, ranks, knots)
            values = term_values(
                result.problem, number, result.samples.functions[number], positions
            )
            times = model.design.placements[number].times
            factor = 1.0 if times is None else np.average(times, weights=model.weights)
            total = total + factor * (values[:, 1:] - values[:, :1])
    median = np.median(total, axis=0).reshape(shape)
    return np.exp(median.clip(-200, 200)) if model.likelihood.effect.is_ratio else median


def _draw(
    model: Model,
    grids: Mapping[str, Array],
    group: Mapping[str, Any],
    medians: Array,
    norm: Normalize,
    name: str,
    data: bool,
    ax: Axes,
) -> None:
    edges = [canvas.cell_edges(model, column, values) for column, values in grids.items()]
    mesh = ax.pcolormesh(*edges, medians.T, norm=norm, cmap="viridis", rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label=canvas.literal(canvas.sentence_case(name)))
    if isinstance(norm, LogNorm):
        canvas.plain_log_ticks(bar.ax.yaxis, *bar.ax.get_ylim())
    axes = [places(model, column)[0].axis for column in grids]
    if data and not any(axis.clock for axis in axes):
        rows = np.flatnonzero(rows_in(model, group))
        table = model.data.iloc[rows[spread(len(rows), _MOST_DOTS)]]
        x, y = (axis.numbers(table[axis.column]) for axis in axes)
        ax.scatter(x, y, 3, "white", alpha=0.5, linewidths=0)
    for side, column in zip("xy", grids, strict=True):
        canvas.set_up_axis(ax, side, model, column)
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    title = ", ".join(filter(None, ["Median", canvas.group_name(group)]))
    ax.set_title(canvas.literal(title), loc="left", size="small", color="0.4")
