"""Times to an event, with a hazard that is constant on pieces of time."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, FastPath, Likelihood, LinkScale, Response, Rng
from monoreg.settings import is_positive, must_be, one_of, positive
from monoreg.survival.times import Censoring, follow_up, integral, time_to_reach

from .baseline import default_cuts, free_path
from .poisson import crude_log_rate, events_and_exposure, exp_or_infinity, poisson_form
from .responses import require_kind, require_log_exposure

_MOST_CUTS = 1000
_SPREAD = 5.0
"""Per root of the number of pieces, so that the prior weighs no more when there are many."""


def _as_tuple(values: Any) -> Any:
    return tuple(np.asarray(values).tolist()) if np.ndim(values) == 1 else values


def _are_positive(values: Any) -> bool:
    return isinstance(values, tuple) and all(map(is_positive, values))


def _are_cuts(values: Any) -> bool:
    return _are_positive(values) and len(values) <= _MOST_CUTS and all(np.diff(values) > 0)


@frozen
class Hazard(Likelihood):
    """The hazard at time t is exp(eta) times a baseline multiplier, with right censoring and
    delayed entry.

    A "free" baseline has one multiplier on each piece (a, b] between `cuts`, and is the default
    unless an axis is a clock. The log multipliers are normal with standard deviation `spread`,
    less their mean under the weights `shares`. By default the cuts lie at quantiles of the event
    times, and the shares are those of the events.
    """

    baseline_kind: Literal["free", "constant"] | None = field(
        default=None, alias="baseline", validator=optional(one_of("free", "constant"))
    )
    cuts: tuple[float, ...] | None = field(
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

    effect: ClassVar[Effect] = Effect("hazard ratio", "hazard")

    def resolve(self, response: Response, offset: Array) -> Self:
        require_kind(response, "hazard", "surv")
        require_log_exposure(response, offset)
        kind = self.baseline_kind or ("constant" if response.clocked and not self.cuts else "free")
        if kind == "constant":
            if self.cuts:
                raise InputError("A constant baseline has no cuts. Leave out one of the settings.")
            return evolve(self, baseline=kind)
        assert response.exit is not None
        event_times = response.exit[response.y > 0]
        cuts = default_cuts(event_times, response.exit.max()) if self.cuts is None else self.cuts
        if len(cuts) and cuts[-1] >= response.exit.max():
            raise InputError(
                f"Hazard(cuts=) has a cut at {cuts[-1]:g}, but follow-up ends at "
                f"{response.exit.max():g}. Give cuts inside follow-up, in the unit of its times."
            )
        events = np.bincount(np.searchsorted(cuts, event_times), minlength=len(cuts) + 1) + 0.5
        shares = events / events.sum() if self.shares is None else self.shares
        if len(shares) != len(events):
            raise InputError(f"Hazard(shares=) needs {len(events)} numbers, one for each piece.")
        spread = self.spread or _SPREAD * len(events) ** 0.5
        return evolve(self, baseline=kind, cuts=cuts, spread=spread, shares=shares)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        if not self.cuts:
            return ()
        for digits in range(5, 18):
            ends = [f"{cut:.{digits}g}" for cut in self.cuts]
            if len(set(ends)) == len(ends):
                break
        return tuple(f"baseline[{low} to {high}]" for low, high in pairwise(["0", *ends, "end"]))

    def sample_parameters(self, rng: Rng) -> Array:
        if not self.cuts:
            return np.empty(0)
        logs = rng.normal(0, self._spread, len(self.cuts) + 1)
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
            statistics = np.vstack([fast.statistics, fast.labels])
            fast.update(statistics, fast.constants, parameters, eta, rng)
        return parameters

    def baseline(self, parameters: Array) -> tuple[Array, Array]:
        if not self.cuts:
            return Likelihood.baseline(self, parameters)
        return np.array(self.cuts, dtype=float), np.log(parameters)

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        return crude_log_rate(response.y, self.weights(response, offset))

    def weights(self, response: Response, offset: Array) -> Array:
        start, stop = follow_up(response)
        return (stop - start) * np.exp(offset)

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        start, stop = follow_up(response)
        cuts, logs = self.baseline(parameters)
        expected = exp_or_infinity(eta) * integral(cuts, np.exp(logs), start, stop)
        return response.y * (eta + logs[..., np.searchsorted(cuts, stop)]) - expected

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        start, _ = follow_up(response)
        cuts, logs = self.baseline(parameters)
        amounts = rng.standard_exponential(len(eta)) * exp_or_infinity(-eta)
        time = time_to_reach(cuts, np.exp(logs), start, amounts)
        end = Censoring(response).draw(rng)
        return evolve(response, y=(time <= end).astype(float), exit=np.minimum(time, end))

    def mean(self, eta: Array, parameters: Array) -> Array:
        """The hazard where the baseline's multiplier is 1."""
        return exp_or_infinity(eta)

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        if not self.cuts:
            statistics = np.array([response.y, self.weights(response, offset)])
            return FastPath(statistics, events_and_exposure, poisson_form=poisson_form)
        cuts, shares = np.array(self.cuts, dtype=float), np.array(self.shares, dtype=float)
        return free_path(
            *follow_up(response), response.y, np.exp(offset), cuts, shares, self._spread
        )
