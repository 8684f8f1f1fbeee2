"""attrs validators for components' settings. They raise `InputError` and name the setting."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from monoreg.errors import InputError

Validator = Callable[[Any, Any, Any], None]


def must_be(description: str, holds: Callable[[Any], bool]) -> Validator:
    """A validator that refuses a value unless `holds(value)`, saying that it "must be" this."""

    def validate(component: Any, attribute: Any, value: Any) -> None:
        if not holds(value):
            setting = f"{type(component).__name__}({attribute.alias}=)"
            raise InputError(f"{setting} must be {description}, not {value!r}.")

    return validate


def is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_positive(value: Any) -> bool:
    return is_finite(value) and value > 0


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and is_positive(value)


def one_of(*choices: object) -> Validator:
    """A validator that takes only these values."""
    return must_be(" or ".join(map(repr, choices)), lambda value: value in choices)


def as_tuple(value: Any) -> Any:
    """A converter, since JSON and TOML give lists where tuples were meant."""
    return tuple(value) if isinstance(value, list) else value


finite = must_be("a finite number", is_finite)
positive = must_be("a positive number", is_positive)
count = must_be("a whole number of at least 1", is_count)
probability = must_be("strictly between 0 and 1", lambda value: is_finite(value) and 0 < value < 1)
shape_and_rate = must_be(
    "a pair (shape, rate) of positive numbers",
    lambda value: isinstance(value, tuple) and len(value) == 2 and all(map(is_positive, value)),
)
