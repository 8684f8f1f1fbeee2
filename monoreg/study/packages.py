"""What a study knows of imported code: a library's version, and the source of anything else."""

from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Iterable
from importlib.metadata import distributions, packages_distributions
from importlib.util import find_spec
from pathlib import Path

from monoreg.registry import registry

_IMPORT = re.compile(r"^\s*(?:from +(\w+)[\w.]* +import |import +([\w., ]+))", re.MULTILINE)
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_importable(module: str) -> bool:
    """False for a script, a notebook and a file that a design names."""
    return bool(_places(package_of(module)))


def describe(modules: Iterable[str]) -> dict[str, object]:
    """By name, each module's package, and any of the user's own packages that those import."""
    plugins = {package_of(entry.component.__module__) for entry in registry().entries.values()}
    found: dict[str, object] = {}
    libraries, pending = [], set(filter(is_importable, map(package_of, modules)))
    while pending:
        package = pending.pop()
        if not (_is_own(package) or package in plugins):
            libraries.append(package)
            continue
        texts = [file.read_text("utf-8", "replace") for file in _sources(package)]
        found[package] = hashlib.sha256("\0".join(texts).encode()).hexdigest()
        lines = ["".join(groups) for text in texts for groups in _IMPORT.findall(text)]
        imported = {package_of(name) for line in lines for name in re.split("[, ]+", line)}
        pending |= set(filter(_is_own, imported - found.keys()))
    providers = packages_distributions() if libraries else {}
    return found | {each: sorted(map(version_of, providers.get(each, ()))) for each in libraries}


def version_of(distribution: str) -> str:
    """Empty for a plugin that was registered by hand."""
    return next((each.version for each in distributions(name=distribution)), "")


def _places(package: str) -> list[Path]:
    """Its file or its folders. Nothing for Python's own modules."""
    if not package.isidentifier() or package == "__main__" or package in sys.stdlib_module_names:
        return []
    try:
        spec = find_spec(package)
    except ValueError:  # a module that was made in memory
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
    return [Path(place) for place in places]


def _is_own(package: str) -> bool:
    return any(_LIBRARY_FOLDERS.isdisjoint(place.parts) for place in _places(package))


def _sources(package: str) -> list[Path]:
    """Without the running script, in which `replicates` may change."""
    script = Path(getattr(sys.modules["__main__"], "__file__", ""))
    files = [file for place in _places(package) for file in [place, *sorted(place.rglob("*.py"))]]
    return [
        file for file in files if file.is_file() and file != script and file.name != "__main__.py"
    ]
