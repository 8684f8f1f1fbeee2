"""Reads a table from a file."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from monoreg.errors import InputError, listing, suggestion
from monoreg.formula.rows import column_keys
from monoreg.settings import is_count

from .binary import typed_table
from .cells import PADDING, STORED, Cells
from .layout import Sheet
from .sources import MOST_BYTES, UNSAVED, delimited_rows, workbook_rows


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Collection[str] = (),
    text: Collection[str] = (),
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a text, xlsx, Parquet, Stata, SPSS or SAS file. If it is ambiguous, raise `InputError`.

    Args:
        path: The file. Its content, not its name, decides the format.
        columns: The columns that matter. They pick the header and the sheet, and match in any
            letter case. Other columns whose numbers are ambiguous then stay text.
        text: Columns of codes, which stay text, so that 250.1 and 250.10 stay apart.
        sheet: The sheet of a workbook that has several.
        header: The number of the row with the column names, counted from 1.
        separator: The character between cells.
        decimal: "." or ",", for numbers such as 1,234 where nothing else in the file shows it.
        encoding: Such as "cp1251", for a file in neither Unicode nor Windows-1252.
        row_numbers: Index the rows as a spreadsheet numbers them, not from 0.
    """
    columns, text = ([names] if isinstance(names, str) else names for names in (columns, text))
    table, _ = read_with_copy(path, columns, text, sheet, header, separator, decimal, encoding)
    return table if row_numbers else table.reset_index(drop=True)


def read_with_copy(
    path: str | os.PathLike[str],
    columns: Collection[str],
    text: Collection[str],
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`read_table`'s table with its rows numbered, and the same cells as they stand in the file."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal= must be '.' or ',', not {decimal!r}.")
    if separator is not None and not (len(separator) == 1 and separator not in '"\r\n'):
        raise InputError(f"separator= must be one character, such as ';', not {separator!r}.")
    if header is not None and not is_count(header):
        raise InputError(f"header= must be a row's number, counted from 1, not {header!r}.")
    try:
        data = _content(path)
        if (copy := typed_table(data, encoding)) is not None:
            copy.index = pd.RangeIndex(1, len(copy) + 1)
            return copy.set_axis(_respelt(copy, columns), axis=1), copy
        if data.startswith(b"PK\3\4"):
            found, separator = _chosen_sheet(data, sheet, columns), ","
        else:
            rows, separator = delimited_rows(data, separator, encoding)
            found = Sheet(rows)
        place = found.row_with(columns) if header is None else header - 1
        copy = found.table(found.header() if place is None else place, separator, columns)
        table = copy.set_axis(_respelt(copy, [*columns, *text]), axis=1)
        column_keys(table, [name for name in columns if not name.isascii()])
        table = _parsed(table, columns, text, decimal, separator)
    except InputError as error:
        raise InputError(f"Cannot read {os.fspath(path)}. {error}") from None
    return table, copy.apply(lambda column: column.str.removesuffix(STORED))


def _content(path: str | os.PathLike[str]) -> bytes:
    file = Path(os.path.expanduser(path))
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError("It is larger than 2 GB. Keep only the columns that you need.")
        data = file.read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"{str(getattr(error, 'strerror', error)).rstrip('.')}.") from None
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("It is an old .xls or a locked workbook. Save it as plain xlsx or CSV.")
    if data.startswith(b"\x1f\x8b"):
        raise InputError("It is compressed. Unpack it first.")
    return data


def _chosen_sheet(data: bytes, name: str | None, columns: Collection[str]) -> Sheet:
    sources = workbook_rows(data)
    if name is not None:
        if name not in sources:
            raise InputError(f"It has no sheet {name!r}. {suggestion(name, sources)}")
        return Sheet(sources[name])
    sheets = {title: Sheet(rows) for title, rows in sources.items()}
    filled = [title for title, sheet in sheets.items() if not sheet.is_empty]
    titles = [title for title in filled if sheets[title].row_with(columns) is not None] or filled
    if len(titles) > 1:
        raise InputError(f"It has the sheets {listing(map(repr, titles))}. Choose one with sheet=.")
    return sheets[titles[0]] if titles else Sheet(iter(()))


def _respelt(table: pd.DataFrame, wanted: Collection[str]) -> list[Any]:
    """The names, in the letter case of the wanted ones where that is the only difference."""
    names, counts = table.columns, Counter(str(name).casefold() for name in table)
    spellings = {
        name.casefold(): name
        for name in wanted
        if name not in names and counts[name.casefold()] == 1
    }
    return [name if name in wanted else spellings.get(str(name).casefold(), name) for name in names]


def _parsed(
    table: pd.DataFrame,
    wanted: Collection[str],
    text: Collection[str],
    decimal: str | None,
    separator: str,
) -> pd.DataFrame:
    columns = [Cells(str(name), typed.str.strip(PADDING)) for name, typed in table.items()]
    parsed = {}
    for at, cells in enumerate(columns):
        try:
            if (unsaved := cells.text == UNSAVED).any():
                raise InputError(
                    f"{cells.name!r} has a formula with no saved value in row {unsaved.idxmax()}. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
            coded = cells.name in text
            parsed[at] = cells.labels() if coded else cells.parsed(decimal, columns, separator)
        except InputError:
            if cells.name in wanted or not wanted:
                raise
            parsed[at] = cells.labels()
    return pd.DataFrame(parsed, copy=False).set_axis(table.columns, axis=1)
