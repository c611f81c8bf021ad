"""The commands that take a scene: submit, render and check."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.printing import print_fields, print_json, tell_saved, warn
from rayfarm._errors import InvalidInput, in_variant
from rayfarm._progress import Bar

if TYPE_CHECKING:
    from rayfarm._orders import Order
    from rayfarm_core.assembly.report import Report
    from rayfarm_core.scene import Scene

commands = typer.Typer()

_MOST_NAMES = 30


@commands.command()
def submit(
    file: opt.File,
    output: opt.Output = None,
    server: opt.Server = None,
    detach: opt.Detach = False,
    width: opt.Width = None,
    height: opt.Height = None,
    samples: opt.Samples = None,
    seed: opt.Seed = None,
    tile_size: opt.TileSize = None,
    settings: opt.Settings = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The job's name.")] = None,
    priority: Annotated[
        int | None, typer.Option(metavar="N", help="0 to 100, higher first.")
    ] = None,
    bit_depth: opt.BitDepth = None,
    as_json: opt.AsJson = False,
) -> None:
    """Render a scene, a model or a batch on a farm, and download it."""
    from rayfarm._batch import Batch
    from rayfarm._cli import collecting
    from rayfarm._destination import Destination
    from rayfarm._job import Job
    from rayfarm._orders import file_order
    from rayfarm._scenes import read

    client = opt.connect(server)
    destination = Destination(output, {"bit_depth": bit_depth}) if output else None
    job_options = {"tile_size": tile_size, "name": name, "priority": priority}
    order = file_order(read(file), _values(settings, width, height, samples, seed, job_options))
    if destination and not detach:
        for scene in order.scenes:
            destination.check_scene(scene)
        destination.protect([file, *(asset.path for asset in order.assets.values())])
        if destination.is_video and "video" not in client._connection.get("/v1/farm")["extras"]:
            raise InvalidInput("the farm cannot make MP4: install rayfarm[video] on its server")
        destination.make_folder(for_batch=order.is_batch)
    if detach:
        warn(order.absent)  # Whoever waits hears of them from the job.

    with Bar(True) as bar:
        info = client._place(order, None, bar)
    work = (Batch if order.is_batch else Job)(client._connection, info)
    collecting.follow(work, destination, {"bit_depth": bit_depth}, detach=detach, as_json=as_json)


@commands.command()
def render(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A scene or a model.")],
    output: opt.RequiredOutput,
    cpus: Annotated[int | None, typer.Option(metavar="N", help="Cores; all by default.")] = None,
    width: opt.Width = None,
    height: opt.Height = None,
    samples: opt.Samples = None,
    seed: opt.Seed = None,
    tile_size: opt.TileSize = None,
    settings: opt.Settings = None,
    bit_depth: opt.BitDepth = None,
    as_json: opt.AsJson = False,
) -> None:
    """Render here, with no server: the same image, bit for bit."""
    from rayfarm import _local
    from rayfarm._destination import Destination
    from rayfarm._orders import job_order
    from rayfarm._scenes import read

    destination = Destination(output, {"bit_depth": bit_depth})
    values = _values(settings, width, height, samples, seed, {"tile_size": tile_size})
    order = job_order(read(file), values, for_farm=False)
    destination.protect([file, *(asset.path for asset in order.assets.values())])
    _local.prepare(destination, order.base)
    with Bar(True) as bar:
        run = _local.start(order, cpus, bar, scratch=destination.path.parent)  # /tmp may be small.
        paths = _local.write(run, destination, order.base, bar)
    stats = dataclasses.asdict(run.stats)
    warn(run.warnings)
    tell_saved(paths, stats)
    if as_json:
        print_json({"stats": stats, "warnings": run.warnings, "files": list(map(str, paths))})


@commands.command()
def check(file: opt.File, settings: opt.Settings = None, as_json: opt.AsJson = False) -> None:
    """Validate a file, and report what it holds.

    The report has what was imported from each model, and what was ignored.
    """
    from rayfarm._orders import file_order
    from rayfarm._scenes import read
    from rayfarm_core.plan.execution import local

    order = file_order(read(file), _values(settings, None, None, None, None, {}), for_farm=False)
    in_variants = list(_check_variants(order)) if order.is_batch else []
    report, stats, warnings = local.check(order.scenes[0], order.assets)
    warnings = list(dict.fromkeys([*warnings, *in_variants]))
    if as_json:
        document = {"stats": dataclasses.asdict(stats), "warnings": warnings}
        print_json(document | {"report": report.model_dump(mode="json")})
        return
    batch = [("variants", f"{len(order.scenes)}; this is the first")] if order.is_batch else []
    print_fields([*batch, *_describe(order.scenes[0], report)])
    warn(warnings)


def _check_variants(order: Order) -> Iterator[str]:
    """Yield their warnings. Only assembling tells whether a name that they use is in a model."""
    from rayfarm_core.assembly.assemble_frame import assemble
    from rayfarm_core.cache import Cache
    from rayfarm_core.errors import InputError

    models = Cache(4 << 30)
    for scene in order.scenes:
        try:
            yield from assemble(scene, scene.frames[0], order.assets, models)[1].warnings
        except InputError as error:
            raise InvalidInput(in_variant(error, scene.name)) from None


def _values(
    settings: list[str] | None,
    width: int | None,
    height: int | None,
    samples: int | None,
    seed: int | None,
    job_options: dict[str, Any],
) -> dict[str, Any]:
    """The flags come last, so that they hold even if a --set replaces the whole of `render`."""
    from rayfarm_core.scene import parse_override

    render = {"width": width, "height": height, "samples": samples, "seed": seed}
    flags = {f"render.{key}": value for key, value in render.items()} | job_options
    given = [(path, value) for path, value in flags.items() if value is not None]
    values: dict[str, Any] = {}
    for path, value in [*map(parse_override, settings or ()), *given]:
        values.pop(path, None)
        values[path] = value
    return values


def _describe(scene: Scene, report: Report) -> Iterator[tuple[str, object]]:
    from rich.filesize import decimal

    render = scene.render
    yield "scene", scene.name
    yield "image", f"{render.width} x {render.height}, {render.samples} samples"
    yield "frames", scene.animation and len(scene.frames)
    yield "triangles", f"{report.triangles:,}"
    yield "size", report.bounds and " x ".join(f"{side:.4g}" for side in report.bounds.size)
    yield "memory", f"about {decimal(report.memory_bytes)}"
    for model in report.models:
        yield "model", f"{model.file}, {model.triangles:,} triangles"
        for kind in ("materials", "nodes", "cameras", "variants", "clips"):
            names = getattr(model, kind)
            more = f", and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            yield f"  {kind}", ", ".join(names[:_MOST_NAMES]) + more
