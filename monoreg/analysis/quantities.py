"""What can be computed for a row at a draw: a prediction, or a part of the linear predictor."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from monoreg.errors import InputError
from monoreg.formula.expressions import Expression
from monoreg.formula.syntax import called
from monoreg.model import Design, Model, Placement
from monoreg.model.predictor import add_terms, linear_predictor
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices
from monoreg.protocols.link import link_of
from monoreg.results.diagnostics import REMEDY
from monoreg.results.result import Result

from . import hazards
from .arrays import TILE_VALUES, parameters, slices
from .columns import evaluated, places, term_columns
from .outcome import is_measured
from .times import CLOCK, HORIZON, TIME, is_survival, require_competing, require_on_clocks

Scale = Literal["response", "link", "rate"]


@frozen(eq=False)
class EncodedRows:
    """Rows ready to be evaluated. The fields after the first are for `Surv`."""

    design: Design
    time: Array | None = None
    horizon: Array | None = None
    competing: Design | None = None

    def __len__(self) -> int:
        return len(self.design.offset)

    def __getitem__(self, part: slice | Indices) -> EncodedRows:
        return EncodedRows(
            self.design.take(part),
            None if self.time is None else self.time[part],
            None if self.horizon is None else self.horizon[part],
            None if self.competing is None else self.competing.take(part),
        )


class Quantity(Protocol):
    @property
    def result(self) -> Result: ...

    @property
    def extrapolate(self) -> Extrapolate: ...

    @property
    def columns(self) -> list[str]:
        """Rows that agree in these have the same value."""

    @property
    def categories(self) -> tuple[str, ...]: ...

    @property
    def cost(self) -> int:
        """About how long a value takes, counted in plain predictions."""

    def rows(self, table: pd.DataFrame) -> EncodedRows: ...

    def values(self, rows: EncodedRows, which: Indices) -> Array:
        """Shape (draws, rows), then the categories if any."""


def in_tiles(
    quantity: Quantity, rows: EncodedRows, which: Indices
) -> Iterator[tuple[slice, Array]]:
    """The values, a few draws at a time."""
    for part in slices(len(which), TILE_VALUES // len(rows)):
        yield part, quantity.values(rows, which[part])


@frozen(eq=False)
class Prediction:
    """The model's mean or linear predictor, or for `Surv` a hazard or a risk."""

    result: Result
    scale: Scale = "response"
    to_horizon: bool = False
    competing: Result | None = None
    extrapolate: Extrapolate = "error"
    from_category: int | None = None
    """Adds up a vector mean from this category on."""

    def __attrs_post_init__(self) -> None:
        model = self.result.model
        if self.scale not in ("response", "link", "rate"):
            raise InputError(f"scale= must be 'response', 'link' or 'rate', not {self.scale!r}.")
        if self.to_horizon and self.scale != "response":
            raise InputError(f"horizon= gives a risk, so it cannot go with scale={self.scale!r}.")
        if self.competing is None:
            return
        if not self.to_horizon:
            raise InputError("competing= gives a cumulative incidence, which needs horizon=.")
        if not isinstance(self.competing, Result) or not is_survival(self.competing.model):
            raise InputError("competing= must be a fit to the other cause, with a Surv() outcome.")
        if self.competing.model is model:
            raise InputError("competing= must be a fit to the other cause, not this same fit.")
        require_competing(model, self.competing.model)
        _require_sound(self.result, self.competing)

    @property
    def is_probability(self) -> bool:
        return self.to_horizon or self.result.model.likelihood.effect.is_probability

    @property
    def name(self) -> str:
        model = self.result.model
        if self.to_horizon:
            return "net risk" if self.competing is None else "cumulative incidence"
        if self.scale == "link":
            return "log hazard" if is_survival(model) else "linear predictor"
        if self.scale == "response" and has_exposure(model) and model.offset_columns:
            return "expected count"
        return model.likelihood.effect.mean

    @property
    def long_name(self) -> str:
        """The name, with the outcome or the unit where the name alone leaves it open."""
        model = self.result.model
        if is_measured(model):
            without = " less its offset" if self.scale == "rate" and model.offset_columns else ""
            return f"{self.name} of {model.response.label}{without}"
        if self.scale == "rate" and has_exposure(model) and model.offset_columns:
            return f"{self.name} per unit of {' x '.join(map(_exposure, _offsets(model)))}"
        if self.scale == "link" and not is_survival(model):
            link = link_of(model.likelihood)
            return self.name if link == "other" else f"{link} of the {model.likelihood.effect.mean}"
        return self.name

    @property
    def columns(self) -> list[str]:
        models = [self.result.model, *([self.competing.model] if self.competing else [])]
        read = [name for model in models for name in model.predictors(self.scale != "rate")]
        return [*read, TIME, HORIZON]

    @property
    def categories(self) -> tuple[str, ...]:
        is_number = self.scale == "link" or self.from_category is not None
        return () if is_number else self.result.model.likelihood.categories

    @property
    def cost(self) -> int:
        return 10 if self.competing or self.result.model.response.clocked else 1

    def rows(self, table: pd.DataFrame) -> EncodedRows:
        def design(result: Result) -> Design:
            return result.model.design_for(
                table, extrapolate=self.extrapolate, offsets=self.scale != "rate"
            )

        rows = EncodedRows(
            design(self.result),
            table[TIME].to_numpy(copy=True) if TIME in table else None,
            table[HORIZON].to_numpy(copy=True) if HORIZON in table else None,
            design(self.competing) if self.competing else None,
        )
        if rows.time is not None and self.extrapolate == "error":
            require_on_clocks(self.result.model, rows.design, rows.time)
        return rows

    def values(self, rows: EncodedRows, which: Indices) -> Array:
        result = self.result
        if rows.time is None:
            eta = linear_predictor(result.problem, result.samples, rows.design, which)
            if self.scale == "link":
                return eta
            mean = result.model.likelihood.mean(eta, parameters(result, which))
            return mean if self.from_category is None else mean[..., self.from_category :].sum(-1)

        if rows.horizon is not None:
            other = (self.competing, rows.competing) if self.competing and rows.competing else None
            return hazards.risk(result, rows.design, rows.time, rows.horizon, which, other)
        eta = hazards.log_hazard(result, rows.design, rows.time, which)
        with np.errstate(over="ignore"):
            return eta if self.scale == "link" else np.exp(eta)


