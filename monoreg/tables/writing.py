"""CSV in which a label can never be taken for a spreadsheet formula."""

from __future__ import annotations

from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from monoreg.results.files import FilePath, replacing

_FORMULA = r"^(?:[\t\r]|[\s\pZ]*[=+\-@])"
_HARMLESS = r"^ *(?:[+-]|[+-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?) *$"


def csv_text(frame: pd.DataFrame) -> str:
    """The table with its index, if that has names. Text such as "=1+1" gets a leading '."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = _cells(pd.Series(frame.columns.map(str), dtype=object)).to_pylist()
    columns = (_cells(column) for _, column in frame.items())
    lines = pc.binary_join_element_wise(*columns, pa.scalar(",", pa.large_string()))
    return "\r\n".join([",".join(header), *(line or '""' for line in lines.to_pylist()), ""])


def write_csv(frame: pd.DataFrame, target: FilePath | TextIO) -> None:
    """Write `csv_text` to a stream, or to a file that appears whole or not at all."""
    if hasattr(target, "write"):
        target.write(csv_text(frame))
        return
    text = csv_text(frame)
    with replacing(target) as draft:
        # Excel reads UTF-8 only after a byte-order mark.
        draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def _cells(column: pd.Series) -> pa.Array:
    """Arrow spells a million cells several times as fast as pandas."""
    if column.dtype.kind in "iuf":
        text = pa.array(column, from_pandas=True).cast(pa.large_string()).fill_null("")
        floats = column.dtype.kind == "f"
        return pc.replace_substring_regex(text, r"^-?[0-9]+$", r"\0.0") if floats else text
    if column.dtype.kind == "M":
        column = column.astype(str).mask(column.isna())
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(_encodable, na_action="ignore").astype(object)
    text = pa.array(column, pa.large_string(), from_pandas=True).fill_null("")
    doubled = pc.replace_substring(_marked(text), '"', '""')
    return pc.replace_substring_regex(doubled, r'(?s)^.*[",\r\n].*$', r'"\0"')


def spreadsheet_text(label: str) -> str:
    """One cell's text, with the leading ' that it needs."""
    return str(_marked(pa.scalar(_encodable(label), pa.large_string())).as_py())


def _marked(text: pa.Array) -> pa.Array:
    marked = pc.replace_substring_regex(text, _FORMULA, r"'\0")
    return pc.if_else(pc.match_substring_regex(text, _HARMLESS), text, marked)


def _encodable(cell: object) -> bytes:
    return str(cell).encode(errors="replace")
