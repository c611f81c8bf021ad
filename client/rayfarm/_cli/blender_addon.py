"""The command that writes the add-on for Blender."""

from pathlib import Path
from typing import Annotated

import typer

from rayfarm._cli.printing import print_status, print_table
from rayfarm._errors import InvalidInput
from rayfarm_core import __version__

commands = typer.Typer()


@commands.command("blender-addon")
def blender_addon(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="OUT", help="A .zip file, or a folder.")
    ] = Path(),
) -> None:
    """Write the add-on for Blender 4.2 and later, as a ZIP."""
    from rayfarm_blender.archive import FILE_NAME, addon_zip

    if output.is_dir() or not output.suffix:
        output /= FILE_NAME
    elif output.suffix.lower() != ".zip":
        raise InvalidInput(f"Blender installs only a .zip file, which {output} is not")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(addon_zip(__version__))
    print_table([(output,)])
    print_status("Drop it on Blender's window, and then use Render > Render on rayfarm.")
