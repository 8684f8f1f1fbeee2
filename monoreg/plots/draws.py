"""The draws themselves: each chain's path, and the intervals of coefficients and groups."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from monoreg.analysis.arrays import slices, spread
from monoreg.analysis.captions import effect_scale, equations
from monoreg.analysis.columns import coefficient_origins
from monoreg.analysis.intervals import describe
from monoreg.analysis.numerals import estimate
from monoreg.errors import InputError
from monoreg.model.predictor import term_values
from monoreg.protocols import Array
from monoreg.results import estimates
from monoreg.results.diagnostics import watched_positions
from monoreg.results.mixing import MIN_DRAWS, rhat_and_ess
from monoreg.results.result import Result

from . import canvas, framing
from .canvas import Panel

_TRACE_POINTS, _EFFECT_DRAWS = 1000, 400
_MOST_GROUPS, _NAMED_GROUPS = 200, 40


def traces(result: Result, columns: Sequence[str], *, most: int = 9) -> list[Panel]:
    """Up to `most` of the intercept, the functions, SDs, coefficients and parameters: the first
    ones or, if the chains have not converged, those on which they agree least."""
    if not (isinstance(most, int) and most > 0):
        raise InputError(f"most= must be a whole number of at least 1, not {most!r}.")
    if columns:
        canvas.chosen_columns(result.model, columns)

    def panel(name: str, draws: Array, ax: Axes) -> None:
        shown = np.arange(0, draws.shape[1], -(-draws.shape[1] // _TRACE_POINTS))
        for chain, colour in zip(draws, canvas.colours(len(draws)), strict=True):
            ax.plot(shown, chain[shown], color=colour, linewidth=0.5, alpha=0.65)
        ax.set_title(canvas.literal(name, 50), loc="left", size="medium")
        ax.set_xlabel("Draw")

    found = _traces(result, columns)
    if result.diagnostics.converged or result.samples.shape[1] < MIN_DRAWS:
        shown = list(islice(found, most))
    else:
        worst = heapq.nlargest(most, enumerate(found), key=lambda each: _rhat(each[1][1]))
        shown = [trace for _, trace in sorted(worst, key=itemgetter(0))]
    return [partial(panel, *trace) for trace in shown]


def _rhat(draws: Array) -> float:
    """0 for a constant."""
    return float(np.nan_to_num(rhat_and_ess(draws[None])[0][0]))


def _traces(result: Result, columns: Sequence[str]) -> Iterator[tuple[str, Array]]:
    model, samples = result.model, result.samples
    intercept, beta = estimates.coefficients(result)
    if not model.response.is_conditional:
        yield "intercept", intercept
    for number, term in enumerate(model.terms):
        if not columns or any(axis.column in columns for axis in term.axes):
            positions = watched_positions(model, number)
            positions = positions[:, np.argsort(positions.sum(axis=0))]
            ends = positions[:, [positions.shape[1] // 2, -1]]
            values = term_values(result.problem, number, samples.functions[number], ends)
            if len(model.terms) == 1 and positions.shape[1] > 2:
                yield f"{term.name}, in the middle", values[:, 0].reshape(samples.shape)
            yield f"{term.name}, at the far end", values[:, 1].reshape(samples.shape)
    sds, _, smooths = estimates.spreads(result)
    yield from ((f"SD of {label}", draws) for label, draws in (sds | smooths).items())
    yield from zip(model.listed_coefficients, np.moveaxis(beta, -1, 0), strict=True)
    parameters = np.moveaxis(samples.parameters, -1, 0)
    yield from zip(model.likelihood.parameter_names, parameters, strict=True)


def coefficients(
    result: Result, columns: Sequence[str], *, level: float = 0.95, scale: str = "effect"
) -> list[Panel]:
    """Each covariate's ratio or difference, or the intercept of a model that has no covariate.

    A covariate with many levels gets a panel of its own, in order of size.
    """
    model = result.model
    if columns:
        raise InputError("kind='coefficients' draws every covariate, so it takes no axis.")
    if scale not in ("effect", "link"):
        raise InputError(f"scale= must be 'effect' or 'link' here, not {scale!r}.")
    intercept, beta = estimates.coefficients(result)
    if not beta.size and model.response.is_conditional:
        raise InputError("This model has no covariate, and matched sets have no intercept.")
    if not beta.size:
        table = describe(intercept.reshape(-1, 1), level)
        return [partial(_intervals, table, ["intercept"], "Intercept on the link scale", level)]
    pairs = zip(model.listed_coefficients, coefficient_origins(model), strict=True)
    names = np.array([f"{name} at {equations(at)}" if at else name for name, at in pairs])
    table = describe(beta.reshape(-1, len(names)), level)
    is_ratio = scale == "effect" and model.likelihood.effect.is_ratio
    what = "Coefficient on the link scale" if scale == "link" else effect_scale(model)
    if is_ratio:
        table = table.clip(-200, 200).apply(np.exp)
    what, draw = canvas.sentence_case(what), partial(_intervals, is_ratio=is_ratio)
    sources = pd.Series([":".join(each) for each in model.coefficient_columns[: len(names)]])
    is_wide = sources.map(sources.value_counts()).to_numpy() > _NAMED_GROUPS
    listed = np.flatnonzero(~is_wide)
    panels: list[Panel] = [
        partial(draw, table.iloc[listed[part]], names[listed[part]].tolist(), what, level)
        for part in slices(len(listed), _NAMED_GROUPS)
    ]
    for source, own in table[is_wide].groupby(sources[is_wide], sort=False):
        ranked = own.sort_values("median", ascending=False).iloc[spread(len(own), _MOST_GROUPS)]
        label = f"{what} of each level of {source}"
        panels.append(partial(draw, ranked, [], label, level))
    return panels


def effects(result: Result, columns: Sequence[str], *, level: float = 0.95) -> list[Panel]:
    """Each random effect's groups in order of size, or some that span them if they are many."""
    terms, panels = result.model.encoder.random_effects, list[Panel]()
    if columns or not terms:
        raise InputError("kind='effects' draws terms such as (1 | group), and takes no axis.")
    for number, term in enumerate(terms):
        groups = np.array(term.levels)
        for label, draws in estimates.group_effects(result.thinned(_EFFECT_DRAWS), number).items():
            shown = np.argsort(-draws.mean(axis=(0, 1)))[spread(len(groups), _MOST_GROUPS)]
            table = describe(draws[..., shown].reshape(-1, len(shown)), level)
            names = groups[shown].tolist() if len(shown) <= _NAMED_GROUPS else []
            panels.append(
                partial(_intervals, table, names, f"Effect of {label} on the link scale", level)
            )
    return panels


