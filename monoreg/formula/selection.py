"""Picks rows of a table by a condition in the language of formulas."""

from __future__ import annotations

import ast
import math
import re

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError

from .coded import coded_columns
from .expressions import Expression
from .labels import Labels, number_in, shared_numbers
from .rows import Rows, read_rows
from .syntax import spelled

_SHORTHAND = re.compile(r"(?P<column>[^=<>!]+)=(?P<value>(?!=).+)")


@frozen(eq=False)
class Condition:
    expression: Expression
    short: bool = False
    """Whether it was written as `column=value`, which does not tell text from a number."""

    @classmethod
    def parse(cls, text: str) -> Condition:
        """Such as `age >= 50 and site == 'liver'`, or `site=liver` for one value."""
        if match := _SHORTHAND.fullmatch(text):
            column = ast.Name(spelled(match["column"].strip().strip("`")))
            value = ast.Constant(match["value"].strip().strip("'\""))
            return cls(Expression.of(ast.Compare(column, [ast.Eq()], [value])), short=True)
        condition = cls(Expression.parse(text))
        if not condition.columns:
            raise InputError(f"The condition {text!r} names no column.")
        return condition

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.columns

    @property
    def coded(self) -> tuple[str, ...]:
        """The columns that it compares with text."""
        return self.columns if self.short else coded_columns(ast.unparse(self.expression.tree))

    def _for(self, rows: Rows) -> Expression:
        """`dose=1` means the label "1" if there is one, and otherwise the number."""
        match self.expression.tree:
            case ast.Compare(left, [ast.Eq() as op], [ast.Constant(str(label))]) if self.short:
                column, number = rows.columns[self.columns[0]], number_in(label)
                absent = isinstance(column, Labels) and not (
                    label in column.used or shared_numbers(column.used)
                )
                if absent and math.isfinite(number):
                    return Expression.of(ast.Compare(left, [op], [ast.Constant(number)]))
        return self.expression

    def select(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows where the condition holds. It does not hold where its columns have a gap."""
        numbered = table.index.is_unique
        indexed = table if numbered else table.reset_index(drop=True)
        rows = read_rows(indexed, self.columns).complete()
        holds, text = self._for(rows).numbers(rows), self.expression.text
        if not np.isin(holds, (0, 1)).all():
            raise InputError(f"{text!r} is no condition. Compare it, as in {text} > 0.")
        if not holds.any():
            raise InputError(f"No row has {text}.")
        return (table.loc if numbered else table.iloc)[rows.index[holds == 1]]
