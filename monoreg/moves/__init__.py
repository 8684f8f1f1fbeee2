"""The built-in moves."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_moves() -> dict[str, type]:
    return {}
