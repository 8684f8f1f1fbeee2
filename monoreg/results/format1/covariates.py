"""The covariates of a format 1 fit, in the order of its coefficients."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.formula.factors import BASES, FactorSpec
from monoreg.formula.rows import Rows
from monoreg.formula.syntax import called, tokenize, tree_of
from monoreg.formula.tree import Formula
from monoreg.terms.covariates import Covariates
from monoreg.terms.factors import Factor
from monoreg.terms.products import Product

from .levels import factor_levels, is_category


def covariates_of(text: str, formula: Formula, rows: Rows) -> Covariates:
    """formulaic expanded the right side, with v0, v1, ... for its factors."""
    import formulaic  # slow to import

    groups = {mono.by.expression.text: mono.by for mono in formula.monos if mono.by}
    factors: dict[str, Factor] = {}
    words = []
    for piece in _right_side(text):
        if isinstance(piece, FactorSpec):
            spec = evolve(piece, kind="C") if piece.label in groups else piece
            factors[spec.label] = factors.get(spec.label) or factor_of(spec, rows)
            piece = f"v{list(factors).index(spec.label)}"
        words.append(piece)
    named = {f"v{number}": factor for number, factor in enumerate(factors.values())}
    stand_in = {
        name: pd.Categorical(["a", "b"]) if factor.kind == "category" else [0.0, 1.0]
        for name, factor in named.items()
    }
    algebra = " ".join(words).replace("^", "**")
    matrix = formulaic.model_matrix(algebra, pd.DataFrame(stand_in, index=[0, 1]), context={})
    blocks = [block.factors for term in matrix.model_spec.structure for block in term.scoped_terms]
    products = [
        Product(tuple(named[p.factor.expr] for p in block), tuple(p.reduced for p in block))
        for block in blocks
        if block
    ]
    mains = [product.factors[0] for product in products if len(product.factors) == 1]
    coded = {factor.spec.expression.text for factor in mains if factor.kind == "category"}
    added = [factor_of(by.as_category(), rows) for name, by in groups.items() if name not in coded]
    return Covariates((*products, *map(Product.of, added)))


def factor_of(spec: FactorSpec, rows: Rows) -> Factor:
    if spec.kind in BASES:
        return _basis(spec, rows)
    if spec.kind == "C" or is_category(spec.expression.evaluate(rows)):
        return Factor(spec, "category", factor_levels(spec, rows))
    return Factor(spec, "number")


def _basis(spec: FactorSpec, rows: Rows) -> Factor:
    """formulaic chose the bounds, so a cycle ran from the least value to the greatest."""
    from formulaic.transforms import TRANSFORMS

    state: dict[str, Any] = {}
    values = np.array(spec.expression.numbers(rows))
    basis = TRANSFORMS[spec.kind](values, **spec.options, _state=state)
    first = int(not spec.options.get("raw"))
    keys = basis if isinstance(basis, dict) else range(first, first + np.shape(basis)[1])
    return Factor(spec, "basis", tuple(map(str, keys)), state)


def _right_side(text: str) -> Iterator[FactorSpec | str]:
    """Its factors and its operators, with a 1 for each mono() and offset()."""
    tokens = tokenize(text)
    tokens = tokens[[token.text for token in tokens].index("~") + 1 :]
    depths = np.cumsum([(token.text == "(") - (token.text == ")") for token in tokens]).tolist()
    start = 0
    while start < len(tokens):
        kind, word = tokens[start]
        end = 1 + (depths.index(depths[start], start + 1) if kind == "function" else start)
        if kind in ("name", "function"):
            tree = tree_of(tokens[start:end])
            yield "1" if called(tree) in ("mono", "offset") else FactorSpec.of(tree)
        else:
            yield word
        start = end
