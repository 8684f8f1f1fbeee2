"""`monoreg fit`."""

from __future__ import annotations

from typing import Any

import click

from monoreg.errors import InputError

from .each import check_each, each_options, fit_each
from .options import Options, chosen, file_options
from .outputs import check_destinations, check_pictures, independently, picture_options, writing
from .questions import check_questions, question_options
from .rows import selected_rows
from .show import present
from .terminal import json_option


@click.command()
@click.argument("data")
@click.argument("formula")
@click.option(
    "--likelihood",
    metavar="NAME",
    help="Needed unless the outcome is Surv(), prop() or two-valued.",
)
@click.option(
    "--prior",
    multiple=True,
    metavar="[COLUMN=]NAME",
    help="Such as increments, or 'increments(prob_null=0.3)'. See `monoreg plugins`.",
)
@click.option("--intercept", metavar="PRIOR", help="'normal(mean, sd)' or 'loggamma(shape, rate)'.")
@click.option(
    "--move", "moves", multiple=True, metavar="NAME", help="Use this move, not the default ones."
)
@click.option("--frequency", metavar="COLUMN", help="For how many equal rows each row stands.")
@click.option("--sampling-weights", metavar="COLUMN", help="Survey or inverse-probability weights.")
@click.option("--cluster", metavar="COLUMN", help="The units that were sampled.")
@click.option("--id", metavar="COLUMN", help="Whose start-stop rows are whose.")
@click.option("--imputation", metavar="COLUMN", help="Pool the imputed tables that it numbers.")
@click.option("--prior-only", is_flag=True, help="Leave the likelihood out.")
@click.option("--seed", type=int, metavar="N", help="Fixes the result.")
@click.option("--chains", type=int, metavar="N", help="The number of chains.  [default: 4]")
@click.option(
    "--draws", type=int, metavar="N", help="Kept draws per chain.  [default: until converged]"
)
@click.option("--max-sweeps", type=int, metavar="N", help="Where the wait for convergence ends.")
@click.option("--jobs", "n_jobs", type=int, metavar="N", help="Cores to use.  [default: all]")
@file_options
@question_options
@each_options
@click.option("--out", metavar="FILE", help="Save the fit, with the data that it used, as netCDF.")
@picture_options
@json_option
def fit(data: str, formula: str, **options: Any) -> None:
    """Fit a formula to a CSV, TSV, xlsx, Parquet, Stata, SPSS or SAS file.

    \b
    monoreg fit mice.csv "prop(cancer, exposed) ~ mono(dose)" --benchmark-dose dose
    monoreg fit cohort.csv "Surv(time, event) ~ mono(age) + sex" --out fit.nc
    monoreg fit genes.csv "y ~ mono(either(dose))" --likelihood gaussian --each gene
    """
    from monoreg.formula.coded import coded_columns
    from monoreg.model import parse_formula

    parsed = parse_formula(formula)
    check_questions(options, parsed.subjects)
    outputs = [options[name] for name in ("out", "report", "plot", "table_out")]
    check_destinations(
        outputs, [data, options["population"], options["competing"]], options["force"]
    )
    check_pictures(options)
    check_each(options)
    if options["each"] and options["imputation"]:
        raise InputError("--each takes one table, so it cannot go with --imputation.")
    if options["out"] is not None and not options["each"]:
        from monoreg.results.storage import check_destination

        check_destination(options["out"])
    numbers = chosen(options, "frequency", "sampling_weights", "imputation").values()
    groups = [*options["each"], *chosen(options, "cluster", "id").values()]
    columns = list(dict.fromkeys([*parsed.columns, *numbers, *groups]))
    labels = [*coded_columns(formula), *(name for name in groups if name not in parsed.columns)]
    table, _ = selected_rows(data, columns, labels, options)
    if options["each"]:
        fit_each(formula, table, _settings(options), options)
        return

    from monoreg.api import fitting

    result = fitting.fit(formula, _tables(table, options["imputation"]), **_settings(options))
    independently(*writing(options, out=result.save), lambda: present(result, options))


def _tables(table: Any, imputation: str | None) -> Any:
    """The imputed tables of a file that has them one below another."""
    if imputation is None:
        return table
    from monoreg.formula.rows import new_rows

    new_rows(table, [imputation], {})  # which refuses a row without a table
    return [part for _, part in table.groupby(imputation, sort=False, observed=True)]


def _settings(options: Options) -> dict[str, Any]:
    from . import components

    builders = {
        "likelihood": lambda text: components.component("likelihood", text),
        "prior": components.priors,
        "intercept": components.intercept,
        "moves": lambda texts: [components.component("move", text) for text in texts],
    }
    built = {name: builders[name](text) for name, text in chosen(options, *builders).items()}
    built |= chosen(options, "frequency", "sampling_weights", "cluster", "id")
    return built | chosen(options, "prior_only", "seed", "chains", "draws", "max_sweeps", "n_jobs")
