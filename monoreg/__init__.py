"""Bayesian monotonic regression: does risk rise with this exposure, where, and by how much?"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monoreg.errors import ConvergenceWarning, InputError, PluginError

if TYPE_CHECKING:
    from monoreg.analysis.intervals import summarize
    from monoreg.api.each import fit_each
    from monoreg.api.fit import Fit, load
    from monoreg.api.fitting import fit, prepare, sample
    from monoreg.hookspecs import hookimpl
    from monoreg.tables import read_table

__version__ = "0.2.0"
__all__ = [
    "ConvergenceWarning",
    "Fit",
    "InputError",
    "PluginError",
    "fit",
    "fit_each",
    "hookimpl",
    "load",
    "prepare",
    "read_table",
    "sample",
    "summarize",
]

# Imported on first use, so that `monoreg --help` need not wait for numba and pandas.
_HOMES = {
    "Fit": "api.fit",
    "load": "api.fit",
    "fit": "api.fitting",
    "fit_each": "api.each",
    "prepare": "api.fitting",
    "sample": "api.fitting",
    "hookimpl": "hookspecs",
    "summarize": "analysis.intervals",
    "read_table": "tables",
}
_SUBMODULES = {"datasets", "likelihoods", "moves", "priors", "protocols", "study", "testing"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"monoreg.{_HOMES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"monoreg.{name}")
    raise AttributeError(f"module 'monoreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES})
