"""The words that say what an answer is: its scale, its reference and its conditions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from monoreg.model import Model
from monoreg.protocols.link import link_of

from .outcome import is_measured
from .quantities import Quantity


def shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def equations(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in values.items())


def effect_scale(model: Model) -> str:
    """Such as "odds ratio" or "difference in log(w)"."""
    effect, link = model.likelihood.effect, link_of(model.likelihood)
    if is_measured(model):
        return f"{effect.name} in {model.response.label}"
    if effect.is_ratio or link == "identity" or link in effect.name:
        return effect.name
    return f"{effect.name} on the {'link' if link == 'other' else link} scale"


def described(scale: str, *details: str, **attributes: Any) -> dict[str, Any]:
    """An answer's attributes. `long_name` is its caption: the scale, then the details."""
    caption = ", ".join(filter(None, [scale, *details]))
    return {"scale": scale, "long_name": caption, **attributes}


def conditions(quantity: Quantity, fixed: Mapping[str, Any], times: Mapping[str, Any]) -> list[str]:
    """What a question held fixed, the times that it chose, and what became of random effects."""
    words = {"horizon": "over a time of", "start": "from time", "at_time": "at time"}
    chosen = [
        f"{word} {shown(time)}" if np.ndim(time) == 0 else f"each row's own {name}"
        for name, word in words.items()
        if (time := times.get(name)) is not None
    ]
    if not chosen and quantity.depends_on_time:
        chosen = ["at the start of follow-up"]
    return [*([f"given {equations(fixed)}"] if fixed else []), *chosen, *quantity.groups_in_words]
