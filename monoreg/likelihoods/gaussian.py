"""Measurements with normal errors."""

from __future__ import annotations

import math
from typing import ClassVar, Literal, Self

import numpy as np
from attrs import evolve, field, frozen

from monoreg.compiled import fast_exp, jit
from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, FastPath, Parameter, Response, Rng, RoughFit
from monoreg.settings import as_tuple, one_of

from .normal import CENTRE, ROWS, NormalErrors, draw_sigma, misfit, squares, sums_about
from .variances import PowerLaw, Scatter

_SPREAD, SPREAD = "(spread)", CENTRE + 1
"""A further column, and a label: each row's dose group, or the log of its `PowerLaw` size."""


@jit(vectorise=True)
def _known_errors(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    for row in range(len(out)):
        out[row] = -0.5 * misfit(statistics, eta, row)


@jit(vectorise=True)
def _by_power(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    log_sigma, power = math.log(parameters[0]), parameters[1]
    for row in range(len(out)):
        log_sd = log_sigma + power * statistics[SPREAD, row]
        total = max(squares(statistics, eta, row), 0.0)
        out[row] = -statistics[ROWS, row] * log_sd - 0.5 * total * fast_exp(-2.0 * log_sd)


@jit(vectorise=True)
def _by_group(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    for row in range(len(out)):
        sigma = parameters[np.uint32(statistics[SPREAD, row])]
        out[row] = -0.5 * misfit(statistics, eta, row) / sigma**2


@jit(allocates=True)
def _redraw_sigmas(
    statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng
) -> None:
    counts, totals = np.zeros(len(parameters)), np.zeros(len(parameters))
    for row in range(len(eta)):
        group = np.uint32(statistics[SPREAD, row])
        counts[group] += statistics[ROWS, row]
        totals[group] += squares(statistics, eta, row)
    for at in range(len(parameters)):
        parameters[at] = draw_sigma(parameters[at], counts[at], totals[at], constants, rng)


@frozen
class Gaussian(NormalErrors):
    """y ~ N(eta, SD^2), for single values, `means` or `estimate`.

    Args:
        scale: Of sigma's half-t prior, which has 3 degrees of freedom. By default it is the
            outcome's standard deviation. It is also the unit of the other priors. The prior falls
            away below scale / 1e6, so data without noise have a proper posterior.
        variance: "constant" for one SD; "power" for `sigma` * size ** `power`; "groups" for one SD
            in each combination of the axes and `by` columns; "known" for `estimate`. By default the
            data choose. A row's size is its mean in a rough fit over a typical mean. Both count
            from 0, or from a point beyond the means if they cross 0 or that fits clearly better.
            The power's prior is normal about 0, with an SD of 1 or, if that is more, 2 over the log
            of the sizes' ratio.
    """

    variance: Literal["constant", "power", "groups", "known"] | None = field(
        default=None,
        validator=one_of(None, "constant", "power", "groups", "known"),
        metadata={"absent": "constant"},
    )
    # What `refine` finds.
    law: tuple[float, ...] = field(
        default=(), converter=as_tuple, repr=False, metadata={"absent": ()}
    )
    groups: tuple[str, ...] = field(
        default=(), converter=as_tuple, repr=False, metadata={"absent": ()}
    )

    effect: ClassVar[Effect] = Effect("difference", "mean", is_ratio=False)
    outcomes = ("value", "means", "estimate")
    link = "identity"
    _degrees = 3.0

    def _linked(self, response: Response) -> tuple[Array, Array | float]:
        return response.y, 0.0 if response.sd is None else response.sd

    def _unlinked(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        return mean, sd

    @property
    def parameter_priors(self) -> tuple[Parameter, ...]:
        if self.variance == "known":
            return ()
        if self.groups:
            return tuple(self._sigma(f"sigma[{group}]") for group in self.groups)
        return (self._sigma(), PowerLaw(*self.law).power) if self.law else (self._sigma(),)

    @property
    def remark(self) -> str:
        if self.groups:
            return "The spread differs between dose groups, so each has its own sigma."
        if self.law:
            return f"The spread follows the mean: the SD is sigma x {PowerLaw(*self.law)}^power."
        return ""

    def resolve(self, response: Response, offset: Array) -> Self:
        is_known = response.se is not None
        if self.variance is not None and is_known != (self.variance == "known"):
            raise InputError(
                f"Gaussian(variance={self.variance!r}) does not suit {response.label!r}: the "
                "variance is 'known' for estimate(y, se), and for nothing else. Leave it out."
            )
        if response.se is not None:
            response.refuse(response.se < 1e-100, "has an error below 1e-100", "Check the column.")
        resolved = super().resolve(response, offset)
        return evolve(resolved, variance="known") if is_known else resolved

    def refine(self, response: Response, offset: Array, rough: RoughFit) -> tuple[Self, Response]:
        if self.variance in ("constant", "known"):
            return self, response
        if self.variance is None and response.sampling_weights is not None:
            return evolve(self, variance="constant"), response  # the design gives the errors
        scatter = Scatter(self.measurements(response).repeated(response.copies), offset, rough)
        variance = self.variance or scatter.called_for()
        if variance == "constant":
            return evolve(self, variance=variance), response
        if variance == "power":
            refined, column = evolve(self, law=tuple(scatter.law)), scatter.log_sizes()
        else:
            numbers, labels = scatter.required_groups(response)
            refined, column = evolve(self, groups=labels), numbers.astype(float)
        response = evolve(response, columns={**response.columns, _SPREAD: column})
        return evolve(refined, variance=variance), response

    def sd(self, response: Response, eta: Array, parameters: Array) -> Array | None:
        if self.groups:
            return parameters[..., response.columns[_SPREAD].astype(int)]
        if self.law:
            return parameters[..., :1] * np.exp(parameters[..., 1:] * response.columns[_SPREAD])
        return None if self.variance == "known" else parameters

    def mean(self, eta: Array, parameters: Array) -> Array:
        return eta

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        if self.law:  # rows of very different sizes need centres of their own
            sizes = response.columns[_SPREAD]
            centres = PowerLaw(*self.law).means(sizes)
            statistics = sums_about(centres, self.measurements(response))
            left_over = offset if offset.any() else None
            return FastPath(statistics, _by_power, left_over, np.array([centres, sizes]))
        constant = super().fast_path(response, offset)
        if response.se is not None:
            statistics = constant.statistics / response.se**2
            return FastPath(statistics, _known_errors, labels=constant.labels)
        if self.groups:
            assert constant.labels is not None
            labels = np.vstack([constant.labels, response.columns[_SPREAD]])
            return evolve(constant, log_likelihood=_by_group, labels=labels, update=_redraw_sigmas)
        return constant
