"""The questions that `fit` and `show` can put to a posterior."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from monoreg.errors import InputError, suggestion

from .options import Options, chosen, flag_of, scenario, scenario_options, together
from .outputs import check_table_file
from .rows import label_columns

if TYPE_CHECKING:
    import pandas as pd

    from monoreg.analysis.summary import Section
    from monoreg.api.fit import Fit

_VALUES = "COLUMN[=A,B,...]"
question_options = together(
    click.option(
        "--trend",
        multiple=True,
        metavar=_VALUES,
        help="The evidence for a trend, from each value to the next.",
    ),
    click.option("--p-value", is_flag=True, default=None, help="Add a p-value to each trend."),
    click.option(
        "--interaction",
        is_flag=True,
        default=None,
        help="The evidence that a term's axes, or its axis and by=, interact.",
    ),
    click.option(
        "--contrast",
        multiple=True,
        metavar=_VALUES,
        help="Rate, odds or hazard ratios at these values.",
    ),
    click.option(
        "--table",
        multiple=True,
        metavar=_VALUES,
        help="Subjects, events, time at risk and ratios, in bands that begin at these values.",
    ),
    click.option(
        "--fitted-table",
        multiple=True,
        metavar=_VALUES,
        help="Observed against fitted values in each dose group or band.",
    ),
    click.option("--table-out", metavar="FILE", help="Write that table as CSV, HTML or LaTeX."),
    click.option(
        "--standardize",
        multiple=True,
        metavar="COLUMN=A,B,...",
        help="The mean risk or rate if every row had each value. Repeat to cross columns.",
    ),
    click.option(
        "--attributable",
        multiple=True,
        metavar="COLUMN",
        help="The share of events that would not occur at the reference.",
    ),
    click.option(
        "--case-control", is_flag=True, default=None, help="Take that share over the cases."
    ),
    click.option(
        "--risk-curve",
        metavar="TIME,TIME,...",
        help="Surv: the risk within each of these times, at any values of --standardize.",
    ),
    click.option(
        "--benchmark-dose",
        multiple=True,
        metavar="COLUMN",
        help="The dose that gives the benchmark.",
    ),
    click.option("--extra-risk", type=float, metavar="P", help="The benchmark.  [default: 0.1]"),
    click.option("--added-risk", type=float, metavar="P", help="The benchmark, as added risk."),
    click.option(
        "--relative-rise",
        type=float,
        metavar="R",
        help="The benchmark, as a relative change in a rate or mean.",
    ),
    click.option("--sd", type=float, metavar="K", help="The benchmark, in the control's SDs."),
    click.option("--risk", type=float, metavar="P", help="The benchmark, as the risk itself."),
    click.option(
        "--effective-dose",
        multiple=True,
        metavar="COLUMN",
        help="The dose that gives a fraction of the change over the tested range.",
    ),
    click.option("--fraction", type=float, metavar="F", help="That fraction.  [default: 0.5]"),
    click.option(
        "--threshold",
        multiple=True,
        metavar="COLUMN",
        help="Where a tenth of the whole rise or fall is reached.",
    ),
    click.option(
        "--ratio", type=float, metavar="R", help="The threshold is where the ratio reaches this."
    ),
    click.option(
        "--difference", type=float, metavar="D", help="Likewise for a difference in means."
    ),
    click.option(
        "--reference",
        multiple=True,
        metavar="[COLUMN=]VALUE",
        help="What the questions, the summary, the plot and the report compare with.",
    ),
    click.option("--given", multiple=True, metavar="COLUMN=VALUE", help="Fix another column."),
    click.option(
        "--along", multiple=True, metavar="COLUMN=A,B,...", help="A contrast at each of these."
    ),
    click.option("--population", metavar="FILE", help="Average over these rows, not the study's."),
    scenario_options,
)

_AVERAGING = ("population", "at_time", "extrapolate", "level")
_COMPARING = ("reference", "given", *_AVERAGING)
_BENCHMARKS = ("extra_risk", "added_risk", "relative_rise", "sd", "risk")
_DOSES = ("benchmark_dose", "effective_dose", "threshold")
_OF_A_COLUMN = ("attributable", *_DOSES)
_SETTING_COLUMNS = ("standardize", "given", "along")
_RISK = ("horizon", "start", "competing")
TABLES = ("table", "fitted_table")
_TAKES = {
    "trend": ("p_value",),
    "table": ("reference", "given", "at_time", "level"),
    "fitted_table": ("level",),
    "contrast": ("along", *_COMPARING),
    "standardize": (*_AVERAGING, *_RISK),
    "attributable": ("reference", "case_control", *_AVERAGING, *_RISK),
    "risk_curve": ("population", "extrapolate", "level", "start", "competing"),
    "benchmark_dose": (*_BENCHMARKS, *_COMPARING, *_RISK),
    "effective_dose": ("fraction", *_COMPARING, *_RISK),
    "threshold": ("ratio", "difference", *_COMPARING),
}


class Answer(NamedTuple):
    question: str
    title: str
    table: pd.DataFrame
    shown: pd.DataFrame
    """The table for a terminal."""
    about: Mapping[str, Any] = {}
    """Its scale and reference."""
    subject: str = ""
    draws: Any = None

    @property
    def section(self) -> Section:
        from monoreg.analysis.summary.answers import table_section

        return table_section(self.title, self.shown)


def check_questions(options: Options, columns: Collection[str]) -> None:
    """Refuse, before a long fit, an unknown column or a setting that no question would use."""
    for name in chosen(options, *(name for names in _TAKES.values() for name in names)):
        _check_setting(name, options)
    if options["table_out"] is not None:
        check_table_file("--table-out", options["table_out"])
        if sum(len(options[name]) for name in TABLES) != 1:
            raise InputError("--table-out takes one --table or --fitted-table.")
    for name, path in chosen(options, "population", "competing").items():
        if not os.path.exists(os.path.expanduser(path)):
            raise InputError(f"{flag_of(name)} names {path}, but there is no such file.")
    _horizons(options)
    for name in ("given", "along", *_TAKES):
        if name != "risk_curve":
            _check_columns(name, [_split(text, columns) for text in options[name]])


def _check_setting(name: str, options: Options) -> None:
    is_drawn = name in ("level", "horizon", "start") and options["plot"] is not None
    is_drawn |= name == "competing" and options["plot_kind"] == "risk"
    takers = [question for question, names in _TAKES.items() if name in names]
    if options["risk_curve"] is not None and "standardize" in takers:
        takers.remove("standardize")  # which then only gives the curves' values
    if not (name == "reference" or is_drawn or chosen(options, *takers)):
        if options["risk_curve"] is not None and name in ("horizon", "at_time"):
            raise InputError(f"--risk-curve gives the times, so leave out {flag_of(name)}.")
        raise InputError(f"{flag_of(name)} goes with {' or '.join(map(flag_of, takers))}.")


def _check_columns(name: str, asked: list[tuple[str, str]]) -> None:
    """Of one option, each use's column and the text of its values."""
    flag, columns = flag_of(name), [column for column, _ in asked]
    for column, values in asked:
        if name in _SETTING_COLUMNS and not values:
            raise InputError(f"{flag} needs a value, as in {flag} {column}=1.")
        if name in _SETTING_COLUMNS and columns.count(column) > 1:
            raise InputError(f"{flag} names {column!r} twice. Give each column once.")
        if name in _OF_A_COLUMN and values:
            raise InputError(f"{flag} takes only a column, as in {flag} {column}.")


