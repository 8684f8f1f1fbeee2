"""What likelihoods with normal errors on the link scale share."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional

from monoreg.compiled import jit
from monoreg.errors import InputError
from monoreg.protocols import (
    Array,
    FastPath,
    Likelihood,
    LinkScale,
    Measurements,
    Parameter,
    Response,
    Rng,
)
from monoreg.settings import positive

from .responses import refuse_categories

# The sums are taken about a centre, which follows them as a label, so a large mean costs no digits.
ROWS, SUM, SQUARES, CENTRE = range(4)
_FLOOR = 1e-6
"""In units of `scale`. Without it, data with no noise would drive sigma to 0."""
_LARGEST_VALUE = 1e100


@jit(inline=True)
def _difference(left: float, right: float) -> float:
    """A subtraction that a vectorised caller may not reorder."""
    return left - right


@jit(vectorise=True, inline=True)
def misfit(statistics: Array, eta: Array, row: int) -> float:
    """The part of a row's sum of squares that depends on eta."""
    rows = statistics[ROWS, row]
    residuals = statistics[SUM, row] - rows * _difference(eta[row], statistics[CENTRE, row])
    return residuals * residuals / (rows + 1e-300)


@jit(vectorise=True, inline=True)
def squares(statistics: Array, eta: Array, row: int) -> float:
    fitted = _difference(eta[row], statistics[CENTRE, row])
    products = fitted * (2.0 * statistics[SUM, row] - statistics[ROWS, row] * fitted)
    return statistics[SQUARES, row] - products


@jit
def draw_sigma(sigma: float, count: float, total: float, prior: Array, rng: Rng) -> float:
    """Gibbs, with the half-t prior as a gamma mixture of inverse gammas (Huang and Wand 2013)."""
    scale, degrees = prior[0], prior[1]
    mixing = rng.standard_gamma(0.5 * (degrees + 1)) / (degrees / sigma**2 + scale**-2)
    rate = degrees * mixing + 0.5 * (max(total, 0.0) + (_FLOOR * scale) ** 2)
    return math.sqrt(rate / rng.standard_gamma(0.5 * (degrees + count)))


@jit(vectorise=True)
def _log_likelihood(statistics: Array, parameters: Array, eta: Array, out: Array) -> None:
    factor = -0.5 / parameters[0] ** 2
    for row in range(len(out)):
        out[row] = factor * misfit(statistics, eta, row)


@jit(vectorise=True)
def _redraw_sigma(
    statistics: Array, constants: Array, parameters: Array, eta: Array, rng: Rng
) -> None:
    count, total = 0.0, 0.0
    for row in range(len(eta)):
        count += statistics[ROWS, row]
        total += squares(statistics, eta, row)
    parameters[0] = draw_sigma(parameters[0], count, total, constants, rng)


def sums_about(centre: Array | float, data: Measurements) -> Array:
    return np.array([data.n, data.n * (data.mean - centre), data.about(centre)])


@frozen
class NormalErrors(Likelihood):
    """Single measurements or `means`, with the SD sigma. Its prior is half-t with this `scale`, by
    default the measurements' SD, which is also the unit of the other priors."""

    scale: float | None = field(default=None, validator=optional(positive))

    reads_repeats = True
    _degrees: ClassVar[float]

    @abstractmethod
    def _linked(self, response: Response) -> tuple[Array, Array | float]:
        """Each row's mean and SD, on the link scale."""

    @abstractmethod
    def _unlinked(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        """The reverse."""

    @property
    def _scale(self) -> float:
        assert self.scale is not None, "resolve fixes the scale"
        return self.scale

    def _sigma(self, name: str = "sigma") -> Parameter:
        def log_prior(sigma: Array) -> Array:
            square, degrees = (sigma / self._scale) ** 2, self._degrees
            return -(degrees + 1) / 2 * np.log1p(square / degrees) - _FLOOR**2 / (2 * square)

        return Parameter(name, log_prior, low=0.0)

    @property
    def parameter_priors(self) -> tuple[Parameter, ...]:
        return (self._sigma(),)

    def measurements(self, response: Response) -> Measurements:
        (mean, sd), n = self._linked(response), response.n
        count = np.ones_like(mean) if n is None else n
        return Measurements(mean, count, (count - 1) * np.square(sd))

    def sd(self, response: Response, eta: Array, parameters: Array) -> Array | None:
        return parameters[..., :1]

    def _error(self, response: Response, eta: Array, parameters: Array) -> Array:
        sd = response.se if response.se is not None else self.sd(response, eta, parameters)
        assert sd is not None
        return sd

    def _less_offset(self, response: Response, offset: Array) -> Measurements:
        data = self.measurements(response).repeated(response.repeats)
        count = data.n
        if response.se is not None:  # neither the vaguest estimate nor the sharpest may rule
            count = count / (1 + (response.se / np.median(response.se)) ** 2)
        return Measurements(data.mean - offset, count, data.squares)

    def resolve(self, response: Response, offset: Array) -> Self:
        name = type(self).__name__
        refuse_categories(response, name)
        mean, sd = self._linked(response)
        sizes = np.maximum(np.abs(mean - offset), sd if response.se is None else response.se)
        response.refuse(sizes > _LARGEST_VALUE, "is beyond ±1e100", "Check the column.")
        if self.scale is not None:
            return self
        data = self._less_offset(response, offset)
        scale = math.sqrt(data.about(data.grand_mean).sum() / data.n.sum())
        if response.se is not None:
            scale = max(scale, float(np.median(response.se)))
        elif np.ptp(data.mean) + np.max(sd) < 1 / _LARGEST_VALUE:
            raise InputError(
                f"{response.label!r} has the same value in every row, so it has no scale and no "
                f"trend. Check the column, or give {name}(scale=...)."
            )
        return evolve(self, scale=scale)

    def link_scale(self, response: Response, offset: Array) -> LinkScale:
        return LinkScale(self._less_offset(response, offset).grand_mean, self._scale)

    def weights(self, response: Response, offset: Array) -> Array:
        return np.ones_like(response.y) if response.n is None else response.n

    def log_density(self, response: Response, eta: Array, parameters: Array) -> Array:
        """That of `means` is the density of any rows that have their summary."""
        data, sd = self.measurements(response), self._error(response, eta, parameters)
        return -0.5 * data.about(eta) / sd**2 - data.n * np.log(sd * math.sqrt(2 * math.pi))

    def simulate(self, response: Response, eta: Array, parameters: Array, rng: Rng) -> Response:
        sd, n = self._error(response, eta, parameters), response.n
        if n is None:
            y, _ = self._unlinked(rng.normal(eta, sd), np.zeros(1))
            return evolve(response, y=y, levels=())
        share = 2 * rng.standard_gamma((n - 1) / 2) / np.maximum(n - 1, 1)
        y, sd = self._unlinked(rng.normal(eta, sd / np.sqrt(n)), sd * np.sqrt(share))
        return evolve(response, y=y, sd=sd)

    def fast_path(self, response: Response, offset: Array) -> FastPath:
        data = self.measurements(response)
        data = Measurements(data.mean - offset, data.n, data.squares)
        return FastPath(
            sums_about(centre := data.grand_mean, data),
            _log_likelihood,
            labels=np.full((1, len(offset)), centre),
            update=_redraw_sigma,
            constants=np.array([self._scale, self._degrees]),
        )
