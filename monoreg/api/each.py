"""`fit_each`: one formula on many endpoints."""

from __future__ import annotations

import inspect
import secrets
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd

from monoreg import workers
from monoreg.analysis.columns import all_places, axis_columns, columns_in
from monoreg.analysis.discoveries import false_discovery_rates
from monoreg.analysis.exports import PaperTable
from monoreg.analysis.flattening import named_figures
from monoreg.errors import ConvergenceWarning, InputError, listing, suggestion
from monoreg.formula.rows import column_keys
from monoreg.model import as_frame, parse_formula
from monoreg.registry import registry
from monoreg.seeds import derive_seed

from .fit import Fit
from .fitting import fit, whole_number
from .progress import progress_bar

MOST_ENDPOINTS = 1_000_000
_DOUBTFUL_RATE = 0.025
_DESIGN_OPTIONS = ("frequency", "sampling_weights", "cluster", "id")
_LEADING = ("rows", "prob_flat", "log10_bayes_factor", "is_bound", "prob_rising", "fdr")
_TRAILING = ("likelihood", "converged", "error")
_OWN = (*_LEADING, *_TRAILING)
"""The table's own columns, between which those of `ask` go."""

Question = Callable[[Fit], Any]
Record = dict[str, Any]


def fit_each(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    ask: Question | Mapping[str, Question] | None = None,
    *,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> PaperTable:
    """Fit a formula to the rows of each endpoint, and return a table with one row for each.

    Endpoints keep the order in which they first appear, and rows with no endpoint count as one.
    `attrs` holds the `seed`, and `share_flat`, the estimated share of flat endpoints. The columns
    are:

    - `rows`, `likelihood` and `converged`, which describe the fit.
    - `prob_flat` and `log10_bayes_factor`: the evidence for a trend along any axis.
    - `is_bound`: whether that factor is only a bound. A further run estimates large ones if a bound
      would leave their `fdr` above 0.025.
    - `prob_rising`: the probability of a rise along the first `either()` axis, if there is one.
    - `fdr`: the false discovery rate among the endpoints with at least this evidence.
    - Those of `ask`. Draws named `bmd` give `bmd` for the median, `bmd_lower`, `bmd_upper` and the
      other columns of `summarize`. A label, such as a dose, joins the name: `ratio_10_lower`.
    - `error`: why the fit or a question failed. A warning counts these. A failed question costs
      neither the trend nor the other answers of a dict.

    Args:
        by: The column that names the endpoints, or several. There can be a million endpoints.
        ask: A function of a fit, or a dict of them by name. It returns the answer of a question, a
            number or text, or a dict of those.
        seed: Fixes the result. An endpoint's own seed depends on this and on its name alone.
        n_jobs: The number of joblib's workers. None or -1 uses all cores.
        progress: Show a bar. By default, only in a terminal or a notebook.
        options: Those of `monoreg.fit`.
    """
    names = [by] if isinstance(by, str) or not isinstance(by, Sequence) else list(by)
    questions = dict(ask) if isinstance(ask, Mapping) else {} if ask is None else {"": ask}
    if not all(map(callable, questions.values())):
        raise InputError(
            "ask= takes a function of a fit, such as lambda fit: fit.benchmark_dose(sd=1), or a "
            "dict of them by name."
        )
    seed = secrets.randbits(32) if seed is None else whole_number("seed", seed, 0)
    n_jobs = -1 if n_jobs in (None, -1) else whole_number("n_jobs", n_jobs, 1)
    options = _checked(options)
    frame = _used_columns(formula, data, names, options)
    grouped = frame.groupby(names, dropna=False, observed=True, sort=False)
    if not 0 < grouped.ngroups <= MOST_ENDPOINTS:
        raise InputError(
            f"The table has {grouped.ngroups:,} endpoints, and needs 1 to {MOST_ENDPOINTS:,}."
        )
    labels = pd.MultiIndex.from_frame(grouped.head(1)[names])
    numbers = grouped.ngroup().to_numpy()
    members = np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1])

    def run(chosen: Sequence[int], task: Callable[..., Record]) -> Iterator[Record]:
        def delayed(number: int) -> Any:
            label = labels[number]
            own = options | {"seed": derive_seed(seed, "endpoint", " ".join(map(str, label)), 0)}
            gaps = [name for name, part in zip(names, label, strict=True) if pd.isna(part)]
            return joblib.delayed(task)(formula, frame.iloc[members[number]], own, gaps)

        outcomes = workers.outcomes(map(delayed, chosen), n_jobs)
        with progress_bar(progress) as report, closing(outcomes):
            for done, record in enumerate(outcomes, 1):
                report(f"{done:,} of {len(chosen):,} endpoints", done / len(chosen))
                yield record

    records = list(run(range(len(labels)), partial(_record, questions=questions)))
    if bounded := _worth_estimating(records):
        estimates = run(bounded, partial(_record, questions={}, estimate=True))
        for number, record in zip(bounded, estimates, strict=True):
            if record["error"] is None:
                records[number] |= {key: record[key] for key in ("log10_bayes_factor", "is_bound")}
    table = _table(records, labels if len(names) > 1 else labels.get_level_values(0))
    table.attrs["seed"] = seed
    _warn(table)
    return table


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Components go as objects, since workers do not know those that were registered by hand."""
    known = inspect.signature(fit).parameters
    for name in options.keys() - known.keys():
        raise InputError(f"fit_each() has no option {name!r}. {suggestion(name, known)}")
    for name in _DESIGN_OPTIONS:
        if not isinstance(options.get(name), str | None):
            raise InputError(f"With many endpoints, {name}= takes the name of a column.")

    def created(kind: Any, choice: Any) -> Any:
        if isinstance(choice, Mapping):
            return {key: created(kind, each) for key, each in choice.items()}
        return choice and registry().create(kind, choice)

    kinds = options.keys() & {"likelihood", "prior"}
    return options | {kind: created(kind, options[kind]) for kind in kinds}


def _used_columns(formula: str, data: Any, by: list[str], options: Record) -> pd.DataFrame:
    """A mistake that all endpoints would share is refused here, once."""
    if isinstance(data, list | tuple):
        raise InputError("fit_each() takes one table, with a column that names the endpoints.")
    parsed = parse_formula(formula)
    if not by or not all(isinstance(name, str) for name in by) or len(set(by)) < len(by):
        raise InputError(f"by= takes the name of the endpoints' column, or several, not {by!r}.")
    for name in set(by) & set(parsed.columns):
        raise InputError(f"{name!r} is constant within an endpoint. Remove it from the formula.")
    design = (options.get(name) for name in _DESIGN_OPTIONS)
    further = getattr(options.get("likelihood"), "further_columns", ())
    keys = column_keys(
        data, list(dict.fromkeys([*by, *parsed.columns, *filter(None, design), *further]))
    )
    return as_frame(data)[list(keys.values())].set_axis(list(keys), axis=1)


def _record(
    formula: str,
    rows: pd.DataFrame,
    options: Record,
    gaps: list[str],
    questions: Mapping[str, Question],
    estimate: bool = False,
) -> Record:
    """A question that fails does not cost the others."""
    record: Record = {}
    errors = [f"{len(rows):,} rows have no {listing(map(repr, gaps))}."] if gaps else []

    def attempt(step: Callable[[], Any]) -> Any:
        try:
            return step()
        except Exception as error:
            known = isinstance(error, InputError)
            errors.append(str(error) if known else f"{type(error).__name__}: {error}")

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = (
            None
            if gaps
            else attempt(lambda: fit(formula, rows, **options, n_jobs=1, progress=False))
        )
        if result is not None:
            record = {"rows": len(result.model.data), "converged": result.diagnostics.converged}
            record["likelihood"] = registry().name_of(result.model.likelihood)
            if result.model.terms:
                record |= attempt(lambda: _trend(result, estimate)) or {}
            for name, question in questions.items():
                answered = attempt(lambda: dict(named_figures(name, question(result))))  # noqa: B023
                record |= {f"{k}_" if k in _OWN else k: v for k, v in (answered or {}).items()}
    return record | {"error": " ".join(errors) or None}


def _trend(result: Fit, estimate: bool) -> Record:
    """To `estimate` a Bayes factor in place of its bound takes several fits' time."""
    first, *others = axis_columns(result.model)
    trend = result.trend(None if others else first, pooled=True)
    record = {
        "prob_flat": trend.prob_flat,
        "log10_bayes_factor": np.log10(trend.bayes_factor),
        "is_bound": trend.is_bound,
    }
    if estimate and np.isfinite(trend.log10_bayes_factor):
        record |= {"log10_bayes_factor": trend.log10_bayes_factor, "is_bound": False}
    if either := columns_in(p for p in all_places(result.model) if p.axis.shape == "either"):
        record["prob_rising"] = result.trend(either[0], pooled=True).prob_rising
    return record


