"""From a formula and a table to a `Model`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from attrs import evolve

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.parsing import parse_formula
from monoreg.formula.rows import Rows, read_rows
from monoreg.formula.tree import Formula, RandomSpec, SmoothSpec
from monoreg.protocols import Array, Likelihood, Response
from monoreg.protocols.link import link_of
from monoreg.terms.covariates import Covariates
from monoreg.terms.products import Product, matrix_of
from monoreg.terms.random_effects import RandomEffects
from monoreg.terms.smooths import Smooth
from monoreg.terms.standardization import Standardization

from .encoded import Model
from .encoder import Encoder, offset_of, refuse_large_design
from .gaps import formula_rows
from .kinds import require_kind, require_parts_read
from .least_squares import LeastSquares
from .monos import Mono, fit_mono
from .outcomes import response_of
from .structures import Design


def build_model(
    formula: str, data: object, likelihood: Likelihood | Callable[[Response], Likelihood]
) -> Model:
    """`likelihood` may be a function that picks one from the response."""
    parsed = parse_formula(formula)
    further = () if callable(likelihood) else likelihood.further_columns
    rows, dropped = formula_rows(parsed, data, further)
    response, offset = response_of(parsed, rows), offset_of(parsed, rows)
    columns = {name: np.array(rows.numbers(rows.columns[name], name)) for name in further}
    response = evolve(response, columns=columns)
    chosen = likelihood(response) if callable(likelihood) else likelihood
    require_kind(chosen, response)
    resolved = chosen.resolve(response, offset)
    weights = np.array(resolved.weights(response, offset), dtype=float)
    encoder, design = _learn(parsed, rows, response, _shares(weights, response))
    if not _has_room_for_row_effects(response, resolved):
        _refuse_row_effects(encoder, len(rows))
    model = Model(formula, rows.frame(), dropped, resolved, response, weights, design, encoder)
    refined, response = resolved.refine(response, offset, LeastSquares(model))
    require_parts_read(refined, response, offset)
    return evolve(model, likelihood=refined, response=response)


def restore_model(
    formula: str,
    encoder: Encoder,
    data: pd.DataFrame,
    dropped: int,
    likelihood: Likelihood,
    response: Response,
    weights: Array,
) -> Model:
    """A model from its own parts, with nothing learned again."""
    rows = read_rows(data, encoder.formula.predictors(), encoder.memory)
    positions = (mono.at_knots(mono.positions(rows, "flat")) for mono in encoder.monos)
    design = encoder.training_design(rows, encoder.standardised(rows), positions)
    return Model(formula, data, dropped, likelihood, response, weights, design, encoder)


def _learn(
    formula: Formula, rows: Rows, response: Response, shares: Array
) -> tuple[Encoder, Design]:
    fitted = dict(fit_mono(spec, rows, response, shares) for spec in formula.monos)
    terms = [term for mono in fitted for term in mono.terms]
    limits.at_most(limits.FUNCTIONS, len(terms), "The model", "functions", "Use fewer by= levels.")
    smooths = tuple(Smooth.fit(spec, rows, shares) for spec in formula.terms_of(SmoothSpec))
    random = tuple(RandomEffects.fit(spec, rows, shares) for spec in formula.terms_of(RandomSpec))
    covariates = Covariates.fit(formula, rows, _implied(tuple(fitted), smooths))
    for term in random:
        term.refuse_repeated(covariates.products, rows)
    refuse_large_design(len(covariates.names) + sum(len(term.axes) for term in terms), len(rows))

    matrix = matrix_of(covariates.products, rows)
    axes = {a.axis.column: a.scales for mono in fitted if not mono.times for a in fitted[mono]}
    standardization = Standardization.fit(covariates, matrix, rows, shares, axes)
    encoder = Encoder(
        formula, tuple(fitted), covariates, standardization, rows.memory, random, smooths
    )
    positions = (np.array([axis.positions for axis in each]) for each in fitted.values())
    return encoder, encoder.training_design(rows, standardization.apply(matrix), positions)


def _implied(monos: tuple[Mono, ...], smooths: tuple[Smooth, ...]) -> list[Product]:
    """The covariates that terms need. A column with a curve of its own needs no coefficient."""
    curved: list[tuple[str, ...]] = [
        (a.column,) for mono in monos if not mono.times for a in mono.axes if not a.clock
    ]
    curved += [smooth.spec.expression.columns for smooth in smooths if not smooth.spec.period]
    products = [
        product
        for mono in monos
        for product in mono.implied
        if product.factors != (mono.times,)
        or product.factors[0].spec.expression.columns not in curved
    ]
    # A smooth that all groups share comes first, to hold the common line.
    ordered = sorted(smooths, key=lambda smooth: smooth.by is not None)
    return products + [product for smooth in ordered for product in smooth.implied]


def _shares(weights: Array, response: Response) -> Array:
    if not np.isfinite(weights).all():
        response.refuse(
            ~np.isfinite(weights),
            "has an infinite exposure",
            "An offset is on the link scale: write offset(log(years)), not offset(years).",
        )
    if not weights.any():
        raise InputError(f"{response.label!r} has no trials or exposure in any row.")
    scaled = weights / weights.max()
    return scaled / scaled.sum()


def _has_room_for_row_effects(response: Response, likelihood: Likelihood) -> bool:
    """Counts and times can show more spread than their law has. One yes or no cannot, and a
    measurement has a spread of its own."""
    if response.trials is not None:
        return bool((response.trials > 1).any())
    if response.n is not None:
        return bool((response.n > 1).any())
    if response.kind != "value" or likelihood.effect.is_probability:
        return response.kind != "value"
    if likelihood.measurements(response) is not None:
        return not likelihood.parameter_names  # its errors are then known
    return not (response.y % 1).any() and link_of(likelihood) == "log"


def _refuse_row_effects(encoder: Encoder, rows: int) -> None:
    for term in encoder.random_effects:
        if term.groups.shape[1] == rows:
            raise InputError(
                f"The grouping {term.spec.name!r} has one row per level, so its effects cannot be "
                f"told from the outcome's own noise. Remove that grouping from {term.spec.label}, "
                "or group by a column whose levels repeat."
            )
