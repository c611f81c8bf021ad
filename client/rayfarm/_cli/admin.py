"""The commands that run and administer a farm: the server, its workers and its tokens."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.farm_support import require_farm_machine
from rayfarm._cli.printing import format_local_time, print_json, print_status, print_table
from rayfarm._errors import InvalidInput

if TYPE_CHECKING:
    from rayfarm_service.settings import Settings

commands = typer.Typer()
workers = typer.Typer(invoke_without_command=True)
tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke API tokens.")
commands.add_typer(workers, name="workers")
commands.add_typer(tokens, name="tokens")

WorkerName = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command()
def serve(
    host: Annotated[
        str | None, typer.Option(metavar="H", help="127.0.0.1 by default. Others need a token.")
    ] = None,
    port: Annotated[int | None, typer.Option(metavar="P", help="8000 by default.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(metavar="D", help="Jobs and images; ./rayfarm-data by default.")
    ] = None,
    cpus: Annotated[
        int | None, typer.Option(metavar="N", help="Cores that render here: all, or 0 for none.")
    ] = None,
    ray_address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Attach to this Ray cluster.")
    ] = None,
) -> None:
    """Run a farm, with its API and its dashboard.

    Each option has its variable, such as RAYFARM_DATA_DIR. RAYFARM_TOKEN sets the administrator's
    token, and RAYFARM_JOIN_TOKEN the secret that admits workers.
    """
    require_farm_machine("serve")
    from rayfarm_service.serve import serve

    serve(
        read_settings(host=host, port=port, data_dir=data_dir, cpus=cpus, ray_address=ray_address)
    )


def read_settings(**flags: Any) -> "Settings":
    """Read the server's settings from the flags that were given, and from the environment."""
    from pydantic import ValidationError

    from rayfarm_service.settings import Settings

    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise InvalidInput(
            "; ".join(_describe_setting_error(issue, given) for issue in error.errors())
        ) from None


def _describe_setting_error(issue: Any, flags: dict[str, Any]) -> str:
    message = issue["msg"].removeprefix("Value error, ")
    if not issue["loc"]:
        return message
    name = issue["loc"][0]
    source = f"--{name.replace('_', '-')}" if name in flags else f"RAYFARM_{name.upper()}"
    return f"{source}: {message}"


@commands.command()
def worker(
    server: Annotated[str, typer.Option(metavar="URL", envvar="RAYFARM_SERVER", help="The farm.")],
    cpus: Annotated[int | None, typer.Option(metavar="N", help="Cores; all by default.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The host's by default.")
    ] = None,
) -> None:
    """Add this machine to a farm.

    RAYFARM_JOIN_TOKEN must hold the farm's join token.
    """
    require_farm_machine("worker")
    from rayfarm_worker.join import work

    work(server, os.environ.get("RAYFARM_JOIN_TOKEN", ""), cpus=cpus, name=name)


@workers.callback()
def list_workers(
    context: typer.Context, server: opt.Server = None, as_json: opt.AsJson = False
) -> None:
    """List a farm's machines, or drain one."""
    context.obj = server
    if context.invoked_subcommand:
        return
    response = opt.connect(server)._connection.get("/v1/workers")
    if as_json:
        print_json(response)
        return
    rows = [
        (
            *(each[key] for key in ("name", "status")),
            f"{each['busy']}/{each['cpus']}",
            f"{each['paths_per_second']:,.0f}",
            each["version"] or "",
            f"{each['failures']} (last: {each['last_failure']})" if each["failures"] else 0,
        )
        for each in response["items"]
    ]
    print_table([("NAME", "STATUS", "BUSY", "PATHS/S", "VERSION", "FAILURES"), *rows])


@workers.command()
def drain(context: typer.Context, name: WorkerName, server: opt.Server = None) -> None:
    """Let a machine finish its tasks, and give it no more."""
    _post_worker_action(server or context.obj, name, "drain")


@workers.command()
def resume(context: typer.Context, name: WorkerName, server: opt.Server = None) -> None:
    """Give tasks again to a machine that was drained or set aside."""
    _post_worker_action(server or context.obj, name, "resume")


def _post_worker_action(server: str | None, name: str, action: str) -> None:
    response = opt.connect(server)._connection.post(f"/v1/workers/{quote(name, safe='')}/{action}")
    print_table([(response["name"], response["status"])])


@tokens.command()
def create(
    owner: Annotated[str, typer.Argument(help="Tokens of one owner share their jobs and files.")],
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Make a token, and print it. It is shown only once."""
    token = opt.connect(server)._connection.post("/v1/tokens", {"owner": owner})
    print_status(f"Made token {token['id']} for {token['owner']}. It cannot be shown again.")
    if as_json:
        print_json(token)
    else:
        print(token["token"])


@tokens.command("list")
def list_tokens(server: opt.Server = None, as_json: opt.AsJson = False) -> None:
    """List the tokens' ids and owners."""
    response = opt.connect(server)._connection.get("/v1/tokens")
    if as_json:
        print_json(response)
        return
    rows = [
        (each["id"], format_local_time(each["created_at"]), each["owner"])
        for each in response["items"]
    ]
    print_table([("ID", "MADE", "OWNER"), *rows])


@tokens.command()
def revoke(
    id: Annotated[str, typer.Argument(help="As `tokens list` shows it.")], server: opt.Server = None
) -> None:
    """Revoke a token at once. Its owner's jobs stay."""
    opt.connect(server)._connection.delete(f"/v1/tokens/{quote(id, safe='')}")
    print_table([(id, "revoked")])
