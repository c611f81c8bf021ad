"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import logging
import signal
import sys
from typing import Annotated

import typer

from rayfarm._cli import (
    admin,
    blender_addon,
    estimate,
    examples,
    jobs,
    maintenance,
    render,
    tidying,
    usage,
)
from rayfarm._cli.printing import StderrLogHandler, fail
from rayfarm._errors import Error, public_errors
from rayfarm_core import __version__

# Plain help takes a third of the time of Rich's, and never reads a user's text as markup.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for group in (render, estimate, jobs, tidying, usage, examples, blender_addon, admin, maintenance):
    app.add_typer(group.commands)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"rayfarm {__version__}")
        raise typer.Exit


@app.callback()
def _root_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A render farm that installs with one command.

    RAYFARM_SERVER and RAYFARM_TOKEN give the farm's URL and your token.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may not fit the locale.
    log = logging.getLogger("rayfarm")
    log.addHandler(StderrLogHandler())
    log.propagate = False
    # Unlike the default handler, SystemExit cleans up temporary files and subprocesses.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with public_errors():
            app(prog_name="rayfarm")
    except Error as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    fail(message, {"error": message} if "--json" in sys.argv else None)
