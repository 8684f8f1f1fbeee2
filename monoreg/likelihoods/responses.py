"""Checks of a response that several likelihoods share."""

from __future__ import annotations

import numpy as np

from monoreg.errors import InputError, listing
from monoreg.protocols import Array, Response

LARGEST_COUNT = 1e15
_LARGEST_LOG_EXPOSURE = 200.0


def refuse_categories(response: Response, likelihood: str) -> None:
    if len(response.levels) > 2:
        raise InputError(
            f"{response.label!r} holds categories ({listing(response.levels)}), which the "
            f"{likelihood} likelihood cannot use. Give numbers, or compare with one category."
        )


def require_counts(response: Response, offset: Array, likelihood: str) -> None:
    refuse_categories(response, likelihood)
    counts = response.y
    response.refuse(counts < 0, "has a negative count", "Correct it, or leave a missing one blank.")
    response.refuse(
        np.abs(counts - counts.round()) > 1e-8,
        "has a fractional count",
        "Give whole counts, with offset(log(exposure)) for a rate, or use likelihood='gaussian'.",
    )
    response.refuse(counts > LARGEST_COUNT, "has a count above 1e15", "Check the column.")
    require_log_exposure(response, offset)


def require_log_exposure(response: Response, offset: Array) -> None:
    response.refuse(
        np.abs(offset) > _LARGEST_LOG_EXPOSURE,
        f"has an offset beyond ±{_LARGEST_LOG_EXPOSURE:g}",
        "An offset is on the log scale: write offset(log(exposure)).",
    )
