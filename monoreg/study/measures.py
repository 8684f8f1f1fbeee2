"""Replicates to a Dataset of performance measures, each with its Monte Carlo standard error.

The errors are those of Morris, White and Crowther's tutorial on simulation studies: the standard
error of a mean over replicates, and the delta method for the root of one.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .journal import Header
from .replicate import TENTHS, Record

if TYPE_CHECKING:
    import xarray as xr

MEASURES = {
    "bias": "Bias",
    "rmse": "RMSE",
    "coverage": "Coverage",
    "width": "Interval width",
    "type_1_error": "Type I error",
    "power": "Power",
    "ess_per_second": "ESS/s",
    "converged": "Converged",
    "seconds": "CPU seconds",
}
SCORES = ("bias", "rmse", "coverage", "width", "p_flat", "ess", "converged", "seconds")
EACH = ("scenario", "estimator", "replicate")
"""The methods' dimension is not called "method", which is an option of xarray's `sel`."""


def summarize(
    header: Header, records: Mapping[tuple[str, int], Record], replicates: int, alpha: float
) -> xr.Dataset:
    import xarray as xr

    fits, local_bias = _fits(header, records, replicates)
    rejected = (fits.fit_p_flat < alpha).where(fits.fit_p_flat.notnull())
    averaged = {
        "bias": fits.fit_bias,
        "rmse": fits.fit_rmse**2,
        "coverage": fits.fit_coverage,
        "width": fits.fit_width,
        "type_1_error": rejected.where(fits.flat),
        "power": rejected.where(~fits.flat),
        "ess_per_second": fits.fit_ess / fits.fit_seconds,
        "converged": fits.fit_converged,
        "seconds": fits.fit_seconds,
        "local_bias": local_bias,
    }
    measures = {}
    for name, values in averaged.items():
        count = values.count("replicate")
        mean = values.sum("replicate") / count.where(count > 0)
        variance = ((values - mean) ** 2).sum("replicate") / (count - 1).where(count > 1)
        error = (variance / count) ** 0.5
        if name == "rmse":
            mean = mean**0.5
            error = error / (2 * mean.where(mean > 0, 1))
        measures[name] = mean.assign_attrs(long_name=MEASURES.get(name, "Local bias"))
        measures[f"{name}_mcse"] = error
    measures["finished"] = (fits.data_seed >= 0).sum("replicate")
    measures["failed"] = (fits.fit_error != "").sum("replicate")
    about = {name: header[name] for name in ("seed", "level", "monoreg_version")}
    return xr.Dataset(measures | dict(fits.data_vars), attrs=about | {"alpha": alpha})


def _fits(
    header: Header, records: Mapping[tuple[str, int], Record], replicates: int
) -> tuple[xr.Dataset, xr.DataArray]:
    """Each fit's scores, and its local bias. NaN stands for whatever was not measured."""
    import xarray as xr

    scenarios, methods = header["scenarios"], header["methods"]
    data_sets = [
        [records.get((name, replicate), {}) for replicate in range(replicates)]
        for name in scenarios
    ]
    fits = [
        [[record.get("fits", {}).get(method, {}) for record in row] for method in methods]
        for row in data_sets
    ]

    def per_fit(score: str, missing: Any) -> list[Any]:
        return [[[fit.get(score, missing) for fit in row] for row in rows] for rows in fits]

    def per_data_set(key: str, missing: Any) -> tuple[Any, Any]:
        values = [[record.get(key, missing) for record in row] for row in data_sets]
        return ("scenario", "replicate"), np.array(values, type(missing))

    variables = {f"fit_{score}": (EACH, per_fit(score, np.nan)) for score in SCORES}
    variables["fit_error"] = EACH, np.array(per_fit("error", ""), dtype=object)  # type: ignore
    variables |= {"flat": per_data_set("flat", False), "data_seed": per_data_set("seed", -1)}
    labels = {"scenario": scenarios, "estimator": methods, "replicate": np.arange(replicates)}
    local_bias = xr.DataArray(
        per_fit("local_bias", [np.nan] * TENTHS), labels | {"tenth": np.arange(1, TENTHS + 1)}
    )
    return xr.Dataset(variables, labels), local_bias
