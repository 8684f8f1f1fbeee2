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

from .arrays import is_derived

if TYPE_CHECKING:
    import xarray as xr


BENCHMARK_LEVEL = 0.9
"""Its limits are the one-sided 95% ones that regulators use."""
_BENCHMARK_NAMES = {"median": "BMD", "lower": "BMDL", "upper": "BMDU", "mcse_lower": "MCSE of BMDL"}
_FAR_BELOW = (10, 3)


class CaptionedTable(pd.DataFrame):
    """A DataFrame that prints `attrs["long_name"]` above itself. Tables made from it are plain."""

    def __repr__(self) -> str:
        caption = textwrap.fill(printable(self.attrs.get("long_name", "")), 100)
        shown = as_printed(self)
        body = shown.to_string(float_format="{:.4g}".format) if "printed" in self.attrs else shown
        return f"{caption}\n{body}".lstrip("\n")

    def _repr_html_(self) -> str | None:
        table = as_printed(self)._repr_html_()
        return table and f"<p>{html.escape(self.attrs.get('long_name', ''))}</p>{table}"


def as_printed(table: pd.DataFrame) -> pd.DataFrame:
    """A plain table. `attrs["printed"]` renames columns, and leaves out those that it names ""."""
    renamed = pd.DataFrame(table).rename(columns=table.attrs.get("printed", {}))
    return renamed.drop(columns="", errors="ignore")


def captioned(table: pd.DataFrame, attributes: Mapping[Any, Any]) -> pd.DataFrame:
    table = CaptionedTable(table)
    table.attrs.update(attributes)
    return table


def summarize(answer: xr.DataArray, level: float | None = None) -> pd.DataFrame:
    """The mean, median and central interval of an answer, with one row per label.

    The answer's caption heads the table, and its attributes, such as `scale` and `reference`,
    become the table's. After arithmetic the caption says "computed from", and there is no `scale`.
    Infinite draws count in the quantiles. A turning point is described over the draws that have
    one. A dose gets no mean, but these columns:

    - `median`, `lower` and `upper`, which print as BMD, BMDL and BMDU for a benchmark dose;
    - `mcse_median`, `mcse_lower` and `mcse_upper`, their Monte Carlo standard errors;
    - `prob_flat`, the share of the fit's draws that were left out;
    - `prob_beyond` and `beyond_data`, the share of draws and the limits that lie beyond the data;
    - `far_below`, which says when the lower limit is under 1/3, or 1/10, of the way from the
      reference to the lowest dose.

    Args:
        answer: A DataArray of draws, with the dimensions `chain` and `draw`.
        level: Of the interval. By default 0.95, and 0.9 for a benchmark dose.
    """
    if not {"chain", "draw"} <= set(getattr(answer, "dims", ())) or not hasattr(answer, "name"):
        raise InputError(
            "summarize() takes an array with the dimensions chain and draw, as from contrast()."
        )
    answer = answer.transpose("chain", "draw", ...)
    draws = answer.to_numpy().reshape(answer.shape[0] * answer.shape[1], -1)
    is_benchmark = answer.name == "benchmark dose" and "data_low" in answer.coords
    level = (BENCHMARK_LEVEL if is_benchmark else 0.95) if level is None else level
    attributes: dict[Any, Any] = {**answer.attrs, "level": level}
    if is_derived(answer):
        scale = attributes.pop("scale")
        attributes["long_name"] = f"computed from: {attributes.get('long_name', scale)}"
    if "data_low" in answer.coords:
        table = _describe_doses(draws, level, answer)
        unused = [name for name in ("beyond_data", "far_below") if (table[name] == "").all()]
        attributes["printed"] = dict.fromkeys(["mcse_median", "mcse_upper", *unused], "")
        if is_benchmark:
            attributes["printed"] |= _BENCHMARK_NAMES
            side = f"BMDL and BMDU are one-sided {50 * (1 + level):g}% limits"
            attributes["long_name"] = f"{attributes.get('long_name', answer.name)}; {side}"
    elif answer.attrs.get("given_effect"):
        table = _describe_given_effect(draws, level, answer.attrs.get("levels"))
    else:
        table = describe(draws, level)
    labels = {str(name): answer[name].to_numpy() for name in answer.dims[2:]}
    table.columns.name = answer.name if labels else None
    return captioned(table.set_axis(product_index(labels) if labels else [answer.name]), attributes)


def product_index(labels: Mapping[str, Any]) -> pd.Index:
    if len(labels) == 1:
        [(name, values)] = labels.items()
        return pd.Index(values, name=name)
    return pd.MultiIndex.from_product(list(labels.values()), names=list(labels))


