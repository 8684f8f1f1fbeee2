"""A fit in one page: gathered once as data, then laid out for a terminal, JSON or HTML."""

from __future__ import annotations

import math
from typing import Any

from monoreg.results.result import Result

from .content import content
from .sections import Section, sections
from .text import as_text


def summary_dict(result: Result) -> dict[str, Any]:
    """The summary as strict JSON values, with None for a figure that is not finite."""
    return _strict(content(result))


def summary_sections(result: Result) -> list[Section]:
    """The summary as titled tables and sentences."""
    return sections(content(result))


def summary_text(result: Result) -> str:
    return as_text(summary_sections(result))


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
