"""A study's results as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from monoreg.errors import InputError, suggestion

from .measures import MEASURES

if TYPE_CHECKING:
    import xarray as xr

SHOWN_FAILURES = 5


def measured(results: xr.Dataset, measures: str | Sequence[str] | None) -> list[str]:
    """The measures asked for, or by default all that some method has a value of."""
    if measures is None:
        return [name for name in MEASURES if results[name].notnull().any()]
    return check_measures(measures)


def check_measures(measures: str | Sequence[str]) -> list[str]:
    names = [measures] if isinstance(measures, str) else list(measures)
    for name in names:
        if name not in MEASURES:
            raise InputError(f"No measure is called {name!r}. {suggestion(name, MEASURES)}")
    return names


def both_dimensions(results: xr.Dataset) -> xr.Dataset:
    """Undoes the loss of a dimension in `results.sel(estimator="ramps")`."""
    return results.expand_dims(
        [name for name in ("scenario", "estimator") if name not in results.dims]
    )


def table(results: xr.Dataset, measures: str | Sequence[str] | None = None) -> pd.DataFrame:
    """One row per scenario and method: each measure, its Monte Carlo error, and the counts."""
    columns = [name + suffix for name in measured(results, measures) for suffix in ("", "_mcse")]
    chosen = both_dimensions(results)[[*columns, "finished", "failed"]]
    return chosen.to_dataframe(["scenario", "estimator"])


def failures(results: xr.Dataset) -> pd.DataFrame:
    """One row per failed fit, with its error and the seed that simulates its data again."""
    chosen = both_dimensions(results)[["data_seed", "fit_error"]].rename(fit_error="error")
    fits = chosen.to_dataframe(["scenario", "estimator", "replicate"])
    return fits[fits["error"] != ""]


def text(results: xr.Dataset, measures: str | Sequence[str] | None = None) -> str:
    """The table for reading, followed by the commonest failures."""
    numbers = table(results, measures)
    shown = pd.DataFrame(
        {
            MEASURES[name]: list(map(_with_error, numbers[name], numbers[f"{name}_mcse"]))
            for name in measured(results, measures)
        },
        numbers.index,
    ).assign(Fits=numbers["finished"], Failed=numbers["failed"])
    lines = [
        shown.to_string(),
        "",
        f"Monte Carlo standard errors are in brackets. Intervals are {results.level * 100:g}%. "
        f"A trend is declared where p_flat < {results.alpha:g}.",
    ]
    causes = failures(results).groupby(["estimator", "error"]).size().sort_values(ascending=False)
    for method, error, count in causes.head(SHOWN_FAILURES).reset_index().to_numpy():
        lines.append(f"{count:,} of the fits by {method} failed with {error}")
    if rest := causes.iloc[SHOWN_FAILURES:].sum():
        lines.append(f"{rest:,} more failed with other messages.")
    return "\n".join(lines)


def _with_error(value: float, error: float) -> str:
    """Rounded to two digits of the error."""
    if np.isnan(value):
        return ""
    decimals = int(np.clip(1 - np.floor(np.log10(error)), 0, 4)) if 0 < error < np.inf else 2
    return f"{value:z,.{decimals}f}" + ("" if np.isnan(error) else f" ({error:,.{decimals}f})")
