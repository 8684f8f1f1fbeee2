"""The likelihood as the kernel sees it. This one has independent rows; others subclass it."""

from __future__ import annotations

import copy
from collections.abc import Container, Sequence
from typing import NamedTuple, Self

import numpy as np
from attrs import evolve

from monoreg.compiled import is_compiled
from monoreg.compiled.parameters import fast_path_of
from monoreg.model import Design
from monoreg.model.problem import Problem
from monoreg.protocols import Array, FastPath, Indices, Likelihood, Move, Response, Rng

from . import tuning
from .coordinates import Coordinates
from .regressors import Regressors, equal_rows
from .tabulated import is_row_wise, tabulated

_MOSTLY_DISTINCT = 0.9  # past this share of distinct rows, pooling is not worth its time
_WORTH_POOLING = 200  # rows, for a likelihood in plain Python


class Current(NamedTuple):
    """A function's draw, and a number that changes whenever its values may have."""

    draw: Array
    revision: int


class Target:
    """A log-likelihood that is a sum over `rows`, each with a linear predictor eta."""

    sets: Indices | None = None
    """If rows come in sets, each row's, in increasing order. Only a set's sum of `pointwise` then
    has a meaning, and adding a constant to its predictors must not change it."""
    entangled: Container[int] = ()
    """The functions that bear on `pointwise` beyond the rows on which they act."""

    def __init__(
        self, rows: Regressors, likelihood: Likelihood, response: Response, fast: FastPath | None
    ) -> None:
        """`fast` has a column of statistics for each row. Without it, `response` has the rows."""
        self.rows, self.likelihood, self.response, self.fast = rows, likelihood, response, fast
        self.statistics = np.empty((0, len(rows))) if fast is None else fast.statistics

    @property
    def guide(self) -> Regressors:
        """The rows of the working likelihood. They need only sketch the data."""
        return self.rows

    @property
    def compiled(self) -> FastPath | None:
        """What the sweep may call in place of `pointwise` and `update`."""
        return self.fast if self.fast and is_compiled(self.fast.log_likelihood) else None

    @property
    def updates(self) -> bool:
        """Whether there are parameters or latent variables to redraw."""
        if self.fast is not None:
            return self.fast.update is not None
        return bool(len(self.rows) and self.likelihood.parameter_names)

    @property
    def cost(self) -> float:
        """Of `pointwise`, beyond that of a compiled pass."""
        in_python = bool(len(self.rows)) and not self.compiled
        return in_python * (tuning.PYTHON_COST + tuning.PYTHON_ROW_COST * len(self.rows))

    def for_chain(self) -> Self:
        """A copy that one chain may change."""
        own = copy.copy(self)
        own.statistics = self.statistics.copy() if self.updates else self.statistics
        return own

    def pointwise(self, eta: Array, parameters: Array, functions: Sequence[Current]) -> Array:
        """Each row's log-likelihood, up to terms that are free of eta and the functions."""
        return self.log_terms(self.statistics, parameters, eta)

    def update(self, eta: Array, parameters: Array, functions: Sequence[Current], rng: Rng) -> None:
        """Redraw the parameters and any latent variables in place."""
        if self.fast is None:
            parameters[:] = self.likelihood.update_parameters(
                self.response, eta, parameters.copy(), rng
            )
        elif self.fast.update is not None:
            self.fast.update(self.statistics, self.fast.constants, parameters, eta, rng)

    def parabolas(
        self, centre: Array, step: Array, parameters: Array, statistics: Array
    ) -> tuple[Array, Array]:
        """The slope and curvature of each guide row's log-likelihood, over `step` either way."""
        below, middle, above = (
            self.log_terms(statistics, parameters, centre + shift, marginal=True)
            for shift in (-step, 0.0, step)
        )
        return (above - below) / (2 * step), (2 * middle - above - below) / step**2

    def moves(self, problem: Problem) -> Sequence[Move]:
        """The likelihood's own moves of the coefficients."""
        if self.fast is None or self.fast.moves is None:
            return ()
        coordinates, count = self.rows.coordinates, len(problem.model.coefficient_names)
        independent = np.vstack([np.zeros(count), np.linalg.inv(problem.coefficient_root)]).T
        values = np.zeros((count, self.rows.edges[-1]))
        values[:, : coordinates.size] = coordinates.vectors(independent)
        return self.fast.moves(self.statistics, self.rows.predictor(values))

    def log_terms(
        self, statistics: Array, parameters: Array, eta: Array, *, marginal: bool = False
    ) -> Array:
        if not len(eta):
            return np.empty(0)
        if self.fast is None:
            return self.response.repeats * self.likelihood.log_density(
                self.response, eta, parameters
            )
        out = np.empty_like(eta)
        function = (marginal and self.fast.marginal) or self.fast.log_likelihood
        function(statistics, parameters if len(parameters) else self.fast.constants, eta, out)
        return out