@frozen(eq=False)
class Contribution:
    """The part of the linear predictor that one column can change, with clocks stopped."""

    result: Result
    column: str
    extrapolate: Extrapolate = "error"
    categories: tuple[str, ...] = ()
    cost: int = 1

    @cached_property
    def terms(self) -> list[int]:
        terms = enumerate(self.result.model.terms)
        return [index for index, term in terms if self.column in term_columns(term)]

    @cached_property
    def offsets(self) -> list[Expression]:
        """Those that read the column. A ratio of rates is per unit of exposure, so not those."""
        model = self.result.model
        own = [offset for offset in _offsets(model) if self.column in offset.columns]
        return [each for each in own if not (has_exposure(model) and _is_exposure(each))]

    @property
    def columns(self) -> list[str]:
        model = self.result.model
        terms = [model.terms[index] for index in self.terms]
        read = [name for term in terms for name in term_columns(term)]
        read += [name for offset in self.offsets for name in offset.columns]
        if self.column in model.covariate_columns:
            read += model.covariate_columns
        return [*read, TIME] if any(any(term.domain.clocks) for term in terms) else read

    def rows(self, table: pd.DataFrame) -> EncodedRows:
        model = self.result.model
        design = model.design_for(table, extrapolate=self.extrapolate, offsets=False)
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
            placements[index] = Placement(positions, placement.active, {})
        offset = sum((evaluated(model, each, table) for each in self.offsets), design.offset)
        return EncodedRows(evolve(design, placements=tuple(placements), offset=offset))

    def values(self, rows: EncodedRows, which: Indices) -> Array:
        samples = self.result.samples
        total = np.tile(rows.design.offset, (len(which), 1))
        add_terms(total, self.result.problem, samples, rows.design, self.terms, which)
        if self.column in self.result.model.covariate_columns:
            slopes = samples.coefficients[np.divmod(which, samples.shape[1])][:, 1:]
            total += slopes @ rows.design.covariates
        return total

    def carried(self, settings: pd.DataFrame) -> pd.DataFrame:
        """Values to set, by column. A clock is set to its value, not started at it."""
        model, carried = self.result.model, settings.copy()
        for column in settings:
            clocks = [place.axis.clock is not None for place in places(model, column)]
            if any(clocks):
                carried[CLOCK + column] = settings[column]
                if all(clocks) and column not in model.covariate_columns and not self.offsets:
                    del carried[column]
        return carried


def _require_sound(result: Result, competing: Result) -> None:
    """A trial run may take another, and a prior another prior."""
    if competing.problem.prior_only and not result.problem.prior_only:
        raise InputError(
            "The fit in competing= is to the prior alone. Fit that cause without prior_only=."
        )
    if not competing.diagnostics.converged and result.diagnostics.converged:
        problems = " ".join(competing.diagnostics.problems)
        raise InputError(f"The fit in competing= has not converged. {problems} {REMEDY}")
    competing.warn_unless_converged()


def _offsets(model: Model) -> tuple[Expression, ...]:
    return model.encoder.formula.offsets


def is_logged(offset: Expression) -> bool:
    return called(offset.tree) in ("log", "np.log")


def _is_exposure(offset: Expression) -> bool:
    """Whether an offset of counts is a log exposure, not a known effect such as 0.05 * age."""
    return offset.is_column or any(
        called(node) in ("log", "np.log")
        for node in ast.walk(offset.tree)
        if isinstance(node, ast.Call)
    )


def _exposure(offset: Expression) -> str:
    return offset.text.partition("(")[2][:-1] if is_logged(offset) else f"exp({offset.text})"


def has_exposure(model: Model) -> bool:
    """Whether the mean is a count, and the offset the log of what it is counted over."""
    is_rate = link_of(model.likelihood) == "log" and not model.likelihood.effect.is_probability
    return is_rate and not is_survival(model)
