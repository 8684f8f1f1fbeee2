"""Turns rows into a design, by what was learned from the training rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from attrs import frozen

from monoreg.formula import limits
from monoreg.formula.expressions import Expression
from monoreg.formula.rows import Rows
from monoreg.formula.tree import Formula, columns_of
from monoreg.protocols import Array, Indices, Slots
from monoreg.terms.covariates import Covariates
from monoreg.terms.products import matrix_of
from monoreg.terms.random_effects import RandomEffects
from monoreg.terms.smooths import Smooth
from monoreg.terms.standardization import Standardization
from monoreg.terms.strata import Strata

from .design import Design, Groups, Placement
from .monos import Mono
from .structures import Extrapolate


@frozen(eq=False)
class Encoder:
    """Plain data throughout, so that a saved fit keeps it."""

    formula: Formula
    monos: tuple[Mono, ...]
    covariates: Covariates
    standardization: Standardization
    memory: dict[str, Any]
    """What expressions such as `center(x)` have learned."""
    random_effects: tuple[RandomEffects, ...] = ()
    smooths: tuple[Smooth, ...] = ()
    """The Gaussian terms are the random effects and then the smooths."""
    strata: Strata | None = None

    def training_design(self, rows: Rows, covariates: Array, positions: Iterable[Array]) -> Design:
        """From the standardised covariates, and the rows' positions among each mono's knots."""
        pairs = zip(self.monos, positions, strict=True)
        placements = [each for mono, at in pairs for each in mono.placements(at, rows)]
        effects = [term.slots(rows, term.places(rows)) for term in self.random_effects]
        effects += [smooth.slots(rows, "flat") for smooth in self.smooths]
        offset, strata = offset_of(self.formula, rows), self._baseline_strata(rows)
        return Design(tuple(placements), covariates, offset, tuple(effects), strata=strata)

    def _baseline_strata(self, rows: Rows) -> Indices | None:
        return self.strata.places(rows) if self.strata and not self.formula.has_sets else None

    def standardised(self, rows: Rows, extrapolate: Extrapolate = "error") -> Array:
        return self.standardization.apply(matrix_of(self.covariates.products, rows, extrapolate))

    def design(
        self,
        rows: Rows,
        training: Design,
        changed: Collection[str],
        extrapolate: Extrapolate,
        offsets: bool,
        groups: Groups,
    ) -> Design:
        """The parts that read none of the `changed` columns are shared with `training`."""

        def is_stale(expressions: Iterable[Expression]) -> bool:
            return len(rows) != len(training.offset) or any(
                name in changed for name in columns_of(expressions)
            )

        placements: list[Placement] = []
        for mono in self.monos:
            if is_stale(mono.spec.expressions):
                placements += mono.placements(mono.positions(rows, extrapolate), rows)
            else:
                placements += training.placements[len(placements) :][: mono.n_functions]
        covariates = training.covariates
        if is_stale(factor.spec.expression for factor in self.covariates.factors):
            covariates = self.standardised(rows, extrapolate)
        effects, unseen = list(training.effects), dict[int, Slots]()
        for number, term in enumerate(self.random_effects):
            if groups == "none":
                effects[number] = term.slots(rows, np.full(len(rows), -1), extrapolate)
                unseen[number] = term.slots(rows, np.zeros(len(rows), np.int64), extrapolate)
            elif is_stale(term.spec.expressions):
                places = term.places(rows)
                effects[number] = term.slots(rows, places, extrapolate)
                if groups == "known":
                    term.refuse_unseen(rows, places)
                elif (places < 0).any():
                    unseen[number] = term.slots(rows, term.unseen_places(rows, places), extrapolate)
        for number, smooth in enumerate(self.smooths, len(self.random_effects)):
            if is_stale(smooth.spec.expressions):
                effects[number] = smooth.slots(rows, extrapolate)
        offset = offset_of(self.formula, rows) if offsets else np.zeros(len(rows))
        strata = training.strata
        if self.strata and is_stale(self.strata.spec.expressions):
            strata = self._baseline_strata(rows)
        return Design(tuple(placements), covariates, offset, tuple(effects), unseen, strata)


def offset_of(formula: Formula, rows: Rows) -> Array:
    return sum((offset.numbers(rows) for offset in formula.offsets), np.zeros(len(rows)))


def refuse_large_design(columns: int, rows: int) -> None:
    subject = f"A design of {rows:,} rows and {columns:,} columns"
    remedy = "Group equal rows, or use fewer covariates or levels."
    limits.at_most(limits.DESIGN_VALUES, columns * rows, subject, "values", remedy)
