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
    write_table,
    writing,
)
from .questions import TABLES, Answer, answers, check_questions, chosen_references, question_options
from .terminal import echo, echo_json, exit_unless_converged, json_option, records

if TYPE_CHECKING:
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
    check_destinations(
        [options[name] for name in ("report", "plot", "table_out")], inputs, options["force"]
    )
    check_pictures(options)
    fit = load(saved)
    check_questions(options, fit.model.encoder.formula.subjects)
    present(fit, options)


def present(fit: Fit, options: Options) -> None:
    """Print the summary and the answers, write the files, and set the exit status."""
    from monoreg.analysis.summary import summary_dict, summary_text
    from monoreg.analysis.summary.text import as_text

    found: list[Answer] = []
    references: dict[str, Any] = {}

    def show() -> None:
        if options["as_json"]:
            echo_json(summary_dict(fit, references) | {"answers": list(map(_reply, found))})
            return
        echo(summary_text(fit, references))
        for answer in found:
            echo(f"\n{as_text([answer.section])}")

    def ask() -> None:
        references.update(chosen_references(fit, options))
        found.extend(answers(fit, options))

    def tabulate(path: str) -> None:
        for answer in found:
            if answer.question in TABLES:
                write_table(answer.table, path)

    independently(
        ask,  # a question that fails costs neither the summary nor the answers before it
        show,
        *writing(options, table_out=tabulate),
        lambda: write_pictures(fit, options, references, found),
        lambda: exit_unless_converged(fit),
    )


def _reply(answer: Answer) -> dict[str, Any]:
    from monoreg.analysis.summary.answers import flat

    rows = records(flat(answer.table))
    return {"question": answer.question, "title": answer.title, **answer.about, "rows": rows}