def _horizons(options: Options) -> list[float]:
    if (text := options["risk_curve"]) is None:
        return []
    try:
        return [float(each) for each in text.split(",")]
    except ValueError:
        raise InputError(f"--risk-curve takes times, as in 1,2,5, not {text!r}.") from None


def _split(text: str, columns: Collection[str]) -> tuple[str, str]:
    """A column, whose name may hold "=" itself, and what follows it."""
    text = text.replace("`", "", 2) if text.startswith("`") else text
    for column in sorted(columns, key=len, reverse=True):
        rest = text.removeprefix(column).lstrip()
        if text.startswith(column) and rest[:1] in ("", "="):
            return column, rest[1:].strip()
    name = text.partition("=")[0]
    raise InputError(f"The formula has no column {name!r}. {suggestion(name, columns)}")


class _Asker:
    def __init__(self, fit: Fit, options: Options) -> None:
        from monoreg.tables import read_table

        self.fit, self.options, self.columns = fit, options, fit.model.encoder.formula.subjects
        self.settings = dict(options) | scenario(options)
        given = (_split(text, self.columns) for text in options["given"])
        self.settings["given"] = {name: self.value(name, value) for name, value in given} or None
        self.settings["along"] = dict(self.asked("along")) or None
        if options["population"] is not None:
            needed = fit.model.predictors(offsets=False, groupings=False)
            self.settings["population"] = read_table(
                options["population"],
                columns=needed,
                text=label_columns(fit.model.data),
                row_numbers=True,
            )

    def value(self, column: str, text: str) -> Any:
        """A number for a numeric column, or else a label."""
        data = self.fit.model.data
        if column in data and data[column].dtype.kind not in "biuf":
            return text.strip()
        try:
            return float({"true": "1", "false": "0"}.get(text.strip().lower(), text))
        except ValueError:
            raise InputError(f"{column!r} holds numbers, so it cannot be {text!r}.") from None

    def asked(self, question: str) -> Iterator[tuple[str, list[Any]]]:
        for text in self.options[question]:
            column, listed = _split(text, self.columns)
            yield (
                column,
                [self.value(column, value) for value in next(csv.reader(listed.splitlines()), [])],
            )

    def references(self) -> dict[str, Any]:
        """By column. A bare value is for the columns that are asked about, or the only curve."""
        from monoreg.analysis.spans import curve_columns

        named, bare = {}, []
        for text in self.options["reference"]:
            if any(re.match(rf"`?{re.escape(name)}`?\s*=", text) for name in self.columns):
                column, value = _split(text, self.columns)
                if column in named:
                    raise InputError(f"--reference names {column!r} twice. Give each column once.")
                named[column] = self.value(column, value)
            else:
                bare.append(text)
        comparing = [question for question, names in _TAKES.items() if "reference" in names]
        asked = [column for question in comparing for column, _ in self.asked(question)]
        others = [name for name in asked or curve_columns(self.fit.model) if name not in named]
        if len(bare) > 1 or (bare and not (others if asked else len(others) == 1)):
            example = [*others, *self.columns][0]
            raise InputError(f"Name the reference's column, as in --reference {example}={bare[0]}.")
        return named | {column: self.value(column, text) for text in bare for column in others}

    def settings_of(self, question: str, subject: str) -> dict[str, Any]:
        reference = self.references().get(subject)
        return chosen(self.settings | {"reference": reference}, *_TAKES[question])

    def tabulated(self, question: str, column: str, breaks: list[Any]) -> Answer:
        ask = getattr(self.fit, question)
        table = ask(column, breaks or None, **self.settings_of(question, column))
        about = {name: table.attrs.get(name) for name in ("scale", "reference")}
        title = table.attrs["long_name"]
        return Answer(
            question, title[0].upper() + title[1:], table, table.formatted(), about, column
        )

    def summarized(self, question: str, subject: str, *arguments: Any) -> Answer:
        from monoreg.analysis.intervals import as_printed, summarize

        settings = self.settings_of(question, subject)
        level = settings.pop("level", None)
        draws = getattr(self.fit, question)(*arguments, **settings)
        table = summarize(draws, level)
        caption, level = table.attrs["long_name"], table.attrs["level"]
        if question in ("standardize", "risk_curve"):
            caption = f"standardised {caption}"
        interval = "" if question == "benchmark_dose" else f" ({100 * level:g}% interval)"
        title = f"{caption[0].upper()}{caption[1:]}{interval}"
        about = {name: table.attrs.get(name) for name in ("scale", "reference", "level")}
        return Answer(question, title, table, as_printed(table).map(_text), about, subject, draws)


