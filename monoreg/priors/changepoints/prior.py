"""The prior's settings, its independent draws and its closed forms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import optional
from numpy.typing import NDArray

from monoreg import settings
from monoreg.errors import InputError
from monoreg.protocols import (
    Array,
    Domain,
    Draws,
    FunctionPrior,
    Mask,
    Move,
    Program,
    Ranges,
    Rng,
    stored,
)

from . import layout, storage, workspace
from .counts import ConditionedCounts, PooledCounts, most_cells, negative_binomial_pool, prob_no_cut
from .orders import random_ranks

DEFAULT_MAX_CHANGEPOINTS = 100
MAX_CHANGEPOINTS, MAX_CELLS, MAX_AXES = 1_000, 1_000_000, 60


def _as_pool(value: Any) -> Any:
    return settings.as_tuple(value.tolist() if isinstance(value, np.ndarray) else value)


def _is_pool(value: Any) -> bool:
    return (
        isinstance(value, tuple)
        and all(settings.is_finite(weight) and weight >= 0 for weight in value)
        and any(value[1:])
        and len(value) <= MAX_CHANGEPOINTS + 1
    )


def _count_up_to(most: int) -> settings.Validator:
    return settings.must_be(
        f"a whole number from 1 to {most:,}",
        lambda value: settings.is_count(value) and value <= most,
    )


@frozen
class ChangePoints(FunctionPrior):
    """A function that is constant on the cells of a random grid (Arjas and Saarela).

    K change points are shared out among the axes with equal chances. Any axis may be free.
    """

    stored_version = 2

    prob_null: float = field(default=0.5, validator=settings.probability)
    """p(K = 0) in the default pool, a negative binomial with shape 0.5."""
    pool: tuple[float, ...] | None = field(
        default=None,
        converter=_as_pool,
        validator=optional(
            settings.must_be(
                f"a list of non-negative weights for K = 0, 1, ... up to at most "
                f"{MAX_CHANGEPOINTS:,}, with a positive weight on some K above 0",
                _is_pool,
            )
        ),
    )
    """Weights for K = 0, 1, ..., in place of the default."""
    max_changepoints: int | None = field(
        default=None, validator=optional(_count_up_to(MAX_CHANGEPOINTS))
    )
    """Where the default pool is cut off, keeping p(K = 0): 100, or fewer if `max_cells` demands it.
    By default that is 61 on three axes, 36 on four and 17 on eight. At most 1,000."""
    max_cells: int = field(default=10_000, validator=_count_up_to(MAX_CELLS))
    """A pool that could make a larger grid is refused."""
    spacing: str = field(default="uniform", validator=settings.one_of("uniform", "even"))
    """An axis's k change points are uniform, or the even-numbered of 2k + 1 uniform points."""
    levels: str | None = field(default=None, validator=optional(settings.one_of("rises", "normal")))
    """Exponential rises over each cell's predecessors (the default if an axis is monotone), or
    independent normals with the whole prior conditioned on monotonicity."""
    monotonicity: str = field(default="propose", validator=settings.one_of(*layout.STRATEGIES))
    """How the sampler keeps to monotone functions. It does not change the posterior.

    - "propose": births and level updates are built to be monotone.
    - "reject": levels are proposed from each cell's own estimate, and a violation is rejected. It
      is for comparison only: under "rises" on several axes it can stay in grids that are too
      coarse.
    - "filter": the chains ignore the constraint, and only monotone draws are kept. It needs
      `levels="normal"`, and a fit that keeps too few is refused.
    """
    rise_rate: tuple[float, float] = field(
        default=(3.0, 2.0), converter=settings.as_tuple, validator=settings.shape_and_rate
    )
    """With M cuts on monotone axes a rise has the rate M r. This is the gamma prior of r."""
    precision: tuple[float, float] = field(
        default=(2.0, 1.0), converter=settings.as_tuple, validator=settings.shape_and_rate
    )
    """The gamma prior of the precision of normal levels, which include the free slices' roots."""

    def __attrs_post_init__(self) -> None:
        if self.pool is not None and (self.prob_null != 0.5 or self.max_changepoints is not None):
            raise InputError(
                "ChangePoints(pool=) is the whole of p(K). Leave out prob_null= and "
                "max_changepoints=, which shape the default pool."
            )
        if self.monotonicity == "filter" and self.levels != "normal":
            raise InputError(
                "ChangePoints(monotonicity='filter') samples without the constraint, which only "
                "independent levels allow. Add levels='normal', or use monotonicity='propose'."
            )

    def resolve(self, domain: Domain) -> Self:
        if domain.n_axes > MAX_AXES:
            raise InputError(f"ChangePoints takes at most {MAX_AXES} axes, not {domain.n_axes}.")
        most = len(self._counts(domain).pool) - 1
        return evolve(
            self,
            levels=self.levels or ("rises" if any(domain.monotone) else "normal"),
            max_changepoints=most if self.pool is None else None,
        )

    def _counts(self, domain: Domain) -> PooledCounts | ConditionedCounts:
        return _law_of_counts(self, tuple(domain.monotone))

    def sample(self, domain: Domain, rng: Rng) -> Array:
        counts = self._counts(domain).sample(rng)
        if self.spacing == "even":
            cuts = [np.sort(rng.random(2 * count + 1))[1::2] for count in counts]
        else:
            cuts = [np.sort(rng.random(count)) for count in counts]
        # Levels are drawn with the free axes first, so that each row is one free slice.
        monotone = np.array(domain.monotone)
        axes, shape = np.argsort(monotone, kind="stable"), tuple((counts[monotone] + 1).tolist())
        spread = math.sqrt(self.precision[1] / rng.standard_gamma(self.precision[0]))
        slices = rng.normal(0, spread, (np.prod(counts[~monotone] + 1), math.prod(shape)))
        if self.levels == "normal" and shape:
            slices = np.array([np.sort(each)[random_ranks(shape, rng)] for each in slices])
        elif counts[monotone].any():
            rate = counts[monotone].sum() * rng.gamma(self.rise_rate[0], 1 / self.rise_rate[1])
            slices[:, 1:] = rng.exponential(1 / rate, slices[:, 1:].shape)
            _accumulate_rises(slices, shape)
        return layout.pack_draw(cuts, slices.reshape(counts[axes] + 1).transpose(np.argsort(axes)))

    def program(self, domain: Domain) -> Program:
        pool = self._counts(domain).pool
        max_cuts, max_cells = len(pool) - 1, most_cells(len(pool) - 1, domain.n_axes)
        packed = layout.pack_settings(
            pool,
            n_axes=domain.n_axes,
            monotone=sum(1 << axis for axis in range(domain.n_axes) if domain.monotone[axis]),
            max_cuts=max_cuts,
            max_cells=max_cells,
            even_spacing=self.spacing == "even",
            normal_levels=self.levels == "normal",
            strategy=layout.STRATEGIES.index(self.monotonicity),
            rate_shape=self.rise_rate[0],
            rate_rate=self.rise_rate[1],
            precision_shape=self.precision[0],
            precision_rate=self.precision[1],
        )
        return Program(
            evaluate=layout.evaluate,
            capacity=domain.n_axes + max_cuts + max_cells,
            settings=packed,
            begin=workspace.begin,
            scratch=partial(workspace.scratch_length, packed),
            admits=workspace.admits_monotone if self.monotonicity == "filter" else None,
        )

    def store(self, domain: Domain, draws: Draws) -> dict[str, Any]:
        return storage.store(domain, draws)

    def restore(self, domain: Domain, arrays: stored.Arrays, version: int) -> Draws:
        stored.require_version(self, version)
        return storage.restore(domain, arrays, version, len(self._counts(domain).pool) - 1)

    def default_moves(self, domain: Domain) -> Sequence[tuple[str | Move, float]]:
        return [
            ("grid_birth_death", 7.0),
            ("grid_shift", 3.5),
            ("grid_levels", 0.5),
            ("grid_scale", 0.5),
        ]

    def is_flat(self, domain: Domain, draws: Draws, ranges: Ranges) -> Mask:
        flat = np.ones(len(draws), bool)
        for axis, (low, high) in ranges.items():
            flat &= layout.cuts_between(draws, domain.n_axes, axis, low, high) == 0
        return flat

    def prob_flat(self, domain: Domain, ranges: Ranges) -> float:
        law, even = self._counts(domain), self.spacing == "even"
        most = len(law.pool) - 1
        return law.expected_product(
            {axis: prob_no_cut(low, high, most, even) for axis, (low, high) in ranges.items()}
        )

    def interacts(self, domain: Domain, draws: Draws, pair: tuple[int, int]) -> Mask:
        counts = layout.cut_counts(draws, domain.n_axes)
        return (counts[:, pair[0]] > 0) & (counts[:, pair[1]] > 0)

    def prob_interaction(self, domain: Domain, pair: tuple[int, int]) -> float:
        law = self._counts(domain)
        return law.expected_product(dict.fromkeys(pair, np.sign(np.arange(len(law.pool)))))

    def breakpoints(self, domain: Domain, draw: Array, axis: int) -> Array:
        start = domain.n_axes + int(draw[:axis].sum())
        return draw[start : start + int(draw[axis])]

    def hyperparameters(self, domain: Domain, draws: Draws) -> Mapping[str, NDArray[Any]]:
        counts = layout.cut_counts(draws, domain.n_axes)
        by_axis = zip(domain.names, counts.T, strict=True) if domain.n_axes > 1 else ()
        return {
            "changepoints": counts.sum(axis=1),
            **{f"changepoints[{name}]": count for name, count in by_axis},
        }


