"""The commands for jobs and batches that are on a farm already."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import typer

from rayfarm._cli import options as opt
from rayfarm._cli.printing import (
    format_duration,
    format_local_time,
    format_samples,
    format_stats,
    print_fields,
    print_json,
    print_status,
    print_table,
)
from rayfarm._errors import InvalidInput
from rayfarm._progress import printable

commands = typer.Typer()


@commands.command()
def jobs(
    statuses: opt.Statuses = None,
    search: opt.Search = None,
    batch: opt.InBatch = None,
    owner: opt.Owner = None,
    older_than: opt.OlderThan = None,
    newer_than: opt.NewerThan = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="At most this many.")] = 20,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """List jobs, newest first."""
    query = opt.job_filters(
        statuses, older_than, newer_than, search=search, batch=batch, owner=owner
    )
    listed = opt.connect(server)._connection.pages("/v1/jobs", **query)
    items = list(itertools.islice(listed, limit))
    if as_json:
        print_json({"items": items})
        return
    print_jobs(items)
    if next(listed, None):
        print_status("There are more: raise --limit to see them.")


def print_jobs(items: Sequence[dict[str, Any]]) -> None:
    """Print a table of jobs, with their owners if they differ."""
    has_owners = len({job["owner"] for job in items}) > 1
    rows = [
        (
            job["id"],
            job["status"],
            _percent(job),
            _eta(job),
            format_local_time(job["created_at"]),
            *[job["owner"]] * has_owners,
            job["name"],
        )
        for job in items
    ]
    header = "ID", "STATUS", "DONE", "LEFT", "SUBMITTED", *["OWNER"] * has_owners, "NAME"
    print_table([header, *rows])


@commands.command()
def status(id: opt.Id, server: opt.Server = None, as_json: opt.AsJson = False) -> None:
    """Show the status of a job or a batch."""
    resource = opt.find(server, id)
    info = resource.info
    if as_json:
        print_json(info)
        return
    fields = [("name", info["name"]), ("status", f"{info['status']}, {_percent(info)}")]
    if "counts" in info:
        counts = (f"{count} {state}" for state, count in info["counts"].items() if count)
        fields += [("jobs", ", ".join(counts)), ("waiting", info.get("waiting"))]
        fields += [("error", resource._cancellation_reason())]
    else:
        samples = format_samples(info["samples"], info.get("samples_rendered"))
        fields += [
            ("left", _eta(info)),
            ("waiting", info["waiting"]),
            ("error", info["error"]),
            ("image", f"{info['width']} x {info['height']}, {samples}"),
            ("frames", f"{info['frames_done']} of {info['frames_total']}"),
            ("rendered", format_stats(info["stats"]) if info["stats"]["paths"] else None),
            ("priority", info["priority"]),
            ("extends", info["parent"]),
            ("reruns", info.get("rerun_of")),
            ("after", ", ".join(info.get("after", ()))),
            ("batch", info["batch"]),
            *(("warning", warning) for warning in info["warnings"]),
        ]
    times = {"submitted": "created_at", "ended": "finished_at", "expires": "expires_at"}
    print_fields(
        [*fields, *((name, format_local_time(info.get(key))) for name, key in times.items())]
    )


@commands.command()
def logs(
    id: opt.JobId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the job ends.")] = False,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Print a job's log."""
    lines = opt.connect(server).job(id)._log_lines(follow=follow)
    if as_json:
        print_json({"items": list(lines)})
        return
    for line in lines:
        print(
            format_local_time(line["time"]),
            f"{line['level']:7}",
            printable(line["message"]),
            flush=True,
        )


