"""The commands that free a farm's storage: `delete` and `assets`."""

import itertools
from typing import Annotated, Any

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.jobs import print_jobs
from rayfarm._cli.printing import format_local_time, print_json, print_status, print_table
from rayfarm._errors import InvalidInput, NotFound

commands = typer.Typer()
assets = typer.Typer(invoke_without_command=True)
commands.add_typer(assets, name="assets")

_ENDS = ["succeeded", "failed", "cancelled"]
_MAX_LISTED_JOBS = 1000
_MIN_PREFIX_LENGTH = 4


@commands.command()
def delete(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Of jobs or batches.")
    ] = None,
    statuses: opt.Statuses = None,
    search: opt.Search = None,
    batch: opt.InBatch = None,
    owner: opt.Owner = None,
    older_than: opt.OlderThan = None,
    newer_than: opt.NewerThan = None,
    dry_run: opt.DryRun = False,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Cancel jobs, and remove them with their images.

    Give ids, or filters as for `jobs`. Filters leave unfinished jobs, unless --status names them.
    """
    query = opt.job_filters(
        statuses, older_than, newer_than, search=search, batch=batch, owner=owner
    )
    if bool(ids) == bool(query):
        raise typer.BadParameter("give either ids, or filters such as --status and --older-than")
    if ids:
        found = opt.find_all(server, ids)  # First, so that a mistyped id changes nothing.
        for resource in found:
            if not dry_run:
                resource.delete()
            if not as_json:
                print(resource.id, "would be deleted" if dry_run else "deleted")
        if as_json:
            print_json({"ids": [resource.id for resource in found], "dry_run": dry_run})
        return
    connection = opt.connect(server)._connection
    deletion = connection.delete_matching("/v1/jobs", **query, dry_run=dry_run)
    if dry_run and deletion["ids"] and not as_json:
        listed = connection.pages("/v1/jobs", **{"status": _ENDS} | query, limit=500)
        print_jobs(list(itertools.islice(listed, _MAX_LISTED_JOBS)))
    _report(deletion, "job", as_json, lists_ids=not dry_run)


@assets.callback()
def list_assets(
    context: typer.Context, server: opt.Server = None, as_json: opt.AsJson = False
) -> None:
    """List your uploaded files, largest first, or delete some."""
    from rich.filesize import decimal

    context.obj = server, as_json  # For `delete`, whose options may come before its name.
    if context.invoked_subcommand:
        return
    items = sorted(opt.connect(server).assets(), key=lambda asset: -asset["size"])
    if as_json:
        print_json({"items": items})
        return
    rows = [
        (
            each["sha256"][:16],
            decimal(each["size"]),
            format_local_time(each["used_at"]),
            "in use" if each["in_use"] else format_local_time(each["expires_at"]) or "never",
        )
        for each in items
    ]
    print_table([("SHA-256", "SIZE", "LAST USED", "EXPIRES"), *rows])
    unused = sum(each["size"] for each in items if not each["in_use"])
    total = decimal(sum(each["size"] for each in items))
    print_status(f"{_count(len(items), 'file')}, {total}, of which {decimal(unused)} unused")


@assets.command("delete")
def delete_assets(
    context: typer.Context,
    hashes: Annotated[
        list[str] | None, typer.Argument(metavar="[SHA256]...", help="Or the start of one.")
    ] = None,
    unused: Annotated[bool, typer.Option("--unused", help="All that no job refers to.")] = False,
    older_than: opt.OlderThan = None,
    dry_run: opt.DryRun = False,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Delete uploaded files. A job that needs one can no longer be rerun or extended."""
    from rayfarm._client import time_ago

    if bool(hashes) == unused or (hashes and older_than):
        raise typer.BadParameter("give either hashes, or --unused, which takes --older-than")
    client, as_json = opt.connect(server or context.obj[0]), as_json or context.obj[1]
    if unused:
        query = {"unused": True, "until": time_ago(opt.parse_age(older_than)), "dry_run": dry_run}
        deletion = client._connection.delete_matching("/v1/assets", **query)
    else:
        sizes = {each["sha256"]: each["size"] for each in client.assets()}
        chosen = list(dict.fromkeys(_full_hash(text, sizes) for text in hashes or ()))
        for sha256 in () if dry_run else chosen:
            client._connection.delete(f"/v1/assets/{sha256}")
        deletion = {"ids": chosen, "stored_bytes": sum(map(sizes.__getitem__, chosen))}
    _report(deletion | {"dry_run": dry_run}, "file", as_json)


def _full_hash(text: str, known: dict[str, int]) -> str:
    found = [sha256 for sha256 in known if sha256.startswith(text.lower())]
    if not found:
        raise NotFound(f"you have no file {text!r}; see `rayfarm assets`", 404)
    if found[1:] or len(text) < _MIN_PREFIX_LENGTH:
        raise InvalidInput(f"give more digits of the hash than {text!r}")
    return found[0]


def _report(deletion: dict[str, Any], noun: str, as_json: bool, *, lists_ids: bool = True) -> None:
    from rich.filesize import decimal

    if as_json:
        print_json(deletion)
    elif lists_ids:
        print_table((id,) for id in deletion["ids"])
    verb = "Would delete" if deletion["dry_run"] else "Deleted"
    size = decimal(deletion["stored_bytes"])
    print_status(f"{verb} {_count(len(deletion['ids']), noun)}, {size}")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
