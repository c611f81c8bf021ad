"""The commands that take a scene: submit, render, check and convert."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.printing import (
    format_samples,
    in_terms_of,
    print_fields,
    print_json,
    print_saved,
    print_status,
    warn,
)
from rayfarm._errors import InvalidInput, in_variant
from rayfarm._progress import ProgressDisplay

if TYPE_CHECKING:
    from rayfarm._client import Client
    from rayfarm._destination import Destination
    from rayfarm._prepare import PreparedRequest
    from rayfarm_core.assembly.report import Report
    from rayfarm_core.scene import Scene

commands = typer.Typer()

_MAX_LISTED_NAMES = 30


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
    up: opt.Up = None,
    frames: opt.Frames = None,
    bake_size: opt.BakeSize = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The job's name.")] = None,
    priority: opt.Priority = None,
    storage: opt.Storage = None,
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Start only once this job has succeeded. Repeatable."),
    ] = None,
    bit_depth: opt.BitDepth = None,
    lights: opt.Lights = None,
    white_balance: opt.WhiteBalance = None,
    color_space: opt.ColorSpace = None,
    as_json: opt.AsJson = False,
) -> None:
    """Render a scene, a model or a batch on a farm, and download it."""
    from rayfarm._batch import Batch
    from rayfarm._cli import results
    from rayfarm._destination import Destination, SaveOptions
    from rayfarm._job import Job

    client = opt.connect(server)
    options = SaveOptions(
        bit_depth=bit_depth, lights=lights, white_balance=white_balance, color_space=color_space
    )
    destination = Destination(output, options) if output else None
    job_options = {"tile_size": tile_size, "name": name, "priority": priority, "after": after}
    job_options["render.storage"] = storage
    values = opt.overrides(settings, width, height, samples, seed, job_options)
    prepared = prepare_request(
        file, values, up, frames, bake_size, destination, client, allow_batch=True
    )
    warn(prepared.source.warnings)
    if destination and not detach:
        for scene in prepared.scenes:
            destination.check_scene(scene)
        destination.refuse_overwriting([file, *(asset.path for asset in prepared.assets.values())])
        _require_extras(client, destination, prepared)
        destination.make_folder(for_batch=prepared.is_batch)
    if detach:
        warn(prepared.missing_files)  # Otherwise the job's own warnings report them.

    with ProgressDisplay(True) as bar:
        info = client._upload_and_submit(prepared, None, bar)
    resource = (Batch if prepared.is_batch else Job)(client._connection, info)
    results.follow(resource, destination, options, detach=detach, as_json=as_json, file=file)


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
    up: opt.Up = None,
    frames: opt.Frames = None,
    bake_size: opt.BakeSize = None,
    bit_depth: opt.BitDepth = None,
    lights: opt.Lights = None,
    white_balance: opt.WhiteBalance = None,
    color_space: opt.ColorSpace = None,
    as_json: opt.AsJson = False,
) -> None:
    """Render here, with no server: the same image, bit for bit."""
    from rayfarm import _local
    from rayfarm._destination import Destination, SaveOptions

    _local.require_renderer()
    options = SaveOptions(
        bit_depth=bit_depth, lights=lights, white_balance=white_balance, color_space=color_space
    )
    destination = Destination(output, options)
    values = opt.overrides(settings, width, height, samples, seed, {"tile_size": tile_size})
    prepared = prepare_request(file, values, up, frames, bake_size, destination)
    warn(prepared.source.warnings)
    destination.refuse_overwriting([file, *(asset.path for asset in prepared.assets.values())])
    _local.check_destination(destination, prepared.base)
    with ProgressDisplay(True) as bar:
        run = _local.start(
            prepared, cpus, bar, scratch=destination.path.parent
        )  # /tmp may be small.
        paths = _local.write(run, destination, prepared.base, bar)
    stats = dataclasses.asdict(run.stats)
    run_warnings = in_terms_of(file, run.warnings)
    warn(run_warnings)
    asked, rendered = (
        prepared.base.render.samples,
        {"min": min(run.samples), "max": max(run.samples)},
    )
    if rendered["min"] < asked:
        warn([f"the time limit allowed {format_samples(asked, rendered)}"])
    print_saved(paths, stats)
    if as_json:
        warnings = [*prepared.source.warnings, *run_warnings]
        print_json({"stats": stats, "warnings": warnings, "files": list(map(str, paths))})


@commands.command()
def check(
    file: opt.File,
    settings: opt.Settings = None,
    up: opt.Up = None,
    frames: opt.Frames = None,
    bake_size: opt.BakeSize = None,
    as_json: opt.AsJson = False,
) -> None:
    """Validate a file, and report what it holds.

    The report has what was imported from each model, and what was ignored.
    """
    from rayfarm_core.plan.execution import local

    values = opt.overrides(settings, None, None, None, None, {})
    prepared = prepare_request(file, values, up, frames, bake_size, allow_batch=True)
    in_variants = list(_check_variants(prepared)) if prepared.is_batch else []
    report, stats, warnings = local.check(prepared.scenes[0], prepared.assets)
    warnings = in_terms_of(file, warnings)
    warnings = list(dict.fromkeys([*prepared.source.warnings, *warnings, *in_variants]))
    if as_json:
        document = {"stats": dataclasses.asdict(stats), "warnings": warnings}
        print_json(document | {"report": report.model_dump(mode="json")})
        return
    batch = (
        [("variants", f"{len(prepared.scenes)}; this is the first")] if prepared.is_batch else []
    )
    scene = prepared.scenes[0]
    # A converter's models are its own affair: the user knows the scene's names.
    names = _scene_names(scene) if prepared.source.files.converted else _model_names(report)
    print_fields([*batch, *_describe(scene, report), *names])
    warn(warnings)


@commands.command()
def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A scene or a model.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Made if it is missing.")
    ],
    width: opt.Width = None,
    height: opt.Height = None,
    samples: opt.Samples = None,
    seed: opt.Seed = None,
    settings: opt.Settings = None,
    up: opt.Up = None,
    frames: opt.Frames = None,
    bake_size: opt.BakeSize = None,
    as_json: opt.AsJson = False,
) -> None:
    """Write FOLDER/scene.json and its files, which render the same image."""
    from rayfarm._scene_folder import write_scene_folder

    values = opt.overrides(settings, width, height, samples, seed, {})
    prepared = prepare_request(file, values, up, frames, bake_size)
    warnings = [*prepared.source.warnings, *prepared.missing_files]
    warn(warnings)
    scene_file, *others = write_scene_folder(prepared, file, output)
    count = f", with {len(others):,} {'files' if others[1:] else 'file'}" if others else ""
    print_status(f"Saved {scene_file}{count}")
    if as_json:
        print_json({"warnings": warnings, "files": list(map(str, [scene_file, *others]))})


def prepare_request(
    file: Path,
    values: dict[str, Any],
    up: str | None,
    frame_list: str | None,
    bake_size: int | None,
    destination: Destination | None = None,
    farm: Client | None = None,
    *,
    allow_batch: bool = False,
) -> PreparedRequest:
    from rayfarm._prepare import prepare_file, prepare_job
    from rayfarm._scenes import asked_size, read_source

    frames = opt.parse_frame_list(frame_list)
    prepare = prepare_file if allow_batch else prepare_job
    options: dict[str, Any] = {"bake_size": bake_size, **asked_size(values)}
    if destination:
        options["animation"] = destination.takes_many_frames
    if farm:
        options["can_denoise"] = farm._can_denoise
        if file.suffix.lower() == ".blend":  # An export can take minutes, so try the farm first.
            farm._connection.get("/v1/farm")
    source = read_source(file, frames, **options)
    return prepare(source, values, up=up, frames=frames, for_farm=farm is not None)


def _require_extras(farm: Client, destination: Destination, prepared: PreparedRequest) -> None:
    """Refuse, before rendering, a file that the farm cannot make."""
    is_video = any(destination.is_video_of(len(scene.frames)) for scene in prepared.scenes)
    needs = {"video": "make a video"} if is_video else {}
    needs |= {"ocio": "change the colour space"} if destination.output.color_space else {}
    for extra, action in needs.items():
        if extra not in farm._connection.get("/v1/farm")["extras"]:
            raise InvalidInput(f"the farm cannot {action}: install rayfarm[{extra}] on its server")


def _check_variants(prepared: PreparedRequest) -> Iterator[str]:
    """Assemble each variant, which checks the names it uses in models, and yield the warnings."""
    from rayfarm_core.assembly.assemble_frame import assemble
    from rayfarm_core.cache import LruCache
    from rayfarm_core.errors import InputError

    models = LruCache(4 << 30)
    for scene in prepared.scenes:
        try:
            yield from assemble(scene, scene.frames[0], prepared.assets, models)[1].warnings
        except InputError as error:
            raise InvalidInput(in_variant(error, scene.name)) from None


def _describe(scene: Scene, report: Report) -> Iterator[tuple[str, object]]:
    from rich.filesize import decimal

    render = scene.render
    yield "scene", scene.name
    yield "image", f"{render.width} x {render.height}, {format_samples(render.samples, None)}"
    yield "frames", scene.animation and len(scene.frames)
    yield "triangles", f"{report.triangles:,}"
    yield "size", report.bounds and " x ".join(f"{side:.4g}" for side in report.bounds.size)
    yield "memory", f"about {decimal(report.memory_bytes)}"


def _scene_names(scene: Scene) -> Iterator[tuple[str, object]]:
    yield "objects", _listed([item.name for item in scene.objects if item.name])
    yield "materials", _listed(list(scene.materials))
    yield "lights", _listed([light.name for light in scene.lights if light.name])


def _model_names(report: Report) -> Iterator[tuple[str, object]]:
    for model in report.models:
        yield "model", f"{model.file}, {model.triangles:,} triangles"
        for kind in ("materials", "nodes", "cameras", "variants", "clips"):
            yield f"  {kind}", _listed(getattr(model, kind))
            if kind == "materials":
                for name, fields in list(model.material_definitions.items())[:_MAX_LISTED_NAMES]:
                    yield "", f"  {_rounded_json(name)}: {_rounded_json(fields)}"


def _listed(names: Sequence[str]) -> str:
    unlisted = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + (f", and {unlisted} more" if unlisted > 0 else "")


def _rounded_json(value: Any) -> str:
    rounded = json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.4g}"))
    return json.dumps(rounded, ensure_ascii=False)
