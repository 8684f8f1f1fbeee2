"""From a formula and a table to a `Model`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from monoreg.errors import InputError
from monoreg.formula import limits
from monoreg.formula.factors import Factor
from monoreg.formula.parsing import MonoSpec, parse_formula
from monoreg.formula.rows import Rows
from monoreg.protocols import Array, Domain, Likelihood, Response

from .axes import FittedAxis, fit_axis
from .clocks import fit_clock
from .covariates import Covariates, refuse_collinear, standardize
from .encoder import Encoder, Mono, offset_of, refuse_large_design
from .gaps import formula_rows
from .outcomes import response_of
from .structures import Design, Model, Placement, Term


def build_model(
    formula: str, data: object, likelihood: Likelihood | Callable[[Response], Likelihood]
) -> Model:
    """`likelihood` may be a function that picks one from the response."""
    parsed = parse_formula(formula)
    rows, dropped = formula_rows(parsed, data)
    response, offset = response_of(parsed, rows), offset_of(parsed, rows)
    chosen = likelihood(response) if callable(likelihood) else likelihood
    resolved = chosen.resolve(response, offset)
    weights = np.array(resolved.weights(response, offset), dtype=float)
    shares = _shares(weights, response)

    groups = [_groups(spec, rows) for spec in parsed.monos]
    counts = [len(by.levels) if by else 1 for by in groups]
    limits.at_most(limits.FUNCTIONS, sum(counts), "The model", "functions", "Use fewer by= levels.")
    covariates = Covariates.fit(parsed, rows)
    width = sum(count * len(spec.axes) for count, spec in zip(counts, parsed.monos, strict=True))
    refuse_large_design(len(covariates.names) + width, len(rows))

    monos: list[Mono] = []
    terms: list[Term] = []
    placements: list[Placement] = []
    axis_values: dict[str, tuple[Array, ...]] = {}
    for spec, by in zip(parsed.monos, groups, strict=True):
        fitted = [
            fit_clock(axis, rows, response)
            if "clock" in axis.wrappers
            else fit_axis(axis, rows, shares)
            for axis in spec.axes
        ]
        monos.append(Mono(spec, tuple(each.axis for each in fitted), by))
        terms += _terms(monos[-1], _domain(fitted))
        placements += monos[-1].placements(np.array([each.positions for each in fitted]), rows)
        axis_values |= {each.axis.column: each.scales for each in fitted}

    matrix = covariates.matrix(rows)
    centres, scales = standardize(matrix, covariates.names, shares)
    refuse_collinear(matrix, covariates.names, axis_values, shares)
    return Model(
        formula=formula,
        data=rows.frame(),
        dropped=dropped,
        likelihood=resolved,
        response=response,
        weights=weights,
        terms=tuple(terms),
        coefficient_names=covariates.names,
        centres=centres,
        scales=scales,
        design=Design(tuple(placements), matrix, offset),
        encoder=Encoder(parsed, tuple(monos), covariates, rows),
    )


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


def _groups(spec: MonoSpec, rows: Rows) -> Factor | None:
    if spec.by is None:
        return None
    by = Factor.fit(spec.by.as_category(), rows)
    subject = f"by={spec.by.expression.text}"
    remedy = "Merge levels, or make the column a second axis."
    limits.at_most(limits.BY_LEVELS, len(by.levels), subject, "levels", remedy)
    return by


def _domain(fitted: list[FittedAxis]) -> Domain:
    return Domain(
        names=tuple(each.axis.column for each in fitted),
        monotone=tuple(each.axis.direction != "free" for each in fitted),
        clocks=tuple(each.axis.clock is not None for each in fitted),
        knots=tuple(each.knots for each in fitted),
        ranks=tuple(each.ranks for each in fitted),
        raw=tuple(each.axis.raw(each.knots) for each in fitted),
    )


def _terms(mono: Mono, domain: Domain) -> list[Term]:
    if mono.by is None:
        return [Term(mono.spec.label, mono.axes, domain)]
    by = mono.by.spec.expression.text
    return [Term(mono.spec.label, mono.axes, domain, by, level) for level in mono.by.levels]
