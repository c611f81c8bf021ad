"""A job's results: previews, images, videos and each frame's manifest."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi import Path as InPath

from rayfarm_core.file_names import safe_name
from rayfarm_core.film import Film, Output, encode_image, require_video_encoder, write_video
from rayfarm_core.film.display import exposure_stops
from rayfarm_core.film.options import MAX_SCALED_SIZE
from rayfarm_service.api import downloads
from rayfarm_service.api.dependencies import AppState, JobDep, Limit, StateDep, page
from rayfarm_service.api.outputs import (
    IMAGES,
    DisplayOptions,
    FileOutput,
    FrameNumber,
    MaxSize,
    binary,
)
from rayfarm_service.api.schemas import responses
from rayfarm_service.api.submission.scenes import stored_timeline
from rayfarm_service.api.views import frame_view, live
from rayfarm_service.store import Conflict, Frame, Job, NotFound, Status, Store

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"])
THUMBNAIL_SIZE = 256
THUMBNAIL = Output("webp", max_size=THUMBNAIL_SIZE)
DEFAULT_FPS = 24
_METERED_SIZE = 512


@router.head("/image", include_in_schema=False)
@router.get("/image", response_class=Response, responses=IMAGES)
async def download_image(
    request: Request, state: StateDep, job: JobDep, output: FileOutput, frame: FrameNumber = None
) -> Response:
    """A finished frame, by default the first, encoded from its film. 409 until it is finished."""
    stored = await to_thread.run_sync(_finished_frame, state.store, job, frame)
    number = f"_{stored.number:04}" if job.frames_total > 1 else ""
    name = f"{safe_name(job.name)}{number}.{output.format}"
    artifact = downloads.image(state.store, stored, output)
    return await downloads.serve(
        request, state, artifact, output.media_type, name, state.download_threads
    )


@router.get(
    "/preview",
    response_class=Response,
    responses=binary("image/png", "image/jpeg", "image/webp", "application/zip"),
)
async def get_preview(
    request: Request,
    state: StateDep,
    job: JobDep,
    display: DisplayOptions,
    format: Literal["png", "jpg", "webp", "npz"] = "png",
    max_size: Annotated[int, Query(ge=1, le=MAX_SCALED_SIZE)] = 1024,
    frame: FrameNumber = None,
) -> Response:
    """The image so far, by default of the frame being rendered. 409 before the first pixels.

    `npz` is linear. It skips pixels to fit `max_size`, and gives a finished frame whole.
    """
    output = replace(display, format=format, max_size=None if format == "npz" else max_size)
    return await _preview_response(request, state, job, output, max_size, frame)


@router.get("/thumbnail", response_class=Response, responses=binary("image/webp"))
async def get_thumbnail(
    request: Request, state: StateDep, job: JobDep, frame: FrameNumber = None
) -> Response:
    """The preview as a small WebP."""
    return await _preview_response(request, state, job, THUMBNAIL, THUMBNAIL_SIZE, frame)


@router.get("/exposure")
async def get_exposure(
    request: Request, state: StateDep, job: JobDep, frame: FrameNumber = None
) -> responses.Exposure:
    """The scene's exposure for the preview's frame, in stops, with `auto` resolved."""

    def measure() -> float:
        if not job.status.ended and frame in (None, live(state, job).frame):
            film = state.farm.preview(job.id, _METERED_SIZE)
            if film is not None:
                with film:
                    return exposure_stops(film, Output())
        with downloads.open_film(state.store, _frame_to_show(state, job, frame)) as film:
            return exposure_stops(film, Output())

    return responses.Exposure(stops=await state.preview_threads.run(request, measure))


@router.head("/video", include_in_schema=False)
@router.get(
    "/video",
    response_class=Response,
    responses=binary("video/mp4", "video/webm", "video/quicktime", "image/webp"),
)
async def download_video(
    request: Request,
    state: StateDep,
    job: JobDep,
    display: DisplayOptions,
    fps: Annotated[float | None, Query(ge=0.01, le=1000, description="The scene's.")] = None,
    max_size: MaxSize = None,
    format: Literal["mp4", "webm", "mov", "webp"] = "mp4",
) -> Response:
    """Every frame in one file. All but `mp4` keep alpha. 409 until the job has succeeded."""
    require_video_encoder()
    if job.status != Status.SUCCEEDED:
        raise Conflict(f"a video needs every frame, and the job is {job.status}")
    output, store = replace(display, format=format, max_size=max_size), state.store
    key = downloads.artifact_key(job.id, astuple(output), fps)

    def films() -> Iterator[Film]:
        for frame in store.frames.of(job.id):
            state.waiting_clients.raise_if_abandoned(key)
            with downloads.open_film(store, frame) as film:
                yield film

    def make(path: Path) -> None:
        animation = stored_timeline(store, job).animation
        write_video(films(), output, path, fps or (animation.fps if animation else DEFAULT_FPS))

    artifact = downloads.Artifact(key, make)
    name = f"{safe_name(job.name)}.{format}"
    return await downloads.serve(
        request, state, artifact, output.media_type, name, state.sequence_threads
    )


@router.get("/frames")
def list_frames(
    state: StateDep,
    job: JobDep,
    cursor: Annotated[
        str | None, Query(pattern="^(-?[0-9]{1,9})?$", description="List after this frame.")
    ] = None,
    limit: Limit = 1000,
) -> responses.FramePage:
    """The manifests of the frames that are finished."""
    found = state.store.frames.of(job.id, int(cursor) if cursor else None, limit + 1)
    frames, next_cursor = page(found, limit, lambda frame: frame.number)
    return responses.FramePage(items=[frame_view(job, f) for f in frames], next_cursor=next_cursor)


@router.get("/frames/{frame}")
def get_frame(
    state: StateDep, job: JobDep, frame: Annotated[int, InPath(ge=-(2**31), le=2**31 - 1)]
) -> responses.Frame:
    """One finished frame's manifest."""
    return frame_view(job, _finished_frame(state.store, job, frame))


