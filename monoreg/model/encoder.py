"""Turns rows into a design, by what was learned from the training rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from monoreg.errors import InputError, suggestion
from monoreg.formula import limits
from monoreg.formula.factors import Factor
from monoreg.formula.parsing import AxisSpec, Formula, MonoSpec
from monoreg.formula.rows import Rows, column_names, given_column, new_rows
from monoreg.protocols import Array

from .covariates import Covariates
from .outcomes import times
from .structures import Axis, Design, Extrapolate, Model, Placement


@frozen(eq=False)
class Mono:
    """One `mono()` of the formula, which gives a term for each level of `by`."""

    spec: MonoSpec
    axes: tuple[Axis, ...]
    by: Factor | None

    @property
    def n_terms(self) -> int:
        return len(self.by.levels) if self.by else 1

    def placements(self, positions: Array, rows: Rows) -> Iterator[Placement]:
        origins = {
            index: np.array(spec.expression.numbers(rows))
            if spec.expression
            else np.zeros(len(rows))
            for index, spec in enumerate(self.spec.axes)
            if "clock" in spec.wrappers
        }
        if self.by is None:
            yield Placement(positions, np.ones(len(rows), bool), origins)
            return
        places = np.broadcast_to(self.by.places(rows), len(rows))
        idle = Placement(np.zeros_like(positions), np.zeros(len(rows), bool), origins)
        for active in (places == level for level in range(self.n_terms)):
            yield Placement(positions * active, active, origins) if active.any() else idle


def offset_of(formula: Formula, rows: Rows) -> Array:
    return sum((offset.numbers(rows) for offset in formula.offsets), np.zeros(len(rows)))


def refuse_large_design(columns: int, rows: int) -> None:
    subject = f"A design of {rows:,} rows and {columns:,} columns"
    remedy = "Group equal rows, or use fewer covariates or levels."
    limits.at_most(limits.DESIGN_VALUES, columns * rows, subject, "values", remedy)


@frozen(eq=False)
class Encoder:
    formula: Formula
    monos: tuple[Mono, ...]
    covariates: Covariates
    training: Rows

    def design(
        self,
        model: Model,
        table: object,
        values: Mapping[str, object],
        extrapolate: Extrapolate,
        offsets: bool,
    ) -> Design:
        """With no table, the parts of the training design that `values` leave alone are shared."""
        if extrapolate not in ("error", "flat"):
            raise InputError(f"extrapolate= must be 'error' or 'flat', not {extrapolate!r}.")
        rows = self._rows(table, values, offsets)
        refuse_large_design(model.design_width, len(rows))

        def is_stale(columns: Sequence[str]) -> bool:
            return table is not None or any(name in values for name in columns)

        placements: list[Placement] = []
        for mono in self.monos:
            known = model.design.placements[len(placements) :][: mono.n_terms]
            specs = [spec.column for spec in mono.spec.axes]
            if not is_stale([*specs, *(mono.by.spec.expression.columns if mono.by else ())]):
                placements += known
                continue
            positions = np.zeros((len(mono.axes), len(rows)))
            for index, (spec, axis) in enumerate(zip(mono.spec.axes, mono.axes, strict=True)):
                if not is_stale([axis.column]):
                    positions[index] = sum(placement.positions[index] for placement in known)
                elif not axis.clock:
                    positions[index] = axis.positions(_raw(spec, axis, rows, extrapolate))
            placements += mono.placements(positions, rows)
        covariates = model.design.covariates
        if is_stale(self.covariates.columns):
            covariates = self.covariates.matrix(rows)
            covariates -= model.centres[:, None]
            covariates /= model.scales[:, None]
        offset = offset_of(self.formula, rows) if offsets else np.zeros(len(rows))
        return Design(tuple(placements), covariates, offset)

    def _rows(self, table: object, values: Mapping[str, object], offsets: bool) -> Rows:
        known = self.formula.predictors()
        for name in values:
            if name not in known:
                raise InputError(
                    f"The model has no predictor {name!r}. {suggestion(str(name), known)}"
                )
        rows = self.training
        if table is not None:
            needed = [name for name in self.formula.predictors(offsets) if name not in values]
            rows = new_rows(table, needed, rows.memory)
        fixed = {name: given_column([value], name) for name, value in values.items()}
        return Rows(rows.columns | fixed, rows.index, rows.memory)

    def outcome_part(self, table: Any, name: str) -> Array | None:
        """ "entry" or "trials" of new rows, if the formula and the table have it."""
        part = self.formula.outcome.parts.get(name)
        if part is None or not set(part.columns) <= set(map(str, column_names(table))):
            return None
        rows = new_rows(table, part.columns, self.training.memory)
        if name == "entry":
            return times(part, rows)
        values = np.array(part.numbers(rows))
        rows.refuse(values < 0, part.text, "is negative", "Trials are counts.")
        return values


def _raw(spec: AxisSpec, axis: Axis, rows: Rows, extrapolate: Extrapolate) -> Array:
    assert spec.expression
    if axis.levels:
        column = (
            rows.columns[axis.column]
            if spec.expression.is_column
            else spec.expression.evaluate(rows)
        )
        return rows.places(column, axis.levels, axis.column).astype(float)
    raw = rows.numbers(rows.columns[axis.column], axis.column)
    if extrapolate == "error" and (outside := axis.outside(raw)).any():
        rows.refuse(
            outside,
            axis.column,
            f"is {raw[outside][0]:g}, outside the fitted range {axis.low:g} to {axis.high:g},",
            'Pass extrapolate="flat" to hold the curve level beyond its ends, or fit with a wider '
            "range= in mono().",
        )
    return raw
