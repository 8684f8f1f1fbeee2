"""CSV in which a label can never be taken for a spreadsheet formula."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monoreg.results.files import FilePath, replacing

_BATCH = 20_000
_FORMULA = r"^(?:[\t\r]|[\s\pZ]*[=+\-@])"
_HARMLESS = r"^ *(?:[+-]|[+-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?) *$"


def csv_lines(frame: pd.DataFrame) -> Iterator[list[str]]:
    """The lines of `csv_text` without their endings, in batches."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    yield [",".join(_cells(pd.Series(frame.columns.map(str), dtype=object)).to_pylist())]
    columns = [_with_dates_spelt(column) for _, column in frame.items()]
    for first in range(0, len(frame), _BATCH):
        cells = (_cells(column.iloc[first : first + _BATCH]) for column in columns)
        lines = pc.binary_join_element_wise(*cells, _text(","))
        yield [line or '""' for line in lines.to_pylist()]


def csv_text(frame: pd.DataFrame) -> str:
    """The table with its index, if that has names. Text such as "=1+1" gets a leading '."""
    return "".join("\r\n".join([*lines, ""]) for lines in csv_lines(frame))


def write_csv(frame: pd.DataFrame, target: FilePath | TextIO) -> None:
    """Write `csv_text` to a stream, or to a file that appears whole or not at all."""
    if hasattr(target, "write"):
        target.write(csv_text(frame))
        return
    text = csv_text(frame)
    with replacing(target) as draft:
        # Excel reads UTF-8 only after a byte-order mark.
        draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def spreadsheet_text(label: str) -> str:
    """One cell's text, with the leading ' that it needs."""
    return str(_marked(_text(_encodable(label))).as_py())


def _with_dates_spelt(column: pd.Series) -> pd.Series:
    """pandas chooses one form for all the dates that it is given, so it must see all."""
    return column.astype(str).mask(column.isna()) if column.dtype.kind == "M" else column


def _cells(column: pd.Series) -> pa.Array:
    """Arrow spells a million cells several times as fast as pandas."""
    if column.dtype.kind in "iuf":
        text = pa.array(column, from_pandas=True).cast(pa.large_string()).fill_null("")
        looks_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return _wrapped(text, looks_whole, "", ".0") if column.dtype.kind == "f" else text
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(_encodable, na_action="ignore").astype(object)
    text = _marked(pa.array(column, pa.large_string(), from_pandas=True).fill_null(""))
    needs_quotes = pc.match_substring_regex(text, r'[",\r\n]')
    return _wrapped(pc.replace_substring(text, '"', '""'), needs_quotes, '"', '"')


def _marked(text: pa.Array) -> pa.Array:
    is_formula, is_harmless = (pc.match_substring_regex(text, p) for p in (_FORMULA, _HARMLESS))
    return _wrapped(text, pc.and_not(is_formula, is_harmless), "'", "")


def _wrapped(text: pa.Array, where: pa.Array, before: str, after: str) -> pa.Array:
    joined = pc.binary_join_element_wise(_text(before), text, _text(after), _text(""))
    return pc.if_else(where, joined, text)


def _text(value: str | bytes) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _encodable(cell: object) -> bytes:
    return str(cell).encode(errors="replace")
