"""The command line. Commands import what they need when they run, so that --help is quick."""

import sys
from typing import Annotated

import typer

from rayfarm._cli import operating
from rayfarm._errors import Error, public_errors
from rayfarm_core import __version__

# Plain help takes a third of the time of Rich's, and never reads a user's text as markup.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.add_typer(operating.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rayfarm {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A render farm that installs with one command."""


def main() -> None:
    try:
        with public_errors():
            app(prog_name="rayfarm")
    except Error as error:
        sys.exit(f"error: {error}")
