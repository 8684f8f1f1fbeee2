"""The summary and the pictures as HTML: a page that stands alone, or a notebook's output."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from monoreg import __version__
from monoreg.analysis.arrays import slices
from monoreg.analysis.bands import has_groups
from monoreg.analysis.columns import axis_columns
from monoreg.analysis.references import given_references
from monoreg.analysis.spans import curve_columns, is_adjusted
from monoreg.analysis.summary import Section, summary_sections
from monoreg.analysis.summary.answers import answer_section
from monoreg.analysis.tabulation import fitted_table
from monoreg.errors import InputError
from monoreg.model import Model
from monoreg.printable import printable
from monoreg.results.files import FilePath, replacing, writable
from monoreg.results.result import Result

from . import KINDS, canvas
from .benchmarks import is_dose
from .rises import is_affordable

_PANELS_PER_PICTURE = 12
_Picture = tuple[str, str, list[canvas.Panel]]
"""A title, a caption and panels."""

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("monoreg.plots"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["printable"] = printable


class Image(NamedTuple):
    title: str
    caption: str
    png: str
    """In base 64."""
    width: int


def check_destination(path: FilePath) -> None:
    """Refuse a path that `report` would refuse, which is worth knowing before a long fit."""
    target = writable(path)
    is_page = target.suffix.lower() in (".html", ".htm")
    if os.path.exists(target) and target.stat().st_size and not is_page:
        raise InputError(
            f"Cannot write {path}: it exists and is not an HTML file, so it is left as it is. "
            "Choose a name that ends in .html."
        )


def report(result: Result, path: FilePath, reference: Any = None, answers: Any = ()) -> None:
    """Write one HTML file, which runs no script and loads nothing. See `Fit.report`."""
    check_destination(path)
    model = result.model
    references = given_references(model, reference, curve_columns(model))
    answers = list(answers) if isinstance(answers, list | tuple) else [answers]
    asked = list(map(answer_section, answers))
    write_report(result, path, references, asked, list(filter(is_dose, answers)))


def write_report(
    result: Result,
    path: FilePath,
    references: Mapping[str, Any],
    asked: Sequence[Section],
    doses: Sequence[Any],
) -> None:
    """Warnings come first. The answers follow the model's description, and then the curves."""
    summary = summary_sections(result, references)
    warnings = [section for section in summary if section.is_warning]
    facts, *others = (section for section in summary if not section.is_warning)
    curves, diagnostics = _curves(result, references, doses), _diagnostics(result)
    page = _templates.get_template("report.html").render(
        formula=result.model.formula,
        parts=[
            ([*warnings, facts, *asked], list(_images(result, curves))),
            ([*_fitted_tables(result), *others], list(_images(result, diagnostics))),
        ],
        version=__version__,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def notebook_html(result: Result) -> str:
    return _templates.get_template("summary.html").render(sections=summary_sections(result))


def _fitted_tables(result: Result) -> Iterator[Section]:
    model = result.model
    if result.problem.prior_only or model.response.is_conditional:
        return
    for column in axis_columns(model):
        if has_groups(model, column) and _has_few_curves(model, column):
            yield answer_section(fitted_table(result, column))


def _has_few_curves(model: Model, column: str) -> bool:
    return len(canvas.groups(model, [column])) <= canvas.MOST_NAMED


def _images(result: Result, pictures: Iterable[_Picture]) -> Iterator[Image]:
    for title, caption, panels in pictures:
        if len(panels) > canvas.MOST_PANELS:
            caption += f" These are the first {canvas.MOST_PANELS} of {len(panels):,} panels."
        for part in slices(min(len(panels), canvas.MOST_PANELS), _PANELS_PER_PICTURE):
            figure, png = canvas.draw(result, panels[part], checks=False), io.BytesIO()
            figure.savefig(png, format="png", dpi=130, pil_kwargs={"compress_level": 3})
            encoded = base64.b64encode(png.getvalue()).decode()
            yield Image(title, caption, encoded, round(96 * figure.get_figwidth()))


def _curves(
    result: Result, references: Mapping[str, Any], doses: Sequence[Any]
) -> Iterator[_Picture]:
    model, curves = result.model, KINDS["curve"]
    is_effect = canvas.uses_effect(model, None, None)
    compared = {"reference": references} if is_effect else {}
    caption = (
        "Points are the data with 95% confidence intervals, adjusted for any other columns. "
        "Any grey marks along the foot show where the data are."
    )
    columns = curve_columns(model)
    if marked := [
        panel for each in doses for panel in curves(result, [], benchmark=each, **compared)
    ]:
        yield "Doses", caption, marked
    if plain := [name for name in columns if name not in {each.attrs["column"] for each in doses}]:
        yield "Curves", caption, curves(result, plain if doses else [], **compared)
    is_cohort = model.likelihood.effect.is_ratio and is_adjusted(model, *columns[:1])
    if columns and not is_effect and (references or is_cohort):
        caption = "Each curve against its reference."
        yield "Effects", caption, curves(result, [], reference=references)
    if any(2 <= len(term.axes) <= 4 for term in model.terms):
        caption = "Where there are no data, the surface rests on monotonicity and the prior."
        yield "Surfaces", caption, KINDS["surface"](result, [], **compared)


def _diagnostics(result: Result) -> Iterator[_Picture]:
    model = result.model
    is_legible = all(_has_few_curves(model, column) for column in axis_columns(model))
    if model.terms and is_legible and is_affordable(result):
        caption = "A line above the prior's is evidence of a change there, and below it of none."
        yield "Where the curve changes", caption, KINDS["rise"](result, [])
    if model.listed_coefficients:
        caption = "Each is per unit of its covariate, or against the reference level."
        yield "Coefficients", caption, KINDS["coefficients"](result, [])
    if model.encoder.random_effects:
        caption = "How far each group lies from a typical one."
        yield "Random effects", caption, KINDS["effects"](result, [])
    caption = "One colour per chain. Chains that have converged overlap, and do not drift."
    yield "Traces", caption, KINDS["trace"](result, [], most=6)
