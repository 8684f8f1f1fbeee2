"""The summary and the pictures as HTML: a page that stands alone, or a notebook's output."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterator
from typing import NamedTuple

import jinja2

from monoreg import __version__
from monoreg.analysis.spans import curve_columns
from monoreg.analysis.summary import summary_sections
from monoreg.errors import InputError
from monoreg.printable import printable
from monoreg.results.files import FilePath, replacing, writable
from monoreg.results.result import Result

from . import KINDS
from .canvas import Panel, draw

_PANELS_PER_PICTURE = 12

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


def report(result: Result, path: FilePath) -> None:
    """Write one HTML file, which runs no script and loads nothing."""
    check_destination(path)
    page = _templates.get_template("report.html").render(
        formula=result.model.formula,
        sections=sorted(summary_sections(result), key=lambda section: not section.is_warning),
        images=list(_images(result)),
        version=__version__,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def notebook_html(result: Result) -> str:
    return _templates.get_template("summary.html").render(sections=summary_sections(result))


def _images(result: Result) -> Iterator[Image]:
    for title, caption, panels in _pictures(result):
        for first in range(0, len(panels), _PANELS_PER_PICTURE):
            figure, png = draw(result, panels[first : first + _PANELS_PER_PICTURE]), io.BytesIO()
            figure.savefig(png, format="png", dpi=130)
            encoded = base64.b64encode(png.getvalue()).decode()
            yield Image(title, caption, encoded, round(96 * figure.get_figwidth()))


def _pictures(result: Result) -> Iterator[tuple[str, str, list[Panel]]]:
    model = result.model
    if curve_columns(model):
        caption = "Dots are the data, pooled along the axis and adjusted for any other columns."
        yield "Curves", caption, KINDS["curve"](result, [])
    if model.terms:
        if any(2 <= len(term.axes) <= 4 for term in model.terms):
            caption = "Where there are no data, the surface rests on monotonicity and the prior."
            yield "Surfaces", caption, KINDS["surface"](result, [])
        caption = (
            "A change of any size counts, so a clear one elsewhere makes a small one likelier."
        )
        yield "Where the curve changes", caption, KINDS["rise"](result, [])
    if model.listed_coefficients:
        caption = "Each is per unit of its covariate, or against the reference level."
        yield "Coefficients", caption, KINDS["coefficients"](result, [])
    if model.encoder.random_effects:
        caption = "How far each group lies from a typical one."
        yield "Random effects", caption, KINDS["effects"](result, [])
    caption = "One colour per chain. Chains that have converged overlap, and do not drift."
    yield "Traces", caption, KINDS["trace"](result, [], most=6)