class _SampledTarget(Target):
    """For a plain likelihood whose parameters the framework samples. Its update begins and ends
    at states that the sweep asks about as well, so the last two answers are kept."""

    _recent: tuple[tuple[Array, Array, Array], ...] = ()

    def pointwise(self, eta: Array, parameters: Array, functions: Sequence[Current]) -> Array:
        for their_parameters, their_eta, values in self._recent:
            if np.array_equal(their_parameters, parameters) and np.array_equal(their_eta, eta):
                return values.copy()
        values = super().pointwise(eta, parameters, functions)
        self._recent = (parameters.copy(), eta.copy(), values.copy()), *self._recent[:1]
        return values

    def update(self, eta: Array, parameters: Array, functions: Sequence[Current], rng: Rng) -> None:
        self.likelihood.parameter_table.redraw(
            lambda at: float(self.pointwise(eta, at, functions).sum()), parameters, len(eta), rng
        )


def _plain_target(rows: Regressors, likelihood: Likelihood, response: Response) -> Target:
    """Rows that are equal in their outcomes too become one, which counts as often."""
    has_own_update = type(likelihood).update_parameters is not Likelihood.update_parameters
    kind = _SampledTarget if likelihood.parameter_priors and not has_own_update else Target
    if len(rows) >= _WORTH_POOLING and (likelihood.reads_repeats or not has_own_update):
        group, first = equal_rows([*rows.keys, *response.parts], give_up_at=_MOSTLY_DISTINCT)
        pooled = response.unweighted().take(first)
        if len(first) < len(group) and is_row_wise(likelihood, response, pooled, group):
            pooled = evolve(pooled, frequency=np.bincount(group, response.repeats).astype(float))
            return kind(rows.take(first), likelihood, pooled, None)
    return kind(rows.take(slice(None)), likelihood, response, None)


def pooled_target(
    problem: Problem, design: Design | None = None, response: Response | None = None
) -> Target:
    """Of the model's own rows, or of others. Equal rows become one."""
    model = problem.model
    design, response = design or model.design, response or model.response
    rows = Regressors.of(problem, design, Coordinates(problem))
    if problem.prior_only:
        return Target(rows.take(slice(0)), model.likelihood, response, None)
    fast = fast_path_of(model.likelihood, response, design.offset)
    if not (fast := fast or tabulated(model.likelihood, response, design.offset, model.link_scale)):
        return _plain_target(rows, model.likelihood, response)
    rows = evolve(rows, offset=np.zeros(len(rows)) if fast.offset is None else fast.offset)
    labels = np.empty((0, len(rows))) if fast.labels is None else fast.labels
    group, first = equal_rows([*rows.keys, *labels], give_up_at=_MOSTLY_DISTINCT)
    kept = slice(None) if len(first) == len(group) else first
    sums = [np.bincount(group, statistic * response.repeats) for statistic in fast.statistics]
    fast = evolve(fast, statistics=np.array([*sums, *labels[:, kept]]))
    return Target(rows.take(kept), model.likelihood, response, fast)
