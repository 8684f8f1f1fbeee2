"""Picks rows of a table by a condition in the language of formulas."""

from __future__ import annotations

import ast
import re

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError

from .expressions import Expression
from .rows import read_rows
from .syntax import spelled

_SHORTHAND = re.compile(r"(?P<column>[^=<>!]+)=(?P<value>(?!=).+)")


@frozen(eq=False)
class Condition:
    expression: Expression

    @classmethod
    def parse(cls, text: str) -> Condition:
        """Such as `age >= 50 and site == 'liver'`, or `site=liver` for one value."""
        if match := _SHORTHAND.fullmatch(text):
            column = ast.Name(spelled(match["column"].strip().strip("`")))
            value = ast.Constant(match["value"].strip().strip("'\""))
            return cls(Expression.of(ast.Compare(column, [ast.Eq()], [value])))
        condition = cls(Expression.parse(text))
        if not condition.columns:
            raise InputError(f"The condition {text!r} names no column.")
        return condition

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.columns

    def select(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows where the condition holds. It does not hold where its columns have a gap."""
        numbered = table.index.is_unique
        indexed = table if numbered else table.reset_index(drop=True)
        rows = read_rows(indexed, self.columns).complete()
        holds, text = self.expression.numbers(rows), self.expression.text
        if not np.isin(holds, (0, 1)).all():
            raise InputError(f"{text!r} is no condition. Compare it, as in {text} > 0.")
        if not holds.any():
            raise InputError(f"No row has {text}.")
        return (table.loc if numbered else table.iloc)[rows.index[holds == 1]]
