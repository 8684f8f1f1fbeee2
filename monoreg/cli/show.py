"""`monoreg show`, and the printing that `monoreg fit` shares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from .options import Options
from .outputs import (
    check_destinations,
    check_pictures,
    independently,
    picture_options,
    write_pictures,
)
from .questions import Answer, answers, check_questions, question_options
from .terminal import echo, echo_json, exit_unless_converged, json_option, records

if TYPE_CHECKING:
    import pandas as pd

    from monoreg.api.fit import Fit


@click.command()
@click.argument("saved", metavar="FIT")
@question_options
@picture_options
@json_option
def show(saved: str, **options: Any) -> None:
    """Print a saved fit, and answer questions about it.

    \b
    monoreg show fit.nc --contrast dose=5,10 --reference 0 --plot curve.png
    """
    from monoreg.api.fit import load

    inputs = saved, options["population"], options["competing"]
    check_destinations([options["report"], options["plot"]], inputs, options["force"])
    check_pictures(options)
    fit = load(saved)
    check_questions(options, fit.model.encoder.formula.subjects)
    present(fit, options)


def present(fit: Fit, options: Options) -> None:
    """Print the summary and the answers, write the pictures, and set the exit status."""
    independently(
        lambda: _print(fit, options),
        lambda: write_pictures(fit, options),
        lambda: exit_unless_converged(fit),
    )


def _print(fit: Fit, options: Options) -> None:
    from monoreg.analysis.summary import summary_dict, summary_text

    if not options["as_json"]:
        echo(summary_text(fit))
        for answer in answers(fit, options):
            echo(f"\n{_as_text(answer)}")
        return
    replies = []
    try:
        for each in answers(fit, options):
            rows = records(_flat(each.table))
            replies.append(
                {"question": each.question, "title": each.title, **each.about, "rows": rows}
            )
    finally:  # a question that fails does not cost the summary
        echo_json(summary_dict(fit) | {"answers": replies})


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """The labels as leading columns. One that is named like a figure gets a trailing _."""
    names = [f"{name}_" if name in table else name or "subject" for name in table.index.names]
    return table.rename_axis(names).reset_index()


def _as_text(answer: Answer) -> str:
    from monoreg.analysis.summary.sections import Section
    from monoreg.analysis.summary.text import as_text

    table = _flat(answer.shown).rename(columns={"subject": ""})
    cells = table.map(lambda cell: f"{cell:.10g}" if isinstance(cell, float) else str(cell))
    rows = tuple(map(tuple, cells.to_numpy()))
    return as_text([Section(answer.title, header=tuple(table.columns), rows=rows)])
