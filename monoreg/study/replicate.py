"""One data set, put to every method and scored against its truth."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError
from monoreg.protocols import Array
from monoreg.seeds import derive_seed

from .design import Estimate, Estimator, Study, Task
from .timing import stopwatch

Record = dict[str, Any]
"""JSON values: the data's `seed`, whether the truth is `flat`, and `fits`, the scores by method."""

TENTHS = 10


def run_replicate(study: Study, name: str, replicate: int) -> tuple[str, int, Record]:
    scenario = study.scenarios[name]
    seed = derive_seed(study.seed, "data", name, replicate)
    try:
        data, truth, along = scenario.draw(seed)
    except Exception as error:
        failure = {"error": f"Simulating failed. {_describe(error)}"}
        return name, replicate, {"seed": seed, "fits": dict.fromkeys(study.methods, failure)}

    data = data.reset_index(drop=True)
    fit_seed = derive_seed(study.seed, "fit", name, replicate)
    task = Task(scenario.formula, scenario.likelihood, study.level, fit_seed)
    fits = {
        label: _attempt(method, data.copy(), task, truth, along)
        for label, method in study.methods.items()
    }
    return name, replicate, {"seed": seed, "flat": not np.ptp(truth), "fits": fits}


def _attempt(
    method: Estimator, data: pd.DataFrame, task: Task, truth: Array, along: Array
) -> Record:
    try:
        elapsed = stopwatch()
        estimate = method(data, task)
        seconds = elapsed()
        if not isinstance(estimate, Estimate):
            raise InputError(f"A method must return an Estimate, not {type(estimate).__name__}.")
        return {"seconds": seconds} | _reported(estimate) | _scored(estimate, truth, along)
    except (Exception, SystemExit) as error:
        return {"error": _describe(error)}


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]


def _reported(estimate: Estimate) -> Record:
    if estimate.p_flat is not None and not 0 <= estimate.p_flat <= 1:
        raise InputError(f"The estimate's p_flat is {estimate.p_flat}, not a probability.")
    values = {name: getattr(estimate, name) for name in ("p_flat", "ess", "converged", "seconds")}
    return {name: float(value) for name, value in values.items() if value is not None}


def _scored(estimate: Estimate, truth: Array, along: Array) -> Record:
    scores: Record = {}
    if estimate.value is not None:
        errors = _per_row(estimate, "value", len(truth)) - truth
        scores |= {"bias": float(errors.mean()), "rmse": float(np.sqrt((errors**2).mean()))}
        known = ~np.ma.getmaskarray(errors) & ~np.isnan(along)
        tenth = (along[known] * TENTHS).astype(int)
        with np.errstate(invalid="ignore"):  # few distinct values leave some tenths empty
            local = np.bincount(tenth, errors[known], TENTHS) / np.bincount(tenth, None, TENTHS)
        scores["local_bias"] = local.tolist()
    if estimate.lower is not None or estimate.upper is not None:
        lower, upper = (_per_row(estimate, limit, len(truth)) for limit in ("lower", "upper"))
        if (lower > upper).any():
            raise InputError("The estimate's lower limit is above its upper limit.")
        scores["coverage"] = float(((lower <= truth) & (truth <= upper)).mean())
        scores["width"] = float((upper - lower).mean())
    return scores


def _per_row(estimate: Estimate, name: str, rows: int) -> np.ma.MaskedArray:
    """Rows that a method masks, such as those with gaps, are not scored."""
    values: np.ma.MaskedArray = np.ma.asarray(getattr(estimate, name), dtype=float)
    if values.shape != (rows,):
        raise InputError(f"The estimate's {name} has the shape {values.shape}, not ({rows},).")
    if not (values.count() and np.isfinite(values.compressed()).all()):
        raise InputError(f"The estimate's {name} is not finite.")
    return values
