"""The rows below a header, without what merely surrounds them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from monoreg.errors import InputError

from .cells import MISSING_NUMBER, TEXT, is_number, matches
from .sources import SAMPLE, Source

UNIT = re.compile(r"\(\D*[23]?\)|\[\D*[23]?\]|-*")
_TOTAL = re.compile(
    r"(grand )?(totals?|sum|summe|gesamt|totaal|totale|all|overall):?", re.IGNORECASE
)


def text_cells(rows: Source, width: int, first: int) -> pd.DataFrame:
    parts = [pd.DataFrame(columns=range(width), dtype=TEXT)]
    while batch := list(islice(rows, 1 + 1_000_000 // width)):
        rest = [batch.pop()] if isinstance(batch[-1], pd.DataFrame) else []
        for part in (pd.DataFrame(batch, dtype=TEXT), *rest):
            part = part.set_axis(range(first, first + len(part))).fillna("")
            part, first = part.set_axis(range(part.shape[1]), axis=1), first + len(part)
            for at in part.columns[width:]:
                if (spilt := ~matches(part[at], r"\s*")).any():
                    raise too_many_cells(part.index[spilt][0])
            parts.append(part.reindex(columns=range(width), fill_value="").astype(TEXT))
    return pd.concat(parts)


def too_many_cells(number: int) -> InputError:
    return InputError(
        f"Row {number} has more cells than there are column names. Name every column, and put "
        'any cell that holds the separator in quotes, as in "1,5".'
    )


def second_table(number: int) -> InputError:
    return InputError(
        f"Row {number} starts another table or section. Give each a file or sheet of its own, or "
        "join them under one header, with a column that tells them apart."
    )


def one_table(text: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Drop the header where a new page repeats it. Refuse a second table or a section's title."""
    if len(text) < 2:
        return text
    same = [(text[at] == name).to_numpy(bool) for at, name in zip(text, names, strict=True)]
    repeats, steps = np.all(same, axis=0), np.diff(text.index, prepend=text.index[0])
    alone = (text.iloc[:, 1:] == "").to_numpy(bool).all(axis=1) & (len(names) > 1)
    remarks = alone & matches(text.iloc[:, 0], "# .*")
    apart = (steps > np.median(steps[1:])) | np.roll(alone & ~remarks, 1)
    starts = (apart | alone) & ~remarks
    sample = text[~starts & ~repeats].iloc[:SAMPLE] if starts.any() else text.iloc[:0, :0]
    numeric = [at for at in sample if 2 * sum(map(is_number, sample[at])) > len(sample)]
    cells = text.loc[starts, numeric]
    words = cells.apply(lambda column: column.str.fullmatch(r"[^0-9<>].*[A-Za-z].*|[A-Za-z].*"))
    gaps = cells.isin(MISSING_NUMBER).to_numpy(bool)
    headings = (words.to_numpy(bool) | gaps).all(axis=1) & ~gaps.all(axis=1)
    # Under a column of groups, a lone label that is no group is a title too.
    first = text.iloc[:, 0]
    if (
        alone.any()
        and numeric
        and text.columns[0] not in numeric
        and 2 * first[~alone].nunique() <= (~alone).sum()
    ):
        headings |= (alone & ~first.isin([*first[~alone].unique(), *MISSING_NUMBER]))[starts]
    if len(found := text.index[repeats & apart].union(cells.index[headings])):
        raise second_table(found[0])
    return text[~repeats & ~remarks]


def without_margins(text: pd.DataFrame) -> pd.DataFrame:
    """Drop a row of units under the header, and notes and a total at the foot."""
    if len(text) > 1 and all(UNIT.fullmatch(cell) for cell in text.iloc[0]):
        text = text.iloc[1:]
    tail = text.iloc[-SAMPLE:].to_numpy().tolist()
    notes = 0
    while notes < len(tail) - 1 and _is_note(tail[-1 - notes]):
        notes += 1
    text = text.iloc[: len(text) - notes]
    return text.iloc[:-1] if len(text) > 2 and _ends_in_total(text) else text


def _is_note(row: Sequence[str]) -> bool:
    alone = len(row) > 1 and not any(row[1:]) and not is_number(row[0])
    return alone or row[0] == "```"


def _ends_in_total(text: pd.DataFrame) -> bool:
    """A label such as "Total" that is no level of its column, beside a sum."""
    last, above = text.iloc[-1].to_dict(), text.iloc[:-1]
    labels = [at for at in text if _TOTAL.fullmatch(last[at]) and not (above[at] == last[at]).any()]
    for at in text if labels else ():
        digits = text[at].str.replace("[^0-9]", "", regex=True)
        for spelling in (text[at].str.replace(",", "."), digits):
            values = pd.to_numeric(spelling.astype(object), errors="coerce")
            if values.iloc[-1] and np.isclose(
                values.iloc[:-1].sum(), values.iloc[-1], rtol=1e-3, atol=0
            ):
                return True
    if labels and last[labels[0]].casefold() not in ("all", "overall"):
        raise InputError(
            f"Row {text.index[-1]} is labelled {last[labels[0]]!r} but is not the sum of the rows "
            "above. Delete it if it is a summary, or move it up if it is data."
        )
    return False
