"""Compiled: a stretch of one function's moves, and how it is undone."""

from __future__ import annotations

from typing import Any

from monoreg.compiled import Block, copy_into, jit, working_log_likelihood
from monoreg.compiled.pointers import call_back, call_step
from monoreg.protocols import Rng

from .conditional import project
from .posterior import evaluate_function
from .state import Functions, Records, States


@jit(inline=True)
def call(pointer: int, block: Block, trampoline: int, rng: Rng) -> float:
    if pointer > 0:
        return call_step(pointer, (block, rng))
    return call_back(trampoline, (-pointer,)) if pointer < 0 else 1.0


@jit
def run_moves(moves: Records, count: int, block: Block, trampoline: int, rng: Rng) -> None:
    for _ in range(count):
        index, pick = 0, rng.random()
        while moves[index].cumulative_share < pick:
            index += 1
        outcome = call(moves[index].pointer, block, trampoline, rng)
        moves[index].tried += outcome >= 0.0
        moves[index].accepted += outcome > 0.0


@jit
def _working_value(functions: Functions, number: int) -> float:
    function = functions[number]
    for point in range(len(function.site_at)):
        function.at_points[point] = function.values[function.site_at[point]]
    return working_log_likelihood(function.block, function.at_points)


@jit
def move_function(
    functions: Functions, chain: States, stretch: Any, number: int, rng: Rng
) -> float:
    """Under the score as it stands. Returns the change in the working log-likelihood."""
    function, trampoline = functions[number], chain[0].trampoline
    block, control = function.block, function.block.control[0]
    function.saved_counts[0], function.saved_counts[1] = control.length, function.revision[0]
    copy_into(function.saved_draw, block.draw[: control.length])
    copy_into(function.saved_values, function.values)
    control.temper = stretch.temper
    before = _working_value(functions, number)
    call(function.begin, block, trampoline, rng)
    control.revised = 0
    run_moves(function.moves, stretch.length, block, trampoline, rng)
    evaluate_function(functions, chain, number)
    project(functions, number)
    return _working_value(functions, number) - before


@jit
def restore_function(functions: Functions, number: int) -> None:
    function = functions[number]
    length = function.block.control[0].length = function.saved_counts[0]
    function.revision[0] = function.saved_counts[1]
    copy_into(function.block.draw, function.saved_draw[:length])
    copy_into(function.values, function.saved_values)
    project(functions, number)
