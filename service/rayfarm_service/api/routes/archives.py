"""Many frames as one tar, streamed as they are encoded, with a manifest of checksums last.

The same frames and options give the same bytes, so an interrupted download can resume.

Damage that is found after the headers were sent breaks the connection off, so that no client takes
the archive for whole. An attempt to resume then gets the error.
"""

import json
import tarfile
from collections.abc import AsyncIterator, Generator
from dataclasses import astuple
from itertools import accumulate, compress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from rayfarm_core import __version__
from rayfarm_core.errors import InputError
from rayfarm_core.file_names import safe_name
from rayfarm_core.film import Output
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
from rayfarm_service.api.outputs import FileOutput, binary
from rayfarm_service.api.views import frame_view
from rayfarm_service.store import Store

router = APIRouter(prefix="/v1", tags=["results"])
TAR = "application/x-tar"
_CHUNK = 2**20
_MAX_BYTES_VERIFIED_FIRST = 256 * 2**20


@router.get("/jobs/{id}/archive", response_class=Response, responses=binary(TAR))
async def download_job_archive(
    request: Request,
    state: StateDep,
    job: JobDep,
    output: FileOutput,
    first: FirstFrame = None,
    last: LastFrame = None,
) -> Response:
    """The finished frames, as numbered files in a tar. `manifest.json` has their checksums."""
    archive = await to_thread.run_sync(job_frames, state.store, job, first, last)
    return await _respond(request, state, archive, output)


@router.get("/batches/{id}/archive", response_class=Response, responses=binary(TAR))
async def download_batch_archive(
    request: Request,
    state: StateDep,
    batch: BatchDep,
    output: FileOutput,
    first: FirstVariant = None,
    last: LastVariant = None,
) -> Response:
    """The finished frames in a tar, named after their variants, with `manifest.json`."""
    archive = await to_thread.run_sync(batch_frames, state.store, batch, first, last)
    return await _respond(request, state, archive, output)


async def _respond(
    request: Request, state: AppState, archive: FrameSet, output: Output
) -> Response:
    etag = downloads.digest(__version__, astuple(output), archive.identity)
    if unchanged := downloads.not_modified(request, etag):
        return unchanged
    name = f"{safe_name(archive.name)}.tar"
    key = downloads.artifact_key(archive.entries[0].job.id, etag)

    def make(path: Path) -> None:
        with path.open("wb") as file:
            for chunk in _tar(state.store, archive, output):
                state.waiting_clients.raise_if_abandoned(key)
                file.write(chunk)

    # A range needs the whole length, which is known only once every file has been encoded.
    if "range" in request.headers and request.headers.get("if-range") in (None, f'"{etag}"'):
        artifact = downloads.Artifact(key, make, etag)
        return await downloads.serve(request, state, artifact, TAR, name, state.sequence_threads)

    chunks = _tar(state.store, archive, output)

    async def next_chunk() -> bytes | None:
        return await state.download_threads.run(request, next, chunks, None)

    async def stream(chunk: bytes | None) -> AsyncIterator[bytes]:
        try:
            while chunk is not None:
                yield chunk
                chunk = await next_chunk()
        finally:
            chunks.close()

    # curl reads only the plain form, which can hold only ASCII.
    filename = f'filename="{name}"' if quote(name) == name else f"filename*=utf-8''{quote(name)}"
    headers = downloads.validators(etag) | {
        "Accept-Ranges": "bytes",
        "Content-Disposition": f"attachment; {filename}",
    }
    # The first chunk is made before the headers are sent, so that invalid options give a 422.
    return StreamingResponse(stream(await next_chunk()), headers=headers, media_type=TAR)


def _tar(store: Store, archive: FrameSet, output: Output) -> Generator[bytes, None, None]:
    # In a small archive, damage is found before the first byte, and so gets an error response.
    ends = accumulate(entry.frame.size for entry in archive.entries)
    for entry in compress(archive.entries, (end <= _MAX_BYTES_VERIFIED_FIRST for end in ends)):
        store.frames.verify(entry.frame)
    files: list[dict[str, Any]] = []
    missing = list(archive.missing)
    for entry in archive.entries:
        name, job = f"{entry.stem}.{output.format}", entry.job
        try:
            with downloads.image(store, entry.frame, output).open(store) as file:
                yield _header(name, file.size, entry.frame.finished_at)
                with file.path.open("rb") as source:
                    yield from iter(lambda: source.read(_CHUNK), b"")
                yield _padding(file.size)
        except InputError as error:  # Such as a pass that only some variants have.
            if not files:
                raise
            missing.append({"job": job.id, "name": job.name, "reason": str(error)})
            continue
        about = {"file": name, "sha256": file.sha256, "size": file.size, "job": job.id}
        manifest = frame_view(job, entry.frame).model_dump(mode="json")
        files.append(about | {"name": job.name} | manifest)
    summary = {"version": 1, "id": archive.id, "name": archive.name, "complete": not missing}
    text = json.dumps(summary | {"missing": missing, "files": files}).encode()
    newest = max(entry.frame.finished_at for entry in archive.entries)
    yield _header("manifest.json", len(text), newest) + text + _padding(len(text))
    yield bytes(2 * tarfile.BLOCKSIZE)


def _header(name: str, size: int, time: float) -> bytes:
    info = tarfile.TarInfo(name)
    info.size, info.mtime = size, int(time)
    return info.tobuf(tarfile.PAX_FORMAT)


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)
