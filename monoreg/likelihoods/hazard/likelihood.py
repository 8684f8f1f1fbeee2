"""Times to an event, with a hazard that is constant on pieces of time."""

from __future__ import annotations

from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, FastPath, Likelihood, LinkScale, Response, Rng
from monoreg.protocols.response import OutcomeKind
from monoreg.settings import is_positive, must_be, one_of, positive
from monoreg.survival.pieces import (
    Pieces,
    default_cuts,
    has_thin_strata,
    is_blurred,
    joined,
    tied_share,
)
from monoreg.survival.rounding import Rounding, evident_rounding, with_windows
from monoreg.survival.times import (
    Censoring,
    follow_up,
    has_window,
    inspected,
    last_seen,
    log_chance,
    middle_exit,
    require_baseline,
)

from ..poisson import crude_log_rate, events_and_exposure, exp_or_infinity, poisson_form
from ..responses import require_log_exposure
from .exact import exact_path
from .ridges import find_ridges
from .windows import window_path

_MOST_CUTS = 1000
_MOST_TIED = 0.1
"""Breslow's rule shrinks a log hazard ratio by a little less than the share that is tied."""
_MANY_STRATA, _WINDOWED_STRATUM = 10, 49.5
"""Under windows, a baseline for each stratum of m inflates a log hazard ratio by about 3 / m."""
_SPREAD = 5.0
"""Per root of the number of pieces, so that the prior weighs no more when there are many."""
_WIDEST_SPREAD, _BLURRED_SPREAD = _SPREAD * 50**0.5, 2.0
"""Wide windows leave some pieces to the prior alone, which must then keep them plausible."""
_READINGS = {"up": "rounded up", "down": "rounded down", "nearest": "rounded to the nearest step"}


def _as_tuple(values: Any) -> Any:
    if isinstance(values, str | bytes) or not np.iterable(values):
        return values.item() if isinstance(values, np.generic) else values
    return tuple(map(_as_tuple, values))


def _by_stratum(cuts: Any) -> tuple[Any, ...]:
    return cuts if cuts and isinstance(cuts[0], tuple) else (cuts,)


def _are_positive(values: Any) -> bool:
    return isinstance(values, tuple) and all(map(is_positive, values))


def _are_cuts(values: Any) -> bool:
    return isinstance(values, tuple) and all(
        _are_positive(cuts) and len(cuts) <= _MOST_CUTS and all(np.diff(cuts) > 0)
        for cuts in _by_stratum(values)
    )