def _finished_frame(store: Store, job: Job, number: int | None) -> Frame:
    complete = job.frames_done == job.frames_total
    if number is None and complete and (first := store.frames.of(job.id, limit=1)):
        return first[0]
    if number is not None and (frame := store.frames.get(job.id, number)):
        return frame
    if number is not None or job.frames_done:
        numbers = stored_timeline(store, job).frames
        if number is not None and number not in numbers:
            span = f"{numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else f"{numbers[0]}"
            if len(numbers) <= numbers[-1] - numbers[0]:
                span = f"{len(numbers)} frames from {span}"
            raise NotFound(f"the job has no frame {number}, only {span}")
        if number is None and (frame := store.frames.get(job.id, numbers[0])):
            return frame
    reason = f": {job.error}" if job.error else ""
    raise Conflict(f"the frame is not finished, and the job is {job.status}{reason}")


async def _preview_response(
    request: Request, state: AppState, job: Job, output: Output, max_size: int, number: int | None
) -> Response:
    now = live(state, job)
    if not job.status.ended and number in (None, now.frame):
        picture = await state.preview_threads.run(
            request, _live_preview, state, job, output, max_size
        )
        if picture:
            name = quote(f"{safe_name(job.name)}_preview.{output.format}")
            headers = {
                "Cache-Control": "no-store",
                "Content-Disposition": f"inline; filename*=utf-8''{name}",
            }
            return Response(picture, 200, headers, output.media_type)
    frame = await to_thread.run_sync(_frame_to_show, state, job, number)
    artifact = downloads.image(state.store, frame, output)
    name = f"preview.{output.format}"
    return await downloads.serve(
        request, state, artifact, output.media_type, name, state.preview_threads
    )


def _live_preview(state: AppState, job: Job, output: Output, max_size: int) -> bytes | None:
    film = state.farm.preview(job.id, max_size)
    if film is None:
        return None
    with film:
        return encode_image(film, replace(output, denoised=None))


def _frame_to_show(state: AppState, job: Job, number: int | None) -> Frame:
    if number is None:
        if not (finished := state.store.frames.numbers(job.id)):
            raise Conflict(f"there is nothing to see yet, and the job is {job.status}")
        number = finished[0 if job.status.ended else -1]
    return _finished_frame(state.store, job, number)
