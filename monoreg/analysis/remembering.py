"""Answers that are worked out once, and kept for as long as their fit or model is."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

Function = TypeVar("Function", bound=Callable[[Any], Any])


def remembered(function: Function) -> Function:
    """For a function of one object. Callers share its answer, so they must not change it."""
    known: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    @wraps(function)
    def wrapper(subject: Any) -> Any:
        if subject not in known:
            known[subject] = function(subject)
        return known[subject]

    return cast(Function, wrapper)
