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

from .cells import STORED, TEXT

Row = list[str]
Source = Iterator[Any]
"""Rows, one by one. After the first `SAMPLE`, a frame may hold all the rest."""
MOST_BYTES, MOST_COLUMNS, SAMPLE = 2**31, 20_000, 200
UNSAVED = "#NO SAVED VALUE"
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*))?')


def delimited_rows(data: bytes, separator: str | None, encoding: str | None) -> tuple[Source, str]:
    """The rows of a text file, and the character between their cells."""
    data = _decoded(data, encoding).replace("\0", "").removeprefix("\ufeff").encode()
    if stated := re.match(rb'"?sep=(.)"?(?=[\r\n])', data):
        separator, data = separator or stated[1].decode(), data[stated.end() :]
    separator = separator or _separator(data)
    return _rows(data, _reader(data, separator, strict=True)), separator


def _rows(data: bytes, reader: Any) -> Source:
    line = 0
    try:
        for number, row in enumerate(reader, start=1):
            line = reader.line_num
            yield row
            if number == SAMPLE and (rest := _regular_rest(data, line, reader.dialect)):
                yield rest.to_pandas(types_mapper=lambda _: TEXT)
                return
    except csv.Error as error:
        raise InputError(
            f"The row that starts on line {line + 1} cannot be read ({error}). "
            'Look there for a stray or unclosed ".'
        ) from None


def _regular_rest(data: bytes, done: int, dialect: Any) -> pa.Table | None:
    """The unread rows, ten times as fast, if each is one line and all are of one width."""
    data = data.rstrip(b"\r\n")
    if dialect.skipinitialspace or data.count(b'"') % 2:
        return None
    text = {f"f{at}": pa.large_string() for at in range(MOST_COLUMNS)}
    with suppress(ValueError):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(skip_rows=done, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=text),
        )
        return table if len(table) == data.count(b"\n") + 1 - done else None
    return None


def _decoded(data: bytes, encoding: str | None) -> str:
    if encoding is None:
        with suppress(UnicodeDecodeError):
            return data.decode()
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
    # Spaces also stand between words, and before units.
    spaced = re.search(rb'[ "]', first) and re.search(rb"[0-9]", b"".join(rest))
    counts[" "] = counts[" "] // 2 if spaced else 0
    return max(counts, key=counts.__getitem__)


def _reader(data: bytes, separator: str, strict: bool) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", "ignore", newline="")
    padded = separator == " " or f'{separator} "'.encode() in data
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)


def _regularity(data: bytes, separator: str) -> int:
    """How many of the first rows have the most usual number of cells, if that is over 1."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(row) for row in islice(_reader(data, separator, False), SAMPLE) if row)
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

    merges, overlays = defaultdict[int, list](list), defaultdict[int, dict](dict)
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
    rows = enumerate(sheet.iter_rows(min_row=1, min_col=1), start=1)
    carried: dict[int, tuple[int, str]] = {}
    while True:
        with _damage_refused():
            batch = [(number, list(map(_text, cells))) for number, cells in islice(rows, 1_000)]
        if not batch:
            return
        for number, cells in batch:
            row = dict(enumerate(cells)) | overlays.get(number, {})
            carried |= {at: (last, row.get(at, "")) for at, last in merges.get(number, ())}
            if any(row.values()):
                row |= {at: text for at, (last, text) in carried.items() if number <= last}
            yield [row.get(at, "") for at in range(max(row, default=-1) + 1)]


def _text(cell: Any) -> str:
    """With the zeros that a format such as 000 or 0.00 shows, but never rounded."""
    text = "" if cell.value is None else str(cell.value).removesuffix(" 00:00:00")
    if type(cell.value) not in (int, float):
        return text
    if zeros := re.fullmatch(r"0+(?:\.(0+))?", cell.number_format):
        shown = f"{cell.value:0{len(zeros[0])}.{len(zeros[1] or '')}f}"
        text = shown if float(shown) == cell.value else text
    return text + STORED * (text[-4:-3] == "." and "e" not in text)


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
