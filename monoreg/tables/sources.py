"""The rows of a delimited file or of a workbook's sheets, as text."""

from __future__ import annotations

import csv
import io
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from monoreg.errors import InputError

Row = list[str]
MOST_BYTES = 2**31
_SEPARATORS = "\t;|,"
# In a table's few words, the other Windows code pages cannot be told from these.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251"]


class Delimited:
    """The rows of a text file."""

    def __init__(self, data: bytes, separator: str | None, encoding: str | None) -> None:
        self.data = _as_utf8(data, encoding)
        if stated := re.match(rb'"?sep=(.)"?(?=[\r\n])', self.data):
            separator, self.data = separator or stated[1].decode(), self.data[stated.end() :]
        self.separator = separator or _separator(self.data)
        self._reader = _reader(self.data, self.separator, strict=True)

    def __iter__(self) -> Iterator[Row]:
        line = self._reader.line_num
        try:
            for row in self._reader:
                line = self._reader.line_num
                yield row
        except csv.Error as error:
            raise InputError(
                f"The row that starts on line {line + 1} cannot be read ({error}). "
                'Look there for a stray or unclosed ".'
            ) from None

    def remainder(self, width: int) -> list[pa.ChunkedArray] | None:
        """The unread rows by column, ten times as fast, if each is one line of `width` cells."""
        data, done = self.data.rstrip(b"\r\n"), self._reader.line_num
        lines = data.count(b"\n") + 1 - done
        if lines < 1 or f'{self.separator} "'.encode() in data or data.count(b'"') % 2:
            return None
        names = list(map(str, range(width)))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(skip_rows=done, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except ValueError:
            return None
        return table.columns if len(table) == lines else None


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    choices = [encoding] if encoding else _ENCODINGS
    matches = charset_normalizer.from_bytes(data, cp_isolation=choices, threshold=np.inf)
    # The library scores prose, which a table is not; valid UTF-8 is all but never anything else.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None:
        raise InputError(
            f"It is not text in {encoding or 'a usual encoding'}. Save it as CSV, xlsx or Parquet, "
            "or name its encoding with encoding=."
        )
    return str(match).replace("\0", "").encode()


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


def workbook_rows(data: bytes) -> dict[str, Iterator[Row]]:
    """The rows of each visible sheet. A formula gives the value that was saved with it."""
    import openpyxl  # slow to import

    with _damage_refused(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise InputError("It unpacks to more than 2 GB. Save it as CSV or Parquet.")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        return {
            sheet.title: _sheet_rows(sheet, _merged_down(archive.read(sheet._worksheet_path)))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }


def _merged_down(xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """By first row, the column and last row of each merge. openpyxl's quick mode skips them."""
    from openpyxl.utils import range_boundaries

    merges = defaultdict(list)
    for span in re.findall(rb'mergeCell ref="([A-Z0-9:]+)"', xml):
        left, top, right, bottom = range_boundaries(span.decode())
        if left == right:
            merges[top].append((left - 1, bottom))
    return merges


def _sheet_rows(sheet: Any, merges: dict[int, list[tuple[int, int]]]) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record them wrongly
    rows = enumerate(sheet.iter_rows(min_row=1, min_col=1, values_only=True), start=1)
    carried: list[tuple[int, int, str]] = []
    while True:
        with _damage_refused():
            batch = list(islice(rows, 1_000))
        if not batch:
            return
        for number, cells in batch:
            row = list(map(_text, cells))
            carried = [each for each in carried if number <= each[1]]
            carried += [(at, last, row[at]) for at, last in merges.get(number, ()) if at < len(row)]
            yield _overlaid(row, carried)


def _overlaid(row: Row, carried: list[tuple[int, int, str]]) -> Row:
    for at, _, text in carried if any(row) else ():
        row += [""] * (at + 1 - len(row))
        row[at] = text
    return row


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
