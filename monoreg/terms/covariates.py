"""Linear covariates: those that are written, and those that other terms need beside them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from attrs import frozen

from monoreg.formula import limits
from monoreg.formula.expressions import Expression
from monoreg.formula.labels import Labels
from monoreg.formula.rows import Rows
from monoreg.formula.syntax import called
from monoreg.formula.tree import Formula, ProductSpec, SmoothSpec, columns_of
from monoreg.protocols import Array

from .factors import Factor
from .products import Product, fit_products, names_of


@frozen(eq=False)
class Covariates:
    products: tuple[Product, ...]
    """The straight parts of smooths come last."""

    @classmethod
    def fit(cls, formula: Formula, rows: Rows, implied: Iterable[Product]) -> Covariates:
        """An implied product is added unless the formula has it."""
        groups = [term.by for term in formula.monos]
        groups += [term.by for term in formula.terms_of(SmoothSpec)]
        categories = {by.expression.text for by in groups if by}
        products = fit_products(formula.terms_of(ProductSpec), rows, categories=categories)
        for product in sorted(implied, key=_is_line):
            if not any(each.covers(product) for each in products):
                products.append(product)
        count = sum(product.size for product in products)
        limits.at_most(limits.COVARIATES, count, "The model", "covariate columns", "Use fewer.")
        return cls(tuple(products))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return names_of(self.products)

    @cached_property
    def listed(self) -> tuple[str, ...]:
        """The first of `names`, up to the straight parts of smooths."""
        return names_of([product for product in self.products if not _is_line(product)])

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        """For each of `names`, the columns of the table that it reads."""
        return tuple(
            columns_of(factor.spec.expression for factor in product.factors)
            for product in self.products
            for _ in range(product.size)
        )

    @property
    def factors(self) -> list[Factor]:
        return [factor for product in self.products for factor in product.factors]

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(factor.spec.expression for factor in self.factors)

    def measurements(self, rows: Rows) -> Iterator[Array]:
        """The numbers whose tails can give the covariates theirs.

        They are the table's own columns, so that powers and products add none, and any ratio or
        exponential of them.
        """
        expressions = {
            factor.spec.expression.text: factor.spec.expression
            for factor in self.factors
            if factor.kind != "category"
        }
        for name in columns_of(expressions.values()):
            column = rows.columns[name]
            values = column.numbers if isinstance(column, Labels) else column.astype(float)
            if np.isfinite(values).all():
                yield values
        yield from (each.numbers(rows) for each in expressions.values() if _can_grow_a_tail(each))

    def levels(self, column: str) -> tuple[str, ...]:
        """A column's categories, the reference first, or nothing if it is not coded as such."""
        for factor in self.factors:
            expression = factor.spec.expression
            if factor.kind == "category" and expression.is_column and expression.text == column:
                reference = factor.spec.options.get("reference")
                return tuple(sorted(factor.levels, key=lambda level: level != reference))
        return ()


def _can_grow_a_tail(expression: Expression) -> bool:
    return any(
        "exp" in (called(node) or "")
        or (
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Div)
            and not isinstance(node.right, ast.Constant)
        )
        for node in ast.walk(expression.tree)
    )


def _is_line(product: Product) -> bool:
    return product.factors[0].kind == "line"
