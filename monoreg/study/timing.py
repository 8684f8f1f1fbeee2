"""The time that a method is charged."""

from __future__ import annotations

import time
from collections.abc import Callable


def stopwatch() -> Callable[[], float]:
    """A function that gives the CPU seconds since this call, but no more than have elapsed.

    The process's CPU time counts a fit's own threads. It also counts other fits where a worker
    runs several at once, and there the elapsed time is the better measure.
    """
    cpu, wall = time.process_time(), time.perf_counter()
    return lambda: min(time.process_time() - cpu, time.perf_counter() - wall)
