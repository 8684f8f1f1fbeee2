"""`--scheduler`: joblib's work on a dask cluster."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import click

from monoreg.errors import InputError

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster."
)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client

        client = Client(address)
    except ImportError as error:
        raise InputError("--scheduler needs dask. Install monoreg's extra `dask`.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the scheduler at {address}: {error}") from error
    with client, parallel_config(backend="dask"):
        yield
