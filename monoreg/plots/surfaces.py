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
from monoreg.analysis.columns import axis_columns, places
from monoreg.analysis.effects import standardize
from monoreg.analysis.levels import acting_terms, rows_in
from monoreg.analysis.references import given_references, reference_of
from monoreg.analysis.spans import as_raw
from monoreg.analysis.summary.curves import TOLERANCE
from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.model.predictor import term_values
from monoreg.protocols import Array
from monoreg.results.layout import labels
from monoreg.results.result import Result

from . import canvas, framing
from .canvas import Panel

_DRAWS, _POINTS, _MOST_DOTS = 200, 24, 1000


def surfaces(
    result: Result,
    columns: Sequence[str],
    *,
    scale: str | None = None,
    reference: Mapping[str, Any] | None = None,
    horizon: float | None = None,
    start: float | None = None,
    data: bool = True,
    tails: bool = False,
    log_x: bool | None = None,
    log_y: bool | None = None,
    most_axes: int = 4,
) -> list[Panel]:
    """The posterior median over a pair of axes, or over each pair in terms of up to `most_axes`.

    It is that of `standardize` or, with `scale="effect"`, of the effect against each column's
    reference, with other axes of the same term at their medians.
    """
    model, thinned = result.model, result.thinned(_DRAWS)
    if model.likelihood.categories:
        if scale == "response":
            raise InputError("This outcome has a mean per category. Use scale='effect'.")
        scale = scale or "effect"
    as_effect = canvas.uses_effect(model, scale or ("effect" if reference else None), horizon)
    references = given_references(model, reference, axis_columns(model))

    @cache
    def base(column: str) -> Any:
        return reference_of(model, column, references)

    @cache
    def grid_of(column: str) -> Array:
        needed = as_raw(model, column, [base(column)]).tolist() if as_effect else []
        span = framing.shown_span(model, column, tails, needed)
        return framing.values_within(model, column, span, _POINTS)

    def grids_of(pair: tuple[str, ...]) -> dict[str, Array]:
        return {column: grid_of(column) for column in pair}

    @cache
    def maps(pair: tuple[str, ...]) -> tuple[Array, Normalize, str]:
        """The medians by level of `by`, their common scale of colours, and their name."""
        grids, groups = grids_of(pair), canvas.groups(model, pair)
        if as_effect:
            corner = {column: base(column) for column in pair}
            name = canvas.effect_name(model, f"against {equations(corner)}")
            medians = np.stack([_effect(thinned, grids, corner, each) for each in groups], axis=-1)
        else:
            values = {c: labels(places(model, c)[0].axis, grids[c]).tolist() for c in pair}
            answer = standardize(thinned, values, horizon=horizon, start=start, tolerance=TOLERANCE)
            name = canvas.mean_name(model, answer.attrs["scale"], pair, horizon)
            medians = np.median(answer, axis=(0, 1)).reshape(*answer.shape[2:4], len(groups))
        medians = medians.clip(-1e100, 1e100)
        is_ratio = as_effect and model.likelihood.effect.is_ratio
        is_wide = 0 < (1 if is_ratio else 10) * medians.min() < medians.max()
        return medians, (LogNorm if is_wide else Normalize)(medians.min(), medians.max()), name

    def panel(pair: tuple[str, ...], number: int, group: Mapping[str, Any], ax: Axes) -> None:
        medians, norm, name = maps(pair)
        for side, column, log in zip("xy", pair, (log_x, log_y), strict=True):
            canvas.set_up_axis(ax, side, model, column, log, grid_of(column)[[0, -1]])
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


def _effect(
    result: Result, grids: Mapping[str, Array], corner: Mapping[str, Any], group: Mapping[str, Any]
) -> Array:
    model = result.model
    mesh = dict(zip(grids, np.meshgrid(*grids.values(), indexing="ij"), strict=True))
    shape, total = tuple(map(len, grids.values())), np.zeros((1, 1))
    for number in sorted({place.term for column in grids for place in places(model, column)}):
        if number in acting_terms(model, group):
            term = model.terms[number]
            positions = np.zeros((len(term.axes), 1 + np.prod(shape)))  # the corner comes first
            for index, axis in enumerate(term.axes):
                if axis.column in mesh:
                    first = axis.numbers([corner[axis.column]])
                    positions[index] = axis.positions(np.r_[first, mesh[axis.column].ravel()])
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
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    canvas.set_note(ax, ", ".join(filter(None, ["Median", canvas.group_name(group)])))