def _worth_estimating(records: list[Record]) -> list[int]:
    """The endpoints whose strong evidence is only a bound, if a bound leaves doubt. It does only
    where nearly all endpoints are flat, so these are few."""
    factors = np.array([record.get("log10_bayes_factor", np.nan) for record in records])
    is_bound = np.array([record.get("is_bound", False) for record in records]) & (factors > 0)
    rates = false_discovery_rates(factors)[0][is_bound]
    return np.flatnonzero(is_bound).tolist() if (rates > _DOUBTFUL_RATE).any() else []


def _table(records: list[Record], labels: pd.Index) -> PaperTable:
    table = pd.DataFrame(records, index=labels)
    asked = [name for name in table if name not in _OWN]
    leading = [name for name in _LEADING if name in table or name != "prob_rising"]
    table = table.reindex(columns=[*leading, *asked, *_TRAILING])
    table["fdr"], share = false_discovery_rates(table["log10_bayes_factor"].to_numpy(float))
    table[["is_bound", "converged"]] = table[["is_bound", "converged"]].eq(True)
    table = PaperTable(table.astype({"rows": "Int64"}))
    caption = f"{len(table):,} endpoints, of which an estimated {share:.0%} or fewer are flat"
    table.attrs.update(long_name=caption, share_flat=share)
    return table


def _warn(table: pd.DataFrame) -> None:
    total = f"of {len(table):,} endpoints"
    if len(errors := table["error"].dropna()):
        first = f"The first is {errors.index.tolist()[0]!r}: {errors.iloc[0]}"
        warnings.warn(
            f"{len(errors):,} {total} failed; see the column 'error'. {first}", stacklevel=3
        )
    if count := (~table["converged"] & table["rows"].notna()).sum():
        message = f"{count:,} {total} have not converged; see the column 'converged'."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