@frozen
class Hazard(Likelihood):
    """The hazard at time t is exp(eta) times a baseline multiplier, with censoring, delayed entry
    and strata.

    An event on a cut belongs to the piece that ends there. An event at the exact time 0 is placed
    halfway to the first later one, as its likelihood would otherwise have no bound. An event at
    exit = entry > 0 may be a prevalent case, and is refused unless times are rounded down or to the
    nearest. A row that is censored at its entry adds nothing.

    Args:
        baseline: "free" has one multiplier on each piece (a, b] of time, and is the default.
            "constant" has none, and is the default beside a clock that acts on everyone. "partial"
            is Cox's partial likelihood with Breslow's rule for ties, and is the default if over a
            quarter of the events lie in strata that never have 20 at risk. Its risk sets may hold 5
            million members in all.
        cuts: The ends of the pieces: one list, or one for each stratum. By default they are at
            quantiles of the event times. D events get min(sqrt(D), D / 10, 50) pieces, or at most
            1.2 D^(1/3) where intervals cover over two pieces on average. A stratum gets up to 12,
            or one for every two events, and a large one more while there are at most 1,200 in all.
        spread: The prior SD of the log multipliers, which are normal before they are anchored. By
            default 5 sqrt(pieces), at most 35, or 2 under such wide intervals.
        shares: The weights of the multipliers' mean, which is held at 1. By default each piece's
            share of the events, or under the arithmetic anchor of the time known to be at risk,
            which leaves the multipliers nearly uncorrelated with the intercept.
        anchor: That mean is "geometric", or by default "arithmetic" if events lie in intervals.
        rounding: A recorded time t stands for (t - step, t] under "up", [t, t + step) under "down",
            (t - step / 2, t + step / 2] under "nearest", and itself under "none". By default it is
            read from the ties.
        step: By default the usual gap between event times. Events at scheduled visits reach back to
            the previous visit.
    """

    baseline_kind: Literal["free", "constant", "partial"] | None = field(
        default=None, alias="baseline", validator=optional(one_of("free", "constant", "partial"))
    )
    cuts: tuple[Any, ...] | None = field(
        default=None,
        converter=_as_tuple,
        validator=optional(must_be(f"up to {_MOST_CUTS} increasing positive times", _are_cuts)),
    )
    spread: float | None = field(default=None, validator=optional(positive))
    shares: tuple[float, ...] | None = field(
        default=None,
        converter=_as_tuple,
        validator=optional(must_be("positive numbers", _are_positive)),
        repr=False,
    )

    rounding: Rounding | None = field(
        default=None, validator=optional(one_of("up", "down", "nearest", "none"))
    )
    step: float | None = field(default=None, validator=optional(positive))
    anchor: Literal["geometric", "arithmetic"] | None = field(
        default=None, validator=optional(one_of("geometric", "arithmetic")), repr=False
    )
    strata: tuple[str, ...] = field(default=(), converter=_as_tuple, repr=False)
    """Their labels, which `resolve` sets."""

    effect: ClassVar[Effect] = Effect("hazard ratio", "hazard")
    outcomes: ClassVar[tuple[OutcomeKind, ...]] = ("surv",)
    reads_repeats: ClassVar[bool] = True
    conditional_law = "poisson"

    def resolve(self, response: Response, offset: Array) -> Self:
        require_log_exposure(response, offset)
        is_default = self.baseline_kind is None and self.cuts is None
        if self.baseline_kind == "partial" or (is_default and has_thin_strata(response)):
            return self._partial(response)
        rounding = self._rounding_of(response)
        response = with_windows(response, rounding, self.step)
        if is_default:
            _refuse_windows_in_small_strata(response)
        has_clock = response.clock_is_baseline and response.strata is None
        kind = self.baseline_kind or ("constant" if has_clock and not self.cuts else "free")
        cuts = self._cuts_of(response, kind)
        pieces, has_windows = Pieces(joined(cuts)), bool(has_window(response).any())
        anchor = "arithmetic" if has_windows else self.anchor or "geometric"
        read = evolve(self, baseline=kind, rounding=rounding, anchor=anchor)
        if kind == "constant" and len(pieces) == 1:
            return read
        shares = _shares(response, pieces, anchor) if self.shares is None else self.shares
        if len(shares) != len(pieces):
            raise InputError(f"Hazard(shares=) needs {len(pieces)} numbers, one for each piece.")
        spread = min(_SPREAD * len(pieces) ** 0.5, _WIDEST_SPREAD)
        return evolve(
            read,
            cuts=cuts if len(cuts) > 1 else cuts[0],
            spread=self.spread or (_BLURRED_SPREAD if is_blurred(response) else spread),
            shares=shares,
            strata=response.stratum_labels if len(cuts) > 1 else (),
        )

    def _partial(self, response: Response) -> Self:
        if self.cuts or self.step or self.rounding in _READINGS or has_window(response).any():
            lacks = "takes no cuts=, rounding= or intervals"
        elif response.sampling_weights is not None:
            lacks = "takes no sampling weights"
        elif response.clock_is_baseline and response.strata is None:
            lacks = "has no baseline for a clock to shape"
        elif self._is_too_tied(response):
            raise InputError(
                f"The times of {response.label!r} are so coarse that events often tie within a "
                "stratum. The partial likelihood, which serves strata too small for a baseline "
                "each, would pull the hazard ratios towards 1. Use finer times, larger strata, or "
                "(1 | g) in place of strata(g). For sets of cases and controls, keep strata(g) and "
                "write the yes/no outcome without Surv(). Hazard(rounding='none') accepts the bias."
            )
        else:
            return evolve(self, baseline="partial", rounding="none")
        raise InputError(
            f"The partial likelihood, which serves strata too small for a baseline each, {lacks}. "
            f"Use larger strata, or {_in_place_of_strata(response)}."
        )

    def _is_too_tied(self, response: Response) -> bool:
        return (
            self.rounding is None
            and tied_share(response) > _MOST_TIED
            and evident_rounding(response, None) != "none"
        )

    def _rounding_of(self, response: Response) -> Rounding:
        if self.rounding == "none" and self.step:
            raise InputError("Hazard(rounding='none') has no step=. Leave out one of the settings.")
        if response.earliest is None:
            return self.rounding or evident_rounding(response, self.step)
        if self.anchor is None and (self.step or self.rounding in _READINGS):
            raise InputError(
                f"{response.label!r} already says when events may have happened. Leave out "
                "Hazard's rounding= and step=, which are for Surv()."
            )
        return self.rounding or "none"

    def _cuts_of(self, response: Response, kind: str) -> list[Array]:
        count = max(len(response.stratum_labels), 1)
        if kind == "constant":
            if any(_by_stratum(self.cuts)):
                raise InputError("A constant baseline has no cuts. Leave out one of the settings.")
            return [np.empty(0)] * count
        if self.cuts is None:
            return default_cuts(response)
        given, last = _by_stratum(self.cuts), follow_up(response)[1].max()
        if len(given) not in (1, count):
            raise InputError(f"Hazard(cuts=) has cuts for {len(given)} strata, not for {count}.")
        for cuts in given:
            if len(cuts) and cuts[-1] >= last:
                raise InputError(
                    f"Hazard(cuts=) has a cut at {cuts[-1]:g}, but follow-up ends at {last:g}. "
                    "Give cuts inside follow-up, in the unit of its times."
                )
        return [np.array(cuts) for cuts in given] * (count // len(given))

    def interpret(self, response: Response) -> Response:
        if self.baseline_kind == "partial":
            return evolve(response, in_risk_sets=True)
        return with_windows(response, self.rounding or "none", self.step)

    @property
    def remark(self) -> str:
        if self.baseline_kind == "partial":
            return "This is Cox's partial likelihood, which gives ratios but no absolute risks."
        if self.rounding not in _READINGS:
            return ""
        return (
            f"Times are read as {_READINGS[self.rounding]}, each standing for an interval. "
            "Hazard(rounding=) changes that."
        )

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(joined([np.array(cuts, float) for cuts in _by_stratum(self.cuts or ())]))

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        if not self.cuts:
            return ()
        strata = [f"{label}: " for label in self.strata] or [""]
        pairs = zip(strata, _by_stratum(self.cuts), strict=False)
        return tuple(f"baseline[{name}{each}]" for name, cuts in pairs for each in _labels(cuts))

    def sample_parameters(self, rng: Rng) -> Array:
        if not self.cuts:
            return np.empty(0)
        logs = rng.normal(0, self._spread, len(self._pieces))
        if self.anchor == "arithmetic":
            return np.exp(logs) / np.average(np.exp(logs), weights=self.shares)
        return np.exp(logs - np.average(logs, weights=self.shares))

    def starting_parameters(self, rng: Rng) -> Array:
        return np.ones(len(self.parameter_names))

    @property
    def _spread(self) -> float:
        assert self.spread is not None, "resolve fixes the spread"
        return self.spread

    def update_parameters(
        self, response: Response, eta: Array, parameters: Array, rng: Rng
    ) -> Array:
        fast, parameters = self.fast_path(response, np.zeros_like(eta)), parameters.copy()
        if fast.update is not None and fast.labels is not None:
            statistics = np.vstack([fast.statistics * response.repeats, fast.labels])
            fast.update(statistics, fast.constants, parameters, eta, rng)
        return parameters

    def baseline(self, parameters: Array) -> tuple[Array, Array]:
        if not self.cuts:
            return Likelihood.baseline(self, parameters)
        return self._pieces.ends[:-1], np.log(parameters)

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        repeats = response.repeats
        return crude_log_rate(response.y * repeats, self.weights(response, offset) * repeats)

    def weights(self, response: Response, offset: Array) -> Array:
        return (middle_exit(response) - follow_up(response)[0]) * np.exp(offset)

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        require_baseline(response)
        (start, stop), seen, strata = follow_up(response), last_seen(response), response.strata
        pieces, logs, risk = self._pieces, self.baseline(parameters)[1], exp_or_infinity(eta)
        ending = eta + logs[..., pieces.holding(stop, strata)]
        if response.earliest is not None:
            with np.errstate(invalid="ignore"):
                inside = risk * pieces.integral(np.exp(logs), seen, stop, strata)
            ending = np.where(has_window(response), log_chance(inside), ending)
        return response.y * ending - risk * pieces.integral(np.exp(logs), start, seen, strata)

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        start, hazards = follow_up(response)[0], np.exp(self.baseline(parameters)[1])
        amounts = rng.standard_exponential(len(eta)) * exp_or_infinity(-eta)
        times = self._pieces.time_to_reach(hazards, start, amounts, response.strata)
        return inspected(response, times, Censoring(response).draw(rng))

    def mean(self, eta: Array, parameters: Array) -> Array:
        """The hazard where the baseline's multiplier is 1."""
        return exp_or_infinity(eta)

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        has_windows = self.anchor == "arithmetic"
        if not (self.cuts or has_windows):
            statistics = np.array([response.y, self.weights(response, offset)])
            return FastPath(statistics, events_and_exposure, poisson_form=poisson_form)
        shares, spread = np.array(self.shares or [1.0], float), self.spread or _SPREAD
        shares /= shares.sum()
        fast = (window_path if has_windows else exact_path)(
            response, offset, self._pieces, shares, spread
        )
        return evolve(fast, moves=partial(find_ridges, self._pieces.widths, shares, spread))


def _refuse_windows_in_small_strata(response: Response) -> None:
    is_many = response.strata is not None and response.strata.max() + 1 >= _MANY_STRATA
    if is_many and has_window(response).any() and has_thin_strata(response, _WINDOWED_STRATUM):
        raise InputError(
            f"{response.label!r} has coarse times or intervals, and many strata with under 50 at "
            "risk. A baseline for each would exaggerate the hazard ratios. Use larger strata, or "
            f"{_in_place_of_strata(response)}. Hazard(baseline='free') accepts the bias."
        )


def _in_place_of_strata(response: Response) -> str:
    instead = "(1 | g)" if response.sampling_weights is None else "cluster= with its column"
    return f"{instead} in place of strata(g)"


def _shares(response: Response, pieces: Pieces, anchor: str) -> Array:
    """Those under which the multipliers are nearly uncorrelated with the intercept."""
    (start, stop), strata, repeats = follow_up(response), response.strata, response.repeats
    if anchor == "geometric":
        amounts = np.bincount(pieces.holding(stop, strata), response.y * repeats, len(pieces)) + 0.5
    else:
        amounts = pieces.time_at_risk(start, last_seen(response), strata, repeats)
        amounts += 0.01 * pieces.time_at_risk(start, stop, strata, repeats)
        amounts += 1e-6 * amounts.mean()
    return amounts / amounts.sum()


def _labels(cuts: tuple[float, ...]) -> list[str]:
    for digits in range(5, 18):
        ends = [f"{cut:.{digits}g}" for cut in cuts]
        if len(set(ends)) == len(ends):
            break
    return [f"{low} to {high}" for low, high in pairwise(["0", *ends, "end"])]
