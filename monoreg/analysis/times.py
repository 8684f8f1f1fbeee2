"""The times at which a question about a `Surv` outcome is asked."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from monoreg.errors import InputError, listing, suggestion
from monoreg.formula.frames import widened
from monoreg.formula.rows import read_rows
from monoreg.model import Design, Model
from monoreg.protocols import Array
from monoreg.results.result import Result
from monoreg.survival.people import common_start

from .columns import all_places, places

PerRow = str | ArrayLike | None
"""One number, one per row (by label, if it has labels), or the name of a column."""

# Columns that carry a question's own values through a table. No user's column is named so.
TIME, HORIZON, CLOCK = "\0time", "\0horizon", "\0clock "
_CURVE_POINTS = 41
_EARLY_ALLOWANCE = 0.1
"""How far below its range a clock may start, as a share of that range."""


def is_survival(model: Model) -> bool:
    return model.response.kind == "surv"


def with_times(
    model: Model,
    table: pd.DataFrame,
    *,
    at_time: PerRow = None,
    start: PerRow = None,
    horizon: PerRow = None,
) -> pd.DataFrame:
    """For `Surv`, the table with the time of which each row is asked, and any horizon."""
    times = {"at_time": at_time, "start": start, "horizon": horizon}
    given = {
        name: per_row(table, name, value) for name, value in times.items() if value is not None
    }
    if not is_survival(model):
        if given:
            raise InputError(
                f"{next(iter(given))}= needs a Surv() outcome, and {model.response.label!r} is "
                "not one. Leave it out."
            )
        return table
    if "at_time" in given and "horizon" in given:
        raise InputError(
            "at_time= asks for a hazard and horizon= for a risk. For the risk from a later time "
            "on, give start= and horizon=."
        )
    time = given.get("at_time", given.get("start"))
    assert model.response.exit is not None
    if time is not None and time.max() > (last := model.response.exit.max()):
        raise InputError(
            f"Time {time.max():g} is beyond all follow-up of {model.response.label!r}, which ends "
            f"at {last:g}. Give an earlier time, in the unit of those times."
        )
    if time is None:
        time = model.response_part(table, "entry")
    added = {TIME: 0.0 if time is None else time}
    return table.assign(**added, **({HORIZON: given["horizon"]} if "horizon" in given else {}))


def listed_horizons(horizons: Any) -> list[float]:
    if isinstance(horizons, str) or np.ndim(horizons) > 1 or not np.size(horizons):
        raise InputError(f"horizons= takes a list of times, not {horizons!r}.")
    listed = np.atleast_1d(horizons)
    return list(per_row(pd.DataFrame(index=range(len(listed))), "horizons", listed).tolist())


def curve_times(
    result: Result, competing: Result | None, start: PerRow, horizons: Any, is_study: bool
) -> tuple[PerRow, Any]:
    """The start and the horizons of a risk curve, with their defaults."""
    model = result.model
    if not is_survival(model):
        raise InputError(
            f"A risk over time needs a Surv() outcome, and {model.response.label!r} is not one."
        )
    if start is None and is_study:
        start = common_start(model.response)
    if horizons is not None:
        return start, horizons
    if np.any(model.response.entry) if start is None else not isinstance(start, Real):
        raise InputError(
            "Follow-up starts at different times, so give the curve one start=, or else horizons= "
            "that every row's follow-up could reach."
        )
    fits = [result, *([competing] if isinstance(competing, Result) else [])]
    last = min(
        np.max(fit.model.response.exit) for fit in fits if fit.model.response.exit is not None
    )
    reach = last - per_row(model.data.iloc[:1], "start", start or 0.0)[0]
    return start, np.linspace(0, max(reach, 0.0), _CURVE_POINTS)


def per_row(table: pd.DataFrame, name: str, value: Any) -> Array:
    """An argument that is a number, a number per row or a column, and is never negative."""
    if isinstance(value, str):
        if value not in table:
            hint = suggestion(value, map(str, table.columns))
            raise InputError(
                f"{name}={value!r} is not a column of the table. (A fit keeps only the formula's "
                f"columns; for another, give the numbers themselves.) {hint}"
            )
        value = table[value]
    value = _aligned(table.index, name, value)
    try:
        numbers = np.broadcast_to(widened(value), len(table)).copy()
    except (TypeError, ValueError):
        raise InputError(
            f"{name}= must be a number, a column's name, or one number for each of the "
            f"{len(table):,} rows."
        ) from None
    if (bad := ~(np.isfinite(numbers) & (numbers >= 0))).any():
        raise InputError(
            f"{name}= must be finite and not negative, not {listing(np.unique(numbers[bad]))}."
        )
    return numbers


def _aligned(index: pd.Index, name: str, value: Any) -> Any:
    """Values that carry labels, in the order of the rows. Any others stay as they are."""
    if isinstance(value, Mapping):
        value = pd.Series(value)
    elif getattr(value, "indexes", None) and value.ndim == 1:  # a labelled xarray
        value = value.to_series()
    if not isinstance(value, pd.Series) or value.index.equals(index):
        return value
    remedy = "Give it the table's index, or pass its .to_numpy() to match by position."
    if not value.index.is_unique:
        raise InputError(f"{name}= is matched to the rows by label, and repeats some. {remedy}")
    places = value.index.to_flat_index().get_indexer(index.to_flat_index())
    if (places < 0).any():
        raise InputError(
            f"{name}= is matched to the rows by label, and has no value for "
            f"{listing(map(repr, index[places < 0].tolist()))}. {remedy}"
        )
    return value.iloc[places]


def refuse_baseline_time(model: Model, column: str) -> None:
    """A clock that only multiplies other columns has no ratio of its own."""
    terms = [model.terms[place.term] for place in places(model, column) if place.axis.clock]
    multipliers = [term.times.columns[0] for term in terms if term.times]
    if terms and len(multipliers) == len(terms) and column not in model.predictors():
        raise InputError(
            f"{column!r} acts through the baseline, and changes the effect of {multipliers[0]!r}. "
            f"For that effect over time, ask contrast({multipliers[0]!r}, along={{{column!r}: "
            "[...]}), and for the hazard itself predict(at_time=)."
        )


def require_on_clocks(model: Model, design: Design, time: Array) -> None:
    """Refuse a clock that starts outside its range. One that runs out of it stays level."""
    for term, number, axis in all_places(model):
        if axis.clock:
            origins = design.placements[term].origins[number]
            raw = origins + time / axis.clock.per
            early = raw < axis.low - _EARLY_ALLOWANCE * (axis.high - axis.low)
            if (outside := early | (origins > axis.high)).any():
                raise InputError(
                    f"{axis.label} was fitted from {axis.low:g} to {axis.high:g}, and would stand "
                    f"at {raw[outside][0]:g}. Check the rows and start= or at_time=, or pass "
                    "extrapolate='flat' to hold the curve level beyond its ends."
                )


def require_competing(model: Model, other: Model) -> None:
    """Refuse a competing cause that the rows in common show to be none."""
    if not (model.data.index.is_unique and other.data.index.is_unique):
        return
    theirs = other.data.index.get_indexer(model.data.index)
    mine, theirs = np.flatnonzero(theirs >= 0), theirs[theirs >= 0]
    first, second = model.response, other.response
    times, others = _recorded_exits(model)[mine], _recorded_exits(other)[theirs]
    if len(np.unique(times)) < 3 or not others.any():  # too few to tell that they are the same rows
        return
    ratio = others.sum() / times.sum()
    if not np.allclose(others, ratio * times, rtol=1e-6, atol=0):
        return
    if not np.isclose(ratio, 1):
        raise InputError(
            f"The times of {second.label!r} are {ratio:g} times those of {first.label!r}. "
            "Fit the competing cause in the same unit of time."
        )
    if shared := int((first.y[mine] * second.y[theirs]).sum()):
        raise InputError(
            f"{first.label!r} and {second.label!r} both have an event in {shared:,} rows, so they "
            "do not compete. Give competing= a fit to the other causes alone, not to all causes."
        )


def _recorded_exits(model: Model) -> Array:
    """Before any rounding was read into them."""
    formula = model.encoder.formula
    if formula.open_columns:
        return np.asarray(model.response.exit)
    written = formula.outcome.parts["exit"]
    return written.numbers(read_rows(model.data, written.columns, model.encoder.memory))
