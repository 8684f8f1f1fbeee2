"""Products of factors, which are the columns of covariates and of random slopes."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.errors import InputError
from monoreg.formula.rows import Rows
from monoreg.formula.syntax import called
from monoreg.formula.tree import ProductSpec
from monoreg.protocols import Array

from .factors import Factor


@frozen(eq=False)
class Product:
    factors: tuple[Factor, ...]
    reduced: tuple[bool, ...]
    """Whether each factor leaves out its reference level."""

    @classmethod
    def of(cls, *factors: Factor) -> Product:
        return cls(factors, (True,) * len(factors))

    @property
    def size(self) -> int:
        return math.prod(map(len, self._choices))

    @property
    def names(self) -> list[str]:
        """The first factor varies fastest, as in formulaic."""
        return [":".join(names[::-1]) for names in itertools.product(*self._choices[::-1])]

    @property
    def _choices(self) -> list[list[str]]:
        return list(map(Factor.names, self.factors, self.reduced))

    def columns(self, rows: Rows, extrapolate: str) -> Iterator[np.ndarray]:
        others = Product(self.factors[:-1], self.reduced[:-1])
        for column in self.factors[-1].columns(rows, self.reduced[-1], extrapolate):
            rest = others.columns(rows, extrapolate)
            yield from (column * each for each in rest) if others.factors else [column]

    def covers(self, other: Product) -> bool:
        """Whether this product makes the other one needless. A basis covers its column's line."""
        own = {_quantity(factor): factor for factor in self.factors}
        for factor in other.factors:
            match = own.pop(_quantity(factor), None)
            if match is None or factor.kind == "category" != match.kind:
                return False
        rest = [(f, self.reduced[self.factors.index(f)]) for f in own.values()]
        return all(factor.kind == "category" and not reduced for factor, reduced in rest)


def _quantity(factor: Factor) -> str:
    """A factor's expression, apart from its origin and unit."""
    node = factor.spec.expression.tree
    while isinstance(node, ast.Call) and called(node) in ("I", "center", "scale", "standardize"):
        node = node.args[0]
    return ast.unparse(node)


def fit_products(
    specs: Sequence[ProductSpec],
    rows: Rows,
    intercept: bool = True,
    categories: Collection[str] = (),
) -> list[Product]:
    """The factors whose labels are among `categories` are coded as such, even if numeric."""
    written = {factor.label: factor for spec in specs for factor in spec.factors}
    factors = {
        label: Factor.fit(evolve(spec, kind="C") if label in categories else spec, rows)
        for label, spec in written.items()
    }
    for factor in factors.values():
        if factor.kind == "category" and len(factor.levels) < 2:
            raise InputError(
                f"{factor.spec.expression.text!r} is constant: it is {factor.levels[0]!r} in "
                "every row used. Remove it from the formula."
            )
    products = [Product.of(*(factors[each.label] for each in spec.factors)) for spec in specs]
    if _has_all_margins(products, intercept):
        return products
    return _coded(products, list(factors.values()), intercept)


def _has_all_margins(products: list[Product], intercept: bool) -> bool:
    """Whether each product also stands there without any one of its categories, as in a * b.
    Every category then leaves out its reference level."""
    present = {frozenset(product.factors) for product in products}
    return all(
        own - {factor} in present if len(own) > 1 else intercept
        for own in present
        for factor in own
        if factor.kind == "category"
    )


def _coded(products: list[Product], factors: list[Factor], intercept: bool) -> list[Product]:
    """Has formulaic choose which categories leave out a level, on a stand-in table."""
    import formulaic  # slow to import

    names = {factor: f"v{index}" for index, factor in enumerate(factors)}
    stand_in = {
        name: pd.Categorical(["a", "b"]) if factor.kind == "category" else [0.0, 1.0]
        for factor, name in names.items()
    }
    terms = [":".join(names[factor] for factor in product.factors) for product in products]
    matrix = formulaic.model_matrix(["1"] * intercept + terms, pd.DataFrame(stand_in), context={})
    return [
        Product(
            tuple(factors[int(part.factor.expr[1:])] for part in scoped.factors),
            tuple(part.reduced for part in scoped.factors),
        )
        for term in matrix.model_spec.structure
        for scoped in term.scoped_terms
        if scoped.factors
    ]


def names_of(products: Sequence[Product]) -> tuple[str, ...]:
    return tuple(name for product in products for name in product.names)


def matrix_of(products: Sequence[Product], rows: Rows, extrapolate: str = "error") -> Array:
    """Shape (columns, rows), in the data's units."""
    names = names_of(products)
    out = np.empty((len(names), len(rows)))
    columns = (column for product in products for column in product.columns(rows, extrapolate))
    with np.errstate(over="ignore"):
        for name, row, column in zip(names, out, columns, strict=True):
            row[:] = column
            rows.refuse(np.isinf(row), name, "is infinite", "Use larger units.")
    return out
