"""The summary for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len

from monoreg.printable import printable

from .sections import Section

_WIDTH = 100


def as_text(sections: list[Section]) -> str:
    return "\n\n".join("\n".join(_lines(section)) for section in sections)


def _lines(section: Section) -> Iterator[str]:
    yield printable(section.title)
    table = [[printable(cell) for cell in row] for row in (section.header, *section.rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lead = f"  {row[0]}{gaps[0]}  "
        if section.header:
            figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
            yield (lead + "  ".join(figures)).rstrip()
        else:
            yield _wrapped(row[1], lead, " " * cell_len(lead))
    for note in section.notes:
        yield _wrapped(printable(note), "  ", "    ")


def _wrapped(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
