"""A user's table as the columns that a formula uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from monoreg.errors import InputError, listing, suggestion
from monoreg.protocols import Array, Indices, Mask

from .frames import from_arrow, from_mapping, plain
from .labels import Labels, shared_numbers

Column = np.ndarray | Labels
NO_ROWS = pd.RangeIndex(0)
"""The index of values that come from no table."""


class Rows:
    """Columns as numbers or `Labels`. A column of length 1 stands for all rows."""

    def __init__(
        self, columns: dict[str, Column], index: pd.Index, memory: dict[str, Any] | None = None
    ) -> None:
        self.columns, self.index = columns, index
        self.training = memory is None
        self.memory = {} if memory is None else memory
        """What `center`, `bs` and the like have learned from the training rows."""
        self.frequency: Array | None = None
        """For how many equal rows each stands while they learn it."""

    def __len__(self) -> int:
        return len(self.index)

    def where(self, bad: Mask) -> str:
        """Such as "in rows 3, 8", or nothing for a value that stands for all rows."""
        if len(bad) != len(self):
            return ""
        count = int(bad.sum())
        first = listing(self.index[np.flatnonzero(bad)[:5]])
        more = f" and {count - 5:,} more" if count > 5 else ""
        return f" in {'row' if count == 1 else 'rows'} {first}{more}"

    def refuse(self, bad: Mask, name: str, problem: str, remedy: str) -> None:
        if bad.any():
            raise InputError(f"{name!r} {problem}{self.where(bad)}. {remedy}")

    def numbers(self, column: Column, name: str, remedy: str = "") -> Array:
        """A column as floats. Yes and true count as 1."""
        if not isinstance(column, Labels):
            return np.asarray(column, dtype=float)
        if column.truth is not None:
            return column.truth
        if (bad := np.isnan(column.numbers)).any():
            problem = f"must hold numbers, but has the text {quoted(column, bad)}"
            self.refuse(bad, name, problem, remedy or "Correct these cells or leave them empty.")
        self.refuse(np.isinf(column.numbers), name, "is infinite", "Correct these cells.")
        return column.numbers

    def codes(self, column: Labels, name: str) -> tuple[str, ...]:
        """The numerals that a column had as text in the training rows."""
        key = f"codes of {name}"
        if self.training and column.numerals:
            self.memory[key] = tuple(dict.fromkeys((*self.memory.get(key, ()), *column.numerals)))
        return tuple(self.memory.get(key, ()))

    def places(self, column: Column, levels: Sequence[str], name: str) -> Indices:
        """Each row's place in `levels`."""
        labels = as_labels(column)
        places = labels.places_in(levels)
        if not isinstance(column, Labels) and not _has_first_rules(self.memory):
            problem = "is a number that several levels spell"
            remedy = "Give the column as text, as with read_table(text=...)."
            self.refuse(np.isin(column, shared_numbers(levels)), name, problem, remedy)
        elif isinstance(column, Labels) and (codes := self.codes(column, name)):
            # The code 250.10 is not the code 250.1.
            shared = np.isin(column.numbers, shared_numbers(codes))
            places = np.where(shared, column.places_in(levels, by_value=False), places)
            places[column.spelt_unlike((*codes, *levels))] = -1
        if (bad := places < 0).any():
            hint = suggestion(labels.levels[labels.codes[bad.argmax()]], levels)
            kind = "unlisted" if self.training else "unseen"
            self.refuse(bad, name, f"has the {kind} level {quoted(labels, bad)}", hint)
        return places

    def complete(self, open_ended: Collection[str] = ()) -> Rows:
        """The rows with no gap. The `open_ended` columns may have gaps and infinite values."""
        if not len(self):
            raise InputError("The table has no rows.")
        gaps = {name: gaps_in(column) for name, column in self.columns.items()}
        gaps = {name: gap & (name not in open_ended) for name, gap in gaps.items()}
        keep = ~np.logical_or.reduce(list(gaps.values()))
        if not keep.any():
            counts = (f"{name!r} has {gap.sum():,}" for name, gap in gaps.items() if gap.any())
            raise InputError(
                f"Every row has a gap in a column that the formula uses: {listing(counts)}. "
                "Fill the gaps or leave such a column out."
            )
        rows = self.take(keep)
        _refuse_infinite(rows, open_ended)
        return rows

    def take(self, keep: Mask) -> Rows:
        kept = {name: taken(column, keep) for name, column in self.columns.items()}
        return Rows(kept, self.index if keep.all() else self.index[keep])

    def subset(self, keep: Mask) -> Rows:
        """Like `take`, with what has been learned so far."""
        if keep.all():
            return self
        rows = self.take(keep)
        rows.memory = self.memory
        rows.frequency = None if self.frequency is None else self.frequency[keep]
        return rows

    def frame(self) -> pd.DataFrame:
        """The rows as a table that gives the same columns again."""
        columns = {name: _stored(column) for name, column in self.columns.items()}
        return pd.DataFrame(columns, index=self.index, copy=False)


def _has_first_rules(memory: Mapping[str, Any]) -> bool:
    """Whether a fit was saved in format 1, and must read new rows as it read its own."""
    return memory.get("rules") == 1


def as_labels(column: Column) -> Labels:
    return column if isinstance(column, Labels) else Labels.of(column)


def quoted(labels: Labels, which: Mask) -> str:
    return listing((repr(labels.levels[code][:40]) for code in np.unique(labels.codes[which])), 3)


