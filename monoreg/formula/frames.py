"""Other libraries' tables and columns as pandas ones, with their values and orders unchanged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from monoreg.errors import InputError, listing

from . import limits
from .bands import band_order
from .labels import label_of


def from_arrow(table: Any) -> pd.DataFrame:
    """From an Arrow table, or from a polars one."""
    table = table.to_arrow() if hasattr(table, "to_arrow") else table
    frame = table.to_pandas()
    schema = table.schema if isinstance(table, pa.Table | pa.RecordBatch) else pa.schema([])
    whole = {field.name for field in schema if pa.types.is_integer(field.type)}
    described = (schema.pandas_metadata or {}).get("columns", ())
    declared = {
        each["name"]: each["metadata"]["ordered"]
        for each in described
        if each["pandas_type"] == "categorical"
    }
    for place, (name, column) in enumerate(frame.items()):
        if (
            name in whole and column.dtype == float and column.abs().max() >= 2**53
        ):  # a gap has made it floats
            frame.isetitem(place, pd.arrays.ArrowExtensionArray(table.column(name)))
        elif name not in declared:
            frame.isetitem(place, _in_own_order(column))
        elif column.dtype != "category":  # Parquet keeps only categories of text
            frame.isetitem(place, pd.Categorical(column, ordered=declared[name]))
    return frame


def from_arrow_column(values: Any) -> pd.Series:
    """From an Arrow array, or from a polars series."""
    array = values.to_arrow() if hasattr(values, "to_arrow") else values
    return _in_own_order(array.to_pandas())


def _in_own_order(column: pd.Series) -> pd.Series:
    """Arrow lists unordered categories as the rows brought them up, which is nobody's choice."""
    if column.dtype != "category" or column.cat.ordered:
        return column
    column = column.cat.remove_unused_categories()
    levels = column.cat.categories
    labels = [label_of(level) for level in levels.to_numpy()]
    bands = band_order(labels) if len(labels) <= limits.LEVELS else None
    order = {label: place for place, label in enumerate(bands or sorted(labels))}
    return column.cat.reorder_categories(levels[np.argsort([order[each] for each in labels])])


def from_mapping(given: Mapping[Any, Any]) -> pd.DataFrame:
    """Series are matched by label, and arrays by position."""
    columns = {key: _as_column(values) for key, values in given.items()}
    lengths = {key: len(values) for key, values in columns.items() if _is_sequence(values)}
    if len(set(lengths.values())) > 1:
        sizes = listing(f"{key!r} has {length:,}" for key, length in lengths.items())
        raise InputError(f"The columns must be of one length, but {sizes} values.")
    indexes = {key: each.index for key, each in columns.items() if isinstance(each, pd.Series)}
    first, index = next(iter(indexes.items()), (None, None if lengths else pd.RangeIndex(1)))
    for key, other in indexes.items():
        matchable = len(indexes) == len(lengths) and other.is_unique
        if not other.equals(index) and not (matchable and other.isin(index).all()):
            raise InputError(
                f"The Series {first!r} and {key!r} have different row labels, so it is unclear "
                "which values belong together. Join the columns in one DataFrame or, to match "
                "them by position, give each as .to_numpy()."
            )
    try:
        return pd.DataFrame(columns, index=index, copy=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The columns {listing(map(repr, given))} form no table: {error}"
        ) from None


def _as_column(values: Any) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray) or hasattr(values, "to_arrow"):
        return from_arrow_column(values).array
    if isinstance(values, Mapping):
        return pd.Series(values)
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values)) if _has_narrow(values) else values
    return values


def _has_narrow(values: Any) -> bool:
    return not {np.float32, np.float16}.isdisjoint(map(type, values))


def _is_sequence(values: Any) -> bool:
    return pd.api.types.is_list_like(values) and hasattr(values, "__len__")


def plain(series: pd.Series) -> pd.Series:
    """Without Arrow dictionaries, and with every float in double precision."""
    dtype = series.dtype
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        series = from_arrow_column(pa.array(series)).set_axis(series.index)
    elif isinstance(dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = series.cat.categories
        return series.cat.rename_categories(widened(levels)) if levels.dtype.kind == "f" else series
    if series.dtype == object:
        if _has_narrow(series.to_numpy()):
            series = series.map(lambda x: float(str(x)) if isinstance(x, np.floating) else x)
        return series.infer_objects()
    if series.dtype.kind == "f" and series.dtype != np.float64:
        values = series.to_numpy(getattr(series.dtype, "numpy_dtype", None), na_value=np.nan)
        return pd.Series(widened(values), series.index, copy=False)
    return series


def widened(values: Any) -> np.ndarray:
    """Floats in double precision. A float32 0.3 becomes 0.3, as it prints, not 0.3000000119."""
    array = np.asarray(values)
    if array.dtype == np.float32:
        text = pa.array(array.ravel()).cast(pa.string())  # several times as fast as numpy's
        return np.array(text.cast(pa.float64())).reshape(array.shape)
    return np.asarray(array.astype(str) if array.dtype == np.float16 else array, float)
