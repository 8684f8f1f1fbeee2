"""Measurements with normal errors."""

from __future__ import annotations

import math
from typing import ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from monoreg.compiled import jit
from monoreg.errors import InputError
from monoreg.protocols import Array, Effect, FastPath, Likelihood, LinkScale, Response, Rng
from monoreg.settings import positive

from .responses import require_kind

# The sums are taken about a centre, which follows them as a label, so a large mean costs no digits.
ROWS, SUM, SQUARES, CENTRE = range(4)
_DEGREES = 3.0
_FLOOR = 1e-6
"""In units of `scale`. Without it, data with no noise would drive sigma to 0."""
_LARGEST_VALUE = 1e100


@jit(vectorise=True)
def _log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    rows, total, centre = statistics[ROWS], statistics[SUM], statistics[CENTRE]
    precision = 1.0 / parameters[0] ** 2
    for row in range(len(out)):
        residuals = total[row] - rows[row] * _difference(eta[row], centre[row])
        out[row] = -0.5 * precision * residuals * residuals / rows[row]


@jit(inline=True)
def _difference(left: float, right: float) -> float:
    """A subtraction that a vectorised caller may not reorder."""
    return left - right


@jit(vectorise=True)
def _redraw_sigma(
    statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng
) -> None:
    """Gibbs, with the half-t prior as a gamma mixture of inverse gammas (Huang and Wand 2013)."""
    rows, total, squares = statistics[ROWS], statistics[SUM], statistics[SQUARES]
    centre, scale = statistics[CENTRE], constants[0]
    count, residual_squares = 0.0, 0.0
    for row in range(len(eta)):
        fitted = _difference(eta[row], centre[row])
        count += rows[row]
        residual_squares += squares[row] - fitted * (2.0 * total[row] - rows[row] * fitted)
    residual_squares = max(residual_squares, 0.0) + (_FLOOR * scale) ** 2
    mixing = rng.standard_gamma(0.5 * (_DEGREES + 1)) / (_DEGREES / parameters[0] ** 2 + scale**-2)
    rate = _DEGREES * mixing + 0.5 * residual_squares
    parameters[0] = math.sqrt(rate / rng.standard_gamma(0.5 * (_DEGREES + count)))


@frozen
class Gaussian(Likelihood):
    """y ~ N(eta, sigma^2).

    sigma is half-t with 3 degrees of freedom and the given `scale`, by default the outcome's
    standard deviation, which is also the unit of the other priors.
    """

    scale: float | None = field(default=None, validator=optional(positive))

    effect: ClassVar[Effect] = Effect("difference", "mean", is_ratio=False)
    outcomes = ("value",)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ("sigma",)

    @property
    def _scale(self) -> float:
        assert self.scale is not None, "resolve fixes the scale"
        return self.scale

    def sample_parameters(self, rng: Rng) -> Array:
        while True:
            sigma = abs(rng.standard_t(_DEGREES))
            if 2 * sigma**2 * rng.standard_exponential() > _FLOOR**2:
                return np.array([sigma * self._scale])

    def resolve(self, response: Response, offset: Array) -> Self:
        require_kind(response, "Gaussian", "value")
        values = response.y - offset
        response.refuse(np.abs(values) > _LARGEST_VALUE, "is beyond ±1e100", "Check the column.")
        if self.scale is not None:
            return self
        if np.ptp(values) < 1 / _LARGEST_VALUE:
            raise InputError(
                f"{response.label!r} has the same value in every row, so it has no scale and no "
                "trend. Check the column, or give Gaussian(scale=...)."
            )
        return evolve(self, scale=float(values.std()))

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        return LinkScale(float(np.mean(response.y - offset)), self._scale)

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        standardised = (response.y - eta) / parameters
        return -0.5 * standardised**2 - np.log(parameters * math.sqrt(2 * math.pi))

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        return evolve(response, y=rng.normal(eta, parameters[0]), levels=())

    def mean(self, eta: Array, parameters: Array) -> Array:
        return eta

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        values = response.y - offset
        centre = values.mean()
        centred = values - centre
        return FastPath(
            np.array([np.ones_like(values), centred, centred**2]),
            _log_likelihood,
            labels=np.full((1, len(values)), centre),
            update=_redraw_sigma,
            constants=np.array([self._scale]),
        )
