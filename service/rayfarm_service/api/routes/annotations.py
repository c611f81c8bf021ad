"""COCO annotations for the frames of a job or a batch."""

from collections.abc import Iterator
from pathlib import Path

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from rayfarm_core import __version__
from rayfarm_core.file_names import safe_name
from rayfarm_core.film.coco import CocoImage, write_annotations
from rayfarm_service.api import downloads
from rayfarm_service.api.dependencies import AppState, BatchDep, JobDep, StateDep
from rayfarm_service.api.frame_sets import (
    FirstFrame,
    FirstVariant,
    FrameSet,
    LastFrame,
    LastVariant,
    batch_frames,
    job_frames,
)
from rayfarm_service.api.outputs import Format, ImageFormat, binary

router = APIRouter(prefix="/v1", tags=["results"])
_JSON = "application/json"
_RESPONSES = binary()
for _status in 200, 206:
    _RESPONSES[_status]["content"] = {_JSON: {"schema": {"type": "object"}}}


@router.get("/jobs/{id}/annotations", response_class=Response, responses=_RESPONSES)
async def download_job_annotations(
    request: Request,
    state: StateDep,
    job: JobDep,
    format: Format = ImageFormat.PNG,
    first: FirstFrame = None,
    last: LastFrame = None,
) -> Response:
    """COCO JSON for the finished frames, named as in the job's archive of that `format`."""
    frames = await to_thread.run_sync(job_frames, state.store, job, first, last)
    return await _respond(request, state, frames, format)


@router.get("/batches/{id}/annotations", response_class=Response, responses=_RESPONSES)
async def download_batch_annotations(
    request: Request,
    state: StateDep,
    batch: BatchDep,
    format: Format = ImageFormat.PNG,
    first: FirstVariant = None,
    last: LastVariant = None,
) -> Response:
    """COCO JSON for the finished frames, named as in the batch's archive of that `format`."""
    frames = await to_thread.run_sync(batch_frames, state.store, batch, first, last)
    return await _respond(request, state, frames, format)


async def _respond(request: Request, state: AppState, frames: FrameSet, format: str) -> Response:
    identity = __version__, "annotations", str(format), frames.identity
    key = downloads.artifact_key(frames.entries[0].job.id, *identity)

    def images() -> Iterator[CocoImage]:
        for entry in frames.entries:
            state.waiting_clients.raise_if_abandoned(key)
            fields = {"file_name": f"{entry.stem}.{format}", "frame": entry.frame.number}
            with downloads.open_film(state.store, entry.frame) as film:
                yield CocoImage(film, fields | {"job": entry.job.id})

    def make(path: Path) -> None:
        write_annotations(images(), path, {"description": frames.name, "missing": frames.missing})

    artifact, name = downloads.Artifact(key, make), f"{safe_name(frames.name)}.json"
    return await downloads.serve(request, state, artifact, _JSON, name, state.sequence_threads)
