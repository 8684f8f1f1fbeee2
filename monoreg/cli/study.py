"""`monoreg study`."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monoreg.errors import InputError

from .cluster import cluster, scheduler_option
from .options import Options, chosen
from .outputs import (
    check_destinations,
    check_pictures,
    force_option,
    independently,
    write_figure,
    writing,
)
from .terminal import echo, echo_json, json_option, records

if TYPE_CHECKING:
    import xarray as xr


@click.command()
@click.argument("file")
@click.option("--path", metavar="FILE", help="Where replicates are saved.  [default: NAME.study]")
@click.option("--replicates", type=int, metavar="N", help="Data sets per scenario.")
@click.option("--alpha", type=float, metavar="P", help="Declare a trend where p_flat is below it.")
@click.option("--jobs", "n_jobs", type=int, metavar="N", help="Processes to use.  [default: all]")
@scheduler_option
@click.option("--measure", multiple=True, metavar="NAME", help="Show only this measure.")
@click.option("--out", metavar="FILE", help="Write the whole Dataset as netCDF.")
@click.option("--csv", metavar="FILE", help="Write the table.")
@click.option("--plot", metavar="FILE", help="Draw the measures as PNG, SVG or PDF.")
@force_option
@json_option
def study(file: str, **options: Any) -> None:
    """Run or resume the simulation study in NAME.toml, or show one saved in NAME.study."""
    from monoreg import study as studies
    from monoreg.study.tables import check_measures

    is_design = Path(file).suffix.lower() == ".toml"
    path = (options["path"] or str(Path(file).with_suffix(".study"))) if is_design else file
    outputs = [options[name] for name in ("out", "csv", "plot")]
    opened = _files_read()

    def check_outputs() -> None:
        modules = [
            getattr(each, "__dict__", {}).get("__file__") for each in [*sys.modules.values()]
        ]
        check_destinations(outputs, [file, path, *opened, *modules], options["force"])

    check_outputs()
    if any(output and Path(output).resolve() == Path(path).resolve() for output in outputs):
        raise InputError(f"{path} is where the replicates are saved. Write to another file.")
    check_pictures(dict.fromkeys(("report", "plot_kind", "plot_axis")) | options)
    measures = check_measures(options["measure"]) or None

    if is_design:
        settings = studies.read(file) | chosen(options, "replicates", "alpha", "n_jobs")
        check_outputs()
        with cluster(options["scheduler"]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* fits failed")  # the table counts them
            results = studies.run(**settings, path=path)
    elif chosen(options, "path", "replicates", "n_jobs", "scheduler"):
        raise InputError(f"{file} can only be shown. To run a study, give its .toml file.")
    else:
        results = studies.load(file, **chosen(options, "alpha"))

    def write() -> None:
        check_outputs()  # simulating may have read further files
        independently(*_writing(results, measures, options))

    independently(lambda: _print(results, measures, options["as_json"]), write)
    if ((results.failed == results.finished) & (results.failed > 0)).any():
        raise InputError("Some method failed on every data set of a scenario.")


def _files_read() -> set[str]:
    """A set that gains each file that this process opens to read from now on. Nothing else tells
    which files a study's own code depends on."""
    paths = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if not (isinstance(path, int) or flags & (os.O_WRONLY | os.O_RDWR)):
                paths.add(os.path.abspath(os.fsdecode(path)))

    sys.addaudithook(note)
    return paths


def _print(results: xr.Dataset, measures: list[str] | None, as_json: bool) -> None:
    from monoreg import study as studies

    if as_json:
        tables = {"table": studies.table(results, measures), "failures": studies.failures(results)}
        echo_json(results.attrs | {key: records(t.reset_index()) for key, t in tables.items()})
    else:
        echo(studies.text(results, measures))


def _writing(
    results: xr.Dataset, measures: list[str] | None, options: Options
) -> list[Callable[[], object]]:
    from monoreg import study as studies
    from monoreg.results.files import buffered
    from monoreg.tables import write_csv

    def dataset(path: str) -> None:
        with buffered(path) as content:
            results.to_netcdf(content, engine="h5netcdf")

    return writing(
        options,
        out=dataset,
        csv=lambda path: write_csv(studies.table(results, measures), path),
        plot=lambda path: write_figure(studies.plot(results, measures), path),
    )
