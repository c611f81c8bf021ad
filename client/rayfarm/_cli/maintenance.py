"""The commands that work on a farm's stores directly, on the server's machine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.admin import read_settings
from rayfarm._cli.farm_support import require_full_distribution
from rayfarm._cli.printing import fail, print_json, print_status
from rayfarm._errors import Error
from rayfarm._progress import ProgressDisplay

if TYPE_CHECKING:
    from rayfarm_service.maintenance import Findings

commands = typer.Typer()

DataDir = Annotated[
    Path | None, typer.Option(metavar="D", help="The farm's folder; ./rayfarm-data by default.")
]


@commands.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    data_dir: DataDir = None,
    as_json: opt.AsJson = False,
) -> None:
    """Copy a farm's database, films and assets into a folder.

    The server may be running. Set RAYFARM_DATABASE_URL and RAYFARM_BLOB_URL as for `serve`.
    """
    require_full_distribution("backup")
    from rayfarm_service.maintenance import back_up

    with _progress("Backing up") as show:
        findings = back_up(read_settings(data_dir=data_dir), folder.expanduser(), show)
    _report(findings, "Backed up", as_json)


@commands.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="As `backup` wrote it.")],
    data_dir: DataDir = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the farm that is there.")
    ] = False,
    as_json: opt.AsJson = False,
) -> None:
    """Put a backup into a stopped farm, or a new one.

    Set RAYFARM_DATABASE_URL and RAYFARM_BLOB_URL as for `serve`.
    """
    require_full_distribution("restore")
    from rayfarm_service.maintenance import restore

    settings = read_settings(data_dir=data_dir)
    with _progress("Restoring") as show:
        findings = restore(settings, folder.expanduser(), replace=replace, on_progress=show)
    _report(findings, "Restored", as_json)


@commands.command()
def verify(
    data_dir: DataDir = None,
    delete_orphans: Annotated[
        bool,
        typer.Option("--delete-orphans", help="Delete the blobs of no job. Stop the server first."),
    ] = False,
    as_json: opt.AsJson = False,
) -> None:
    """Check a farm's database, films and assets, and find orphaned blobs.

    The server may be running. Set RAYFARM_DATABASE_URL and RAYFARM_BLOB_URL as for `serve`.
    """
    require_full_distribution("verify")
    from rayfarm_service.maintenance import verify

    settings = read_settings(data_dir=data_dir)
    with _progress("Verifying") as show:
        findings = verify(settings, delete_orphans=delete_orphans, on_progress=show)
    for key in () if as_json else findings.orphans:
        print(f"{key} is orphaned" + (", and was deleted" if delete_orphans else ""))
    _report(findings, "Verified", as_json)


@contextmanager
def _progress(action: str) -> Iterator[Callable[[float], None]]:
    """Show the progress of work on the stores, and turn their errors into the package's."""
    from rayfarm_service.store import DiskFull, StoreError

    try:
        with ProgressDisplay(None) as display:
            yield partial(display.show, action)
    except DiskFull:
        raise Error("the disk is full") from None
    except StoreError as error:
        raise Error(str(error)) from None


def _report(findings: "Findings", done: str, as_json: bool) -> None:
    if as_json:
        print_json(asdict(findings))
    elif findings.problems:
        print("\n".join(findings.problems))
    print_status(
        f"{done} the database, and {findings.blobs:,} films and assets "
        f"({findings.size / 1e6:,.1f} MB)"
    )
    if findings.problems:
        fail(f"films or assets that are missing or damaged: {len(findings.problems):,}")
