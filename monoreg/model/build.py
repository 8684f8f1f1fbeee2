"""From a formula and a table to a `Model`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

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
from monoreg.survival.response import as_fitted
from monoreg.terms.covariates import Covariates
from monoreg.terms.products import Product, matrix_of
from monoreg.terms.random_effects import RandomEffects
from monoreg.terms.smooths import Smooth
from monoreg.terms.standardization import Standardization
from monoreg.terms.strata import Strata

from . import stratified
from .design import Design
from .encoded import Model
from .encoder import Encoder, offset_of, refuse_large_design
from .gaps import formula_rows
from .kinds import require_columns, require_kind, require_sound_density
from .least_squares import LeastSquares
from .monos import Mono, fit_mono
from .outcomes import response_of
from .stacking import with_design_columns
from .weighting import (
    as_read_by,
    counted_rows,
    design_parts,
    dropped_copies,
    refuse_unweighted,
)


def build_model(
    formula: str,
    data: object,
    likelihood: Likelihood | Callable[[Response], Likelihood],
    **design_columns: object,
) -> Model:
    """`likelihood` may be a function that picks one from the response."""
    parsed = parse_formula(formula)
    further = () if callable(likelihood) else likelihood.further_columns
    if not callable(likelihood) and further:
        for table in data if isinstance(data, list | tuple) else [data]:
            require_columns(likelihood, table)
    parsed, data = with_design_columns(parsed, data, design_columns, further)
    rows, dropped = formula_rows(parsed, data, further)
    rows = counted_rows(parsed, rows)
    if dropped and rows.frequency is not None:
        dropped = dropped_copies(parsed, data, rows)
    response, strata = _response(parsed, rows, further)
    chosen = likelihood(response) if callable(likelihood) else likelihood
    require_kind(chosen, response)
    resolved, offset = _resolved(chosen, parsed, rows, response)
    response = as_fitted(response, resolved)
    if strata and parsed.has_sets:
        kept, sets, lost = stratified.informative_rows(strata.spec, resolved, response)
        if sets:
            rows = rows.subset(kept)
            response, strata = _response(parsed, rows, further)
            resolved, offset = _resolved(chosen, parsed, rows, response)
            strata = strata and evolve(strata, dropped_sets=sets, dropped_rows=lost)
    weights = response.repeats * resolved.weights(response, offset)
    encoder, design = _learn(parsed, rows, response, resolved, _shares(weights, response), strata)
    refuse_unweighted(resolved, response, encoder.formula)
    if encoder.random_effects and not _has_room_for_row_effects(response, resolved):
        _refuse_row_effects(encoder, round(response.copies.sum()))
    model = Model(formula, rows.frame(), dropped, resolved, response, weights, design, encoder)
    refined, response = resolved.refine(response, offset, LeastSquares(model))
    model = evolve(model, likelihood=refined, response=response)
    require_sound_density(model)
    return model


def _response(
    formula: Formula, rows: Rows, further: Sequence[str]
) -> tuple[Response, Strata | None]:
    strata = Strata.fit(formula.strata, rows) if formula.strata else None
    parts = design_parts(formula, rows, strata.places(rows) if strata else None)
    if strata and not formula.has_sets:
        parts["stratum_labels"] = tuple(strata.levels)
    columns = {name: np.array(rows.numbers(rows.columns[name], name)) for name in further}
    return evolve(response_of(formula, rows), columns=columns, **parts), strata


def _resolved(
    likelihood: Likelihood, formula: Formula, rows: Rows, response: Response
) -> tuple[Likelihood, Array]:
    """Also the offset."""
    offset, (seen, picked) = offset_of(formula, rows), as_read_by(likelihood, response)
    return likelihood.resolve(seen, offset[picked]), offset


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
    formula: Formula,
    rows: Rows,
    response: Response,
    likelihood: Likelihood,
    shares: Array,
    strata: Strata | None,
) -> tuple[Encoder, Design]:
    fitted = dict(fit_mono(spec, rows, response, shares) for spec in formula.monos)
    functions = sum(mono.n_functions for mono in fitted)
    limits.at_most(limits.FUNCTIONS, functions, "The model", "functions", "Use fewer by= levels.")
    clocked = sum(mono.n_functions for mono in fitted if any(mono.domain.clocks))
    remedy = "Use fewer by= levels."
    limits.at_most(limits.CLOCKED_FUNCTIONS, clocked, "The model", "functions of a clock", remedy)
    smooths = tuple(Smooth.fit(spec, rows, shares) for spec in formula.terms_of(SmoothSpec))
    random = tuple(RandomEffects.fit(spec, rows, shares) for spec in formula.terms_of(RandomSpec))
    implied = _implied(tuple(fitted), smooths)
    if response.strata is not None:
        implied = stratified.not_absorbed(implied, rows, response.strata)
    covariates = Covariates.fit(formula, rows, implied)
    if likelihood.effect.is_probability and len(formula.terms) > len(formula.offsets) + 1:
        stratified.refuse_thin_factors(covariates.products, response)
    for term in random:
        term.refuse_repeated(covariates.products, rows)
    refuse_large_design(len(covariates.names) + len(formula.axes), len(rows))

    matrix = matrix_of(covariates.products, rows)
    axes = {a.axis.column: a.scales for mono in fitted if not mono.times for a in fitted[mono]}
    along = {column: scales[0] for column, scales in axes.items() if scales}
    if strata:
        columns = dict(zip(covariates.names, matrix, strict=True)) | along
        stratified.refuse_absorbed(strata.spec, response, columns, random, rows)
    standardization = Standardization.fit(covariates, matrix, rows, shares, axes)
    standardization.apply(matrix)
    if strata:
        columns = dict(zip(covariates.names, matrix, strict=True)) | along
        stratified.refuse_collinear_within(strata.spec, response, columns)
    encoder = Encoder(
        formula, tuple(fitted), covariates, standardization, rows.memory, random, smooths, strata
    )
    positions = (np.array([axis.positions for axis in each]) for each in fitted.values())
    return encoder, encoder.training_design(rows, matrix, positions)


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