def column_names(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, pd.DataFrame) or hasattr(table, "to_pandas"):
        for attribute in ("column_names", "columns"):
            if hasattr(type(table), attribute):
                return list(getattr(table, attribute))
    advice = " Read a file with monoreg.read_table." if isinstance(table, str) else ""
    raise InputError(
        "The data must be a pandas or polars DataFrame or a dict of arrays, "
        f"not {type(table).__name__}.{advice}"
    )


def read_rows(
    table: Any,
    names: Sequence[str],
    memory: dict[str, Any] | None = None,
    dates: Collection[str] = (),
) -> Rows:
    """The named columns, still with their gaps. Those among `dates` can hold dates."""
    frame = _frame(table, names)
    widen = not _has_first_rules(memory or {})
    dates = (memory or {}).get("dates", dates)
    columns = {
        name: _column(frame[key], name, widen, name in dates)
        for name, key in column_keys(frame, names).items()
    }
    return Rows(columns, frame.index, memory)


def new_rows(table: Any, names: Sequence[str], memory: dict[str, Any]) -> Rows:
    rows = read_rows(table, names, memory)
    for name, column in rows.columns.items():
        rows.refuse(gaps_in(column), name, "is missing", "Fill the gaps or drop these rows.")
    _refuse_infinite(rows)
    return rows


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas or polars table or a dict of arrays, as a pandas table."""
    return _frame(table, [str(key) for key in column_names(table)])


def given_column(value: Any, name: str, dated: bool = False) -> Column:
    """One value or several, as a user gives them in a question."""
    values = value if pd.api.types.is_list_like(value) else [np.asarray(value)[()]]
    values = values if hasattr(values, "__array__") else list(values)
    column = (
        _column(from_mapping({name: values})[name], name, dated=dated)
        if len(values)
        else np.empty(0)
    )
    if gaps_in(column).any() or not (isinstance(column, Labels) or np.isfinite(column).all()):
        raise InputError(f"{name!r} cannot be set to {value!r}. Give a finite number or a level.")
    return column


def column_keys(table: Any, names: Iterable[str]) -> dict[str, Any]:
    """For each name, the table's own key, which need not be text."""
    keys = column_names(table)
    counts = Counter(map(str, keys))
    for name in names:
        if counts[name] > 1:
            raise InputError(
                f"The table has duplicate columns called {name!r}. Rename or drop one."
            )
        if not counts[name]:
            longer = [key for key in counts if key.startswith(name) and not key.isidentifier()]
            own = [key for key in counts if not key.startswith("\0")]  # questions add the others
            hint = f"Did you mean `{longer[0]}`, in backticks?" if longer else suggestion(name, own)
            if name in ("pi", "np.pi"):
                hint = "For the constant, write 3.14159265. A cycle is s(month, period=12)."
            if not "".join([name, *own]).isascii():
                hint += " If a file's letters came out wrong, name its code page with encoding=."
            raise InputError(f"The table has no column {name!r}. {hint}")
    by_name = {str(key): key for key in keys}
    return {name: by_name[name] for name in names}


def _frame(table: Any, names: Sequence[str]) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    keys = list(column_keys(table, names).values()) or column_names(table)[:1]
    if isinstance(table, Mapping):
        return from_mapping({key: table[key] for key in keys})
    return from_arrow(table.select(keys))


def _column(series: pd.Series, name: str, widen: bool = True, dated: bool = False) -> Column:
    series = plain(series) if widen or series.dtype.kind != "f" else series
    kind = series.dtype.kind
    if isinstance(series.dtype, pd.CategoricalDtype):
        return Labels.of(series.array)
    if kind in "biuf":
        if isinstance(series.dtype, np.dtype):
            return series.to_numpy()
        if series.hasnans and kind in "iu" and (series.abs() >= 2**53).any():  # floats would round
            return Labels.of(series.astype("string"))
        if kind == "f" or series.hasnans:
            return series.to_numpy(float, na_value=np.nan)
        return series.to_numpy(bool if kind == "b" else f"{kind}8")
    content = pd.api.types.infer_dtype(series)
    if dated and (kind == "M" or content in ("date", "datetime")):
        codes, moments = pd.factorize(pd.to_datetime(series, utc=True), sort=True)
        texts = (str(moment.tz_localize(None)).removesuffix(" 00:00:00") for moment in moments)
        return Labels(codes, tuple(texts))
    if kind in "mMc" or content in ("date", "datetime", "time", "timedelta", "period"):
        raise InputError(
            f"{name!r} holds {content} values. Turn them into plain numbers, such as days since "
            "the start of the study."
        )
    if content == "boolean":
        return series.astype("Float64").to_numpy(float, na_value=np.nan)
    try:
        return Labels.of(series)
    except (TypeError, NotImplementedError):
        raise InputError(f"{name!r} must hold one number or label in each row.") from None


def gaps_in(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Labels) else np.isnan(column)


def taken(column: Column, keep: Mask | Indices) -> Column:
    if not isinstance(column, Labels):
        return column[keep]
    return Labels(column.codes[keep], column.levels, column.declared, column.ordered)


def _stored(column: Column) -> Any:
    if not isinstance(column, Labels):
        return column
    if column.declared:
        return pd.Categorical.from_codes(column.codes, pd.Index(column.levels), column.ordered)
    return pd.Index(column.levels).array.take(column.codes)


def _refuse_infinite(rows: Rows, but: Collection[str] = ()) -> None:
    for name, column in rows.columns.items():
        if not (isinstance(column, Labels) or name in but):
            rows.refuse(
                np.isinf(column), name, "is infinite", "Correct these cells or drop the rows."
            )
