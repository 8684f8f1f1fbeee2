"""Allocates the tuples of `state`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from monoreg.compiled import Block
from monoreg.compiled.block import CONTROL
from monoreg.protocols import Array, Points, Program

from .state import MOVE, UNCOUPLED, Coefficients, Function, Records
from .working import Working, aligned, aligned_zeros

DRAWS_PER_CALL = 4096
_KEPT_VALUES = 2**17
_NONE, _NO_TABLE = np.empty(0), np.empty((0, 0))
_NO_POINTS = Points(_NO_TABLE, _NO_TABLE)
_NO_INDEX = np.empty(0, np.uint32)


def block(capacity: int, settings: Array = _NONE) -> Block:
    draw, control = np.zeros(capacity), np.zeros(1, CONTROL)
    return Block(draw, control, settings, _NO_POINTS, _NONE, _NONE, _NO_TABLE, _NONE)


def blank_function(block: Block, sites: Points, site_of: Any) -> Function:
    capacity, n_sites = len(block.draw), sites.values.shape[1]
    return Function(
        block=block,
        evaluate=0,
        begin=0,
        admits=0,
        moves=np.zeros(0, MOVE),
        prior_moves=np.zeros(0, MOVE),
        sites=sites,
        site_of=site_of,
        values=np.zeros(n_sites),
        site_at=_NO_INDEX,
        coupling=UNCOUPLED,
        point_values=_NONE,
        lone_score=_NONE,
        saved_draw=np.empty(capacity),
        saved_values=np.empty(n_sites),
        kept_values=np.empty(_KEPT_VALUES + capacity),
        kept_offsets=np.zeros(DRAWS_PER_CALL + 1, np.int64),
    )


EXAMPLE = blank_function(block(0), _NO_POINTS, _NO_INDEX)


def refit(
    functions: Sequence[Function], programs: Sequence[Program], working: Working
) -> tuple[list[Function], Array]:
    """The functions under a new working likelihood, and the buffer of all their point values."""
    point_values = unclaimed = np.empty(sum(len(term.weight) for term in working.terms))
    refitted = []
    for function, program, term in zip(functions, programs, working.terms, strict=True):
        n_loadings, n_points = term.loadings.shape
        function.block.control[0].revised = 1
        new_block = function.block._replace(
            points=term.points,
            weight=term.weight,
            score=aligned(term.score),
            loadings=term.loadings,
            scratch=aligned_zeros(program.scratch(n_points, n_loadings)),
        )
        refitted.append(
            function._replace(
                block=new_block,
                site_at=term.site_at,
                coupling=term.coupling,
                point_values=unclaimed[:n_points],
                lone_score=term.score,
            )
        )
        unclaimed = unclaimed[n_points:]
    return refitted, point_values


def coefficients(
    values: Array, residuals: Block, moves: Records, working: Working, point_values: Array
) -> Coefficients:
    return Coefficients(
        block=residuals,
        moves=moves,
        values=values,
        saved_values=np.empty_like(values),
        saved_residuals=np.empty_like(values),
        centre=working.centre,
        pull=working.pull,
        root=working.root,
        inverse_root=working.inverse_root,
        projections=np.empty((len(working.terms), len(values))),
        point_values=point_values,
    )
