"""A digest of everything that decides a function's machine code.

Numba looks only at the function's own file. Its code also depends on its callees, on the constants
that it names, on the fields of the tuples that it takes, and on the compiler's settings. All are
read from memory, so a file that is upgraded under a running process cannot mislead.
"""

from __future__ import annotations

import enum
import hashlib
import linecache
import os
import sys
from collections.abc import Iterator
from functools import cache
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding

# Their versions stand for their contents.
_VERSIONED = {"llvmlite", "numba", "numpy", *sys.stdlib_module_names} - {"__main__"}
_SETTINGS = "BOUNDSCHECK CPU_FEATURES CPU_NAME ENABLE_AVX LOOP_VECTORIZE OPT SLP_VECTORIZE"


class Fingerprints:
    """Reads each function once. Make a new one to see constants that have changed since."""

    def __init__(self) -> None:
        self._parts: dict[int, tuple[Any, str, list[Any]]] = {}
        # Numba reads the environment again whenever it compiles.
        self._settings = [
            (str(getattr(numba.config, name)), os.environ.get(f"NUMBA_{name}"))
            for name in _SETTINGS.split()
        ]

    def of(self, *values: Any) -> str:
        """Of these values and of all the code that they reach."""
        reached: list[Any] = []
        digest = hashlib.sha256(repr((_platform(), self._settings)).encode())
        digest.update(_describe(values, reached).encode())
        places: dict[int, int] = {}
        for item in reached:  # which grows
            if id(item) not in places:
                places[id(item)] = len(places)
                _, text, callees = self._part(item)
                digest.update(text.encode())
                reached += callees
            digest.update(b"%d," % places[id(item)])
        return digest.hexdigest()[:24]

    def _part(self, item: Any) -> tuple[Any, str, list[Any]]:
        if id(item) not in self._parts:
            reached: list[Any] = []
            self._parts[id(item)] = item, _describe(tuple(_contents(item)), reached), reached
        return self._parts[id(item)]


@cache
def _platform() -> tuple[str, ...]:
    versions = sys.version, numba.__version__, np.__version__
    return *versions, binding.get_process_triple(), binding.get_host_cpu_name()


def _contents(item: Any) -> Iterator[Any]:
    """What a compiled function, a plain one or a module is made of."""
    if isinstance(item, ModuleType):
        yield "".join(linecache.getlines(getattr(item, "__file__", None) or ""))
        functions = (value for value in vars(item).values() if isinstance(value, FunctionType))
        yield tuple(function for function in functions if function.__module__ == item.__name__)
        return
    if isinstance(item, FunctionType):
        # Its module may hold an `overload` or other code that stands in for it.
        function = item
        yield sys.modules.get(item.__module__)
    else:
        function = item.py_func
        yield item.targetoptions, getattr(item, "locals", None)
    yield function.__module__, function.__qualname__, function.__code__, function.__defaults__
    names = dict.fromkeys(_names(function.__code__))
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    opened = set()
    for value in values:  # which grows by the attributes of modules
        if not isinstance(value, ModuleType):
            yield value
            continue
        yield value.__name__
        if value not in opened and not _is_versioned(value.__name__):
            opened.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_versioned(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _VERSIONED


def _describe(value: Any, reached: list[Any]) -> str:
    """Text that is the same in every process. Functions and modules are added to `reached`."""

    def each(*items: Any) -> str:
        return f"({','.join(_describe(item, reached) for item in items)})"

    kind = type(value)
    if isinstance(value, np.ndarray | np.generic):
        digest = hashlib.sha256(value.tobytes()).hexdigest()
        return f"{value.dtype!r}{value.shape}{value.strides}{digest}"
    if isinstance(value, enum.Enum):
        return each(kind, value.name)
    if value is None or isinstance(value, str | bytes | Number | np.dtype | slice | range):
        return repr(value)
    if isinstance(value, tuple):
        return each(*value) if kind is tuple else each(kind, *value)
    if isinstance(value, set | frozenset):
        return each(*sorted(value, key=repr))
    if isinstance(value, dict):
        return each(*value.items())
    if isinstance(value, CodeType):
        layout = value.co_argcount, value.co_varnames, value.co_freevars, value.co_names
        return f"{layout}{value.co_code!r}{value.co_exceptiontable!r}{each(*value.co_consts)}"
    if isinstance(value, numba.types.Type):  # its name leaves out the fields of named tuples
        inner = (
            getattr(value, name, None) for name in ("fields", "types", "dtype", "instance_class")
        )
        return each(kind, str(value), *(part for part in inner if part is not value))
    if isinstance(value, type):
        name = f"{value.__module__}.{value.__qualname__}"
        if issubclass(value, tuple):
            return each(name, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ()))
        if issubclass(value, enum.Enum):
            return each(name, *((member.name, member.value) for member in value))
        return (
            name
            if _is_versioned(value.__module__)
            else each(name, sys.modules.get(value.__module__))
        )
    is_own_function = isinstance(value, FunctionType) and not _is_versioned(value.__module__)
    is_compiled = callable(value) and hasattr(value, "py_func") and hasattr(value, "targetoptions")
    if is_own_function or is_compiled or isinstance(value, ModuleType):
        reached.append(value)
        return "code"
    if callable(value):  # an intrinsic, a ufunc or a library's function
        attributes = "__module__", "__name__", "__wrapped__"
        return each(*(getattr(value, name, None) for name in attributes))
    return kind.__qualname__  # compiled code cannot read it
