"""The command line. Commands import the library only when they run, so that help is quick."""

from __future__ import annotations

import atexit
import gc
import re
import warnings
from typing import Any

import click

from monoreg import __version__
from monoreg.errors import ConvergenceWarning, InputError
from monoreg.printable import printable

from .fit import fit
from .plugins import plugins
from .predict import predict
from .show import show
from .study import study
from .terminal import BAD_INPUT, INTERRUPTED, echo

_KEYWORD = re.compile(r"""(?<![\w(`'"-])([a-z_]+)=(?:"(\w+)")?""")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            # The commands say it themselves, and have an exit status for it.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return super().invoke(ctx)
        except InputError as error:
            command = self.commands[str(ctx.invoked_subcommand)]
            message, status = f"Error: {_with_flags(str(error), command)}", BAD_INPUT
        except OSError as error:
            message, status = f"Error: {error}.", 1
        except MemoryError:
            message, status = "Error: Out of memory. Use fewer rows, columns or draws.", 1
        except KeyboardInterrupt:
            message, status = "Interrupted.", INTERRUPTED
        echo(printable(message), err=True)
        raise click.exceptions.Exit(status)


def _with_flags(message: str, command: click.Command) -> str:
    """The library names a remedy by its keyword, such as `sheet=`. Here it is `--sheet`."""
    flags = {each.name: each.opts[0] for each in command.params if isinstance(each, click.Option)}

    def flag(match: re.Match[str]) -> str:
        if match[1] not in flags:
            return match[0]
        has_value = match[2] or re.match(r"['\d]", message[match.end() :])
        return f"{flags[match[1]]}{' ' if has_value else ''}{match[2] or ''}"

    return _KEYWORD.sub(flag, message)


@click.group(
    cls=_Commands,
    commands=[fit, show, predict, study, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="monoreg")
def main() -> None:
    """Bayesian monotonic regression: does risk rise with an exposure, where, and by how much?

    \b
    Exit status: 0 done, 2 bad input, 3 the fit did not converge, 4 some endpoints of --each
    failed, 130 interrupted.
    """
    # Imports make millions of objects and no garbage; scanning them takes a sixth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