def _accumulate_rises(slices: Array, shape: tuple[int, ...]) -> None:
    """Turn each row, a root followed by the other cells' rises, into levels."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for cell, index in enumerate(np.ndindex(shape)):
        if below := [cell - stride for at, stride in zip(index, strides, strict=True) if at]:
            slices[:, cell] += slices[:, below].max(axis=1)


@lru_cache(maxsize=64)
def _law_of_counts(
    prior: ChangePoints, monotone: tuple[bool, ...]
) -> PooledCounts | ConditionedCounts:
    n_axes = len(monotone)
    fitting = max(
        n_cuts
        for n_cuts in range(MAX_CHANGEPOINTS + 1)
        if most_cells(n_cuts, n_axes) <= prior.max_cells
    )
    if prior.pool is None:
        most = prior.max_changepoints or max(min(fitting, DEFAULT_MAX_CHANGEPOINTS), 1)
        pool = negative_binomial_pool(prior.prob_null, most)
    else:
        pool = np.trim_zeros(np.array(prior.pool) / max(prior.pool), "b")
        pool /= pool.sum()
    if (most := len(pool) - 1) > fitting:
        raise InputError(
            f"ChangePoints allows {most} change points, which could cut {n_axes} axes into "
            f"{most_cells(most, n_axes):,} cells, above max_cells={prior.max_cells:,}. "
            f"Allow at most {fitting} change points, or raise max_cells=."
        )
    if prior.levels == "normal" and any(monotone):
        return ConditionedCounts(pool, monotone)
    return PooledCounts(pool, n_axes)
