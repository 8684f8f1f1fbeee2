"""Predictions for each row of a table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError
from monoreg.model import Model, as_frame
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result
from monoreg.threads import single_threaded_blas

from .arrays import (
    TILE_ROWS,
    allocate,
    design_rows,
    labelled,
    pick_draws,
    row_labels,
    slices,
    spread,
)
from .captions import conditions, described
from .columns import with_columns
from .groups import Unseen, terms_in
from .intervals import captioned, describe_rows, require_level
from .quantities import EncodedRows, Prediction, Scale, category_axis, in_tiles
from .times import PerRow, with_times

if TYPE_CHECKING:
    import xarray as xr

_TABLE_VALUES, _MOST_WIDENING = 2**19, 10
_REMEDY = (
    "Keep fewer draws with draws=, or use predict_table() or standardize(), which summarise any "
    "number of rows."
)
_MOST_VALUES = 400_000_000
"""Draws x rows, beyond which some draws stand in for all. They get half as many values."""
_FEWEST_STAND_INS, _MOST_STAND_INS, _PILOT_ROWS = 400, 1000, 128


def predict(
    result: Result,
    new: object = None,
    *,
    scale: Scale = "response",
    at_time: PerRow = None,
    start: PerRow = None,
    horizon: PerRow = None,
    competing: Result | None = None,
    extrapolate: Extrapolate = "error",
    unseen: Unseen = "error",
    draws: int | None = None,
) -> xr.DataArray:
    """Draws of the prediction for each row of `new`, or of the study: (chain, draw, obs).

    `obs` is the table's index. A likelihood that predicts a vector adds the dimension `category`.
    An answer of more than 500 million numbers is refused: use `predict_table`. Each of the times is
    a number, a number for each row, or a column's name.

    Args:
        new: A table with the columns of the formula's right side.
        scale: "response" for a probability, a mean, an expected count or a hazard; "rate" for the
            same without offsets, whose columns are then not needed; or "link".
        at_time: For `Surv`, the time of the hazard. By default it is `start`.
        start: For `Surv`, where a risk starts. By default it is each row's entry, or 0.
        horizon: For `Surv`, gives the net risk over (start, start + horizon] of someone who is at
            risk at `start`. It must end by the last exit. Where the hazard varies with time, it may
            start before the first entry by at most a tenth of the span of follow-up.
        competing: The fit to a competing cause, which makes the risk a cumulative incidence. It is
            refused if it shares events with this fit, times the same rows in another unit, or is
            unconverged or prior-only while this one is not.
        extrapolate: A value beyond a curve's range is an "error", unless "flat" holds the curve
            level there.
        unseen: A row gets its own group's random effects. A group that was not fitted is an
            "error", unless "draw" gives it new effects in each draw or "average" gives the mean
            over their law. A table that lacks the grouping is then one new group.
        draws: Keeps only so many evenly spaced draws of each chain.
    """
    times = {"at_time": at_time, "start": start, "horizon": horizon}
    quantity, table = _asked(result, new, scale, times, competing, extrapolate, unseen)
    picked = pick_draws(result, draws)
    out = allocate((picked.size, len(table), *category_axis(quantity)), _REMEDY)
    _fill(out, quantity, quantity.rows(table), picked.ravel())
    coordinates = {"obs": row_labels(table.index), **category_labels(quantity)}
    about = _about(quantity, times)
    return labelled(out, picked, coordinates, quantity.name, **about)


@single_threaded_blas()
def predict_table(
    result: Result,
    new: object = None,
    *,
    level: float = 0.95,
    scale: Scale = "response",
    at_time: PerRow = None,
    start: PerRow = None,
    horizon: PerRow = None,
    competing: Result | None = None,
    extrapolate: Extrapolate = "error",
    unseen: Unseen = "error",
    draws: int | None = None,
) -> pd.DataFrame:
    """The mean, median and interval of `predict` for each row, for a table of any length.

    Unless `draws` is given, a table of over 400 million draws x rows, or 100,000 rows for a usual
    fit, is summarised from 400 to 1,000 draws that are chosen to reproduce the others' means and
    quantiles. Its caption then says so. With 400, a limit moves by about 0.04 to 0.08 posterior
    SDs. `level` is that of the interval, and the other arguments are those of `predict`.
    """
    times = {"at_time": at_time, "start": start, "horizon": horizon}
    quantity, table = _asked(result, new, scale, times, competing, extrapolate, unseen)
    which, remarks = pick_draws(result, draws).ravel(), []
    count = int(np.clip(_MOST_VALUES // 2 // len(table), _FEWEST_STAND_INS, _MOST_STAND_INS))
    if draws is None and len(table) * len(which) > _MOST_VALUES and len(which) > 2 * count:
        remarks = [f"from {count:,} representative draws of {len(which):,}"]
        pilot = quantity.rows(table.iloc[spread(len(table), _PILOT_ROWS)])
        which = which[_representative(quantity.values(pilot, which), count, level)]
    index = table.index
    if quantity.categories:
        index = pd.MultiIndex.from_product(
            [row_labels(index), quantity.categories], names=["obs", "category"]
        )
    summary = pd.DataFrame(_described(quantity, table, which, level), index)
    summary.columns.name = quantity.name
    return captioned(summary, _about(quantity, times, *remarks))


def _asked(
    result: Result,
    new: object,
    scale: Scale,
    times: Mapping[str, PerRow],
    competing: Result | None,
    extrapolate: Extrapolate,
    unseen: Unseen,
) -> tuple[Prediction, pd.DataFrame]:
    table = table_or_study(result.model, new, competing)
    own, to_horizon = terms_in(result.model, table, unseen), times["horizon"] is not None
    quantity = Prediction(result, scale, to_horizon, competing, extrapolate, own=own, unseen=unseen)
    return quantity, with_times(result.model, table, **times)


def _described(
    quantity: Prediction, table: pd.DataFrame, which: Indices, level: float
) -> dict[str, Array]:
    """A few rows at a time, and level by level of any `by`, so that those need few functions."""
    model, categories = quantity.result.model, category_axis(quantity)
    splits = [by for by in dict.fromkeys(term.by for term in model.terms) if by in table]
    order = np.lexsort([np.zeros(len(table)), *(pd.factorize(table[by])[0] for by in splits)])
    # Costly quantities pay for each draw in each call, so they get more rows at a time.
    width = max(_TABLE_VALUES * min(quantity.cost, _MOST_WIDENING) // len(which), 1)
    room = allocate((min(width, len(table)), *categories, len(which)), _REMEDY)
    figures: dict[str, Array] = defaultdict(lambda: np.empty((len(table), *categories)))
    for block in slices(len(table), design_rows(model)):
        rows = quantity.rows(table.iloc[order[block]])
        for part in slices(len(rows), len(room)):
            values = room[: part.stop - part.start]
            _fill(np.moveaxis(values, -1, 0), quantity, rows[part], which)
            for name, each in describe_rows(values.reshape(-1, len(which)), level).items():
                figures[name][order[block][part]] = each.reshape(values.shape[:-1])
    return {name: each.ravel() for name, each in figures.items()}


def _representative(values: Array, count: int, level: float) -> Indices:
    """Draws, from the first axis, that reproduce the mean and the quantiles of each value.

    Each next one best makes up for what those before it miss (Chen, Welling and Smola,
    "Super-samples from kernel herding").
    """
    require_level(level)
    ranks = values.reshape(len(values), -1).argsort(axis=0).argsort(axis=0) / len(values)
    cuts = (1 - level) / 2, 0.5, (1 + level) / 2
    features = np.hstack(
        [np.nan_to_num(values).reshape(ranks.shape), *(ranks < cut for cut in cuts)]
    )
    features = ((features - features.mean(axis=0)) / (features.std(axis=0) + 1e-300)).astype("f4")
    costs, chosen = (features**2).sum(axis=1) / 2, []
    for _ in range(count):
        chosen.append(best := costs.argmin())
        costs += features @ features[best]
        costs[best] = np.inf
    return np.sort(chosen)


def _about(quantity: Prediction, times: Mapping[str, PerRow], *remarks: str) -> dict[str, Any]:
    details = conditions(quantity, {}, times)
    if quantity.own and quantity.unseen != "error":
        details.append(f"{'drawn' if quantity.unseen == 'draw' else 'averaged'} for unseen groups")
    return described(quantity.long_name, *details, *remarks)


def table_or_study(model: Model, table: object, competing: Result | None) -> pd.DataFrame:
    """The user's rows, or else the study's with the columns that only a competing cause reads."""
    frame = model.data if table is None else as_frame(table)
    if not len(frame):
        raise InputError("The table has no rows.")
    if table is not None:
        return frame.set_axis(list(map(str, frame.columns)), axis=1)  # as a formula names them
    if competing is None:
        return frame
    other = competing.model
    missing = [name for name in other.predictors(groupings=False) if name not in frame]
    if missing and not frame.index.equals(other.data.index):
        raise InputError(
            f"The competing fit needs {missing[0]!r} and was made on other rows. Give a table "
            "with the columns of both fits."
        )
    return with_columns(frame, {name: other.data[name].array for name in missing})


def category_labels(quantity: Prediction) -> dict[str, Any]:
    return {"category": np.array(quantity.categories)} if quantity.categories else {}


def _fill(out: Array, quantity: Prediction, rows: EncodedRows, which: Indices) -> None:
    for part in slices(len(rows), TILE_ROWS):
        for draws, values in in_tiles(quantity, rows[part], which):
            out[draws, part] = values
