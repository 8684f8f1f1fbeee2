"""Components and their settings as JSON, and back. A name in a file only ever picks a class
that is already installed and registered."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from monoreg.errors import InputError, PluginError
from monoreg.intercepts import INTERCEPTS
from monoreg.registry import Kind, registry

Record = dict[str, Any]


def component_record(kind: Kind, component: object) -> Record:
    name = registry().name_of(component)
    if name is None:
        raise InputError(
            f"The {kind} {type(component).__name__} is not registered, so no one could load it. "
            "Offer it from a plugin, or pass its plugin to monoreg.registry.registry().register."
        )
    distribution = registry().entries[kind, name].distribution
    return {"name": name, "distribution": distribution, "settings": settings_of(component)}


def component_from(kind: Kind, record: Record) -> Any:
    name, distribution = record["name"], record["distribution"]
    about = f"It needs the {kind} {name!r} (plugin: {distribution})"
    if name not in registry().names(kind):
        raise PluginError(
            f"{about}, which is not available. Install or register that plugin; "
            "`monoreg plugins` lists those that are installed and any that fail to load."
        )
    try:
        return built(registry().find(kind, name), record["settings"])
    except (TypeError, ValueError) as error:
        raise PluginError(
            f"{about}, but the installed version refuses its settings: {error}"
        ) from error


def intercept_record(prior: object) -> Record:
    for name, known in INTERCEPTS.items():
        if type(prior) is known:
            return {"name": name, "settings": settings_of(prior)}
    raise InputError(f"The intercept's prior must be Normal or LogGamma, not {prior!r}.")


def intercept_from(record: Record) -> Any:
    return built(INTERCEPTS[record["name"]], record["settings"])


def move_record(move: object) -> Record:
    """No answer depends on a move, so one that cannot be rebuilt is kept as its description."""
    description = {"description": move if isinstance(move, str) else repr(move)}
    try:
        return description | component_record("move", move)
    except InputError:
        return description


def move_from(record: Record) -> object:
    try:
        return component_from("move", record) if "name" in record else record["description"]
    except PluginError:
        return record["description"]


def settings_of(component: Any) -> Record:
    """The arguments that build an attrs instance again."""
    owner = type(component)
    return {
        field.alias: encode(
            getattr(component, field.name), f"{owner.__name__}({field.alias}=)", _array_setting
        )
        for field in attrs.fields(owner)
        if field.init
    }


def built(owner: type, settings: Record) -> Any:
    """A setting that is newer than the file takes the value under "absent" in its metadata."""
    absent = {f.alias: f.metadata["absent"] for f in attrs.fields(owner) if "absent" in f.metadata}
    return owner(**absent | {name: decode(value, _array_from) for name, value in settings.items()})


def encode(value: Any, place: str, other: Callable[[Any, str], Any]) -> Any:
    """Strict JSON. A JSON array is a tuple, and an object's key says what else it holds.

    `other` encodes any further types. It gets their place, which grows with each level.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is float and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is tuple:
        return [encode(item, f"{place}.{index}", other) for index, item in enumerate(value)]
    if type(value) is list:
        return {"list": encode(tuple(value), place, other)}
    if type(value) is frozenset:
        return {"set": encode(tuple(sorted(value, key=repr)), place, other)}
    if isinstance(value, Mapping):
        return {"mapping": encode(tuple(value.items()), place, other)}
    return other(value, place)


def decode(value: Any, other: Callable[[Record], Any]) -> Any:
    match value:
        case list():
            return tuple(decode(item, other) for item in value)
        case {"kind": _}:
            return other(value)
        case {"float": text}:
            return float(text)
        case {"list": items}:
            return list(decode(items, other))
        case {"set": items}:
            return frozenset(decode(items, other))
        case {"mapping": items}:
            return dict(decode(items, other))
        case dict():
            return other(value)
    return value


def _array_setting(value: Any, place: str) -> Record:
    if type(value) is np.ndarray and value.dtype.kind in "biufU":
        items = encode(tuple(value.ravel().tolist()), place, _array_setting)
        return {"array": items, "dtype": value.dtype.str, "shape": list(value.shape)}
    raise InputError(
        f"The setting {place.partition('.')[0]} holds a {type(value).__name__}, but only JSON "
        "values and arrays can be stored. A component should turn a function into a table in its "
        "`resolve`."
    )


def _array_from(record: Record) -> Any:
    items = decode(record["array"], _array_from)
    return np.array(items, dtype=record["dtype"]).reshape(record["shape"])
