"""`monoreg predict`."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import click

from monoreg.errors import InputError

from .options import chosen, file_options, scenario, scenario_options
from .outputs import check_destinations, force_option
from .rows import label_columns, selected_rows
from .terminal import echo, echo_csv, exit_unless_converged, json_option, records

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 10_000


@click.command()
@click.argument("saved", metavar="FIT")
@click.argument("new")
@click.option(
    "--scale",
    type=click.Choice(["response", "rate", "link"]),
    default="response",
    help="'rate' leaves offsets out.  [default: response]",
)
@click.option(
    "--unseen",
    type=click.Choice(["error", "draw", "average"]),
    help="For a group that was not fitted, draw its random effects or average over them.",
)
@click.option("--draws", type=int, metavar="N", help="Use so many of each chain, to save time.")
@scenario_options
@file_options
@click.option("--out", metavar="FILE", help="Write the CSV to a file.")
@force_option
@json_option
def predict(saved: str, new: str, **options: Any) -> None:
    """Print the rows of NEW as CSV, each with its prediction and interval.

    \b
    monoreg predict fit.nc patients.csv --horizon 10 --out risks.csv
    """
    from monoreg.api.fit import load
    from monoreg.tables import write_csv

    out = options["out"]
    if out is not None and not out.lower().endswith((".csv", ".txt")):
        raise InputError(f"--out {out} must end in .csv.")
    check_destinations([out], [saved, new, options["competing"]], options["force"])
    fit = load(saved)
    needs_groups = options["unseen"] in (None, "error")
    needed = fit.model.predictors(offsets=options["scale"] != "rate", groupings=needs_groups)
    rows, copy = selected_rows(new, needed, label_columns(fit.model.data), options)
    settings = chosen(options, "scale", "level", "draws", "unseen") | scenario(options)
    summary = fit.predict_table(rows, **settings)
    if "representative draws" in (caption := summary.attrs["long_name"]):
        echo(f"Predicted: {caption}. --draws N uses N of each chain instead.", err=True)
    table = _beside(copy, summary)
    if out is not None:
        write_csv(table, out)
    if options["as_json"]:
        about = {
            "quantity": str(summary.columns.name),
            "scale": summary.attrs.get("scale"),
            "caption": summary.attrs["long_name"],
            "converged": bool(fit.diagnostics.converged),
            "prior_only": bool(fit.problem.prior_only),
        }
        _echo_rows(about, _beside(_for_json(rows, copy, needed), summary))
    elif out is None:
        echo_csv(table)
    exit_unless_converged(fit)


def _for_json(rows: pd.DataFrame, copy: pd.DataFrame, needed: Collection[str]) -> pd.DataFrame:
    """The rows as read, but with the text of any unused column that numbers would spell anew."""
    table = rows.copy(deep=False)
    for place, (name, column) in enumerate(rows.items()):
        typed = copy.iloc[:, place].loc[rows.index]
        if name not in needed and column.dtype.kind == "f" and typed.dtype.kind == "O":
            spelt = column.astype(str)
            same = (typed == spelt) | (typed == spelt.str.removesuffix(".0")) | column.isna()
            if not same.all():
                table.isetitem(place, typed)
    return table


def _echo_rows(about: dict[str, Any], table: pd.DataFrame) -> None:
    """JSON with a row to a line, in batches. All at once, it would take 2 kB for each row."""
    echo(f'{json.dumps(about).removesuffix("}")}, "rows": [')
    for first in range(0, len(table), _BATCH):
        lines = ",\n".join(map(json.dumps, records(table.iloc[first : first + _BATCH])))
        echo(lines + ("," if first + _BATCH < len(table) else "\n]}"))


def _beside(rows: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """Each row, once for each category if there are any, with the summary's columns."""
    import pandas as pd

    added = summary.copy(deep=False)
    added.insert(0, "quantity", pd.Series(summary.columns.name, summary.index, "string[pyarrow]"))
    if "category" in summary.index.names:
        added = added.reset_index("category")
    table = rows.loc[added.index].reset_index(drop=True)
    for name, values in added.items():
        while name in table:
            name = f"{name}_"
        table[name] = values.array
    return table
