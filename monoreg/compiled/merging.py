"""Chooses helpers to compile as part of their caller.

Numba optimises a function, and then again inside each caller above it. For a helper with one caller
the first time is wasted.
"""

from __future__ import annotations

import dis
from collections import Counter
from functools import cache
from importlib import import_module
from typing import Any


def merged_helpers(function: Any) -> dict[str, Any]:
    """By name, the private `jit` functions that this one calls once, and nothing else calls.

    Plugins are left alone, since numba cannot merge every kind of call.
    """
    module = function.py_func.__module__
    if not str(module).startswith("monoreg.") or not _can_merge(function):
        return {}
    helpers = _called_once(module)
    return {name: helpers[name] for name in function.py_func.__code__.co_names if name in helpers}


def _can_merge(function: Any) -> bool:
    """Merged code takes its caller's options."""
    options = function.targetoptions
    return options["nogil"] and not options["fastmath"] and not options["_nrt"]


@cache
def _called_once(module: str) -> dict[str, Any]:
    own = {
        name: value
        for name, value in vars(import_module(module)).items()
        if hasattr(value, "targetoptions") and value.__module__ == module
    }
    uses = Counter(
        step.argval
        for function in own.values()
        for step in dis.get_instructions(function.py_func)
        if step.opname == "LOAD_GLOBAL"
    )
    return {
        name: function
        for name, function in own.items()
        if name.startswith("_") and uses[name] == 1 and _can_merge(function)
    }
