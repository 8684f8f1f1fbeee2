"""The files that commands write. None replaces an input, and none an earlier file unasked."""

from __future__ import annotations

import html
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monoreg.errors import InputError, suggestion

from .options import Options, chosen, scenario, together

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from monoreg.api.fit import Fit

    from .questions import Answer

_PICTURES, _TABLES = (".png", ".svg", ".pdf"), (".csv", ".html", ".tex")

force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")
picture_options = together(
    click.option("--report", metavar="FILE", help="Write a self-contained HTML report."),
    click.option("--plot", metavar="FILE", help="Draw the fit as PNG, SVG or PDF."),
    click.option(
        "--plot-kind", metavar="KIND", help="Such as curve, surface, rise, effects or trace."
    ),
    click.option("--plot-axis", multiple=True, metavar="COLUMN", help="Draw only this axis."),
    force_option,
)


def check_destinations(
    outputs: Iterable[str | None], inputs: Iterable[str | None], force: bool
) -> None:
    from monoreg.results.files import writable

    sources = [os.path.expanduser(path) for path in inputs if path]
    targets: list[Path] = []
    for path in (path for path in outputs if path is not None):
        target = writable(path)
        if target in targets:
            raise InputError(f"{path} is named for two outputs. Give each a file of its own.")
        targets.append(target)
        if not target.exists():
            continue
        if any(os.path.exists(source) and target.samefile(source) for source in sources):
            raise InputError(f"{path} is an input of this command. Write to another file.")
        if target.stat().st_size and not force:
            raise InputError(f"{path} exists. Choose another name, or replace it with --force.")


def check_pictures(options: Options) -> None:
    """Refuse now what would be refused after a long fit."""
    if options["report"] is not None:
        from monoreg.plots.report import check_destination

        check_destination(options["report"])
    if options["plot"] is None:
        if options["plot_kind"] or options["plot_axis"]:
            raise InputError("--plot-kind and --plot-axis need --plot FILE.")
    elif Path(options["plot"]).suffix.lower() not in _PICTURES:
        raise InputError(f"--plot {options['plot']} must end in .png, .svg or .pdf.")
    elif (kind := options["plot_kind"]) is not None:
        from monoreg.plots import KINDS

        if kind not in KINDS:
            raise InputError(f"No kind of plot is called {kind!r}. {suggestion(kind, KINDS)}")


def independently(*steps: Callable[[], object]) -> None:
    """Take every step even if some fail, so that one bad output costs no other. Then fail."""
    failures = []
    for step in steps:
        try:
            step()
        except Exception as error:
            failures.append(error)
    # An exit status for work that was done must not hide a failure.
    errors = [each for each in failures if not isinstance(each, click.exceptions.Exit)] or failures
    if len(errors) > 1 and all(isinstance(each, InputError) for each in errors):
        raise InputError(" ".join(map(str, errors)))
    if errors:
        raise errors[0]


def writing(options: Options, **writers: Callable[[str], object]) -> list[Callable[[], object]]:
    """The steps that write those of the named options' files that the user asked for."""
    return [partial(writers[name], path) for name, path in chosen(options, *writers).items()]


def write_pictures(
    fit: Fit, options: Options, references: Mapping[str, Any], answers: Sequence[Answer]
) -> None:
    """The report and the plot, with what the questions asked and found."""
    if not chosen(options, "report", "plot"):
        return
    from monoreg.plots import options_of
    from monoreg.plots.benchmarks import is_dose
    from monoreg.plots.canvas import uses_effect
    from monoreg.plots.report import write_report

    doses = [each.draws for each in answers if is_dose(each.draws)]

    def plot(path: str) -> None:
        columns, kind = list(options["plot_axis"]), options["plot_kind"]
        drawn = [each for each in doses if not columns or each.attrs["column"] in columns]
        wishes = chosen(options, "level", "horizon", "start") | (
            {"benchmark": drawn[0]} if drawn else {}
        )
        # A reference would turn the curve on which a dose is marked into a ratio.
        is_free = not (drawn or "horizon" in wishes) or uses_effect(
            fit.model, None, options["horizon"]
        )
        if references and is_free:
            wishes["reference"] = references
        known = options_of(fit, columns, kind)
        if "competing" in known:
            wishes |= scenario(options)
        figure = fit.plot(columns, kind, **{name: wishes[name] for name in wishes.keys() & known})
        write_figure(figure, path)

    def report(path: str) -> None:
        write_report(fit, path, references, [each.section for each in answers], doses)

    independently(*writing(options, report=report, plot=plot))


def check_table_file(flag: str, path: str) -> None:
    if Path(path).suffix.lower() not in _TABLES:
        raise InputError(f"{flag} {path} must end in .csv, .html or .tex.")


def write_table(table: pd.DataFrame, path: str) -> None:
    """CSV holds the numbers in full. A page or a paper gets each estimate with its limits."""
    from monoreg.analysis.exports import PaperTable
    from monoreg.analysis.summary.answers import flat
    from monoreg.results.files import buffered
    from monoreg.tables import write_csv

    if (suffix := Path(path).suffix.lower()) == ".csv":
        write_csv(table, path)
        return
    cells, caption = PaperTable(table).formatted(), table.attrs["long_name"]
    caption = caption[:1].upper() + caption[1:]
    if suffix == ".tex":
        text = cells.to_latex(caption=caption, column_format="l" + "r" * (flat(cells).shape[1] - 1))
    else:
        text = f"<p>{html.escape(caption)}</p>\n{PaperTable(flat(cells)).to_html(index=False)}"
    with buffered(path) as content:
        content.write(text.encode("utf-8" if suffix == ".tex" else "ascii", "xmlcharrefreplace"))


def write_figure(figure: Figure, path: str) -> None:
    from monoreg.results.files import buffered

    with buffered(path) as content:
        figure.savefig(content, format=Path(path).suffix[1:].lower(), dpi=150)
