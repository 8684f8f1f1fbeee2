"""Files whose columns have types: Parquet, Stata, SPSS and SAS."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from monoreg.errors import InputError
from monoreg.formula.frames import from_arrow, widened

_READERS = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": "read_dta",
    rb"\$FL[23]": "read_sav",
    rb"\x00{12}\xc2\xea\x81\x60": "read_sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "read_xport",
}


def typed_table(data: bytes, encoding: str | None) -> pd.DataFrame | None:
    """None for a file of another kind."""
    if data.startswith(b"PAR1") and (b"\0" in data or b"\n" not in data):  # or a column is so named
        return _parquet(data)
    reader = next((name for start, name in _READERS.items() if re.match(start, data)), None)
    if reader is None:
        return None
    import pyreadstat

    try:
        frame, about = getattr(pyreadstat, reader)(io.BytesIO(data), encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise InputError(f"It is damaged, or needs encoding= ({error}).") from None
    return pd.DataFrame({name: _labelled(frame[name], about) for name in frame})


def _parquet(data: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        frame = from_arrow(pyarrow.parquet.read_table(pa.BufferReader(data)))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"It is a damaged Parquet file ({error}).") from None
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named else frame


def _labelled(column: pd.Series, about: Any) -> pd.Series:
    """Categories in the order of their codes, if every value has a label."""
    if about.readstat_variable_types[column.name] == "float":
        column = pd.Series(widened(column.to_numpy(np.float32)), name=column.name)
    labels = about.variable_value_labels.get(column.name, {})
    column = column.mask(column == "")
    codes = sorted(column.dropna().unique()) if labels else []
    if not codes or not all(code in labels for code in codes):
        return column
    names = [labels[code] for code in codes]
    if len(set(names)) < len(names):
        names = [f"{code}: {labels[code]}" for code in codes]
    ordered = len(codes) > 2 and about.variable_measure.get(column.name) != "nominal"
    return pd.Series(pd.Categorical(column, codes, ordered).rename_categories(names))
