"""A study written as a TOML file."""

from __future__ import annotations

import itertools
import math
import pkgutil
import runpy
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from monoreg.errors import InputError, suggestion
from monoreg.intercepts import INTERCEPTS
from monoreg.registry import Kind, registry
from monoreg.results.files import FilePath

from .design import Estimator, Scenario
from .method import COMPONENT_OPTIONS, Method
from .scenarios import cohort, curve, surface

Table = dict[str, Any]
KEYS = ("scenarios", "methods", "replicates", "seed", "level", "alpha")
SIMULATORS: dict[str, Callable[..., Any]] = {"curve": curve, "surface": surface, "cohort": cohort}
MAX_SCENARIOS = 10_000


def read(path: FilePath) -> dict[str, Any]:
    """The arguments of `run` that a TOML file gives. Any Python file that it names is run."""
    file = Path(path).expanduser()
    with _at(str(path)):
        study = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        for key in study:
            if key not in KEYS:
                raise InputError(f"There is no setting {key!r}. {suggestion(key, KEYS)}")
        find = partial(_function, cache(lambda name: runpy.run_path(str(file.parent / name))))
        made_scenarios, made_methods = {}, {}
        for name, table in _tables(study, "scenarios"):
            with _at(f"[scenarios.{name}]"):
                for label, varied in _varied(name, table):
                    if label in made_scenarios:
                        raise InputError(f"Two scenarios are called {label!r}.")
                    made_scenarios[label] = _scenario(varied, find)
        for name, table in _tables(study, "methods"):
            with _at(f"[methods.{name}]"):
                made_methods[name] = _method(table, find)
    return study | {"scenarios": made_scenarios, "methods": made_methods}


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Says where in the file a mistake lies."""
    try:
        yield
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{place}: {getattr(error, 'strerror', None) or error}") from error


def _tables(study: Table, section: str) -> list[tuple[str, Table]]:
    tables = study.get(section)
    if not (tables and isinstance(tables, dict) and all(type(t) is dict for t in tables.values())):
        raise InputError(f"Give each of the {section} a table of its own, [{section}.NAME].")
    return list(tables.items())


def _varied(name: str, table: Table) -> Iterator[tuple[str, Table]]:
    """One scenario for each combination of the lists under `vary`."""
    vary = table.pop("vary", {})
    if not (isinstance(vary, dict) and all(type(each) is list and each for each in vary.values())):
        raise InputError("vary must hold lists, as in vary = { n = [25, 50] }.")
    if twice := vary.keys() & table.keys():
        raise InputError(f"{min(twice)} is both set and varied. Remove one of the two.")
    if math.prod(map(len, vary.values())) > MAX_SCENARIOS:
        raise InputError(f"vary gives more than {MAX_SCENARIOS:,} scenarios.")
    for values in itertools.product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        words = [value if type(value) is str else f"{key}={value}" for key, value in chosen.items()]
        yield " ".join([name, *words]), table | chosen


def _scenario(table: Table, find: Callable[[str], Any]) -> Scenario:
    for key in ("simulate", "formula"):
        if not isinstance(table.get(key), str):
            raise InputError(f'It needs {key} = "...".')
    if "seed" in table:
        raise InputError("A scenario has no seed of its own. Set seed at the top of the file.")
    name, formula = table.pop("simulate"), table.pop("formula")
    built_in = name in SIMULATORS
    if not built_in and ":" not in name:
        raise InputError(f'{suggestion(name, SIMULATORS)} Or give "FILE.py:function" to simulate.')
    likelihood = table.pop("likelihood", table.get("family") if built_in else None)
    columns = {key: table.pop(key) for key in ("truth", "along") if key in table}
    simulate = partial(SIMULATORS[name] if built_in else find(name), **table)
    return Scenario(simulate, formula, _component("likelihood", likelihood), **columns)


def _method(table: Table, find: Callable[[str], Any]) -> Estimator:
    if "function" in table:
        return partial(find(table.pop("function")), **table)
    for key in COMPONENT_OPTIONS.keys() & table.keys():
        table[key] = _component(COMPONENT_OPTIONS[key], table[key])
    if "intercept" in table:
        settings = dict(table["intercept"])
        if (name := settings.pop("name", "")) not in INTERCEPTS:
            raise InputError(f"The intercept needs a name. {suggestion(name, INTERCEPTS)}")
        table["intercept"] = INTERCEPTS[name](**settings)
    return Method(**table)


def _component(kind: Kind, choice: Any) -> Any:
    """A table with a `name` is a component, and its other keys are the component's settings."""
    match choice:
        case {"name": name}:
            settings = {key: value for key, value in choice.items() if key != "name"}
            return registry().find(kind, name)(**settings)
        case dict():
            return {key: _component(kind, item) for key, item in choice.items()}
        case list():
            return [_component(kind, item) for item in choice]
    return choice


def _function(run_file: Callable[[str], Table], reference: str) -> Callable[..., Any]:
    """From `FILE.py:function`, with the file beside the design, or `module:function`."""
    source, _, name = str(reference).rpartition(":")
    if not source:
        raise InputError(f'{reference!r} must be "FILE.py:function" or "module:function".')
    try:
        return run_file(source)[name] if source.endswith(".py") else pkgutil.resolve_name(reference)
    except Exception as error:
        raise InputError(f"Cannot load {reference}: {type(error).__name__}: {error}") from error
