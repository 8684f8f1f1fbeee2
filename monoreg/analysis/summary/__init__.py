"""A fit in one page: gathered once as data, then laid out for a terminal, JSON or HTML."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from monoreg.results.result import Result

from .content import content
from .curves import curve_tables
from .sections import Section, sections
from .text import as_text

References = Mapping[str, Any] | None
"""By column, in place of the control group or the median."""


def summary_dict(result: Result, references: References = None) -> dict[str, Any]:
    """The summary as strict JSON values, with None for a figure that is not finite."""
    return _strict(_against(result, references))


def summary_sections(result: Result, references: References = None) -> list[Section]:
    """The summary as titled tables and sentences."""
    return sections(_against(result, references))


def summary_text(result: Result, references: References = None) -> str:
    return as_text(summary_sections(result, references))


def _against(result: Result, references: References) -> dict[str, Any]:
    return content(result) | ({"curves": curve_tables(result, references)} if references else {})


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
