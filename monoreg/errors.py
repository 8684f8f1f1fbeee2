"""The errors and warnings that monoreg raises on purpose, and helpers to word them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The data, formula or settings cannot be used. The message gives the cause and a remedy."""


class PluginError(InputError):
    """A plugin is broken, clashes with another, or does not follow the protocols."""


class ConvergenceWarning(UserWarning):
    """The chains of a fit have not converged, so its answers cannot be relied on."""


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, comma-separated, and a count of the rest."""
    items = list(items)
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(map(repr, by_folded.values()), most=20)}."
