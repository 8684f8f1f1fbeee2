"""The rows of a delimited file or of a workbook's sheets, as text."""

from __future__ import annotations

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np

from monoreg.errors import InputError

Row = list[str]
MOST_BYTES = 2**31
_SEPARATORS = "\t;|,"
# In a table's few words, the other Windows code pages cannot be told from these.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251"]


def delimited_rows(
    data: bytes, separator: str | None, encoding: str | None
) -> tuple[Iterator[Row], str]:
    """The rows, and the separator."""
    choices = [encoding] if encoding else _ENCODINGS
    matches = charset_normalizer.from_bytes(data, cp_isolation=choices, threshold=np.inf)
    # The library scores prose, which a table is not; valid UTF-8 is all but never anything else.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise InputError(
            f"It is not text in {encoding or 'a usual encoding'}. Save it as CSV, xlsx or Parquet, "
            "or name its encoding with encoding=."
        )
    data = str(match).replace("\0", "").encode()
    if stated := re.match(rb'"?sep=(.)"?(?=[\r\n])', data):
        separator, data = separator or stated[1].decode(), data[stated.end() :]
    separator = separator or _separator(data)
    return _rows(data, separator), separator


def _separator(data: bytes) -> str:
    """A tab for a file of one column, so that its commas stay decimal."""
    first, *rest = data[:10_000].strip().splitlines() or [b""]
    numbers = all(re.fullmatch(rb"-?[0-9]*(,[0-9]+)?", line) for line in rest)
    if numbers and re.fullmatch(rb"[^,;|]*", first):
        return "\t"
    return max(_SEPARATORS, key=lambda candidate: _regularity(data, candidate))


def _reader(data: bytes, separator: str, strict: bool) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _regularity(data: bytes, separator: str) -> int:
    """How many of the first rows have the most usual number of cells, if that is over 1."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(row) for row in islice(_reader(data, separator, False), 200) if row)
    several = [count for width, count in widths.items() if width > 1]
    return max(several, default=0) if 4 * sum(several) > widths[1] else 0


def _rows(data: bytes, separator: str) -> Iterator[Row]:
    reader, line = _reader(data, separator, strict=True), 0
    try:
        for row in reader:
            line = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(
            f"The row that starts on line {line + 1} cannot be read ({error}). "
            'Look there for a stray or unclosed ".'
        ) from None


def workbook_rows(data: bytes) -> dict[str, Iterator[Row]]:
    """The rows of each visible sheet. A formula gives the value that was saved with it."""
    import openpyxl  # slow to import

    with _damage_refused(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError("It unpacks to more than 2 GB. Save it as CSV or Parquet.")
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        merges = any(b"mergeCell " in archive.read(name) for name in sheets)
        # The quick, read-only mode does not know of merged cells.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=not merges, data_only=True)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: _sheet_rows(sheet, merges) for sheet in visible}


def _sheet_rows(sheet: Any, merges: bool) -> Iterator[Row]:
    if not merges:
        sheet.reset_dimensions()  # some programs record them wrongly
    downward = [
        span for span in (sheet.merged_cells.ranges if merges else ()) if span.size["columns"] == 1
    ]
    shared = {cell: span.start_cell.value for span in downward for cell in span.cells}
    rows = enumerate(sheet.iter_rows(min_row=1, min_col=1, values_only=True), start=1)
    while True:
        with _damage_refused():
            batch = list(islice(rows, 1_000))
        if not batch:
            return
        for number, row in batch:
            yield [_text(shared.get((number, place), cell)) for place, cell in enumerate(row, 1)]


def _text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    # A true number must not look as if its point might group thousands.
    return (
        text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
    )


@contextmanager
def _damage_refused() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class for a damaged file
        raise InputError(
            f"It is damaged or is no xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None
