"""`monoreg plugins`."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from .terminal import echo, echo_json, json_option

if TYPE_CHECKING:
    from monoreg.registry import Entry


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """List the likelihoods, priors and moves, and any plugin that failed to load."""
    from monoreg.registry import PROTOCOLS, registry

    found = registry()
    components = [
        _described(found.entries[kind, name]) for kind in PROTOCOLS for name in found.names(kind)
    ]
    if as_json:
        echo_json({"components": components, "failures": found.failures})
        return
    blocks = [
        [
            f"{kind.capitalize()}s",
            *(line for c in components if c["kind"] == kind for line in _lines(c)),
        ]
        for kind in PROTOCOLS
    ]
    if found.failures:
        blocks.append(
            ["Failed to load", *(f"  {name}: {why}" for name, why in found.failures.items())]
        )
    echo("\n\n".join(map("\n".join, blocks)))


def _described(entry: Entry) -> dict[str, Any]:
    settings = inspect.signature(entry.component).parameters.values()
    return {
        "kind": entry.kind,
        "name": entry.name,
        "distribution": entry.distribution,
        "about": " ".join((entry.component.__doc__ or "").strip().split("\n\n")[0].split()),
        "options": {each.name: _default(each) for each in settings},
    }


def _default(setting: inspect.Parameter) -> str:
    import attrs

    if setting.default is setting.empty:
        return "(required)"
    return "(computed)" if setting.default is attrs.NOTHING else repr(setting.default)


def _lines(component: dict[str, Any]) -> Iterator[str]:
    yield f"  {component['name']} ({component['distribution']})"
    options = ", ".join(f"{name}={default}" for name, default in component["options"].items())
    for text in (component["about"], options and f"Options: {options}"):
        yield from textwrap.wrap(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
