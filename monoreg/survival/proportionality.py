"""Whether a column's hazard ratio changes with time.

A score test of the column times the rank of time, as in Grambsch and Therneau, "Proportional
hazards tests and diagnostics based on weighted residuals". It runs on periods of follow-up, at the
posterior mean, with a free level for each period and stratum.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monoreg.analysis.columns import is_numeric, term_columns
from monoreg.formula.syntax import spelled
from monoreg.model import Model
from monoreg.protocols import Array
from monoreg.results.result import Result

from .residuals import Periods, periods_of

_PERIODS, _FEWEST_EVENTS, _WIDEST = 10, 30, 20
_FALSE_ALARMS = 0.02
"""The chance of a finding, over all columns, if every hazard is proportional."""
_LEAST_CHANGE = 0.1
"""In the log hazard ratio per SD, from the first period to the last. Less would not matter."""


class _Suspect(NamedTuple):
    label: str
    """As the formula has it."""
    column: str
    values: Array
    """Shape (degrees of freedom, rows). One rises with the column."""
    multiplier: str | None
    """How `times=` would take it, if it can."""
    is_tested: bool


def changing_effects(result: Result) -> Iterator[str]:
    from scipy.special import chdtrc

    model = result.model
    suspects = list(_suspects(model))
    tested = sum(each.is_tested for each in suspects)
    if not tested or model.response.y.sum() < _FEWEST_EVENTS:
        return
    periods = periods_of(result, _PERIODS)
    if not np.isfinite(periods.expected.sum()) or not periods.number.any():
        return
    expected, centred = _within_risk_sets(model, periods, np.vstack([s.values for s in suspects]))
    weights = model.response.repeats[periods.rows]
    along = centred * (periods.number / periods.number.max())
    # What the constant effects could take up is no evidence.
    weighted = centred * (weights * expected)
    along -= np.linalg.lstsq(weighted @ centred.T, weighted @ along.T)[0].T @ centred
    first = 0
    for suspect in suspects:
        own, first = slice(first, first + len(suspect.values)), first + len(suspect.values)
        if not suspect.is_tested:
            continue
        scores = along[own] * (weights * (periods.observed - expected))
        score, information = scores.sum(axis=1), (along[own] * (weights * expected)) @ along[own].T
        variance = information
        if model.response.sampling_weights is not None:
            units = model.response.clusters
            units = periods.rows if units is None else units[periods.rows]
            sums = np.array([np.bincount(units, each) for each in scores])
            variance = sums @ sums.T
        p_value = chdtrc(len(score), score @ np.linalg.pinv(variance) @ score)
        slopes = np.linalg.pinv(information) @ score
        change = np.sqrt(np.average((slopes @ centred[own]) ** 2, weights=weights * expected))
        if p_value < _FALSE_ALARMS / tested and change > _LEAST_CHANGE:
            yield _message(model.formula, suspect, slopes[0] < 0, p_value)


def _suspects(model: Model) -> Iterator[_Suspect]:
    """The covariates and axes. Those that already change with time are only adjusted for."""
    clocked = [term for term in model.terms if any(term.domain.clocks)]
    timed = {name for term in clocked for name in term_columns(term)}
    mapping = model.encoder.standardization.mapping
    raw: Array = np.linalg.solve(mapping, model.design.covariates).astype(float)
    first = 0
    for product in model.encoder.covariates.products:
        values, first = raw[first : first + product.size], first + product.size
        if not 0 < len(values) <= _WIDEST:
            continue
        factor, *others = product.factors
        label, columns = factor.spec.label, factor.spec.expression.columns
        is_open = not others and timed.isdisjoint(columns)
        is_curve = factor.kind == "line" or (len(values) > 1 and factor.kind != "category")
        multiplier = label if len(values) == 1 else None
        yield _Suspect(label, columns[0], values, multiplier, is_open and not is_curve)
        if is_open and is_curve and is_numeric(model.data[columns[0]]):
            ranks = model.data[columns[0]].rank().to_numpy(float)
            yield _Suspect(label, columns[0], ranks[None], spelled(columns[0]), True)
    placements = (each for each in model.design.placements if each.level == 0)
    for mono, placement in zip(model.encoder.monos, placements, strict=True):
        points = mono.domain.points(placement.positions_in_any_level)
        for axis, values in zip(mono.axes, points.ranks, strict=True):
            if not axis.clock:
                rising = -values if axis.direction == "decreasing" else values
                multiplier = None if len(axis.levels) > 2 else spelled(axis.column)
                is_tested = axis.column not in timed
                yield _Suspect(mono.spec.label, axis.column, rising[None], multiplier, is_tested)
                timed.add(axis.column)


def _within_risk_sets(model: Model, periods: Periods, values: Array) -> tuple[Array, Array]:
    """Expected events that add up to those seen in each period and stratum, and the values less
    their mean there."""
    response, cells = model.response, periods.cell
    weights = response.repeats[periods.rows]
    totals = np.bincount(cells, weights * periods.expected) + 1e-300
    shares = periods.expected / totals[cells]
    centred = (values / (values.std(axis=1, keepdims=True) + 1e-300))[:, periods.rows]
    for row in centred:
        row -= np.bincount(cells, weights * shares * row)[cells]
    return shares * np.bincount(cells, weights * periods.observed)[cells], centred


def _message(formula: str, suspect: _Suspect, falls: bool, p_value: float) -> str:
    formula, column = " ".join(formula.split()), suspect.column
    if suspect.multiplier:
        change = f"its hazard ratio {'falls' if falls else 'rises'} with time"
        axis = "dec(clock())" if falls else "clock()"
        fixed = f"{formula} + mono({axis}, times={suspect.multiplier})"
    else:
        change, strata = "its hazard ratios change with time", f"strata({spelled(column)})"
        alone = rf"\s*{re.escape(suspect.label)}\s*(\+|$)"
        fixed = re.sub(rf"(?<=[~+]){alone}", "", formula).rstrip("+ ")
        if "strata(" in fixed:
            fixed = fixed.replace("strata(", f"{strata[:-1]}, ", 1)
        else:
            fixed += f" {strata}" if fixed.endswith("~") else f" + {strata}"
    return (
        f"The hazards are not proportional in {column}: {change} (p = {p_value:.1g}), so one ratio "
        f"is an average over this follow-up, and early and late risks are off. Fit {fixed}"
    )
