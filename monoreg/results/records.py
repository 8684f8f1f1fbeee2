"""Components and their settings as JSON, and back. A name in a file only ever picks a class
that is already installed and registered."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from monoreg.errors import InputError, PluginError
from monoreg.intercepts import LogGamma, Normal
from monoreg.registry import Kind, registry

Record = dict[str, Any]
INTERCEPTS: dict[str, type] = {"normal": Normal, "loggamma": LogGamma}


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
        field.alias: _encode(getattr(component, field.name), f"{owner.__name__}({field.alias}=)")
        for field in attrs.fields(owner)
        if field.init
    }


def built(owner: type, settings: Record) -> Any:
    return owner(**{name: _decode(value) for name, value in settings.items()})


def _encode(value: Any, setting: str) -> Any:
    """Strict JSON. A JSON array is a tuple, and an object's key says what else it holds."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) is float and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is tuple:
        return [_encode(item, setting) for item in value]
    if type(value) is list:
        return {"list": _encode(tuple(value), setting)}
    if isinstance(value, Mapping):
        return {"mapping": _encode(tuple(value.items()), setting)}
    if type(value) is np.ndarray and value.dtype.kind in "biufU":
        items = _encode(tuple(value.ravel().tolist()), setting)
        return {"array": items, "dtype": value.dtype.str, "shape": list(value.shape)}
    raise InputError(
        f"The setting {setting} holds a {type(value).__name__}, but only JSON values and arrays "
        "can be stored. A component should turn a function into a table in its `resolve`."
    )


def _decode(value: Any) -> Any:
    match value:
        case list():
            return tuple(map(_decode, value))
        case {"float": text}:
            return float(text)
        case {"list": items}:
            return list(_decode(items))
        case {"mapping": items}:
            return dict(_decode(items))
        case {"array": items, "dtype": dtype, "shape": shape}:
            return np.array(_decode(items), dtype=dtype).reshape(shape)
    return value