def _text(cell: Any) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def chosen_references(fit: Fit, options: Options) -> dict[str, Any]:
    """Those of the curves in the summary and the pictures, which keep to the fitted range."""
    from monoreg.analysis.references import given_references
    from monoreg.analysis.spans import curve_columns

    if not options["reference"] or options["extrapolate"] == "flat":
        return {}
    shown = {*curve_columns(fit.model), *options["plot_axis"]}
    references = given_references(fit.model, _Asker(fit, options).references(), [])
    return {column: value for column, value in references.items() if column in shown}


def answers(fit: Fit, options: Options) -> Iterator[Answer]:
    asker = _Asker(fit, options)
    for column, breaks in asker.asked("trend"):
        trend = fit.trend(column, breaks=breaks or None)
        p_value = bool(options["p_value"])
        table, shown = trend.table(p_value=p_value), trend.text_table(p_value=p_value)
        yield Answer("trend", f"Trend in {column}", table, shown, subject=column)
    if options["interaction"]:
        found = fit.interaction()
        yield Answer("interaction", "Interaction", found.table(), found.text_table())
    for question in TABLES:
        for column, breaks in asker.asked(question):
            yield asker.tabulated(question, column, breaks)
    for column, values in asker.asked("contrast"):
        yield asker.summarized("contrast", column, column, values or None)
    crossed = dict(asker.asked("standardize"))
    if horizons := _horizons(options):
        yield asker.summarized("risk_curve", " x ".join(crossed), crossed, horizons)
    elif crossed:
        yield asker.summarized("standardize", " x ".join(crossed), crossed)
    for question in _OF_A_COLUMN:
        for column, _ in asker.asked(question):
            yield asker.summarized(question, column, column)
