"""Running a farm: the server, its workers and its tokens."""

import os
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option()] = None,
    port: Annotated[int | None, typer.Option()] = None,
    data_dir: Annotated[Path | None, typer.Option()] = None,
    cpus: Annotated[int | None, typer.Option()] = None,
) -> None:
    """Run a farm: the API, the dashboard, and this machine's cores."""
    from rayfarm_service.serve import serve
    from rayfarm_service.settings import Settings

    flags = {"host": host, "port": port, "data_dir": data_dir, "cpus": cpus}
    serve(Settings(**{name: value for name, value in flags.items() if value is not None}))


@commands.command()
def worker(
    server: Annotated[str, typer.Option(envvar="RAYFARM_SERVER")],
    cpus: Annotated[int | None, typer.Option()] = None,
    name: Annotated[str | None, typer.Option()] = None,
) -> None:
    """Add this machine to a farm."""
    from rayfarm_worker.join import work

    work(server, os.environ.get("RAYFARM_JOIN_TOKEN", ""), cpus=cpus, name=name)
