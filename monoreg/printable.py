"""Users' text, made safe for a terminal."""

from __future__ import annotations

import re

# Control characters, and those that break a line or reverse its direction.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text, with anything that a terminal would obey written as an escape."""
    if text.isprintable():  # far quicker than the search
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