def _intervals(
    table: pd.DataFrame,
    names: Sequence[str],
    what: str,
    level: float,
    ax: Axes,
    is_ratio: bool = False,
) -> float | None:
    """A forest plot. Named lines have their figures on the right."""
    rows, [colour] = np.arange(len(table)), canvas.colours(1)
    ax.set_xscale("log" if is_ratio else "linear")
    ax.axvline(float(is_ratio), color="0.75", linewidth=0.8)
    ax.hlines(rows, table["lower"], table["upper"], color=colour, linewidth=1.5 if names else 0.5)
    ax.plot(table["median"], rows, "o", color=colour, markersize=4 if names else 1)
    figures = table[["median", "lower", "upper"]].to_numpy()
    framing.set_limits(ax.xaxis, figures[:, 0], figures[:, 1:].T, [float(is_ratio)])
    size = min(10, 230 / len(table))
    ax.set_yticks(rows[: len(names)], [canvas.literal(name, 32) for name in names], size=size)
    ax.set_ylim(len(table) - 0.5, -0.5)
    for row in rows[: len(names)]:
        text, place = "{} ({})".format(*estimate(*figures[row])), ax.get_yaxis_transform()
        ax.text(1.02, row, text, transform=place, va="center", size=0.9 * size)
    ax.set_xlabel(canvas.literal(f"{what}, with its {100 * level:g}% interval", 45))
    return min(1.2 + 0.35 * len(names), 6.0) if names else None
