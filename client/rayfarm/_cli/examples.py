"""Help with writing scenes: the examples, and the JSON Schema."""

import filecmp
import shutil
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from rayfarm._cli.printing import print_status, print_table
from rayfarm._errors import InvalidInput

commands = typer.Typer()


@commands.command()
def examples(
    name: Annotated[str | None, typer.Argument(help="The example to copy.")] = None,
    folder: Annotated[Path, typer.Argument(help="Where to copy it.")] = Path(),
) -> None:
    """List the example scenes, or copy one with its files."""
    from rayfarm._prepare import prepare_job
    from rayfarm._scenes import read_source
    from rayfarm_core.examples import example_files
    from rayfarm_core.scene.values import unknown

    scenes = example_files()
    if name is None:
        print_table((each, read_source(path).document["name"]) for each, path in scenes.items())
        print_status("`rayfarm examples NAME` copies one into this folder.")
        return
    if not (scene := scenes.get(name.removesuffix(".json"))):
        raise InvalidInput(unknown("example", name, scenes))
    assets = prepare_job(read_source(scene)).assets
    copies = {folder / scene.name: scene} | {folder / each: assets[each].path for each in assets}
    for copy, original in copies.items():
        if copy.exists() and not filecmp.cmp(copy, original, shallow=False):
            raise InvalidInput(
                f"{copy} exists, and differs from the example's: give another folder"
            )
    for copy, original in copies.items():
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
    print_table([(folder / scene.name,)])


@commands.command()
def schema() -> None:
    """Print the scene's JSON Schema, for editors."""
    print(resources.files("rayfarm").joinpath("scene.schema.json").read_text("utf-8"), end="")
