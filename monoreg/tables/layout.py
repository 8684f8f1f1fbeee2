"""Finds the header among a file's rows, and the columns under it."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import chain, islice

import pandas as pd

from monoreg.errors import InputError

from .body import UNIT, one_table, second_table, text_cells, too_many_cells, without_margins
from .cells import MISSING_NUMBER, PADDING, is_number, matches
from .sources import MOST_COLUMNS, SAMPLE, Row, Source

_IDENTIFIER = re.compile(r"(.*[ ._])?(id|no\.?|nr\.?|#)|row|obs|index|subject|animal|patient", re.I)


def tidy(cell: str) -> str:
    """A name as a user would type it."""
    return " ".join(unicodedata.normalize("NFC", cell).strip(PADDING).split())


class Sheet:
    """Rows, of which the first few are at hand."""

    def __init__(self, rows: Source) -> None:
        self.head, self.rest = list(islice(rows, SAMPLE)), rows
        if max(map(len, self.head), default=0) > MOST_COLUMNS:
            raise InputError(
                f"It has more than {MOST_COLUMNS:,} columns. Keep those that you need."
            )
        self.sample = [[tidy(cell) for cell in row] for row in self.head]

    @property
    def is_empty(self) -> bool:
        return not any(map(any, self.sample))

    def row_with(self, names: Collection[str]) -> int | None:
        """The first row that has all these names, in any letter case."""
        wanted = {name.casefold() for name in names}
        rows = enumerate(self.sample if wanted else ())
        return next((at for at, row in rows if wanted <= {cell.casefold() for cell in row}), None)

    def header(self) -> int:
        """The first row that has a name for each well-filled column. The first may lack one."""
        rows = {at: row for at, row in enumerate(self.sample) if any(row) and not _is_remark(row)}
        if not rows:
            raise InputError("It is empty.")
        body = list(rows.values())[len(rows) // 2 :]
        filled = Counter(place for row in body for place, cell in enumerate(row) if cell)
        numbers = Counter(
            place for row in body for place, cell in enumerate(row) if is_number(cell)
        )
        needed = {place for place, count in filled.items() if 2 * count > len(body)}
        needed -= {0} if len(needed) > 1 else set()

        def is_title(at: int) -> bool:
            """Separators in a title can make it look like a header, but names follow it."""
            below = next((each for each in rows if each > at), at)
            set_apart = below > at + 1 or any(map(is_number, rows[at]))
            cells = [cell for place, cell in enumerate(rows[below]) if place in numbers]
            is_name = [
                not (is_number(c) or c in MISSING_NUMBER or UNIT.fullmatch(c)) for c in cells
            ]
            return set_apart and 0 < len(numbers) == sum(is_name)

        above = -1
        for at, row in rows.items():
            if all(place < len(row) and row[place] for place in needed):
                if is_title(at):
                    continue
                cells = [row[place] for place in numbers if place < len(row)]
                if not any(map(is_number, cells)) or not all(
                    is_number(c) or c in MISSING_NUMBER for c in cells
                ):
                    if sum(sum(map(is_number, rows[each])) > 1 for each in rows if each < at) > 1:
                        raise second_table(at + 1)
                    return at
                break
            if sum(map(bool, row)) >= sum(map(bool, rows.get(above, []))) and not any(
                map(is_number, row)
            ):
                above = at
        if above < 0 or 2 * sum(map(bool, rows[above])) <= len(filled):
            raise InputError(
                "No row of column names was found above the numbers. Add one, or give its row "
                "number with header=, or the character between cells with separator=."
            )
        return above

    def table(self, header: int, separator: str, wanted: Collection[str]) -> pd.DataFrame:
        """The text below the header, as typed, with the rows numbered from 1."""
        if not (0 <= header < len(self.sample) and any(self.sample[header])):
            raise InputError(f"Row {header + 1} holds no column names. Check header=.")
        names = self.sample[header]
        names = [""] * self._has_row_names(header, separator, wanted) + names
        typed = text_cells(chain(self.head[header + 1 :], self.rest), len(names), header + 2)
        text = pd.DataFrame({at: typed[at].str.strip(PADDING) for at in typed})
        filled = (text != "").to_numpy(bool)
        last = max(at for at, name in enumerate(names) if name)
        kept = [at for at, name in enumerate(names) if name or filled[:, at].any()]
        text = without_margins(text.loc[filled.any(axis=1), kept])
        text = one_table(text, [names[at] for at in kept])
        if not len(text):
            raise InputError("It has column names but no rows below them.")
        for at in kept:
            # After a trailing separator in the header, a split number spills into no named column.
            if at > last and (spilt := matches(text[at], "[0-9]+")).any():
                raise too_many_cells(text.index[spilt][0])
        if separator == " " and (short := text[last] == "").any():
            raise InputError(
                f"Row {short.idxmax()} lacks a cell. Between spaces, write gaps as NA."
            )
        titles = [names[at] or f"column {at + 1}" for at in kept]
        return typed.loc[text.index, kept].set_axis(titles, axis=1)

    def _has_row_names(self, header: int, separator: str, wanted: Collection[str]) -> bool:
        """R starts each row with a name of its own, and gives these no cell in the header."""
        names, body = self.sample[header], [row for row in self.sample[header + 1 :] if any(row)]
        firsts = [row[0] for row in body]
        if (
            {len(row) for row in body} != {len(names) + 1}
            or not (names[0] and names[-1])
            or len(set(firsts)) < len(firsts)
            or any(is_number(cell) and not re.fullmatch("[1-9][0-9]*", cell) for cell in firsts)
        ):
            return False
        counted = firsts == [str(number + 1) for number in range(len(firsts))]
        if any(row[-1] for row in body):  # or else each row may just end in a separator
            return counted or separator != "," or not any(map(is_number, firsts))
        needed = names[-1].casefold() in map(str.casefold, wanted)
        if separator == " " or needed or _IDENTIFIER.fullmatch(names[0]):
            return False
        if counted != (separator == "\t"):
            raise InputError(
                "Each row has one more cell than the header: a row name at its start, or an empty "
                "cell at its end. Add a name to the header, at that start or that end."
            )
        return counted


def _is_remark(row: Row) -> bool:
    return row[0].startswith(("# ", "##", "```")) and not row[0].startswith("# of ")
