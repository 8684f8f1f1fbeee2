"""One table from what `fit` was given: imputed tables, and design columns as arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.rows import as_frame, column_keys, gaps_in, read_rows
from monoreg.formula.tree import Formula


def with_design_columns(
    formula: Formula, data: Any, given: Mapping[str, Any], further: Sequence[str]
) -> tuple[Formula, Any]:
    """`given` has, by option, a column's name or a value for each row. Imputed tables are stacked,
    and their rows are then labelled (table, row), with the tables counted from 1. The likelihood
    reads the columns `further`."""
    given = {option: value for option, value in given.items() if value is not None}
    names = {o: value if isinstance(value, str) else f"{o}=" for o, value in given.items()}
    arrays = {names[o]: value for o, value in given.items() if not isinstance(value, str)}
    formula = evolve(formula, design_columns=names)
    is_imputed = isinstance(data, list | tuple)
    if not (arrays or is_imputed):
        return formula, data
    read = [name for name in dict.fromkeys([*formula.columns, *further]) if name not in arrays]
    tables = [_with_arrays(table, read, arrays) for table in (data if is_imputed else [data])]
    limits.at_most(limits.IMPUTATIONS, len(tables), "The list", "tables", "Use fewer.")
    if not tables:
        raise InputError("The list of imputed tables is empty.")
    if len(tables) == 1:
        return formula, tables[0]
    _refuse_unequal_gaps(formula, tables)
    plain = [table.set_axis(table.index.to_flat_index()) for table in tables]
    stack = pd.concat(plain, keys=range(1, len(tables) + 1), names=["imputation", "row"])
    stack["imputation="] = stack.index.get_level_values(0)
    return evolve(formula, design_columns=names | {"imputation": "imputation="}), stack


def _with_arrays(table: Any, names: list[str], arrays: Mapping[str, Any]) -> pd.DataFrame:
    keys = column_keys(table, names)
    frame = as_frame(table)[list(keys.values())].set_axis(list(keys), axis=1)
    for name, values in arrays.items():
        if np.shape(values) != (len(frame),):
            raise InputError(
                f"{name} takes a column's name, or a value for each of the {len(frame):,} rows."
            )
        if isinstance(values, pd.Series) and not values.index.equals(frame.index):
            if not (values.index.is_unique and frame.index.isin(values.index).all()):
                raise InputError(f"{name} has other row labels than the table. Make it a column.")
            values = values.reindex(frame.index)
        frame[name] = values.array if isinstance(values, pd.Series) else np.asarray(values)
    return frame


def _refuse_unequal_gaps(formula: Formula, tables: list[pd.DataFrame]) -> None:
    """Such as those of the original table, which some programs put before its imputations."""
    names = [name for name in formula.columns if name not in formula.outcome.fills]
    each = (read_rows(table, names, dates=formula.date_columns).columns for table in tables)
    gaps = np.array([[gaps_in(column).sum() for column in own.values()] for own in each])
    for table, column in np.argwhere((gaps > 0) & (gaps.min(axis=0) == 0)):
        raise InputError(
            f"{names[column]!r} has gaps in table {table + 1} but none in another. Give only the "
            "imputed tables, without the original one."
        )
