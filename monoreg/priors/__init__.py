"""The built-in priors."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_priors() -> dict[str, type]:
    return {}
