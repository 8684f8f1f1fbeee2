"""Reads a table from a file."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from monoreg.errors import InputError, listing, suggestion
from monoreg.settings import is_count

from .cells import cells_of
from .layout import Sheet
from .sources import MOST_BYTES, Delimited, workbook_rows


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Collection[str] = (),
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file. Where the file is ambiguous, raise `InputError`.

    Args:
        path: The file. Its content, not its name, decides the format.
        columns: The columns that matter. They pick the header and the sheet, and match in any
            letter case. Other columns whose numbers are ambiguous then stay text.
        sheet: The sheet of a workbook that has several.
        header: The number of the row with the column names, counted from 1.
        separator: The character between cells.
        decimal: "." or ",", for numbers such as 1,234 where nothing else in the file shows it.
        encoding: Such as "cp1252".
        row_numbers: Index the rows as a spreadsheet numbers them, not from 0.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal= must be '.' or ',', not {decimal!r}.")
    if separator is not None and not (len(separator) == 1 and separator not in '"\r\n'):
        raise InputError(f"separator= must be one character, such as ';', not {separator!r}.")
    if header is not None and not is_count(header):
        raise InputError(f"header= must be a row's number, counted from 1, not {header!r}.")
    columns = [columns] if isinstance(columns, str) else columns
    try:
        data = _content(path)
        if data.startswith(b"PAR1"):
            frame = _parquet(data)
            frame.columns = _respelt(list(frame.columns), columns)
            return frame.set_axis(range(1, len(frame) + 1)) if row_numbers else frame
        if data.startswith(b"PK\3\4"):
            found, separator = _chosen_sheet(data, sheet, columns), ","
        else:
            source = Delimited(data, separator, encoding)
            found, separator = Sheet(iter(source), source.remainder), source.separator
        place = found.row_with(columns) if header is None else header - 1
        names, text = found.table(found.header() if place is None else place)
        frame = _parsed(_respelt(names, columns), text, columns, decimal, separator)
    except InputError as error:
        raise InputError(f"Cannot read {os.fspath(path)}. {error}") from None
    return frame if row_numbers else frame.reset_index(drop=True)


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


def _parquet(data: bytes) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"It is a damaged Parquet file ({error}).") from None
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)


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


def _respelt(names: Sequence[str], wanted: Collection[str]) -> list[str]:
    """The names, in the letter case of the wanted ones where that is the only difference."""
    counts = Counter(str(name).casefold() for name in names)
    spellings = {
        name.casefold(): name
        for name in wanted
        if name not in names and counts[name.casefold()] == 1
    }
    return [name if name in wanted else spellings.get(str(name).casefold(), name) for name in names]


def _parsed(
    names: list[str],
    text: pd.DataFrame,
    wanted: Collection[str],
    decimal: str | None,
    separator: str,
) -> pd.DataFrame:
    columns = [cells_of(name, text[at]) for at, name in enumerate(names)]
    parsed = {}
    for at, cells in enumerate(columns):
        try:
            parsed[at] = cells.parsed(decimal, columns, separator)
        except InputError:
            if cells.name in wanted or not wanted:
                raise
            parsed[at] = cells.text.astype(object)
    return pd.DataFrame(parsed, copy=False).set_axis(names, axis=1)
