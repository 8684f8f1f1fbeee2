"""The summary's wording: titled tables of text, with sentences below them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from monoreg.errors import listing
from monoreg.results.diagnostics import NOT_CONVERGED

from .. import numerals
from ..captions import equations, shown
from ..evidence import Finding
from ..interaction import scale_in_words
from ..numerals import number
from .content import FIGURES, Record
from .design import design_facts
from .excerpts import by_kind, excerpt

_MOST_INTERACTIONS, _LONGEST_ARRAY, _MOST_CURVES, _MOST_FINDINGS = 6, 6, 12, 4
_STRONG = 10
"""A Bayes factor."""
_DIRECTIONS = {"increasing": "non-decreasing", "decreasing": "non-increasing"}
_SHAPES = {
    "either": "monotone, in either direction",
    "valley": "may fall, then rise",
    "peak": "may rise, then fall",
}


class Section(NamedTuple):
    title: str
    header: Sequence[str] = ()
    """A table with no header is a list of labelled facts."""
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    is_warning: bool = False


def sections(summary: Record) -> list[Section]:
    interval = f"{summary['level']:.0%} interval"
    found = [
        *_warnings(summary),
        Section("Model", rows=list(_facts(summary))),
        *_curves(summary, interval),
        _trend(summary["trend"]),
        _directions(summary["directions"]),
        _turns(summary["turns"], interval),
        _interactions(summary["interactions"]),
        _coefficients(summary, interval),
        _random_effects(summary, interval),
        _parameters(summary, interval),
        _sampling(summary),
        _findings(summary),
    ]
    return [section for section in found if section.rows or section.notes]


def _warnings(summary: Record) -> Iterator[Section]:
    if not summary["converged"]:
        notes = [
            *summary["diagnostics"]["problems"],
            f"{NOT_CONVERGED} {summary['diagnostics']['remedy']}",
        ]
        yield Section("NOT CONVERGED", notes=notes, is_warning=True)
    if summary["prior_only"]:
        note = "The outcome was ignored: every figure below describes the prior."
        yield Section("PRIOR ONLY", notes=[note], is_warning=True)


def _facts(summary: Record) -> Iterator[tuple[str, str]]:
    yield "Formula", summary["formula"]
    link = f", with the {summary['link']} link" if summary["link"] in ("probit", "cloglog") else ""
    yield "Likelihood", ". ".join(filter(None, [summary["likelihood"] + link, summary["remark"]]))
    used, dropped = summary["rows"]["used"], summary["rows"]["dropped"]
    gaps = f"{dropped:,} dropped for a missing value" if dropped else "none dropped"
    yield "Rows", f"{used:,} used, {gaps}"
    yield from design_facts(summary["design"])
    if outcome := _outcome(summary["outcome"]):
        yield "Outcome", outcome
    axes = {axis["column"]: axis for term in summary["terms"] for axis in term["axes"]}
    if ranges := [
        "{} {} to {}".format(column["name"], *_values(column["range"]))
        for column in summary["columns"]
        if column["range"] != axes.get(column["name"], {}).get("range")
    ]:
        yield "Ranges", "; ".join(ranges)
    for term in summary["terms"]:
        yield "Term", f"{term['label']}, with the prior {term['prior']}"
        for axis in term["axes"]:
            span = " < ".join(axis["levels"]) or "from {} to {}".format(*_values(axis["range"]))
            clock = "a clock, " if axis["clock"] else ""
            yield "Axis", f"{axis['column']}: {clock}{span}; {_constraint(axis)}"
    for label in summary["smooths"]:
        yield "Smooth", label
    for name, count in summary["groups"].items():
        yield "Groups", f"{name}: {_count(count, 'level')}"


def _constraint(axis: Record) -> str:
    words = _DIRECTIONS.get(axis["direction"]), _SHAPES.get(axis["shape"], axis["shape"])
    return " and ".join(filter(None, words)) or "unconstrained"


def _outcome(outcome: Record) -> str:
    if "categories" in outcome:
        return " < ".join(outcome["categories"])
    if "measurements" in outcome:
        return f"summaries of {_count(outcome['measurements'], 'measurement')}"
    if "events" not in outcome:
        return ""
    words = _count(outcome["events"], "event")
    if "trials" in outcome:
        return f"{words} in {_count(outcome['trials'], 'trial')}"
    if "time_at_risk" in outcome:
        words += f" in {number(outcome['time_at_risk'])} units of time at risk"
    words += f"; the event is {outcome['event']}"
    if at_zero := outcome.get("events_at_time_zero"):
        words += f"; {at_zero:,} at time 0, kept and placed halfway to the next event time"
    return words


def _curves(summary: Record, interval: str) -> Iterator[Section]:
    for levels in by_kind(summary["curves"], _curve_title).values():
        if len(levels) > _MOST_CURVES:
            yield _spread_of_curves(levels, summary["effect"]["scale"])
        else:
            yield from (_curve(curve, summary, interval) for curve in levels)


def _curve_title(curve: Record) -> str:
    if of := curve["effect_of"]:
        step = f"{shown(of['at'])} against {shown(curve['reference'])}"
        return f"Effect of {of['column']} = {step}, along {curve['axis']}"
    return f"Curve of {curve['axis']}"


def _spread_of_curves(levels: list[Record], effect: str) -> Section:
    """One table for many levels of `by`."""
    first, by = levels[0], " and ".join(levels[0]["group"])
    medians = [[row["effect"]["median"] for row in curve["rows"]] for curve in levels]
    spreads = np.quantile(medians, [0, 0.25, 0.5, 0.75, 1], axis=0, method="nearest").T
    values = _values([row["value"] for row in first["rows"]])
    rows = [[value, *map(number, spread)] for value, spread in zip(values, spreads, strict=True)]
    header = [first["axis"], "least", "lower quartile", "median", "upper quartile", "greatest"]
    against = (
        "" if first["effect_of"] else f" against {equations({first['axis']: first['reference']})}"
    )
    note = (
        f"This is how the posterior median of the {effect}{against} varies among the levels. "
        "contrast() gives each level's, with its interval."
    )
    return Section(
        f"{_curve_title(first)}, in {len(levels):,} levels of {by}", header, rows, [note]
    )


def _curve(curve: Record, summary: Record, interval: str) -> Section:
    rows, mean, effect = curve["rows"], curve["mean"], summary["effect"]["scale"]
    header, notes = [curve["axis"]], []
    columns: list[Sequence[str]] = [_values([row["value"] for row in rows])]
    if mean:
        per, scale = 1, curve["mean_scale"]
        if summary["link"] == "identity":
            mean = scale
        elif min(medians := [row["mean"]["median"] for row in rows]) >= 0:
            per = _per(max(medians))
        if mean != scale:
            notes.append(f"The {mean} is{scale.removeprefix(mean)}.")
        mean += f" by time {curve['horizon']:g}" if curve["horizon"] else ""
        header += [f"{mean} per {per:,}" if per > 1 else mean, interval]
        columns += zip(*(_estimate(row["mean"], per) for row in rows), strict=True)
        if curve["adjusted"]:
            units = "people" if curve["horizon"] else "rows"
            notes.append(f"The {curve['mean']} is averaged over the study's {units}.")
    if groups := " and ".join(summary["groups"]):
        averaged = (
            f"The {curve['mean']} is averaged over the law of {groups} effects. " if mean else ""
        )
        notes.append(f"{averaged}The {effect} is within a typical group.")
    if curve["joint_with"]:
        others = listing(curve["joint_with"], most=10)
        notes.append(f"The {effect} can vary with {others}, and is averaged on the link scale.")
    header += [effect, interval]
    effects = [
        (number(row["effect"]["median"]), "reference")
        if row["value"] == curve["reference"] and not curve["effect_of"]
        else _estimate(row["effect"])
        for row in rows
    ]
    columns += zip(*effects, strict=True)
    title = f"{_subject(_curve_title(curve), curve['group'])} (posterior medians)"
    return Section(title, header, list(zip(*columns, strict=True)), notes)


def _trend(trends: list[Record]) -> Section:
    def name(trend: Record) -> str:
        return " times ".join(filter(None, [trend["axis"] or "all together", trend["times"]]))

    kept, cut = excerpt(trends, name, itemgetter("prob_flat"))
    rows = [[_subject(name(trend), trend["group"]), *_evidence(trend, "flat")] for trend in kept]
    header = ["", "Pr(flat)", "prior Pr(flat)", "Bayes factor for a trend", "Monte Carlo error"]
    notes = [
        f"For {subject}, these are the strongest of {len(levels):,} levels, of which "
        f"{sum(each['bayes_factor'] > _STRONG for each in levels):,} have a Bayes factor above "
        f"{_STRONG}. trend() gives all."
        for subject, levels in cut.items()
    ]
    return Section("Evidence for a trend", header, rows, [*_bounds(kept, "flat"), *notes])


def _directions(terms: list[Record]) -> Section:
    kept, cut = excerpt(
        terms,
        lambda term: _stem(term["term"]),
        lambda term: -max(term["prob_rising"], term["prob_falling"]),
    )
    rows = [[t["term"], f"{t['prob_rising']:.3f}", f"{t['prob_falling']:.3f}"] for t in kept]
    notes = [
        f"For {label}, these are the clearest of {len(levels):,} levels. trend() gives all."
        for label, levels in cut.items()
    ]
    return Section("Direction", ["", "Pr(rising)", "Pr(falling)"], rows, notes)


def _turns(turns: list[Record], interval: str) -> Section:
    def point(limits: Record) -> Sequence[str]:
        if isinstance(limits["median"], str):
            return limits["median"], f"{limits['lower']} to {limits['upper']}"
        return ("none", "") if math.isnan(limits["median"]) else _estimate(limits)

    kept, cut = excerpt(turns, itemgetter("axis"), itemgetter("prob_monotone"))
    rows = [
        [
            _subject(turn["axis"], turn["group"]),
            *point(turn["point"]),
            *_evidence(turn, "monotone")[:3],
        ]
        for turn in kept
    ]
    notes = _bounds(kept, "monotone") + [
        f"For {axis}, these are the likeliest to turn of {len(levels):,} levels. turn() and "
        "turning_point() give all."
        for axis, levels in cut.items()
    ]
    if turns:
        notes.append(
            "A curve that goes one way has its turning point at an end. The Bayes factor is "
            "against such curves."
        )
    header = ["", "median", interval, "Pr(no turn)", "prior", "Bayes factor for a turn"]
    return Section("Turning point", header, rows, notes)


def _interactions(pairs: list[Record]) -> Section:
    likeliest = sorted(pairs, key=lambda pair: pair["prob_additive"])[:_MOST_INTERACTIONS]
    rows = [
        [_subject(pair["pair"], pair["group"]), *_evidence(pair, "additive"), pair["direction"]]
        for pair in likeliest
    ]
    notes = _bounds(likeliest, "additive")
    if likeliest:
        notes.append(scale_in_words(likeliest[0]["scale"]))
    if len(likeliest) < len(pairs):
        notes.append(f"These are the likeliest of {len(pairs)} pairs. interaction() gives all.")
    header = ["", "Pr(additive)", "prior", "Bayes factor for an interaction", "Monte Carlo error"]
    header.append("joint effect")
    return Section("Evidence for an interaction, on the link scale", header, rows, notes)


def _evidence(record: Record, null: str) -> list[str]:
    return Finding(**{name: record[key.format(null)] for name, key in FIGURES.items()}).words()


def _bounds(records: list[Record], null: str) -> list[str]:
    sides = {record["bound"] for record in records}
    cases = [words for side, words in (("<", "no"), (">", "every")) if side in sides]
    return [f"Where {' or '.join(cases)} draw is {null}, < and > mark bounds."] if cases else []


def _coefficients(summary: Record, interval: str) -> Section:
    has_ratios = summary["effect"]["is_ratio"] and summary["coefficients"]
    header = ["", "median", "SD", interval]
    header += [summary["effect"]["name"], interval] if has_ratios else []

    def row(estimate: Record, ratio: bool = False) -> list[str]:
        median, limits = _estimate(estimate)
        at = f" at {equations(estimate['at'])}" if estimate.get("at") else ""
        cells = [estimate["name"] + at, median, number(estimate["sd"]), limits]
        if ratio:
            with np.errstate(over="ignore"):
                cells += _estimate({k: np.exp(estimate[k]) for k in ("median", "lower", "upper")})
        return cells + [""] * (len(header) - len(cells))

    kept, cut = excerpt(summary["coefficients"], lambda estimate: _stem(estimate["name"]))
    rows = [
        *map(row, filter(None, [summary["intercept"]])),
        *(row(estimate, has_ratios) for estimate in kept),
    ]
    notes = [
        f"These are the first of {len(own):,} coefficients of {stem}. posterior['beta'] has all."
        for stem, own in cut.items()
    ]
    if summary["coefficients"] and summary["intercept"]:
        notes.append("The intercept is for covariates of 0, at the low-risk end of any axis.")
    if summary["smooths"] and summary["intercept"]:
        notes.append("The intercept and coefficients take each smooth at its mean.")
    if any(estimate["at"] for estimate in summary["coefficients"]):
        notes.append(
            "Where curves differ, a coefficient holds only at the values named. "
            "contrast() averages over the study's values."
        )
    return Section("Coefficients, on the link scale", header, rows, notes)


def _parameters(summary: Record, interval: str) -> Section:
    sizes = Counter(_stem(each["name"]) for each in summary["parameters"])
    shown = (each for each in summary["parameters"] if sizes[_stem(each["name"])] <= _LONGEST_ARRAY)
    rows = [[each["name"], *_estimate(each)] for each in shown]
    notes = [
        f"The {size} values of {name} are in posterior[{name!r}]."
        for name, size in sizes.items()
        if size > _LONGEST_ARRAY
    ]
    title = "The likelihood's parameters, on their own scale"
    return Section(title, ["", "median", interval] if rows else [], rows, notes)


def _random_effects(summary: Record, interval: str) -> Section:
    rows = [
        [f"{kind} of {estimate['name']}", *_estimate(estimate)]
        for kind, key in (("SD", "sds"), ("Correlation", "correlations"))
        for estimate in summary[key]
    ]
    return Section("Random effects, on the link scale", ["", "median", interval], rows)


def _sampling(summary: Record) -> Section:
    run, diagnostics = summary["sampling"], summary["diagnostics"]
    chains = f"{_count(run['chains'], 'chain')} of {_count(run['draws'], 'draw')}"
    verdict = "yes" if summary["converged"] else "no"
    if not math.isnan(diagnostics["rhat"] + diagnostics["ess"]):
        verdict += f" (largest R-hat {diagnostics['rhat']:.3f}, "
        verdict += f"least effective sample size {int(diagnostics['ess']):,})"
    rows = [("Run", f"{chains}, seed {run['seed']}"), ("Converged", verdict)]
    return Section("Sampling", rows=rows)


def _findings(summary: Record) -> Section:
    kept, cut = excerpt(
        summary["findings"], itemgetter("kind"), most=_MOST_FINDINGS + 1, keep=_MOST_FINDINGS
    )
    messages = [
        NOT_CONVERGED if each["kind"] == "convergence" else each["message"] for each in kept
    ]
    messages += [
        f"check() has {len(own) - _MOST_FINDINGS:,} more findings of the kind {kind!r}."
        for kind, own in cut.items()
    ]
    if messages:
        return Section("Checks", notes=messages, is_warning=True)
    return Section("Checks", notes=[] if summary["prior_only"] else ["No problem was found."])


def _stem(name: str) -> str:
    """Without its levels or indices, as in `C(g):z` for `C(g)[T.b]:z`."""
    return re.sub(r"\[.*?\](?=:|$)", "", name, flags=re.DOTALL)


def _subject(name: str, group: dict[str, str]) -> str:
    return ", ".join([name, *(f"{by} = {level}" for by, level in group.items())])


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _per(largest: float) -> int:
    """The denominator that makes small risks and rates readable."""
    return 1 if largest >= 0.1 else 1000 if largest >= 0.001 else 100_000


def _estimate(figures: Record, per: int = 1) -> tuple[str, str]:
    return numerals.estimate(*(per * figures[key] for key in ("median", "lower", "upper")))


def _values(values: Sequence[float | str]) -> list[str]:
    """An axis's values, as briefly as keeps them exact or at least distinct."""
    if isinstance(values[0], str):
        return list(map(str, values))
    for digits in range(4, 18):
        texts = [f"{float(f'{v:.{max(digits, len(str(int(v))) + 1)}g}'):.15g}" for v in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts
