"""A progress bar that appears only once the work has taken a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from monoreg.kernel.ensemble import Report

_PATIENCE_SECONDS = 1.0


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Report]:
    """By default the bar is for terminals and notebooks. It goes to standard error."""
    if wanted is None:
        wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    started, bar = time.monotonic(), None

    def report(phase: str, done: float | None) -> None:
        nonlocal bar
        if not wanted or time.monotonic() - started < _PATIENCE_SECONDS:
            return
        bar = bar or stack.enter_context(_new_bar())
        bar.update(bar.task_ids[0], description=phase, completed=done or 0.0)

    with ExitStack() as stack:
        yield report


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=console.is_terminal or console.is_jupyter)
    bar.add_task("", total=1.0)
    return bar
