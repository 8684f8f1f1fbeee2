"""What can be computed for a row at a draw, and predictions in particular."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, Protocol, get_args

import numpy as np
import pandas as pd
from attrs import frozen

from monoreg.errors import InputError
from monoreg.model import Design
from monoreg.model.predictor import linear_predictor
from monoreg.model.structures import Extrapolate
from monoreg.protocols import Array, Indices
from monoreg.protocols.link import link_of
from monoreg.results.result import Result
from monoreg.survival import hazards
from monoreg.survival.risks import require_followed, risk

from .arrays import TILE_VALUES, parameters, slices
from .exposures import exposure_name, has_exposure
from .groups import Unseen, averaged, drawn_effects, groups_in_words, unseen_sd, with_own_effects
from .outcome import is_measured
from .times import HORIZON, TIME, is_survival, require_competing, require_on_clocks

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

    def __getitem__(self, part: slice) -> EncodedRows:
        if part == slice(0, len(self)):
            return self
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

    @property
    def depends_on_time(self) -> bool: ...

    @property
    def groups_in_words(self) -> list[str]:
        """What becomes of any random effects."""

    def carried(self, settings: pd.DataFrame) -> pd.DataFrame:
        """Values to set, by column, as `rows` reads them."""

    def rows(self, table: pd.DataFrame) -> EncodedRows: ...

    def values(self, rows: EncodedRows, which: Indices) -> Array:
        """Shape (draws, rows), then the categories if any."""


def category_axis(quantity: Quantity) -> tuple[int, ...]:
    """What categories add to the shape of its values."""
    return (len(quantity.categories),) if quantity.categories else ()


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
    own: tuple[int, ...] = ()
    """The random terms that use each row's own group. To the others, every group is unseen."""
    unseen: Unseen = "average"
    """What becomes of an unseen group. "error" refuses a row's own, and averages the others."""

    def __attrs_post_init__(self) -> None:
        model = self.result.model
        if model.response.is_conditional:
            raise InputError(
                "This fit is conditional on the events in each stratum, so it has no absolute "
                f"{model.likelihood.effect.mean}. Ask for {model.likelihood.effect.name}s with "
                "contrast() or threshold(), or for attributable()."
            )
        if self.scale not in ("response", "link", "rate"):
            raise InputError(f"scale= must be 'response', 'link' or 'rate', not {self.scale!r}.")
        if self.unseen not in get_args(Unseen):
            raise InputError(f"unseen= must be 'error', 'draw' or 'average', not {self.unseen!r}.")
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
            exposures = map(exposure_name, model.encoder.formula.offsets)
            return f"{self.name} per unit of {' x '.join(exposures)}"
        if self.scale == "link" and not is_survival(model):
            link = link_of(model.likelihood)
            return self.name if link == "other" else f"{link} of the {model.likelihood.effect.mean}"
        return self.name

    @property
    def columns(self) -> list[str]:
        models = [self.result.model, *([self.competing.model] if self.competing else [])]
        offsets = self.scale != "rate"
        read = [name for model in models for name in model.predictors(offsets, bool(self.own))]
        return [*read, TIME, HORIZON]

    @property
    def categories(self) -> tuple[str, ...]:
        is_number = self.scale == "link" or self.from_category is not None
        return () if is_number else self.result.model.likelihood.categories

    @property
    def cost(self) -> int:
        model = self.result.model
        is_closed = link_of(model.likelihood) in ("identity", "log") and not self.to_horizon
        nodes = 1 if is_closed or not model.encoder.random_effects else 10
        return nodes * (10 if self.competing or model.response.clocked else 1)

    def carried(self, settings: pd.DataFrame) -> pd.DataFrame:
        return settings

    def rows(self, table: pd.DataFrame) -> EncodedRows:
        def design(result: Result) -> Design:
            model, offsets = result.model, self.scale != "rate"
            unnamed = model.design_for(
                table, extrapolate=self.extrapolate, offsets=offsets, groups="none"
            )
            mine = self.result.model.encoder.random_effects
            named = {name for number in self.own for name in mine[number].spec.grouping_columns}
            terms = enumerate(model.encoder.random_effects)
            own = [n for n, term in terms if named.issuperset(term.spec.grouping_columns)]
            own = list(self.own) if result is self.result else own
            return with_own_effects(model, unnamed, table, own, self.unseen != "error")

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
        result, design, draw = self.result, rows.design, self.unseen == "draw"
        if rows.time is not None and rows.horizon is not None:
            other = (self.competing, rows.competing) if self.competing and rows.competing else None
            return risk(result, design, rows.time, rows.horizon, which, other, draw)
        if rows.time is not None:
            hazard = hazards.log_hazard if self.scale == "link" else hazards.hazard
            return hazard(result, design, rows.time, which, draw)
        return self._means(self._predictor(design, which), design, which)

    def _predictor(self, design: Design, which: Indices) -> Array:
        eta = linear_predictor(self.result.problem, self.result.samples, design, which)
        if self.unseen == "draw" and design.unseen:
            eta += drawn_effects(self.result, design, which)
        return eta

    def _means(self, eta: Array, design: Design, which: Indices) -> Array:
        if self.scale == "link":
            return eta
        is_averaged = design.unseen and self.unseen != "draw"
        sd = unseen_sd(self.result, design, which) if is_averaged else None
        mean = mean_over_groups(self.result, eta, sd, which)
        return mean if self.from_category is None else mean[..., self.from_category :].sum(-1)

    @property
    def can_shift(self) -> bool:
        """Whether `shifted` applies."""
        model = self.result.model
        if not is_survival(model):
            return True
        is_plain = self.competing is None and not model.encoder.random_effects
        return is_plain and self.scale != "link" and hazards.is_piecewise(self.result.model)

    @cached_property
    def linear_scale(self) -> Literal["identity", "log"] | None:
        """That on which `shifted` adds the shift to every value, and so to their mean, if any."""
        if self.scale == "link":
            return "identity"
        if self.is_probability or self.result.model.likelihood.categories:
            return None
        link = "log" if is_survival(self.result.model) else link_of(self.result.model.likelihood)
        return link if link == "identity" or link == "log" else None

    def shifted(self, rows: EncodedRows, which: Indices) -> Callable[[Array], Array]:
        """The values as a function of an addition to the linear predictor, of shape (draws, 1)."""
        result, design = self.result, rows.design
        if rows.time is None:
            eta = self._predictor(design, which)
            return lambda shift: self._means(eta + shift, design, which)
        if rows.horizon is None:
            hazard = self.values(rows, which)
            return lambda shift: hazard * hazards.finite_exp(shift.copy())
        stop = rows.time + rows.horizon
        require_followed(result, rows.time, stop)
        events = hazards.cumulative_hazard(result, design, rows.time, stop, which)
        return lambda shift: -np.expm1(events * -hazards.finite_exp(shift.copy()))

    @property
    def depends_on_time(self) -> bool:
        return is_survival(self.result.model)

    @property
    def groups_in_words(self) -> list[str]:
        rest = "in a new {}" if self.unseen == "draw" else "averaged over the law of {} effects"
        return groups_in_words(self.result.model, self.own, rest)


def mean_over_groups(result: Result, eta: Array, sd: Array | None, which: Indices) -> Array:
    """The likelihood's mean, averaged over normal shifts of eta with this SD."""
    likelihood, own = result.model.likelihood, parameters(result, which)
    if sd is None or (link := link_of(likelihood)) == "identity":
        return likelihood.mean(eta, own)
    if link == "log":
        return likelihood.mean(eta + sd**2 / 2, own)
    return averaged(lambda draws, shift: likelihood.mean(eta[draws] + shift, own[draws]), sd)


def _require_sound(result: Result, competing: Result) -> None:
    """A trial run may take another, and a prior another prior."""
    if competing.problem.prior_only and not result.problem.prior_only:
        raise InputError(
            "The fit in competing= is to the prior alone. Fit that cause without prior_only=."
        )
    if not competing.diagnostics.converged and result.diagnostics.converged:
        problems = " ".join([*competing.diagnostics.problems, competing.diagnostics.remedy])
        raise InputError(f"The fit in competing= has not converged. {problems}")
    competing.warn_unless_converged()
