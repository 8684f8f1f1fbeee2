"""`monoreg fit --each`: a table with one row for each endpoint."""

from __future__ import annotations

import warnings
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from monoreg.errors import InputError

from .cluster import cluster, scheduler_option
from .options import Options, chosen, flag_of, together
from .outputs import check_table_file, independently, write_table, writing
from .questions import answers
from .terminal import NOT_CONVERGED, SOME_FAILED, echo, echo_csv, echo_json, records

if TYPE_CHECKING:
    import pandas as pd

    from monoreg.api.fit import Fit

each_options = together(
    click.option(
        "--each",
        multiple=True,
        metavar="COLUMN",
        help="Fit each value's rows apart, and print a row for each as CSV, or write it to --out.",
    ),
    scheduler_option,
)


def check_each(options: Options) -> None:
    if not options["each"]:
        if options["scheduler"] is not None:
            raise InputError("--scheduler goes with --each.")
        return
    for name in chosen(options, "report", "plot", "table_out"):
        raise InputError(
            f"{flag_of(name)} is for one fit. Choose an endpoint with --where, in place of --each."
        )
    if options["out"] is not None:
        check_table_file("--out", options["out"])


def fit_each(formula: str, rows: pd.DataFrame, settings: Options, options: Options) -> None:
    from monoreg.analysis.summary.answers import flat
    from monoreg.api import each

    ask = partial(_ask, dict(options))
    with cluster(options["scheduler"]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* endpoints failed")  # said below
        table = each.fit_each(formula, rows, list(options["each"]), ask, **settings)

    def show() -> None:
        if options["as_json"]:
            about = {name: table.attrs[name] for name in ("seed", "share_flat")}
            echo_json(about | {"rows": records(flat(table))})
        elif options["out"] is None:
            echo_csv(table)

    independently(*writing(options, out=partial(write_table, table)), show)
    echo(f"{table.attrs['long_name']}. The seed was {table.attrs['seed']}.", err=True)
    if len(errors := table["error"].dropna()):
        reason, count = Counter(errors).most_common(1)[0]
        if count == len(table):
            raise InputError(reason)
        echo(f"{len(errors):,} failed; see the column 'error'. For {count:,}: {reason}", err=True)
        raise click.exceptions.Exit(SOME_FAILED)
    if unconverged := (~table["converged"]).sum():
        echo(f"{unconverged:,} have not converged; see the column 'converged'.", err=True)
        raise click.exceptions.Exit(NOT_CONVERGED)


def _ask(options: Options, fit: Fit) -> dict[str, Any]:
    """Each answer's table by the name of its question, then of its column and its number among
    that column's, as far as those are needed."""
    given = list(answers(fit, options))
    counts, uses, tables = Counter(each.question for each in given), Counter[str](), {}
    for each in given:
        name = each.question + (f"_{each.subject}" if counts[each.question] > 1 else "")
        uses[name] += 1
        tables[name if uses[name] == 1 else f"{name}_{uses[name]}"] = each.table
    return tables
