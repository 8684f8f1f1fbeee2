"""What the commands print, and how they end."""

from __future__ import annotations

import json
import math
import os
import sys
from typing import TYPE_CHECKING, Any

import click

from monoreg.errors import InputError
from monoreg.printable import printable

if TYPE_CHECKING:
    import pandas as pd

    from monoreg.api.fit import Fit

BAD_INPUT, NOT_CONVERGED, SOME_FAILED, INTERRUPTED = 2, 3, 4, 130

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def echo(text: str, err: bool = False) -> None:
    """Print lines. Control characters, and any that the terminal lacks, appear as escapes."""
    stream = sys.stderr if err else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    safe = "\n".join(map(printable, text.split("\n")))
    try:
        click.echo(safe.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except OSError as error:
        # Or Python would try again as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not (err or isinstance(error, BrokenPipeError)):  # a reader such as head has enough
            raise InputError(f"Cannot print the output: {error.strerror or error}.") from error


def echo_json(content: Any) -> None:
    echo(json.dumps(content, indent=2, allow_nan=False))


def echo_csv(table: pd.DataFrame) -> None:
    from monoreg.tables.writing import csv_lines

    for lines in csv_lines(table):
        echo("\n".join(lines))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as strict JSON: null for a gap, and "inf" or "-inf" for a limit never reached."""
    names, columns = list(map(str, table.columns)), (_cells(each) for _, each in table.items())
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _cells(column: pd.Series) -> list[Any]:
    if column.dtype.kind in "iuf" and column.abs().lt(math.inf).fillna(False).all():
        return column.tolist()
    return list(map(_plain, column.astype(object).where(column.notna(), None).tolist()))


def _plain(cell: Any) -> Any:
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else str(cell)
    return cell if cell is None or isinstance(cell, (int, str)) else str(cell)


def exit_unless_converged(fit: Fit) -> None:
    if not fit.diagnostics.converged:
        echo(f"The fit has not converged. {' '.join(fit.diagnostics.problems)}", err=True)
        raise click.exceptions.Exit(NOT_CONVERGED)
