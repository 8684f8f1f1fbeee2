"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import click

Options = Mapping[str, Any]
Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def chosen(options: Options, *names: str) -> dict[str, Any]:
    """Those of the named options that the user gave, so that the library's defaults stand."""
    return {name: options[name] for name in names if _is_given(options[name])}


def _is_given(value: Any) -> bool:
    return bool(value) if isinstance(value, tuple) else value is not None


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


file_options = together(
    click.option(
        "--where",
        multiple=True,
        metavar="CONDITION",
        help="Use only these rows: site=liver, or \"age >= 50 and sex == 'F'\".",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--header", type=int, metavar="ROW", help="The row with the column names."),
    click.option("--separator", metavar="CHAR", help="What stands between cells, or 'tab'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as cp1250."),
)

scenario_options = together(
    click.option("--horizon", type=float, metavar="TIME", help="Surv: the risk within this time."),
    click.option("--start", type=float, metavar="TIME", help="Surv: where the horizon starts."),
    click.option("--at-time", type=float, metavar="TIME", help="Surv: the hazard at this time."),
    click.option("--competing", metavar="FIT", help="Surv: the saved fit of a competing cause."),
    click.option(
        "--extrapolate",
        type=click.Choice(["error", "flat"]),
        help="'flat' holds a curve level beyond its ends.",
    ),
    click.option(
        "--level",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="P",
        help="The level of the answers' intervals.  [default: 0.95]",
    ),
)


def scenario(options: Options) -> dict[str, Any]:
    """`scenario_options`, but for the level, as the library takes them."""
    from monoreg.api.fit import load

    settings = chosen(options, "horizon", "start", "at_time", "competing", "extrapolate")
    if "competing" in settings:
        settings["competing"] = load(settings["competing"])
    return settings
