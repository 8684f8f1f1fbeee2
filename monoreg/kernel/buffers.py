"""Allocates the tuples of `state`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from monoreg.compiled import Block
from monoreg.compiled.block import CONTROL
from monoreg.model.problem import Problem
from monoreg.protocols import Array, Indices, Points, Program

from .alignment import aligned_zeros
from .coordinates import Coordinates
from .sparse import compressed, diagonal_entries
from .state import BATCH, MOVE, SLOT, SPREAD_LAW, TERM, Data, Function, Gaussian, Linear, Records
from .target import Target
from .working import Working

_DRAWS_PER_CALL, _KEPT_VALUES, _KEPT_COORDINATES = 4096, 2**17, 2**20
_NONE, _NO_TABLE = np.empty(0), np.empty((0, 0))
_NO_POINTS, _NO_MATRIX = Points(_NO_TABLE, _NO_TABLE), compressed(_NO_TABLE)


def block(capacity: int, settings: Array = _NONE) -> Block:
    draw, control = np.zeros(capacity), np.zeros(1, CONTROL)
    return Block(draw, control, settings, _NO_POINTS, _NONE, _NONE, _NO_TABLE, _NONE)


def kept(width: int) -> Array:
    return np.empty((int(np.clip(_KEPT_COORDINATES // width, 1, _DRAWS_PER_CALL)), width))


def blank_function(block: Block, sites: Points, values: Array, coordinates: int) -> Function:
    capacity = len(block.draw)
    return Function(
        block=block,
        evaluate=0,
        begin=0,
        admits=0,
        moves=np.zeros(0, MOVE),
        prior_moves=np.zeros(0, MOVE),
        sites=sites,
        values=values,
        revision=np.zeros(1, np.int64),
        site_at=_NO_MATRIX.columns,
        at_points=_NONE,
        centre=_NONE,
        deviation=_NONE,
        base_score=_NONE,
        coupling=_NO_MATRIX,
        crossed=_NO_MATRIX,
        push=np.zeros(coordinates),
        level=-1,
        saved_draw=np.empty(capacity),
        saved_values=np.empty_like(values),
        saved_counts=np.zeros(2, np.int64),
        kept_values=np.empty(_KEPT_VALUES + capacity),
        kept_offsets=np.zeros(_DRAWS_PER_CALL + 1, np.int64),
    )


EXAMPLE = blank_function(block(0), _NO_POINTS, _NONE, 0)


def refit(
    functions: Sequence[Function], programs: Sequence[Program], working: Working
) -> tuple[list[Function], Array]:
    """The functions under a new working likelihood, and the buffer of all their deviations."""
    deviations = unclaimed = np.empty(sum(len(each.weight) for each in working.functions))
    refitted = []
    for function, program, own in zip(functions, programs, working.functions, strict=True):
        n_loadings, n_points = own.loadings.shape
        new_block = function.block._replace(
            points=own.points,
            weight=own.weight,
            score=aligned_zeros(n_points),
            loadings=own.loadings,
            scratch=aligned_zeros(program.scratch(n_points, n_loadings)),
        )
        refitted.append(
            function._replace(
                block=new_block,
                site_at=own.site_at,
                at_points=np.empty(n_points),
                centre=own.centre,
                deviation=unclaimed[:n_points],
                base_score=own.base_score,
                coupling=own.coupling,
                crossed=own.crossed,
                level=own.level,
            )
        )
        unclaimed = unclaimed[n_points:]
    return refitted, deviations


def shared_data(target: Target) -> Data:
    """What all chains read. Each adds its own values, statistics, pointers and room."""
    rows, slots = target.rows, target.rows.slots
    multipliers = [slot.multiplier for slot in slots if slot.multiplier is not None]
    records = np.array([(slot.factor, -1) for slot in slots], SLOT)
    records["multiplier"][[slot.multiplier is not None for slot in slots]] = range(len(multipliers))
    return Data(
        values=_NONE,
        dense=rows.dense,
        slots=records,
        places=np.array([slot.place for slot in slots], np.uint32).reshape(len(slots), len(rows)),
        multipliers=np.array(multipliers, float).reshape(len(multipliers), len(rows)),
        offset=rows.offset if rows.offset.any() else _NONE,
        batches=_batches(target),
        statistics=target.statistics,
        constants=_NONE if target.fast is None else target.fast.constants,
        log_likelihood=0,
        update=0,
        eta=_NONE,
        pointwise=_NONE,
        scratch=_NONE,
    )


def _batches(target: Target) -> Indices:
    """Where each batch begins, and where the last one ends. None parts a set."""
    starts = np.arange(0, len(target.rows), BATCH)
    if target.sets is not None:
        starts = np.unique(target.sets.searchsorted(target.sets[starts]))
    return np.append(starts, len(target.rows))


def own_data(shared: Data, target: Target) -> Data:
    count, longest = len(target.rows), int(np.diff(shared.batches).max(initial=0))
    has_pointwise = bool(target.rows.linear) or not target.compiled
    return shared._replace(
        values=np.zeros(target.rows.edges[-1]),
        statistics=target.statistics,
        eta=aligned_zeros(count if has_pointwise or target.updates else longest),
        pointwise=aligned_zeros(count if has_pointwise else longest),
        scratch=aligned_zeros(longest * len(target.statistics)),
    )


def linear(problem: Problem, coordinates: Coordinates, values: Array, moves: Records) -> Linear:
    """Without a working likelihood so far."""
    first, second, third = map(float, problem.intercept.natural_parameters())
    pattern, size = coordinates.prior.pattern, coordinates.size
    return Linear(
        values=values[:size],
        intercept=coordinates.intercept,
        to_intercept=coordinates.to_intercept,
        intercept_prior=(first, second, third),
        precision=pattern._replace(values=pattern.values.copy()),
        centre=_NONE,
        pull=_NONE,
        gram=_NO_MATRIX,
        block=block(size - coordinates.intercept),
        moves=moves,
        start=np.zeros(size),
        spare=np.zeros(size),
        gradient=np.zeros(size),
        whitened=np.zeros(size),
        work=np.zeros(size),
    )


def gaussian(problem: Problem, target: Target) -> Gaussian:
    coordinates, rows = target.rows.coordinates, len(target.rows) * bool(target.rows.linear)
    terms, laws = [], list[tuple[float, ...]]()
    for number, (term, span) in enumerate(
        zip(coordinates.terms, coordinates.of_terms, strict=True)
    ):
        terms.append((span.start, term.levels, term.width, term.correlated, len(laws)))
        laws += [(scale * problem.link_scale.unit, 0, 0, 0, number) for scale in term.scales]
        laws += [(0, term.beta_shape(column), 0, 0, number) for _, column in term.pairs]
    records = np.array(laws, SPREAD_LAW)
    widest = max((term.width for term in coordinates.terms), default=0)
    return Gaussian(
        terms=np.array(terms, TERM),
        laws=records,
        spreads=0.5 * records["scale"],
        pattern=coordinates.prior.pattern.values,
        pair=coordinates.prior.pair,
        diagonal=diagonal_entries(coordinates.prior.pattern),
        levels=target.rows.members,
        weights=_NONE,
        eta=np.empty(rows),
        pointwise=np.empty(rows),
        scratch=np.empty(2 * widest**2),
    )
