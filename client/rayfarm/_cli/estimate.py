"""The `estimate` command."""

import dataclasses
from typing import Annotated

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.printing import format_duration, print_fields, print_json, warn
from rayfarm._cli.render import prepare_request
from rayfarm._errors import InvalidInput
from rayfarm._progress import ProgressDisplay

commands = typer.Typer()


@commands.command()
def estimate(
    file: opt.File,
    server: opt.Server = None,
    local: Annotated[bool, typer.Option("--local", help="On this machine, with no farm.")] = False,
    width: opt.Width = None,
    height: opt.Height = None,
    samples: opt.Samples = None,
    seed: opt.Seed = None,
    settings: opt.Settings = None,
    up: opt.Up = None,
    frames: opt.Frames = None,
    bake_size: opt.BakeSize = None,
    priority: opt.Priority = None,
    storage: opt.Storage = None,
    as_json: opt.AsJson = False,
) -> None:
    """Say what a render would cost, from a small sample of it."""
    from rich.filesize import decimal

    from rayfarm._estimate import Estimate, local_cost
    from rayfarm._local import require_renderer
    from rayfarm_core.cpus import usable_cpus
    from rayfarm_core.estimation.totals import finishing_seconds

    if local and server:
        raise InvalidInput("--local uses no farm, so it takes no --server")
    if local:
        require_renderer()
    client = None if local else opt.connect(server)
    options = {"priority": priority, "render.storage": storage}
    values = opt.overrides(settings, width, height, samples, seed, options)
    prepared = prepare_request(file, values, up, frames, bake_size, None, client, allow_batch=True)
    warn([*prepared.source.warnings, *prepared.missing_files])
    frame_count = sum(len(scene.frames) for scene in prepared.scenes)
    if client:
        with ProgressDisplay(True) as bar:
            result = client._upload_and_estimate(prepared, bar)
        fields = dataclasses.asdict(result)
        finish = "unknown: no core of the farm takes work, or your budget or `after` would hold it"
        if result.eta_seconds is not None:
            finish = f"{format_duration(result.eta_seconds)}, as the farm is loaded now"
    else:
        cores = usable_cpus()
        cost = local_cost(prepared, cores)
        fields, result = cost._asdict(), Estimate(*cost)
        seconds = finishing_seconds(cost._replace(load_seconds=0), 1, cores) + cost.load_seconds
        finish = f"{format_duration(seconds)}, on {cores} idle core{'s' * (cores > 1)} here"
    if as_json:
        print_json(fields)
        return
    print_fields(
        [
            ("frames", f"{frame_count:,}" if frame_count > 1 else None),
            ("CPU time", format_duration(result.cpu_seconds)),
            ("loading", format_duration(result.load_seconds)),
            ("memory", f"{decimal(result.memory_bytes)} on each machine"),
            ("disk", f"{decimal(result.stored_bytes)} of films on a farm"),
            ("finishes in", finish),
        ]
    )
