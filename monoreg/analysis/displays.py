"""The displays of Arjas and Saarela, "Postulating monotonicity in nonparametric Bayesian
regression", as data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError, listing
from monoreg.model import Model
from monoreg.protocols import Array
from monoreg.results.grids import grid
from monoreg.results.layout import labels
from monoreg.results.result import Result
from monoreg.settings import is_count

from .columns import Place, axis_columns, check_values, require_axis
from .effects import fixed_values, standardize
from .intervals import require_level, summarize
from .levels import acting_places, rows_in, unfixed_levels

if TYPE_CHECKING:
    import xarray as xr

Given = Mapping[str, Any] | None
_MOST_DRAWS, _MOST_POINTS = 1000, 200


@frozen(eq=False)
class Displays:
    """Seven views of a fit over a pair of axes. The surfaces have one dimension per axis."""

    events: pd.DataFrame
    """Each row's two values, then its event or other outcome, then any trials."""
    counts: pd.DataFrame | None
    """As from `changepoint_counts`. None unless a prior of these axes has change points."""
    median: xr.DataArray
    """The posterior median of `standardize`."""
    interval_length: xr.DataArray
    difference: xr.DataArray | None
    """`median` less that of the log-linear fit, if one was given."""
    projections: dict[str, pd.DataFrame]
    """Per axis, the mean over the study's values of the other axis, with its interval."""
    positions: dict[str, pd.DataFrame]
    """Per axis that has change points, as from `changepoint_positions`."""
    level: float


def displays(
    result: Result,
    axes: Sequence[str] | None = None,
    *,
    horizon: float | None = None,
    log_linear: Result | None = None,
    given: Given = None,
    level: float = 0.9,
    points: int = 30,
) -> Displays:
    """The events, the change points, and the risk surface over two axes with its uncertainty.

    Args:
        axes: Two columns. A model with just two axes needs none.
        horizon: For a hazard, the time to which risks run.
        log_linear: A fit to the same rows to compare with, such as one with no `mono` term.
        given: Values of other columns, and a level of any `by`. The rest are averaged over.
        level: Of the central intervals.
        points: The most values per axis.
    """
    model = result.model
    pair = _pair(model, axes)
    fixed = _fixed(model, given, pair)
    if model.likelihood.categories:
        raise InputError("This outcome has a mean per category. Use standardize() for each.")
    require_level(level)
    values = {column: _values(model, column, points) for column in pair}

    def means(fit: Result, varied: Mapping[str, Any]) -> xr.DataArray:
        held = {column: value for column, value in fixed.items() if column in fit.model.data}
        answer = standardize(fit.thinned(_MOST_DRAWS), {**varied, **held}, horizon=horizon)
        if split := [name for name in answer.dims[2:] if name not in (*varied, *held)]:
            raise InputError(f"The fit in log_linear= is split by {split[0]!r}. Fix it in given=.")
        return answer.squeeze(list(held), drop=True)

    surface = means(result, values)
    table, frame = summarize(surface, level), surface.isel(chain=0, draw=0, drop=True)
    median, length = (
        frame.copy(data=column.to_numpy().reshape(frame.shape))
        for column in (table["median"], table["upper"] - table["lower"])
    )
    difference = None
    if log_linear is not None:
        _require_same_rows(model, log_linear)
        difference = median - means(log_linear, values).median(["chain", "draw"])
    stepped = [column for column in pair if _has_changepoints(result, column)]
    return Displays(
        events=_events(model, pair, fixed),
        counts=changepoint_counts(result, stepped, given=_levels(model, fixed))
        if stepped
        else None,
        median=median,
        interval_length=length,
        difference=difference,
        projections={name: summarize(means(result, {name: values[name]}), level) for name in pair},
        positions={
            name: changepoint_positions(result, name, given=_levels(model, fixed), bins=points)
            for name in stepped
        },
        level=level,
    )


def changepoint_counts(
    result: Result, axes: str | Sequence[str] | None = None, *, given: Given = None
) -> pd.DataFrame:
    """The posterior probability of each number of change points, per axis and then in all.

    By default the axes are all that have change points. `given` names the level of any `by`.
    """
    columns = [axes] if isinstance(axes, str) else list(axes or stepped_columns(result))
    counts = [np.array([len(cuts) for cuts in _cuts(result, name, given)[1]]) for name in columns]
    if len(columns) > 1:
        columns, counts = [*columns, "all axes"], [*counts, np.sum(counts, axis=0)]
    shares = [np.bincount(each, minlength=counts[-1].max() + 1) / len(each) for each in counts]
    return pd.DataFrame(np.transpose(shares), columns=columns).rename_axis("change points")


