"""What some columns add to the linear predictor."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.formula.expressions import Expression
from monoreg.formula.tree import columns_of
from monoreg.model.predictor import add_terms
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices
from monoreg.results.result import Result

from .columns import evaluated, places, term_columns
from .exposures import has_exposure, is_exposure
from .groups import (
    groups_in_words,
    named_terms,
    with_own_effects,
)
from .quantities import EncodedRows
from .times import CLOCK, TIME


@frozen(eq=False)
class Contribution:
    """The part of the linear predictor that some columns can change, with clocks stopped."""

    result: Result
    varied: tuple[str, ...]
    extrapolate: Extrapolate = "error"
    categories: tuple[str, ...] = ()
    cost: int = 1
    held: tuple[str, ...] = ()
    """The other columns that the question sets."""

    def _is_among(self, columns: Iterable[str]) -> bool:
        return any(name in self.varied for name in columns)

    @cached_property
    def own(self) -> tuple[int, ...]:
        """The random terms whose group is named. The effects of the others are 0."""
        return named_terms(self.result.model, [*self.varied, *self.held])

    @cached_property
    def terms(self) -> list[int]:
        terms = enumerate(self.result.model.terms)
        return [index for index, term in terms if self._is_among(term_columns(term))]

    @cached_property
    def gaussian(self) -> dict[int, tuple[str, ...]]:
        """The columns of each Gaussian term that they change, by the term's number."""
        encoder = self.result.model.encoder
        read = [columns_of(term.spec.expressions) for term in encoder.random_effects]
        read += [columns_of(term.spec.expressions) for term in encoder.smooths]
        acting = [*self.own, *range(len(encoder.random_effects), len(read))]
        return {number: read[number] for number in acting if self._is_among(read[number])}

    @cached_property
    def offsets(self) -> list[Expression]:
        """Those that read them. A ratio of rates is per unit of exposure, so not those."""
        model = self.result.model
        own = [offset for offset in model.encoder.formula.offsets if self._is_among(offset.columns)]
        return [each for each in own if not (has_exposure(model) and is_exposure(each))]

    @cached_property
    def columns(self) -> list[str]:
        model = self.result.model
        terms = [model.terms[index] for index in self.terms]
        read = [name for term in terms for name in term_columns(term)]
        read += [name for offset in self.offsets for name in offset.columns]
        read += [name for names in self.gaussian.values() for name in names]
        # Other covariates add the same whatever the varied columns are.
        read += [
            name for names in model.coefficient_columns if self._is_among(names) for name in names
        ]
        return [*read, TIME] if any(any(term.domain.clocks) for term in terms) else read

    def rows(self, table: pd.DataFrame) -> EncodedRows:
        model = self.result.model
        design = model.design_for(table, extrapolate=self.extrapolate, offsets=False, groups="none")
        design = with_own_effects(model, design, table, self.own, any_group=False)
        placements = list(design.placements)
        for index, placement in enumerate(design.placements):
            if not placement.origins:
                continue
            positions = placement.positions.copy()
            for number, origins in placement.origins.items():
                axis = model.terms[index].axes[number]
                assert axis.clock is not None
                raw = table.get(CLOCK + axis.column, origins + table[TIME] / axis.clock.per)
                positions[number] = placement.active * axis.positions(raw.to_numpy(float))
            placements[index] = evolve(placement, positions=positions, origins={})
        offset = sum((evaluated(model, each, table) for each in self.offsets), design.offset)
        return EncodedRows(evolve(design, placements=tuple(placements), offset=offset))

    def values(self, rows: EncodedRows, which: Indices) -> Array:
        samples = self.result.samples
        total = np.tile(rows.design.offset, (len(which), 1))
        add_terms(total, self.result.problem, samples, rows.design, self.terms, which)
        if self._is_among(self.result.model.covariate_columns):
            slopes = samples.coefficients[np.divmod(which, samples.shape[1])][:, 1:]
            total += slopes @ rows.design.covariates
        for number in self.gaussian:
            place, multiplier = rows.design.effects[number]
            chain, draw = np.divmod(which[:, None, None], samples.shape[1])
            total += (samples.effects[number][chain, draw, place] * multiplier).sum(axis=1)
        return total

    @property
    def depends_on_time(self) -> bool:
        """Whether some clock is left to stand at `at_time`."""
        axes = (axis for index in self.terms for axis in self.result.model.terms[index].axes)
        return any(axis.clock and axis.column not in (*self.varied, *self.held) for axis in axes)

    @property
    def groups_in_words(self) -> list[str]:
        model = self.result.model
        slopes = [
            each for term in model.encoder.random_effects for each in term.spec.slope_expressions
        ]
        typical = self._is_among(columns_of(slopes))
        return groups_in_words(
            model, self.own, "within a typical {}" if typical else "within one {}"
        )

    def carried(self, settings: pd.DataFrame) -> pd.DataFrame:
        """A clock is set to its value, not started at it."""
        model, carried = self.result.model, settings.copy()
        for column in settings:
            clocks = [place.axis.clock is not None for place in places(model, column)]
            if any(clocks):
                carried[CLOCK + column] = settings[column]
                if all(clocks) and column not in model.covariate_columns and not self.offsets:
                    del carried[column]
        return carried
