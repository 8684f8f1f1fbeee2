"""What the summary says, as plain values. `summary_dict` lists the keys."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from monoreg.errors import InputError
from monoreg.model import Axis, Model
from monoreg.protocols import Array
from monoreg.protocols.link import link_of
from monoreg.registry import registry
from monoreg.results.estimates import coefficients, spreads
from monoreg.results.grids import written_terms
from monoreg.results.result import Result
from monoreg.survival.times import follow_up, middle_exit
from monoreg.threads import single_threaded_blas

from ..captions import effect_scale
from ..checks import check
from ..columns import coefficient_origins, columns_in, constrained_places, numeric_columns
from ..evidence import Evidence
from ..interaction import interaction
from ..intervals import describe, summarize
from ..levels import cells
from ..remembering import remembered
from ..spans import acts_alone, modified_columns
from ..times import is_survival
from ..trend import trend
from ..turning import prob_rising, turn, turning_columns, turning_point
from .curves import LEVEL, curve_tables
from .design import design_record

Record = dict[str, Any]
FIGURES = {
    "probability": "prob_{}",
    "prior": "prior_prob_{}",
    "factor": "bayes_factor",
    "mcse": "mcse",
    "bound": "bound",
    "factor_bound": "factor_bound",
    "prior_mcse": "prior_mcse",
    "log10_factor": "log10_bayes_factor",
    "log10_mcse": "log10_mcse",
}
"""The key of each field of a `Finding`. The name of the null hypothesis fills the gap."""


@remembered
@single_threaded_blas()
def content(result: Result) -> Record:
    model, diagnostics = result.model, result.diagnostics
    intercept, beta = coefficients(result)
    effect, (sds, correlations, _) = model.likelihood.effect, spreads(result)
    return {
        "formula": model.formula,
        "likelihood": _name(model.likelihood),
        "remark": model.likelihood.remark,
        "effect": {"name": effect.name, "is_ratio": effect.is_ratio, "scale": effect_scale(model)},
        "link": link_of(model.likelihood),
        "prior_only": result.problem.prior_only,
        "rows": {
            "used": round(model.response.copies.sum()),
            "dropped": math.ceil(model.dropped / max(len(model.imputed), 1)),
        },
        "design": design_record(model),
        "outcome": _outcome(model),
        "columns": [
            {"name": name, "range": [float(values.min()), float(values.max())]}
            for name, values in numeric_columns(model).items()
        ],
        "terms": list(_terms(result)),
        "smooths": [smooth.spec.label for smooth in model.encoder.smooths],
        "groups": {term.spec.name: term.gaussian.levels for term in model.encoder.random_effects},
        "level": LEVEL,
        "curves": curve_tables(result),
        "trend": list(_trends(result)),
        "interactions": list(_interactions(result)),
        "turns": list(_turns(result)),
        "directions": list(_directions(result)),
        "intercept": None
        if model.response.is_conditional
        else _estimates(["intercept"], intercept)[0],
        "coefficients": [
            estimate | {"at": origin}
            for estimate, origin in zip(
                _estimates(model.listed_coefficients, beta), coefficient_origins(model), strict=True
            )
        ],
        "parameters": _estimates(model.likelihood.parameter_names, result.samples.parameters),
        "sds": _by_label(sds),
        "correlations": _by_label(correlations),
        "sampling": {
            "chains": result.samples.shape[0],
            "draws": result.samples.shape[1],
            "thinning": int(result.statistics.thinning),
            "warmup": int(result.statistics.warmup),
            "seed": int(result.seed),
        },
        "converged": diagnostics.converged,
        "diagnostics": {
            "rhat": diagnostics.rhat,
            "ess": diagnostics.ess,
            "mcse_flat": diagnostics.mcse_flat,
            "problems": list(diagnostics.problems),
            "remedy": None if diagnostics.converged else diagnostics.remedy,
        },
        "findings": [finding._asdict() for finding in check(result).findings],
    }


def _name(component: object) -> str:
    return registry().name_of(component) or type(component).__name__


def _outcome(model: Model) -> Record:
    response, likelihood = model.response, model.likelihood
    outcome: Record = {"label": response.label}
    copies = response.copies
    if likelihood.categories:
        return outcome | {"categories": list(likelihood.categories)}
    if response.n is not None:
        return outcome | {"measurements": round(float(response.n @ copies))}
    if response.trials is not None:
        trials = float(response.trials @ copies)
        trials = round(trials, 1) if (response.trials % 1).any() else round(trials)
        return outcome | {"events": round(float(copies @ response.y)), "trials": trials}
    if is_survival(model):
        start, stop = follow_up(response)[0], middle_exit(response)
        outcome["time_at_risk"] = float(copies @ (stop - start))
        outcome["events_at_time_zero"] = round(float(copies @ (response.y * (response.exit == 0))))
    if is_survival(model) or likelihood.effect.is_probability or len(response.levels) == 2:
        value = response.levels[-1] if response.levels else "1"
        is_condition = value == "True" and model.event not in model.data
        outcome["event"] = model.event if is_condition else f"{model.event} = {value}"
        if model.encoder.formula.open_columns:
            outcome["event"] = f"a finite {model.event}"
        outcome["events"] = round(float(copies @ response.y))
    return outcome


def _terms(result: Result) -> Iterator[Record]:
    for label, numbers in written_terms(result.model).items():
        term = result.model.terms[numbers[0]]
        yield {
            "label": label,
            "prior": ", ".join(dict.fromkeys(_name(result.problem.priors[n]) for n in numbers)),
            "by": term.by,
            "times": term.times.text if term.times else None,
            "axes": [_axis(axis) for axis in term.axes],
        }


def _axis(axis: Axis) -> Record:
    return {
        "column": axis.column,
        "direction": axis.direction,
        "shape": axis.shape,
        "range": [float(axis.low), float(axis.high)],
        "levels": list(axis.levels),
        "clock": axis.clock is not None,
    }


def _trends(result: Result) -> Iterator[Record]:
    columns = columns_in(constrained_places(result.model))
    for column in columns:
        alone = [None] if acts_alone(result.model, column) else []
        for times in (*alone, *modified_columns(result.model, column)):
            for group, figures in _findings(trend(result, column, times=times)):
                yield {"axis": column, "times": times, "group": group, **figures}
    if len(columns) > 1:
        for group, figures in _findings(trend(result, pooled=True)):
            yield {"axis": None, "times": None, "group": group, **figures}


def _interactions(result: Result) -> Iterator[Record]:
    with contextlib.suppress(InputError):  # nothing can interact, or the prior cannot say
        found = interaction(result)
        sides = zip(found.shares_more, found.shares_less, found.directions, strict=True)
        for (group, figures), (more, less, words) in zip(_findings(found), sides, strict=True):
            pair = group.pop(next(iter(group)))
            figures |= {"prob_more": more, "prob_less": less, "direction": words}
            yield {"pair": pair, "group": group, "scale": found.scale, **figures}


def _turns(result: Result) -> Iterator[Record]:
    for column in turning_columns(result.model):
        points = summarize(turning_point(result, column), LEVEL)[["median", "lower", "upper"]]
        findings = _findings(turn(result, column))
        for (group, figures), point in zip(findings, points.to_dict("records"), strict=True):
            yield {"axis": column, "group": group, "point": point, **figures}


def _directions(result: Result) -> Iterator[Record]:
    for place in constrained_places(result.model):
        if place.axis.shape == "either":
            rising, falling = (prob_rising(result, place, ends) for ends in [(0, 1), (1, 0)])
            name = result.model.terms[place.term].name
            yield {"term": name, "prob_rising": rising, "prob_falling": falling}


def _findings(evidence: Evidence) -> Iterator[tuple[dict[str, str], Record]]:
    for cell, finding in zip(cells(evidence.labels), evidence.shown, strict=True):
        figures = {
            key.format(evidence.null): np.asarray(getattr(finding, name)).item()
            for name, key in FIGURES.items()
        }
        yield {name: str(label) for name, label in cell.items()}, figures


def _by_label(draws: dict[str, Array]) -> list[Record]:
    return [_estimates([label], each)[0] for label, each in draws.items()]


def _estimates(names: Any, draws: Array) -> list[Record]:
    if not names:
        return []
    draws = draws.reshape(-1, len(names))
    with np.errstate(over="ignore", invalid="ignore"):
        table = describe(draws, LEVEL).assign(sd=draws.std(axis=0))
    rows = zip(names, table.to_dict("records"), strict=True)
    return [{"name": name} | {str(key): value for key, value in row.items()} for name, row in rows]
