"""Digests of a study's settings, by which a changed study is told from a resumed one.

A function is known by its code, by the values that it names and by the packages that it draws on.
Only digests are kept, since those values may be private.
"""

from __future__ import annotations

import dis
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import attrs
import joblib
import numpy as np
import pandas as pd

from monoreg.registry import registry

from .packages import describe, is_importable, package_of, version_of

Fingerprint = dict[str, str | None]
"""A digest per path. None marks a variable that began empty: a log or a cache, not a setting."""
Facts = Iterator[tuple[str, str | None]]
_IMPORTED = "\0"
"""The path of facts that name a module."""
_PLUGIN = "the plugin of "


def fingerprint(settings: Mapping[str, object]) -> Fingerprint:
    facts = defaultdict(list)
    for name, setting in settings.items():
        for path, fact in _facts(setting, name, ()):
            facts[path].append(fact)
    for package, description in describe(map(str, facts.pop(_IMPORTED, ()))).items():
        facts[f"the code of {package}"].append(repr(description))
    return {path: None if found == [None] else _digest(found) for path, found in facts.items()}


def plugins_fingerprint() -> Fingerprint:
    """Of every component, since any method may ask for one by name while it runs."""
    in_package = cache(lambda package: sorted(describe([package]).items()))
    found: Fingerprint = {}
    for entry in registry().entries.values():
        if entry.distribution != "monoreg":
            module = entry.component.__module__
            code = (
                in_package(package_of(module))
                if is_importable(module)
                else sorted(fingerprint({"": entry.component}).items())
            )
            path = f"{_PLUGIN}the {entry.kind} {entry.name!r} ({entry.distribution})"
            found[path] = _digest([version_of(entry.distribution), code])
    return found


def changes(saved: Fingerprint, now: Fingerprint) -> list[str]:
    """The paths that differ, but for plugins that have been installed or removed."""
    ignored = tuple(f"{path}." for path, digest in saved.items() if digest is None)
    ignored += tuple(path for path in saved.keys() ^ now.keys() if path.startswith(_PLUGIN))
    return [
        path
        for path in saved | now
        if saved.get(path) != now.get(path) and not f"{path}.".startswith(ignored)
    ]


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class _Imported(NamedTuple):
    """Code that goes by its name, and for which its package stands."""

    module: str
    name: str = ""


def _facts(value: Any, path: str, within: tuple[int, ...]) -> Facts:
    if id(value) in within:
        return
    if isinstance(value, _Imported):
        yield from [(path, value.name), (_IMPORTED, value.module)]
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
            return value.__name__, [_Imported(value.__name__)], {}
        case type() | FunctionType() if str(value.__module__).startswith("monoreg."):
            return value.__qualname__, [], {}  # every study compares monoreg's code
        case type() if is_importable(value.__module__) or _is_pythons(value):
            return value.__name__, [_Imported(value.__module__)], {}
        case type():
            return value.__name__, [*value.__bases__, *_members_of(value)], {}
        case None | bool() | int() | float() | str():
            return repr(value), [], {}
        case property():
            return kind, [value.fget], {}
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
            imports = [_Imported(name) for name in _names_in(value, "IMPORT_NAME")]
            return value.co_code.hex(), [value.co_consts, value.co_names, *imports], {}
        case FunctionType():
            return kind, [value.__code__, value.__defaults__, value.__kwdefaults__], _used_by(value)
    if attrs.has(type(value)):
        return kind, [type(value)], attrs.asdict(value, recurse=False)
    if hasattr(value, "__wrapped__"):
        return kind, [value.__wrapped__], {}
    if " at 0x" not in (text := repr(value)):
        return text, [type(value)], {}
    return kind, [type(value)], getattr(value, "__dict__", {})


def _is_pythons(owner: type) -> bool:
    return package_of(owner.__module__) in sys.stdlib_module_names and hasattr(
        sys.modules.get(owner.__module__), owner.__name__
    )


def _members_of(owner: type) -> list[tuple[str, Any]]:
    """Methods and constants. Most special ones are left out, since libraries write them anew."""
    return [
        (name, member)
        for name, member in vars(owner).items()
        if name == "__call__"
        or (not name.startswith("__") and name not in ("_abc_impl", "_is_protocol"))
    ]


def _used_by(function: FunctionType) -> dict[str, Any]:
    """The enclosed and global values that a function names."""
    used = {}
    for name in _names_in(function.__code__, "LOAD_GLOBAL"):
        if name in function.__globals__:
            value = function.__globals__[name]
            is_code = isinstance(value, FunctionType | type) or hasattr(value, "__wrapped__")
            imported = is_code and value.__module__ != function.__module__
            used[name] = _Imported(value.__module__, value.__qualname__) if imported else value
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            used[name] = cell.cell_contents
    return used


def _names_in(code: CodeType, operation: str) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == operation:
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval, operation)
