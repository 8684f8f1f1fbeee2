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

import pyarrow as pa
import pyarrow.csv

from monoreg.errors import InputError

from .cells import STORED

Row = list[str]
MOST_BYTES = 2**31
UNSAVED = "#NO SAVED VALUE"
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?')


class Delimited:
    """The rows of a text file."""

    def __init__(self, data: bytes, separator: str | None, encoding: str | None) -> None:
        self.data = _decoded(data, encoding).replace("\0", "").removeprefix("\ufeff").encode()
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
        if lines < 1 or self._reader.dialect.skipinitialspace or data.count(b'"') % 2:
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


def _decoded(data: bytes, encoding: str | None) -> str:
    if encoding is None:
        from bs4 import UnicodeDammit  # slow to import

        return UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    try:
        return data.decode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"It is not text in {encoding!r} ({error}). Check encoding=.") from None


def _separator(data: bytes) -> str:
    """A tab for a file of one column, so that its commas stay decimal."""
    first, *rest = data[:10_000].strip().splitlines() or [b""]
    numbers = all(re.fullmatch(rb"-?[0-9]*(,[0-9]+)?", line) for line in rest)
    if numbers and re.fullmatch(rb"[^,;|]*", first):
        return "\t"
    counts = {each: _regularity(data[:1_000_000], each) for each in "\t;|, "}
    counts[" "] //= 2  # spaces also stand between words
    return max(counts, key=counts.__getitem__)


def _reader(data: bytes, separator: str, strict: bool) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "ignore", newline="")
    padded = separator == " " or f'{separator} "'.encode() in data
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)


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
        # XlsxWriter saves 0 for each formula, and asks Excel to calculate on opening.
        stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        return {
            sheet.title: _sheet_rows(sheet, archive.read(sheet._worksheet_path), stale)
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }


def _sheet_rows(sheet: Any, xml: bytes, stale: bool) -> Iterator[Row]:
    """openpyxl's quick mode shows neither merged cells nor which values come from formulas."""
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    merges, overlays = defaultdict(list), defaultdict[int, dict[int, str]](dict)
    for span in re.findall(rb'mergeCell ref="([A-Z0-9:]+)"', xml):
        left, top, right, bottom = range_boundaries(span.decode())
        merges[top] += [(left - 1, bottom)] * (left == right)
    formulas = _FORMULA.findall(xml)
    stale = stale and all(value in (b"", b"0") for _, _, value in formulas)
    for cell, kind, value in formulas:
        if stale or not (value or b't="str"' in kind):
            number, column = coordinate_to_tuple(cell.decode())
            overlays[number][column - 1] = UNSAVED
    sheet.reset_dimensions()  # some programs record them wrongly
    rows = enumerate(sheet.iter_rows(min_row=1, min_col=1, values_only=True), start=1)
    carried: dict[int, tuple[int, str]] = {}
    while True:
        with _damage_refused():
            batch = list(islice(rows, 1_000))
        if not batch:
            return
        for number, cells in batch:
            row = dict(enumerate(map(_text, cells))) | overlays.get(number, {})
            carried |= {at: (last, row.get(at, "")) for at, last in merges.get(number, ())}
            if any(row.values()):
                row |= {at: text for at, (last, text) in carried.items() if number <= last}
            yield [row.get(at, "") for at in range(max(row, default=-1) + 1)]


def _text(cell: object) -> str:
    text = "" if cell is None else str(cell).removesuffix(" 00:00:00")
    return text + STORED * (isinstance(cell, float) and text[-4:-3] == "." and "e" not in text)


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
