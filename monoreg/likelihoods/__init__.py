"""The built-in likelihoods."""

from __future__ import annotations

from monoreg.hookspecs import hookimpl

MONOREG_PROTOCOL = 1


@hookimpl
def monoreg_likelihoods() -> dict[str, type]:
    return {}
