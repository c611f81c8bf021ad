"""The arguments that several commands share."""

from __future__ import annotations

import re
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rayfarm._errors import InvalidInput

if TYPE_CHECKING:
    from rayfarm._batch import Batch
    from rayfarm._client import Client
    from rayfarm._job import Job

File = Annotated[Path, typer.Argument(metavar="FILE", help="A scene, a model or a batch file.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="A job's or a batch's id, or its start.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's id, or its start.")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The farm: RAYFARM_SERVER, or else http://127.0.0.1:8000."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the id, and do not wait.")]
_OUTPUT = typer.Option(
    "--output",
    "-o",
    metavar="OUT",
    help="The extension picks the format: png, jpg, webp, tiff, exr, npz, mp4, webm, mov, "
    "json (COCO annotations), or from a farm tar. #### is the frame's number, and {name} a "
    "variant's name.",
)
RequiredOutput = Annotated[Path, _OUTPUT]
Output = Annotated[Path | None, _OUTPUT]
BitDepth = Annotated[
    int | None, typer.Option(metavar="N", help="8 or 16 for PNG and TIFF; 32 or 16 for EXR.")
]
Lights = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="Gains for light groups, such as key:2,fill:0.5*3200K."),
]
WhiteBalance = Annotated[
    str | None,
    typer.Option(metavar="KELVIN", help="The light that is to be neutral; or its #RRGGBB."),
]
ColorSpace = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of EXR and NPZ, such as ACEScg.")
]
Width = Annotated[int | None, typer.Option(metavar="N", help="In pixels.")]
Height = Annotated[int | None, typer.Option(metavar="N", help="In pixels.")]
Samples = Annotated[int | None, typer.Option(metavar="N", help="Per pixel.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Another seed gives other noise.")]
TileSize = Annotated[int | None, typer.Option(metavar="N", help="It never changes the image.")]
Frames = Annotated[
    str | None, typer.Option(metavar="LIST", help="Only these frames, such as 1,31,40-55.")
]
Up = Annotated[
    Literal["y", "z"] | None,
    typer.Option(
        case_sensitive=False, help="The models' vertical axis, if not their format's own."
    ),
]
Storage = Annotated[
    Literal["full", "images", "half"] | None,
    typer.Option(
        case_sensitive=False,
        help="What the farm keeps: all, only what downloads need, or that at half precision.",
    ),
]
Priority = Annotated[int | None, typer.Option(metavar="N", help="0 to 100, higher first.")]
BakeSize = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=16, max=16384, help="Pixels a side of a .blend's baked textures."
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="PATH=VALUE",
        help="Change a value, such as render.integrator.type=photon. VALUE is JSON, else a string. "
        "Repeatable.",
    ),
]
Statuses = Annotated[
    list[str] | None,
    typer.Option(
        "--status",
        metavar="STATUS",
        help="queued, running, paused, succeeded, failed or cancelled. Repeatable.",
    ),
]
Search = Annotated[str | None, typer.Option(metavar="TEXT", help="Part of a name.")]
InBatch = Annotated[str | None, typer.Option(metavar="ID", help="Only this batch's.")]
Owner = Annotated[str | None, typer.Option(metavar="NAME", help="Only this owner's.")]
OlderThan = Annotated[str | None, typer.Option(metavar="AGE", help="Such as 90min, 12h, 7d or 4w.")]
NewerThan = Annotated[str | None, typer.Option(metavar="AGE", help="Such as 90min, 12h, 7d or 4w.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only list what would be deleted.")]

_STATUSES = "queued", "running", "paused", "succeeded", "failed", "cancelled"
_AGE_UNITS = "seconds", "minutes", "hours", "days", "weeks"


def parse_age(text: str | None) -> timedelta | None:
    if text is None:
        return None
    if match := re.fullmatch(r"\s*([0-9]{1,4}(?:\.[0-9]+)?)\s*([a-z]+)\s*", text.lower()):
        if match[2] == "m":
            raise InvalidInput(f"{text!r} may mean minutes or months: write `min`, or give days")
        for unit in _AGE_UNITS:
            if unit.startswith(match[2]):
                return timedelta(**{unit: float(match[1])})
    raise InvalidInput(f"an age is like 90min, 12h, 7d or 4w, and not {text!r}")


def job_filters(
    statuses: list[str] | None, older_than: str | None, newer_than: str | None, **others: str | None
) -> dict[str, Any]:
    """Make the query that lists or deletes the chosen jobs."""
    from rayfarm._client import job_query

    named = [name.strip().lower() for text in statuses or () for name in text.split(",")]
    if unknown := [name for name in named if name not in _STATUSES]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {', '.join(_STATUSES)}")
    query = job_query(named or None, parse_age(older_than), parse_age(newer_than)) | others
    return {name: value for name, value in query.items() if value is not None}


def parse_frame_list(text: str | None) -> list[int] | None:
    if text is None:
        return None
    numbers: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*(?:-\s*([0-9]{1,6})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not span:
            raise InvalidInput(f"--frames takes a list such as 1,31,40-55, not {text!r}")
        numbers.update(span)
    return sorted(numbers)


def connect(server: str | None) -> Client:
    from rayfarm._client import Client

    return Client(server)


def find(server: str | None, id: str) -> Job | Batch:
    from rayfarm._errors import DeletedResource, NotFound

    client = connect(server)
    for fetch in (client.job, client.batch):
        try:
            return fetch(id)
        except DeletedResource as error:
            raise NotFound(f"{id}: {error}", 404) from None
        except NotFound:
            continue
    hint = "; give 4 digits of an id or more" if len(id) < 4 else ""
    raise NotFound(f"you have no job or batch {id!r}; see `rayfarm jobs`{hint}", 404)


def overrides(
    settings: list[str] | None,
    width: int | None,
    height: int | None,
    samples: int | None,
    seed: int | None,
    job_options: dict[str, Any],
) -> dict[str, Any]:
    """Merge --set and the flags. The flags come last, to survive a --set of all of `render`."""
    from rayfarm_core.scene import parse_override

    render = {"width": width, "height": height, "samples": samples, "seed": seed}
    flags = {f"render.{key}": value for key, value in render.items()} | job_options
    given = [(path, value) for path, value in flags.items() if value is not None]
    values: dict[str, Any] = {}
    for path, value in [*map(parse_override, settings or ()), *given]:
        values.pop(path, None)
        values[path] = value
    return values


def find_all(server: str | None, ids: list[str]) -> list[Job | Batch]:
    found = (find(server, id) for id in dict.fromkeys(ids))
    return list({resource.id: resource for resource in found}.values())