def describe(draws: Array, level: float) -> pd.DataFrame:
    """Summaries of each column of a (draws, quantities) array."""
    return pd.DataFrame(describe_rows(draws.T.astype(float, order="C"), level))


def describe_rows(draws: Array, level: float) -> dict[str, Array]:
    """The same for (quantities, draws), which it sorts in place."""
    with np.errstate(over="ignore", invalid="ignore"):
        means = draws.mean(axis=1)
    draws.sort()
    return {"mean": means, **_limits(draws, level)}


def require_level(level: float) -> None:
    if not (is_finite(level) and 0 < level < 1):
        raise InputError(f"level= must be between 0 and 1, such as 0.95, not {level!r}.")


def _limits(ordered: Array, level: float, interpolate: bool = True) -> dict[str, Array]:
    """Of each sorted row. NumPy's quantiles would be NaN next to an infinite draw."""
    require_level(level)
    limits = {}
    for name, share in {"median": 0.5, "lower": (1 - level) / 2, "upper": (1 + level) / 2}.items():
        place = share * (ordered.shape[1] - 1)
        place = place if interpolate else round(place)
        below, above = ordered[:, int(place)], ordered[:, int(np.ceil(place))]
        with np.errstate(invalid="ignore"):
            between = below + (place % 1) * (above - below)
        limits[name] = np.where(np.isinf(below), below, between)
    return limits


def _describe_given_effect(draws: Array, level: float, levels: list[str] | None) -> pd.DataFrame:
    """Of places on an axis, which are NaN in the flat draws."""
    acting = [np.sort(column[~np.isnan(column)]) for column in draws.T]
    table = pd.concat(
        pd.DataFrame(_limits(each[None], level, interpolate=not levels))
        if len(each)
        else pd.DataFrame(np.nan, [0], ["median", "lower", "upper"])
        for each in acting
    )
    if levels:
        table = table.map(lambda place: levels[round(place)], na_action="ignore")
    return table.assign(prob_flat=np.isnan(draws).mean(axis=0))


def quantile_errors(draws: Array, shares: Array, ess: float) -> Array:
    """Monte Carlo standard errors, from how far each quantile moves within two of its rank's."""
    if not ess > 0:
        return np.full(len(shares), np.nan)
    reach = 2 * np.sqrt(shares * (1 - shares) / ess)
    ranks = np.clip([shares - reach, shares + reach], 0, 1)
    below, above = np.quantile(draws, ranks, method="nearest")
    with np.errstate(invalid="ignore"):
        return np.where(below == above, 0.0, (above - below) / 4)


def _describe_doses(draws: Array, level: float, answer: xr.DataArray) -> pd.DataFrame:
    levels = answer.attrs.get("levels")
    low, high, first, prob_flat, sizes = (
        # Arithmetic between two answers drops the coordinates in which they differ.
        answer[name].to_numpy().ravel() if name in answer.coords else np.full(len(draws.T), np.nan)
        for name in ("data_low", "data_high", "first_dose", "prob_flat", "ess")
    )
    limits = _limits(np.sort(draws.T), level, interpolate=not levels)
    shares = np.array([1, 1 - level, 1 + level]) / 2
    errors = [quantile_errors(each, shares, ess) for each, ess in zip(draws.T, sizes, strict=True)]
    names, values = np.array(["lower", "median", "upper"]), pd.DataFrame(limits)
    ordered = values[names].to_numpy()
    is_beyond = (ordered < low[:, None]) | (ordered > high[:, None])
    if levels:
        values = values.map(lambda dose: levels[round(dose)] if np.isfinite(dose) else dose)
    origin = answer.attrs.get("reference", 0.0)
    columns = {
        **values,
        **{f"mcse_{name}": each for name, each in zip(limits, np.transpose(errors), strict=True)},
        "prob_flat": prob_flat,
        "prob_beyond": ((draws < low) | (draws > high)).mean(axis=0),
        "beyond_data": ["all" if row.all() else ", ".join(names[row]) for row in is_beyond],
        "far_below": [_far_below(*pair, origin) for pair in zip(ordered[:, 0], first, strict=True)],
    }
    return pd.DataFrame(columns)


def _far_below(lower: float, first: float, origin: Any) -> str:
    """There the limit rests on the prior's shapes, and on no dose that was tested."""
    for factor in () if np.isnan(first) else _FAR_BELOW:
        if factor * (lower - origin) < first - origin:
            return f"lower limit under 1/{factor} of the way to the lowest dose, {first:.6g}"
    return ""