@commands.command()
def download(
    id: opt.Id,
    output: opt.Output = None,
    frames: Annotated[
        str | None, typer.Option(metavar="LIST", help="Only these, such as 1,31,40-55.")
    ] = None,
    exposure: Annotated[str | None, typer.Option(metavar="STOPS", help="Or `auto`.")] = None,
    tone_mapping: Annotated[
        str | None, typer.Option(metavar="NAME", help="srgb, agx, pbr_neutral or aces.")
    ] = None,
    bit_depth: opt.BitDepth = None,
    lights: opt.Lights = None,
    white_balance: opt.WhiteBalance = None,
    color_space: opt.ColorSpace = None,
    pass_: Annotated[
        str | None, typer.Option("--pass", metavar="NAME", help="One pass, as a picture.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="The ids or depths of --pass themselves, in a PNG.")
    ] = False,
    depth_unit: Annotated[
        float | None, typer.Option(metavar="LENGTH", help="One step of a raw depth: 0.001.")
    ] = None,
    noisy: Annotated[bool, typer.Option("--noisy", help="As it was before denoising.")] = False,
    max_size: Annotated[int | None, typer.Option(metavar="N", help="Pixels a side.")] = None,
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of the images in a .tar or a .json; png by default."),
    ] = None,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Save a job or a batch, each frame as soon as it is finished."""
    from rayfarm._cli import results
    from rayfarm._destination import Destination, SaveOptions

    options = SaveOptions(
        exposure=_parse_exposure(exposure),
        tone_mapping=tone_mapping,
        bit_depth=bit_depth,
        pass_=pass_,
        raw=raw or None,
        depth_unit=depth_unit,
        denoised=False if noisy else None,
        max_size=max_size,
        lights=lights,
        white_balance=white_balance,
        color_space=color_space,
        format=format,
    )
    frame_numbers = opt.parse_frame_list(frames)
    resource = opt.find(server, id)
    destination = (
        Destination(output, options) if output else results.default_destination(resource, options)
    )
    results.wait_and_save(resource, destination.with_frames(frame_numbers), as_json)


@commands.command()
def extend(
    id: opt.JobId,
    samples: Annotated[int, typer.Option(metavar="N", help="Per pixel, in all.")],
    frames: Annotated[
        str | None, typer.Option(metavar="LIST", help="Only these gain samples, such as 40-55.")
    ] = None,
    output: opt.Output = None,
    detach: opt.Detach = False,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Add samples to a finished job, as a new job."""
    from rayfarm._cli import results
    from rayfarm._destination import Destination

    parent = opt.connect(server).job(id)
    destination = Destination(output, {}) if output else None
    if destination and not detach:
        destination.check(parent.info["frames_total"], *parent._size)
        destination.make_folder()
    job = parent.extend(samples, opt.parse_frame_list(frames))
    results.follow(job, destination, {}, detach=detach, as_json=as_json)


@commands.command()
def rerun(
    id: opt.JobId,
    frames: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Render only these, and take over the job's others."),
    ] = None,
    settings: opt.Settings = None,
    width: opt.Width = None,
    height: opt.Height = None,
    samples: opt.Samples = None,
    seed: opt.Seed = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The new job's name.")] = None,
    priority: Annotated[int | None, typer.Option(metavar="N", help="0 to 100.")] = None,
    output: opt.Output = None,
    detach: opt.Detach = False,
    server: opt.Server = None,
    as_json: opt.AsJson = False,
) -> None:
    """Render a job's scene again, or only some frames, as a new job."""
    from rayfarm._cli import results
    from rayfarm._destination import Destination

    values = opt.overrides(settings, width, height, samples, seed, {})
    numbers, earlier = opt.parse_frame_list(frames), opt.connect(server).job(id)
    destination = Destination(output, {}) if output else None
    if destination and not detach:
        if numbers or not values:  # Otherwise the size and the frames may change.
            destination.check(earlier.info["frames_total"], *earlier._size)
        destination.make_folder()
    job = earlier.rerun(frames=numbers, set=values, name=name, priority=priority)
    results.follow(job, destination, {}, detach=detach, as_json=as_json)


def _add_control_command(action: str, summary: str, ids_help: str) -> None:
    def command(
        ids: Annotated[list[str], typer.Argument(metavar="ID...", help=ids_help)],
        server: opt.Server = None,
    ) -> None:
        # Look up every id first, so that a mistyped id changes nothing.
        found = opt.find_all(server, ids)
        if unexpected := next(
            (resource for resource in found if not hasattr(resource, action)), None
        ):
            raise InvalidInput(
                f"{action} does not apply to {unexpected.id}, which is a {unexpected._kind}"
            )
        for resource in found:
            getattr(resource, action)()
            print(resource.id, resource.status)

    commands.command(action, help=summary)(command)


_add_control_command(
    "cancel", "Stop jobs for good. Finished frames are kept.", "Of jobs or batches."
)
_add_control_command("pause", "Stop jobs until they are resumed.", "Of jobs or batches.")
_add_control_command("resume", "Resume paused jobs.", "Of jobs or batches.")
_add_control_command("finish", "End jobs early, with an even image.", "Of jobs.")
_add_control_command("retry", "Queue failed jobs again.", "Of jobs or batches.")


def _percent(info: dict[str, Any]) -> str:
    return f"{int(100 * info['progress'])}%"


def _eta(job: dict[str, Any]) -> str:
    return format_duration(job["eta_seconds"]) if job["eta_seconds"] else ""


def _parse_exposure(text: str | None) -> float | Literal["auto"] | None:
    if text is None:
        return None
    with suppress(ValueError):
        return "auto" if text.lower() == "auto" else float(text)
    raise InvalidInput(f"--exposure takes a number of stops or `auto`, not {text!r}")
