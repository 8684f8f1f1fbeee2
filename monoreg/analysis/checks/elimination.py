"""Random effects and smooths, eliminated from a Newton step in other parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from monoreg.protocols import Array
from monoreg.results.result import Result

from ..arrays import n_draws, spread
from .scores import DRAWS, Scores

_TOLERANCE, _MOST_STEPS = 1e-4, 300


class GaussianPart:
    """The effects' design on the pieces of `scores`, and their part of the log posterior."""

    def __init__(self, result: Result, scores: Scores) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        samples, unit = result.samples, result.problem.unit
        picked = np.divmod(spread(n_draws(result), DRAWS), samples.shape[1])
        designs, priors, self._factors = [], [], []
        for term, slots, spreads in zip(
            result.model.gaussian_terms, result.model.design.effects, samples.spreads, strict=True
        ):
            place, multiplier = slots.take(scores.rows)
            pieces = np.tile(np.arange(len(scores.rows)), len(place))
            shape = (term.size, len(scores.rows))
            designs.append(sparse.csr_array((multiplier.ravel(), (place.ravel(), pieces)), shape))
            root = term.root(np.median(spreads, axis=(0, 1))) / unit
            precision = np.linalg.inv(root @ root.T)
            penalty = sparse.eye_array(term.levels) if term.penalty is None else term.penalty
            priors.append(sparse.kron(penalty, precision))
            own = (designs[-1] * scores.information) @ designs[-1].T + priors[-1]
            self._factors.append(splu(sparse.csc_array(own), permc_spec="NATURAL"))
        self.design, prior = sparse.vstack(designs, "csr"), sparse.block_diag(priors, "csr")
        self._curvature = (self.design * scores.information) @ self.design.T + prior
        means = np.concatenate([each[picked].mean(axis=0, dtype=float) for each in samples.effects])
        self._gradient = self.design @ scores.slope - prior @ (means / unit)

    def absorbed(self, coupling: Any) -> tuple[Array, Array]:
        """What the effects take of the gradient and curvature of parameters with this coupling.

        Crossed groupings would fill a factor, so it is solved by conjugate gradients. The form of
        the curvature makes its error the square of theirs.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        ends = np.cumsum([factor.shape[0] for factor in self._factors])[:-1]

        def term_by_term(vector: Array) -> Array:
            pairs = zip(self._factors, np.split(vector, ends), strict=True)
            return np.concatenate([factor.solve(part) for factor, part in pairs])

        options = {"rtol": _TOLERANCE, "maxiter": _MOST_STEPS}
        near = LinearOperator(self._curvature.shape, term_by_term, dtype=float)
        solved = np.array([cg(self._curvature, row, M=near, **options)[0] for row in coupling])
        once = solved @ coupling.T
        return solved @ self._gradient, once + once.T - solved @ (self._curvature @ solved.T)
