"""What the checks read from draws of a function."""

from __future__ import annotations

import numpy as np

from monoreg.model.predictor import anchored_values
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Domain, Draws, FunctionPrior, Mask, Program, Rng
from monoreg.protocols.prior import CURVATURES, TURNS

from .evidence import require

ROUNDING = 1e-9
_WORDS = {
    "convex": "convex",
    "concave": "concave",
    "either": "monotone either way",
    "valley": "valleys",
    "peak": "peaks",
}
_DIAGONAL = (0.0, 0.05, 0.25, 0.5, 0.75, 1.0)


class Functions:
    """The first term of a problem."""

    def __init__(self, problem: Problem) -> None:
        self.prior: FunctionPrior = problem.priors[0]
        self.program: Program = problem.programs[0]
        self.domain: Domain = problem.model.terms[0].domain
        self.label = problem.model.terms[0].label

    def sample(self, count: int, rng: Rng) -> Draws:
        return Draws.of([self.prior.sample(self.domain, rng) for _ in range(count)])

    def values(self, draws: Draws, positions: Array) -> Array:
        """f(x) - f(0), of shape (draws, ...) for positions of shape (axes, ...)."""
        flat = positions.reshape(len(positions), -1)
        points = self.domain.points(np.column_stack([np.zeros(len(flat)), flat]))
        values = anchored_values(self.program, draws, points)[:, 1:]
        return values.reshape(len(draws), *positions.shape[1:])

    def lines(self, axis: int, stops: Array, count: int, rng: Rng) -> Array:
        """Positions of shape (axes, lines, stops) along an axis. Some are the cube's edges."""
        through = np.clip(rng.uniform(-0.25, 1.25, (self.domain.n_axes, count, 1)), 0, 1)
        through[:, 0], through[:, 1] = 0.0, 1.0
        positions = np.repeat(through[:, : count if len(through) > 1 else 1], len(stops), axis=2)
        positions[axis] = stops
        return positions

    def features(self, draws: Draws) -> dict[str, Array]:
        domain, n_axes = self.domain, self.domain.n_axes
        named = self.prior.hyperparameters(domain, draws)
        features = {repr(name): np.asarray(values, float) for name, values in named.items()}
        features["the draw's length"] = draws.lengths.astype(float)
        diagonal = self.values(draws, np.tile(_DIAGONAL, (n_axes, 1)))
        for index in range(1, len(_DIAGONAL)):
            low, high = _DIAGONAL[index - 1 : index + 1]
            features[f"f({high:g}) - f({low:g})"] = diagonal[:, index] - diagonal[:, index - 1]
        features["f(0.5) - f(0)"], features["f(1) - f(0)"] = diagonal[:, 3], diagonal[:, -1]
        fine = self.values(draws, np.tile(np.linspace(0, 1, 33), (n_axes, 1)))
        steps = np.abs(np.diff(fine))
        features["the sharpness of f"] = steps.max(axis=1) / (steps.sum(axis=1) + 1e-6)
        if not domain.monotone[0]:
            features["where f is lowest"] = np.round(fine, 9).argmin(axis=1).astype(float)
        for axis, name in enumerate(domain.names if n_axes > 1 else ()):
            ends = np.full((n_axes, 2), 0.7)
            ends[axis] = 0.0, 1.0
            features[f"the rise along {name}"] = np.diff(self.values(draws, ends))[:, 0]
        return {name: np.where(abs(row) < ROUNDING, 0.0, row) for name, row in features.items()}

    def require_monotone(self, draws: Draws, source: str, rng: Rng) -> None:
        draws = draws.take(slice(2000))
        for axis, name in enumerate(self.domain.names):
            stops = np.union1d(self.domain.knots[axis], rng.random(12))
            values = self.values(draws, self.lines(axis, stops, 8, rng))
            require(np.isfinite(values).all(), f"A draw from {source} has a non-finite value.")
            if self.domain.monotone[axis]:
                falls = (-np.diff(values) - tolerance(values)).max(axis=(1, 2))
                require(
                    (falls <= 0).all(),
                    f"Draws from {source} are not monotone: in {self.label}, {(falls > 0).sum()} "
                    f"of {len(draws):,} fall along {name}, by up to {falls.max():.3g}.",
                )
            if shape := self.domain.shapes[axis]:
                even = self.values(draws, self.lines(axis, np.linspace(0, 1, 41), 8, rng))
                strays = ~_has_shape(shape, even)
                require(
                    not strays.any(),
                    f"Draws from {source} lose their shape: in {self.label}, {strays.sum()} of "
                    f"{len(draws):,} are not {_WORDS[shape]}.",
                )


def _has_shape(shape: str, values: Array) -> Mask:
    """Per draw, for values of shape (draws, lines, evenly spaced stops)."""
    changes = np.diff(values, 2 if shape in CURVATURES else 1)
    changes *= -1 if shape in ("concave", "peak") else 1
    rises, falls = changes > 4 * tolerance(values), changes < -4 * tolerance(values)
    if shape == "either":
        return np.asarray(~(rises.any(axis=(1, 2)) & falls.any(axis=(1, 2))))
    if shape in TURNS:
        falls &= np.logical_or.accumulate(rises, axis=-1)
    return np.asarray(~falls.any(axis=(1, 2)))


def tolerance(values: Array) -> Array:
    """Per draw, the largest difference between its values that rounding explains."""
    return ROUNDING * (1 + np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True))
