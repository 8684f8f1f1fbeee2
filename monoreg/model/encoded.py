"""A formula encoded on a table."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from monoreg.errors import InputError, listing, suggestion
from monoreg.formula.rows import Rows, column_names, given_column, new_rows
from monoreg.formula.tree import columns_of
from monoreg.protocols import Array, GaussianTerm, Indices, Likelihood, LinkScale, Response
from monoreg.survival.response import times

from .design import Design, Groups
from .encoder import Encoder, refuse_large_design
from .structures import Extrapolate, Term
from .weighting import as_read_by


@frozen(eq=False)
class Model:
    formula: str
    data: pd.DataFrame
    """The used columns of the used rows, with their index. With `formula`, it rebuilds the model.
    A column is boolean, numeric, text, or categorical with text for categories."""
    dropped: int
    """The number of rows left out for a gap in a used column."""
    likelihood: Likelihood
    """Resolved."""
    response: Response
    weights: Array
    design: Design
    """The training rows. Their positions are among the domains' knots."""
    encoder: Encoder
    terms: tuple[Term, ...] = field()
    gaussian_terms: tuple[GaussianTerm, ...] = field()
    """Those of `encoder.random_effects`, and then those of `encoder.smooths`."""

    @terms.default
    def _encoded_terms(self) -> tuple[Term, ...]:
        return tuple(term for mono in self.encoder.monos for term in mono.terms)

    @gaussian_terms.default
    def _encoded_gaussian_terms(self) -> tuple[GaussianTerm, ...]:
        random = (term.gaussian for term in self.encoder.random_effects)
        return (*random, *(smooth.gaussian for smooth in self.encoder.smooths))

    def design_for(
        self,
        table: object = None,
        *,
        values: Mapping[str, object] | None = None,
        extrapolate: Extrapolate = "error",
        offsets: bool = True,
        groups: Groups = "known",
    ) -> Design:
        """The design of new rows, in their order, or of the training rows if there is no table.

        `values` sets columns to one raw value or label in every row; the table need not have them.
        Without `offsets`, offset columns are unread. A group of random effects must be "known",
        or can be "any", and is then marked in `Design.unseen`. With "none", groupings are unread
        and all rows are in one unseen group. Treat the arrays as read-only.
        """
        for name, given, kind in (
            ("extrapolate", extrapolate, Extrapolate),
            ("groups", groups, Groups),
        ):
            if given not in get_args(kind):
                choices = listing(map(repr, get_args(kind)))
                raise InputError(f"{name}= must be one of {choices}, not {given!r}.")
        values, known = values or {}, self.predictors()
        for name in values:
            if name not in known:
                raise InputError(
                    f"The model has no predictor {name!r}. {suggestion(str(name), known)}"
                )
        if table is None:
            rows = self._training
        else:
            needed = [n for n in self.predictors(offsets, groups != "none") if n not in values]
            rows = new_rows(table, needed, self.encoder.memory)
        refuse_large_design(self.design_width, len(rows))
        dates = rows.memory.get("dates", ())
        fixed = {name: given_column([value], name, name in dates) for name, value in values.items()}
        rows = Rows(rows.columns | fixed, rows.index, rows.memory)
        changed = values if table is None else known
        return self.encoder.design(rows, self.design, changed, extrapolate, offsets, groups)

    @cached_property
    def link_scale(self) -> LinkScale:
        response, rows = as_read_by(self.likelihood, self.response)
        return self.likelihood.link_scale(response, self.design.offset[rows])

    @cached_property
    def imputed(self) -> tuple[Model, ...]:
        """The model of each imputed table, with what was learned from all of them."""
        if (numbers := self.response.imputation) is None:
            return ()
        tables = (np.flatnonzero(numbers == table) for table in np.unique(numbers))
        return tuple(self.take(rows, imputation=None) for rows in tables)

    @property
    def repeated(self) -> Model:
        """With each row as often as its frequency says."""
        if self.response.frequency is None:
            return self
        return self.take(self.response.repeated()[1], frequency=None)

    def take(self, rows: Indices, **changes: Any) -> Model:
        """Some of the rows, with changes to the response that say how much they count."""
        response = evolve(self.response.take(rows), **changes)
        weights = self.weights[rows] / self.response.repeats[rows] * response.repeats
        design = self.design.take(rows)
        return evolve(
            self, data=self.data.iloc[rows], response=response, weights=weights, design=design
        )

    @cached_property
    def _training(self) -> Rows:
        return new_rows(self.data, self.predictors(), self.encoder.memory)

    def response_part(self, table: object, part: Literal["entry", "trials"]) -> Array | None:
        """That part of the outcome in new rows. None if the formula or the table has none."""
        written = self.encoder.formula.outcome.parts.get(part)
        if written is None or not set(written.columns) <= set(map(str, column_names(table))):
            return None
        rows = new_rows(table, written.columns, self.encoder.memory)
        if part == "entry":
            return times(written, rows)
        values = np.array(written.numbers(rows))
        rows.refuse(values < 0, written.text, "is negative", "Trials are counts.")
        return values

    def predictors(self, offsets: bool = True, groupings: bool = True) -> tuple[str, ...]:
        """The columns that new rows need."""
        return self.encoder.formula.predictors(offsets, groupings)

    @property
    def design_width(self) -> int:
        """The numbers that a design holds for each row."""
        slots = sum(len(slots.place) for slots in self.design.effects)
        axes = sum(len(mono.axes) for mono in self.encoder.monos)
        return len(self.coefficient_names) + axes + 2 * slots

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        """One per row of `design.covariates`."""
        return self.encoder.covariates.names

    @property
    def listed_coefficients(self) -> tuple[str, ...]:
        """The names that results show: all but the last ones, the straight parts of smooths."""
        return self.encoder.covariates.listed

    @property
    def coefficient_columns(self) -> tuple[tuple[str, ...], ...]:
        """For each of `coefficient_names`, the columns that it reads."""
        return self.encoder.covariates.sources

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return self.encoder.covariates.columns

    def covariate_levels(self, column: str) -> tuple[str, ...]:
        """A categorical covariate's levels, the reference first. Nothing for any other column."""
        return self.encoder.covariates.levels(column)

    @property
    def offset_columns(self) -> tuple[str, ...]:
        return columns_of(self.encoder.formula.offsets)

    @property
    def event(self) -> str:
        """The expression whose value, cases or events are the response's y."""
        return self.encoder.formula.outcome.parts["y"].text
