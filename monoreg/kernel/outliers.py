"""Rows that lie far out in a likelihood's heavy tail, where the posterior may have another mode.

Such a row hardly pulls on its predictor, so Newton steps never learn what fitting it would gain.
Here it gets the parabola that peaks where the row's likelihood does, and meets it where the chains
are. That is right at both ends, so the chains go to the row about when the gain is worth the
prior's price.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from monoreg.model.problem import Problem
from monoreg.protocols import Array, Mask

from .target import Target
from .working import Approximator, Snapshots
from .working_function import Parabolas

SWEEPS, LENGTHENING = 32, 16
"""Of the run on these parabolas, and of its stretches: a jump beside few rows is hard to find."""
_LEAST_GAIN = 4.0
"""Of log-likelihood. The moves cross shallower valleys by themselves."""
_NUDGE, _ROUNDING = 1e-3, 1e-12
_MOST_DOUBLINGS, _HALVINGS = 40, 16


class OutlierApproximator(Approximator):
    """Builds the working likelihood in which outliers pull with all that they have to gain."""

    def __init__(self, problem: Problem, target: Target, distances: Array, gains: Array) -> None:
        super().__init__(problem, target)
        self._is_outlier = gains > _LEAST_GAIN
        self._distances, self._gains = distances[self._is_outlier], gains[self._is_outlier]

    @classmethod
    def at(
        cls, problem: Problem, target: Target, snapshots: Snapshots, reference: Array
    ) -> OutlierApproximator | None:
        """None if no row is an outlier, as under any log-concave likelihood."""
        if target.sets is not None:
            return None

        def log_terms(shift: Array | float) -> Array:
            state = snapshots.statistics, snapshots.parameters, reference + shift
            return target.log_terms(*state, marginal=True)

        nudge = _NUDGE * problem.link_scale.unit
        with np.errstate(all="ignore"):
            below, here, above = map(log_terms, (-nudge, 0.0, nudge))
            is_convex = above + below - 2 * here > _ROUNDING * (1 + np.abs(here))
            if not is_convex.any():
                return None
            distances = _peaks(log_terms, is_convex * nudge * np.sign(above - below))
            gains = np.nan_to_num(log_terms(distances) - here, posinf=0.0)
        return cls(problem, target, distances, gains) if (gains > _LEAST_GAIN).any() else None

    def _parabolas(
        self, snapshots: Snapshots, reference: Array, uncertainty: Array, damping: float
    ) -> Parabolas:
        slope, curvature = super()._parabolas(snapshots, reference, uncertainty, damping)
        slope[self._is_outlier] = 2 * self._gains / self._distances
        curvature[self._is_outlier] = 2 * self._gains / self._distances**2
        return Parabolas(slope, curvature)


def _peaks(log_terms: Callable[[Array], Array], steps: Array) -> Array:
    """How far each row's peak lies in the direction of its step. 0 if it has none."""

    def is_rising(shift: Array) -> Mask:
        return log_terms(shift * (1 + 1e-6)) > log_terms(shift)

    near, far = np.zeros_like(steps), steps.copy()
    for _ in range(_MOST_DOUBLINGS):
        if not (rising := is_rising(far)).any():
            break
        near, far = np.where(rising, far, near), np.where(rising, 2 * far, far)
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        rising = is_rising(middle)
        near, far = np.where(rising, middle, near), np.where(rising, far, middle)
    has_peak = log_terms(2 * far) < log_terms(far) - 1
    return np.where(has_peak, far, 0.0)