def changepoint_positions(
    result: Result, axis: str | None = None, *, given: Given = None, bins: int = 30
) -> pd.DataFrame:
    """Per stretch of an axis, the mean number of change points, and the chance of any.

    Stretches are equally likely under uniform spacing or, on an axis with few values, run from
    each to the next. `given` names the level of any `by`.
    """
    place, cuts = _cuts(result, axis, given)
    knots = result.model.terms[place.term].domain.knots[place.number]
    bins = _whole("bins", bins)
    edges = knots if len(knots) <= bins + 1 else np.linspace(0, 1, bins + 1)
    if place.axis.clock:  # a change point acts only at the next cell of the lattice
        edges = np.unique(knots[np.abs(knots - edges[:, None]).argmin(axis=1)])
    tally = np.zeros((len(cuts), len(edges) - 1))
    draw = np.repeat(np.arange(len(cuts)), [len(each) for each in cuts])
    np.add.at(tally, (draw, np.searchsorted(edges[1:-1], np.concatenate(cuts))), 1)
    ends = place.axis.raw(edges)
    order = slice(None, None, 1 if ends[0] < ends[-1] else -1)
    named = labels(place.axis, ends[order])
    return pd.DataFrame(
        {
            "low": named[:-1],
            "high": named[1:],
            "mean": tally.mean(axis=0)[order],
            "probability": (tally > 0).mean(axis=0)[order],
        }
    )


def stepped_columns(result: Result) -> list[str]:
    """The axes whose prior has change points. There must be some."""
    columns = axis_columns(result.model)
    if stepped := [column for column in columns if _has_changepoints(result, column)]:
        return stepped
    raise InputError("No axis of this model has change points. Fit with prior='changepoints'.")


def _has_changepoints(result: Result, column: str | None) -> bool:
    return all(
        _breakpoints(result, place, result.samples.functions[place.term][0]) is not None
        for place in require_axis(result.model, column)
    )


def _breakpoints(result: Result, place: Place, draw: Array) -> Any:
    domain = result.model.terms[place.term].domain
    return result.problem.priors[place.term].breakpoints(domain, draw, place.number)


def _cuts(result: Result, column: str | None, given: Given) -> tuple[Place, list[Array]]:
    """An axis's function, of two the one without `times`, and its change points in each draw."""
    model = result.model
    column = require_axis(model, column)[0].axis.column
    if not _has_changepoints(result, column):
        raise InputError(f"The prior of {column!r} has no change points. Use prior='changepoints'.")
    fixed = _fixed(model, given, [column])
    place = acting_places(model, require_axis(model, column), fixed)[0]
    return place, [_breakpoints(result, place, d) for d in result.samples.functions[place.term]]


def _pair(model: Model, axes: Sequence[str] | None) -> list[str]:
    known = axis_columns(model)
    pair = [axes] if isinstance(axes, str) else list(axes or known)
    require_axis(model, pair[0] if pair else None)
    for column in pair[1:]:
        require_axis(model, column)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(
            f"The displays need two different axes, and this model has {listing(map(repr, known))}."
            + (" Name two." if len(known) > 1 else " For one axis, use plot(kind='changepoints').")
        )
    return pair


def _fixed(model: Model, given: Given, columns: list[str]) -> dict[str, Any]:
    fixed = fixed_values(model, given, columns)
    for column, value in fixed.items():
        check_values(model, column, [value])
    for by, levels in unfixed_levels(model, columns, fixed).items():
        raise InputError(
            f"Each level of {by!r} has a function of its own. Choose one, as in "
            f"given={{{by!r}: {np.asarray(levels[0]).item()!r}}}."
        )
    return fixed


def _levels(model: Model, fixed: Mapping[str, Any]) -> dict[str, Any]:
    return {by: value for by, value in fixed.items() if any(term.by == by for term in model.terms)}


def _whole(name: str, value: Any) -> int:
    if not (is_count(value) and 2 <= value <= _MOST_POINTS):
        raise InputError(f"{name}= must be a whole number from 2 to {_MOST_POINTS}, not {value!r}.")
    return int(value)


def _values(model: Model, column: str, points: int) -> list[Any]:
    term, number, axis = require_axis(model, column)[0]
    return labels(axis, grid(model.terms[term], number, _whole("points", points))).tolist()


def _events(model: Model, pair: list[str], fixed: Mapping[str, Any]) -> pd.DataFrame:
    response, rows = model.response, rows_in(model, fixed)
    table = model.data[pair].copy()
    table.insert(2, model.event, response.y, allow_duplicates=True)
    if response.trials is not None:
        table.insert(3, "trials", response.trials, allow_duplicates=True)
    return table[rows]


def _require_same_rows(model: Model, other: object) -> None:
    if not isinstance(other, Result):
        raise InputError("log_linear= takes a fit, such as one of the same model without mono().")
    if other.model.response.kind != model.response.kind or not np.array_equal(
        other.model.response.y, model.response.y
    ):
        raise InputError("The fit in log_linear= must be of the same outcome, on the same rows.")
