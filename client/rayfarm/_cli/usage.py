"""The commands that show who used how much, and limit it: `usage` and `budgets`."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.printing import format_duration, print_json, print_status, print_table

commands = typer.Typer()
budgets = typer.Typer(invoke_without_command=True)
commands.add_typer(budgets, name="budgets")

OwnerName = Annotated[str, typer.Argument(metavar="OWNER", help="As `tokens list` shows it.")]
_BAR_WIDTH = 30


@commands.command()
def usage(
    since: Annotated[
        str | None, typer.Option(metavar="DAY", help="The first day, such as 2025-03-01, in UTC.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DAY", help="The last day.")] = None,
    owner: opt.Owner = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print it for a spreadsheet.")] = False,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Show CPU time and frames by owner and day."""
    from rayfarm._connection import without_none

    if as_csv and as_json:
        raise typer.BadParameter("give either --csv or --json")
    client = opt.connect(server)
    if as_csv:
        query = without_none({"since": since, "until": until, "owner": owner, "format": "csv"})
        sys.stdout.buffer.write(client._connection.send("GET", "/v1/usage", params=query).content)
        return
    items = client.usage(since=since, until=until, owner=owner)
    if as_json:
        print_json({"items": items})
        return
    peak = max((each["cpu_seconds"] for each in items), default=0) or 1
    rows = [
        (each["day"], *_totals([each]), "#" * round(_BAR_WIDTH * each["cpu_seconds"] / peak))
        for each in items
    ]
    totals = [
        ("total", *_totals([each for each in items if each["owner"] == name]), "")
        for name in sorted({each["owner"] for each in items})
    ]
    print_table([("DAY", "OWNER", "CPU", "FRAMES", ""), *rows, *totals])
    for budget in client.budgets():
        if owner in (None, budget["owner"]):
            held = ", so the jobs are held" if budget["exhausted"] else ""
            print_status(
                f"{budget['owner']} has used {budget['used_cpu_hours']:,.2f} of this month's"
                f" {budget['cpu_hours']:,g} CPU hours{held}."
            )


def _totals(items: Sequence[dict[str, Any]]) -> tuple[str, str, str]:
    seconds = sum(each["cpu_seconds"] for each in items)
    time = format_duration(seconds) if seconds < 60 else f"{seconds / 3600:,.2f} h"
    return items[0]["owner"], time, f"{sum(each['frames'] for each in items):,}"


@budgets.callback()
def list_budgets(
    context: typer.Context, server: opt.Server = None, as_json: opt.AsJson = False
) -> None:
    """List the monthly budgets, or set one."""
    context.obj = server
    if context.invoked_subcommand:
        return
    items = opt.connect(server).budgets()
    if as_json:
        print_json({"items": items})
    else:
        _print_budgets(items)


@budgets.command("set")
def set_budget(
    context: typer.Context,
    owner: OwnerName,
    hours: Annotated[float, typer.Argument(min=0, help="CPU hours for each calendar month.")],
    server: opt.Server = None,
) -> None:
    """Hold an owner's jobs once they have used so many CPU hours in a month."""
    client = opt.connect(server or context.obj)
    client.set_budget(owner, hours)
    _print_budgets([each for each in client.budgets() if each["owner"] == owner])


@budgets.command("remove")
def remove_budget(context: typer.Context, owner: OwnerName, server: opt.Server = None) -> None:
    """Remove an owner's budget."""
    opt.connect(server or context.obj).set_budget(owner, None)
    print_table([(owner, "has no budget")])


def _print_budgets(items: Sequence[dict[str, Any]]) -> None:
    rows = [
        (
            each["owner"],
            f"{each['cpu_hours']:,g}",
            f"{each['used_cpu_hours']:,.2f}",
            "held" if each["exhausted"] else "",
        )
        for each in items
    ]
    print_table([("OWNER", "CPU HOURS", "USED THIS MONTH", ""), *rows])
