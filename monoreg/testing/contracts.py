"""What every kind of component owes: its form, its use of randomness, and a trip through a file."""

from __future__ import annotations

import contextlib
import pickle
import random
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from monoreg.api.fit import Fit, load
from monoreg.errors import ConvergenceWarning, InputError
from monoreg.model.predictor import linear_predictor
from monoreg.protocols import Rng
from monoreg.registry import PROTOCOLS, Entry, Kind, registry
from monoreg.settings import is_count

from .evidence import CheckFailure, require
from .report import Passed

REPLICATES, FEWEST_REPLICATES = 12_000, 200


def component(kind: Kind, choice: object, replicates: int) -> Any:
    """The instance to check, once its class is known to have the right form."""
    if not is_count(replicates) or replicates < FEWEST_REPLICATES:
        raise InputError(
            f"replicates= must be a whole number of at least {FEWEST_REPLICATES}, "
            f"not {replicates!r}."
        )
    is_instance = not isinstance(choice, str | type)  # whose faults get the messages below
    instance = choice if is_instance else registry().create(kind, choice)
    owner, protocol = type(instance), PROTOCOLS[kind]
    require(
        protocol in owner.__mro__,
        f"{owner.__name__} must inherit from monoreg.protocols.{protocol.__name__}.",
    )
    require(
        attrs.has(owner) and _is_frozen(instance),
        f"{owner.__name__} must be decorated with @attrs.frozen, since chains share it.",
    )
    return instance


def shared_out(replicates: int, terms: int) -> list[tuple[int, int]]:
    """For each term, the replicates of the short tests and of the long one. The long test favours
    the first term, and shrinks fast below the default, so that a draft is quick to check."""
    long = max(replicates * min(replicates, REPLICATES) // REPLICATES, FEWEST_REPLICATES)
    parts = 2 * max(terms - 1, 1)
    shares = [
        (replicates // min(terms, 2), long),
        *[(replicates // parts, long // parts)] * (terms - 1),
    ]
    return [(max(short, 100), max(long, 50)) for short, long in shares]


def _is_frozen(instance: object) -> bool:
    try:
        delattr(instance, "no such attribute")
    except AttributeError as error:
        return isinstance(error, attrs.exceptions.FrozenInstanceError)
    return False


def require_seeded(produce: Callable[[Rng], ArrayLike], who: str) -> None:
    """Two runs from one seed must agree, and leave the global generators alone."""

    def global_state() -> bytes:
        return pickle.dumps((np.random.get_state(), random.getstate()))

    untouched = global_state()
    first, second = (produce(np.random.default_rng(0)) for _ in range(2))
    require(
        global_state() == untouched,
        f"Global random state is used by {who}, so a seed would not fix a fit. "
        "Draw only from the `rng` that is passed in.",
    )
    require(
        np.array_equal(first, second, equal_nan=True),
        f"One seed gave two results from {who}. Draw only from the `rng` that is passed in, and "
        "keep no state between calls.",
    )


@contextlib.contextmanager
def _registered(kind: Kind, instance: object) -> Iterator[None]:
    """Only registered components can be saved, and this one may not be installed yet."""
    entries, name = registry().entries, f"{type(instance).__name__} under test"
    if registry().name_of(instance) is None:
        entries[kind, name] = Entry(kind, name, type(instance), "monoreg.testing")
    try:
        yield
    finally:
        entries.pop((kind, name), None)


def short_runs() -> AbstractContextManager[Any]:
    """The checks make runs that are too short to converge on purpose."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def require_round_trip(fit: Fit) -> Passed:
    """A saved and loaded fit must give the same linear predictor and log density."""

    def answers(fit: Fit) -> ArrayLike:
        eta = linear_predictor(fit.problem, fit.samples, fit.model.design)
        parameters = np.concatenate(fit.samples.parameters)
        return eta, fit.model.likelihood.log_density(fit.model.response, eta, parameters)

    with (
        tempfile.TemporaryDirectory() as folder,
        _registered("likelihood", fit.model.likelihood),
        _registered("prior", fit.problem.priors[0]),
    ):
        try:
            fit.save(Path(folder, "fit.nc"))
            with short_runs():
                loaded = load(Path(folder, "fit.nc"))
        except InputError as error:
            raise CheckFailure(f"A fit does not survive a file. {error}") from error
    require(
        np.allclose(answers(fit), answers(loaded), rtol=1e-12, atol=1e-12, equal_nan=True),
        "A fit gives other answers once saved and loaded. Everything that a component needs "
        "must be among its attrs fields, or follow from them.",
    )
    return Passed("A fit gives the same answers after a trip through a file")
