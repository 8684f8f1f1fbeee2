"""Linear covariates: their columns, their standardisation and whether they can be told apart."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.errors import InputError, listing
from monoreg.formula import limits
from monoreg.formula.factors import Factor
from monoreg.formula.parsing import Formula
from monoreg.formula.rows import Rows
from monoreg.protocols import Array

Block = tuple[tuple[Factor, bool], ...]
"""Factors to multiply, each with whether it leaves out its reference level."""

_COLLINEAR = 1e-10
"""The share of a column's variance that the others must leave unexplained."""
_CHUNK = 16_384


@frozen(eq=False)
class Covariates:
    blocks: tuple[Block, ...]
    names: tuple[str, ...]

    @classmethod
    def fit(cls, formula: Formula, rows: Rows) -> Covariates:
        groups = {mono.by.expression.text: mono.by for mono in formula.monos if mono.by}
        specs = [
            evolve(spec, kind="C") if spec.label in groups else spec for spec in formula.factors
        ]
        factors = [Factor.fit(spec, rows) for spec in specs]
        for factor in factors:
            if factor.kind == "category" and len(factor.levels) < 2:
                raise InputError(
                    f"{factor.spec.expression.text!r} is constant: it is {factor.levels[0]!r} in "
                    "every row used. Remove it from the formula."
                )
        blocks: list[Block] = [((factor, True),) for factor in factors]
        if formula.algebra:
            blocks = _expanded(formula.algebra, factors)
        mains = [block[0][0] for block in blocks if len(block) == 1]
        formula.refuse_as_main_effects(factor.spec for factor in mains)
        coded = {factor.spec.expression.text for factor in mains if factor.kind == "category"}
        added = [by.as_category() for name, by in groups.items() if name not in coded]
        blocks += [((Factor.fit(spec, rows), True),) for spec in added]
        count = sum(math.prod(len(f.names(reduced)) for f, reduced in block) for block in blocks)
        limits.at_most(limits.COVARIATES, count, "The model", "covariate columns", "Use fewer.")
        return cls(tuple(blocks), tuple(name for block in blocks for name in _names(block)))

    @property
    def columns(self) -> tuple[str, ...]:
        specs = [factor.spec for block in self.blocks for factor, _ in block]
        return tuple(dict.fromkeys(name for spec in specs for name in spec.expression.columns))

    def levels(self, column: str) -> tuple[str, ...]:
        """A column's categories, the reference first, or nothing if it is not coded as such."""
        for factor, _ in (part for block in self.blocks for part in block):
            expression = factor.spec.expression
            if factor.kind == "category" and expression.is_column and expression.text == column:
                reference = factor.spec.options.get("reference")
                return tuple(sorted(factor.levels, key=lambda level: level != reference))
        return ()

    def matrix(self, rows: Rows) -> Array:
        """Shape (covariates, rows), in the data's units."""
        out = np.empty((len(self.names), len(rows)))
        columns = (column for block in self.blocks for column in _columns(block, rows))
        with np.errstate(over="ignore"):
            for name, row, column in zip(self.names, out, columns, strict=True):
                row[:] = column
                rows.refuse(np.isinf(row), name, "is infinite", "Use larger units.")
        return out


def _names(block: Block) -> list[str]:
    """The first factor varies fastest, as in formulaic."""
    choices = [factor.names(reduced) for factor, reduced in reversed(block)]
    return [":".join(reversed(names)) for names in product(*choices)]


def _columns(block: Block, rows: Rows) -> Iterator[np.ndarray]:
    *others, (factor, reduced) = block
    for column in factor.columns(rows, reduced):
        yield from (column * rest for rest in _columns(tuple(others), rows)) if others else [column]


def _expanded(algebra: str, factors: Sequence[Factor]) -> list[Block]:
    """Has formulaic expand the interactions and choose their codings, on a stand-in table."""
    import formulaic  # slow to import

    stand_in = {
        f"v{index}": pd.Categorical(["a", "b"]) if factor.kind == "category" else [0.0, 1.0]
        for index, factor in enumerate(factors)
    }
    try:
        matrix = formulaic.model_matrix(algebra, pd.DataFrame(stand_in, index=[0, 1]), context={})
    except formulaic.errors.FormulaicError as error:
        raise InputError(
            f"The covariates cannot be expanded: {str(error).splitlines()[0]}"
        ) from None
    return [
        tuple((factors[int(part.factor.expr[1:])], part.reduced) for part in scoped.factors)
        for term in matrix.model_spec.structure
        for scoped in term.scoped_terms
        if scoped.factors
    ]


def standardize(matrix: Array, names: Sequence[str], shares: Array) -> tuple[Array, Array]:
    """Centre and scale each covariate in place, and return the centres and scales.

    The scale is the weighted SD, but half the range for two values, so that a rare
    category's coefficient does not get a far wider prior than a common one's.
    """
    centres, scales = np.empty(len(names)), np.empty(len(names))
    for index, (name, column) in enumerate(zip(names, matrix, strict=True)):
        low, high = column.min(), column.max()
        half = high / 2 - low / 2
        spread = 0.0
        if half > 1e-14 * max(abs(low), abs(high)):
            two_valued = ((column == low) | (column == high)).all()
            centres[index] = column @ shares
            column /= half
            column -= centres[index] / half
            spread = math.sqrt(column**2 @ shares)
        if spread < 1e-12:
            raise InputError(
                f"The covariate {name!r} is constant over the rows used, so it cannot be told "
                "from the intercept. Remove it, or merge levels that have no rows."
            )
        scales[index] = half if two_valued else half * spread
        column /= scales[index] / half
    return centres, scales


def refuse_collinear(
    matrix: Array, names: Sequence[str], axes: Mapping[str, Sequence[Array]], shares: Array
) -> None:
    """Refuse a covariate that the earlier ones determine, or an axis that all of them do."""
    if not len(names):
        return
    extra = [(name, values) for name, scales in axes.items() for values in scales]
    correlation = _correlation([*matrix, *(values for _, values in extra)], shares > 0)
    labels, count = [*names, *(name for name, _ in extra)], len(names)
    # Cholesky by columns: what is left of the diagonal is each column's unexplained share.
    factor, left = np.zeros((len(labels), count)), np.ones(len(labels))
    for index, label in enumerate(labels):
        if left[index] < _COLLINEAR:
            before = min(index, count)
            slopes = np.linalg.solve(correlation[:before, :before], correlation[:before, index])
            partners = listing(
                repr(names[int(each)]) for each in np.flatnonzero(abs(slopes) > 1e-4)
            )
            raise InputError(
                f"The {'covariate' if index < count else 'axis'} {label!r} is collinear with "
                f"{partners}, so their effects cannot be told apart. Remove one of them."
            )
        if index < count:
            factor[:, index] = (correlation[index] - factor @ factor[index]) / math.sqrt(
                left[index]
            )
            left = left - factor[:, index] ** 2


def _correlation(columns: Sequence[Array], counted: np.ndarray) -> Array:
    """Over the rows that carry weight, each counted once: a light row still separates columns."""
    means = np.array([column @ counted for column in columns]) / counted.sum()
    gram = np.zeros((len(columns), len(columns)))
    for start in range(0, len(counted), _CHUNK):
        part = slice(start, start + _CHUNK)
        chunk = np.array([column[part] for column in columns])
        chunk -= means[:, None]
        chunk *= counted[part]
        gram += chunk @ chunk.T
    norms = np.sqrt(np.diag(gram)).clip(min=1e-150)
    return gram / norms / norms[:, None]
