"""Digests of a study's settings, by which a changed study is told from a resumed one.

A function is known by its code and by the values that it names. Only digests are kept, since
those values may be private.
"""

from __future__ import annotations

import dis
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import attrs
import joblib
import numpy as np
import pandas as pd

Fingerprint = dict[str, str | None]
"""A digest per path. None marks a variable that began empty: a log or a cache, not a setting."""
Facts = Iterator[tuple[str, str | None]]


def fingerprint(settings: Mapping[str, object]) -> Fingerprint:
    facts = defaultdict(list)
    for name, setting in settings.items():
        for path, fact in _facts(setting, name, ()):
            facts[path].append(fact)
    return {
        path: None if found == [None] else hashlib.sha256(repr(found).encode()).hexdigest()[:16]
        for path, found in facts.items()
    }


def changes(saved: Fingerprint, now: Fingerprint) -> list[str]:
    ignored = tuple(f"{path}." for path, digest in saved.items() if digest is None)
    return [
        path
        for path in saved | now
        if saved.get(path) != now.get(path) and not f"{path}.".startswith(ignored)
    ]


def _facts(value: Any, path: str, within: tuple[int, ...]) -> Facts:
    if id(value) in within:
        return
    fact, items, named = _opened(value)
    yield path, fact
    within += (id(value),)
    for item in items:
        yield from _facts(item, path, within)
    for name, item in named.items():
        if isinstance(value, FunctionType) and isinstance(item, list | dict | set) and not item:
            yield f"{path}.{name}", None
        else:
            yield from _facts(item, f"{path}.{name}", within)


def _opened(value: Any) -> tuple[str, list[Any], Mapping[str, Any]]:
    """A value's own description, its unnamed parts and its named parts."""
    kind = type(value).__qualname__
    match value:
        case ModuleType():
            return value.__name__, [], {}
        case type() | FunctionType() if str(value.__module__).startswith("monoreg."):
            return value.__qualname__, [], {}  # the version stands for its code
        case type():
            return value.__name__, _methods_of(value), {}
        case np.ndarray():
            return joblib.hash(value), [], {}
        case pd.DataFrame() | pd.Series():
            return value.to_csv(), [], {}
        case list() | tuple():
            return f"{len(value)} items", list(value), {}
        case set() | frozenset():
            return "set", sorted(value, key=repr), {}
        case Mapping():
            return "mapping", sorted(value.items(), key=lambda pair: repr(pair[0])), {}
        case partial():
            return kind, [value.func, value.args], value.keywords
        case MethodType():
            return kind, [value.__func__, value.__self__], {}
        case CodeType():
            return value.co_code.hex(), [value.co_consts, value.co_names], {}
        case FunctionType():
            return kind, [value.__code__, value.__defaults__, value.__kwdefaults__], _used_by(value)
    code = [type(value)] if callable(value) else []
    if attrs.has(type(value)):
        return kind, code, attrs.asdict(value, recurse=False)
    if hasattr(value, "__wrapped__"):
        return kind, [value.__wrapped__], {}
    if " at 0x" not in (text := repr(value)):
        return text, code, {}
    return kind, [type(value)], getattr(value, "__dict__", {})


def _methods_of(owner: type) -> list[FunctionType]:
    """Other special methods are left out, since attrs and dataclasses write them anew."""
    return [
        method
        for name, method in vars(owner).items()
        if isinstance(method, FunctionType) and (name == "__call__" or not name.startswith("__"))
    ]


def _used_by(function: FunctionType) -> dict[str, Any]:
    """The enclosed and global values that a function names. Imported code goes by its name."""
    used = {}
    for name in _names_in(function.__code__):
        if name in function.__globals__:
            value = function.__globals__[name]
            is_code = isinstance(value, FunctionType | type) or hasattr(value, "__wrapped__")
            imported = is_code and value.__module__ != function.__module__
            used[name] = value.__qualname__ if imported else value
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            used[name] = cell.cell_contents
    return used


def _names_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval)
