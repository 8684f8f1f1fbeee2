"""Worker processes that end with the process that started them, even if it is killed."""

from __future__ import annotations

import multiprocessing
import os
import threading
import warnings
from collections.abc import Generator, Iterable
from functools import cache
from multiprocessing.connection import Connection, wait
from typing import Any

import joblib


def parallel(n_jobs: int, **options: Any) -> joblib.Parallel:
    return joblib.Parallel(n_jobs, initializer=end_with_parent, initargs=(lifeline(),), **options)


def outcomes(tasks: Iterable[Any], n_jobs: int, **options: Any) -> Generator[Any, None, None]:
    """Of joblib's delayed tasks, as they come. Closing the generator cancels the rest."""
    finished = parallel(n_jobs, **{"return_as": "generator"} | options)(tasks)
    try:
        for outcome in finished:  # noqa: UP028, since `yield from` would close it unguarded
            yield outcome
    finally:
        with warnings.catch_warnings(action="ignore"):  # that Ctrl-C cancelled some tasks
            finished.close()


def lifeline() -> Connection:
    """A pipe to which nothing is sent. The system closes it when this process ends."""
    return _pipe()[0]


@cache
def _pipe() -> Any:
    return multiprocessing.Pipe(duplex=False)


def end_with_parent(parents_lifeline: Connection) -> None:
    def watch() -> None:
        wait([parents_lifeline])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
