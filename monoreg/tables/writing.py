"""CSV in which a label can never be taken for a spreadsheet formula."""

from __future__ import annotations

import re
from typing import Any, TextIO

import pandas as pd

from monoreg.results.files import FilePath, replacing

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def csv_text(frame: pd.DataFrame) -> str:
    """The table with its index, if that has names. Text such as "=1+1" gets a leading '."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = {
        place: column if column.dtype.kind in "biuf" else column.astype(object).map(_as_text)
        for place, (_, column) in enumerate(frame.reset_index(drop=True).items())
    }
    header = [_as_text(str(name)) for name in frame.columns]
    # With these line ends, the csv module quotes a label that holds either character.
    return pd.DataFrame(columns).to_csv(index=False, header=header, lineterminator="\r\n")


def write_csv(frame: pd.DataFrame, target: FilePath | TextIO) -> None:
    """Write `csv_text` to a stream, or to a file that appears whole or not at all."""
    if hasattr(target, "write"):
        target.write(csv_text(frame))
        return
    text = csv_text(frame)
    with replacing(target) as draft:
        # Excel reads UTF-8 only after a byte-order mark.
        draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "replace"))


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
