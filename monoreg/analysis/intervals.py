"""From draws to a table with intervals."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError
from monoreg.printable import printable
from monoreg.protocols import Array
from monoreg.settings import is_finite

if TYPE_CHECKING:
    import xarray as xr


class CaptionedTable(pd.DataFrame):
    """A DataFrame that prints `attrs["long_name"]` above itself. Tables made from it are plain."""

    def __repr__(self) -> str:
        caption = textwrap.fill(printable(self.attrs.get("long_name", "")), 100)
        return f"{caption}\n{super().__repr__()}".lstrip("\n")

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"<p>{html.escape(self.attrs.get('long_name', ''))}</p>{table}"


def captioned(table: pd.DataFrame, attributes: Mapping[Any, Any]) -> pd.DataFrame:
    table = CaptionedTable(table)
    table.attrs.update(attributes)
    return table


def summarize(answer: xr.DataArray, level: float = 0.95) -> pd.DataFrame:
    """The mean, median and central interval of an answer, with one row per label.

    The answer's caption heads the table, and its attributes become the table's. Infinite draws
    count in the quantiles. A dose gets no mean, but the probability that it lies beyond the data,
    and the names of the limits that do. A turning point is described over the draws that have one.
    """
    if not {"chain", "draw"} <= set(getattr(answer, "dims", ())) or not hasattr(answer, "name"):
        raise InputError(
            "summarize() takes an array with the dimensions chain and draw, as from contrast()."
        )
    answer = answer.transpose("chain", "draw", ...)
    draws = answer.to_numpy().reshape(answer.shape[0] * answer.shape[1], -1)
    if "data_low" in answer.coords:
        table = _describe_doses(draws, level, answer)
    elif answer.attrs.get("given_effect"):
        table = _describe_given_effect(draws, level, answer.attrs.get("levels"))
    else:
        table = describe(draws, level)
    labels = {str(name): answer[name].to_numpy() for name in answer.dims[2:]}
    table.columns.name = answer.name if labels else None
    return captioned(
        table.set_axis(product_index(labels) if labels else [answer.name]), answer.attrs
    )


def product_index(labels: Mapping[str, Any]) -> pd.Index:
    if len(labels) == 1:
        [(name, values)] = labels.items()
        return pd.Index(values, name=name)
    return pd.MultiIndex.from_product(list(labels.values()), names=list(labels))


def describe(draws: Array, level: float) -> pd.DataFrame:
    """Summaries of each column of a (draws, quantities) array."""
    with np.errstate(over="ignore", invalid="ignore"):
        return pd.DataFrame({"mean": draws.mean(axis=0), **_limits(draws, level)})


def require_level(level: float) -> None:
    if not (is_finite(level) and 0 < level < 1):
        raise InputError(f"level= must be between 0 and 1, such as 0.95, not {level!r}.")


def _limits(draws: Array, level: float, interpolate: bool = True) -> dict[str, Array]:
    """NumPy's quantiles would be NaN next to an infinite draw."""
    require_level(level)
    ordered = draws.T.astype(float, order="C")
    ordered.sort()
    limits = {}
    for name, share in {"median": 0.5, "lower": (1 - level) / 2, "upper": (1 + level) / 2}.items():
        place = share * (len(draws) - 1)
        place = place if interpolate else round(place)
        below, above = ordered[:, int(place)], ordered[:, int(np.ceil(place))]
        with np.errstate(invalid="ignore"):
            between = below + (place % 1) * (above - below)
        limits[name] = np.where(np.isinf(below), below, between)
    return limits


def _describe_given_effect(draws: Array, level: float, levels: list[str] | None) -> pd.DataFrame:
    """Of places on an axis, which are NaN in the flat draws."""
    acting = [column[~np.isnan(column), None] for column in draws.T]
    table = pd.concat(
        pd.DataFrame(_limits(each, level, interpolate=not levels))
        if len(each)
        else pd.DataFrame(np.nan, [0], ["median", "lower", "upper"])
        for each in acting
    )
    if levels:
        table = table.map(lambda place: levels[round(place)], na_action="ignore")
    return table.assign(prob_flat=np.isnan(draws).mean(axis=0))


def _describe_doses(draws: Array, level: float, answer: xr.DataArray) -> pd.DataFrame:
    levels = answer.attrs.get("levels")
    low, high = (answer[end].to_numpy().ravel() for end in ("data_low", "data_high"))
    limits = _limits(draws, level, interpolate=not levels)

    table = pd.DataFrame(limits)[["lower", "median", "upper"]]
    is_beyond = table.lt(low, axis=0) | table.gt(high, axis=0)
    if levels:
        table = table.map(lambda dose: levels[round(dose)] if np.isfinite(dose) else dose)
    return table[list(limits)].assign(
        prob_beyond=((draws < low) | (draws > high)).mean(axis=0),
        beyond_data=[
            "all" if row.all() else ", ".join(table.columns[row]) for row in is_beyond.to_numpy()
        ],
    )
