"""Many frames as one tar, streamed as they are encoded, with a manifest of checksums last.

The same frames and options give the same bytes, so an interrupted download can resume.

Damage that is found after the headers were sent breaks the connection off, so that no client takes
the archive for whole. An attempt to resume then gets the error.
"""

import json
import tarfile
from collections.abc import AsyncIterator, Generator, Iterable
from dataclasses import astuple, dataclass
from itertools import accumulate, compress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from rayfarm_core import __version__
from rayfarm_core.errors import InputError
from rayfarm_core.file_names import distinct_names, safe_name
from rayfarm_core.film import Output
from rayfarm_service.api import downloads
from rayfarm_service.api.dependencies import AppState, BatchDep, JobDep, StateDep
from rayfarm_service.api.outputs import FileOutput, binary
from rayfarm_service.api.views import frame_view
from rayfarm_service.store import Conflict, Frame, Job, Store

router = APIRouter(prefix="/v1", tags=["results"])
TAR = "application/x-tar"
_CHUNK = 2**20
_MAX_BYTES_VERIFIED_FIRST = 256 * 2**20


@dataclass(frozen=True)
class ArchiveEntry:
    stem: str
    job: Job
    frame: Frame


@dataclass(frozen=True)
class Archive:
    id: str
    name: str
    entries: list[ArchiveEntry]
    missing: list[dict[str, Any]]


@router.get("/jobs/{id}/archive", response_class=Response, responses=binary(TAR))
async def download_job_archive(
    request: Request,
    state: StateDep,
    job: JobDep,
    output: FileOutput,
    first: Annotated[int | None, Query(description="The first frame to include.")] = None,
    last: Annotated[int | None, Query(description="The last frame to include.")] = None,
) -> Response:
    """The finished frames, as numbered files in a tar. `manifest.json` has their checksums."""
    frames = await to_thread.run_sync(state.store.frames.of, job.id)
    chosen = [frame for frame in frames if _within(frame.number, first, last)]
    entries = [ArchiveEntry(_frame_stem(frame), job, frame) for frame in chosen]
    archive = Archive(job.id, job.name, entries, _unfinished([job]))
    return await _respond(request, state, archive, output)


@router.get("/batches/{id}/archive", response_class=Response, responses=binary(TAR))
async def download_batch_archive(
    request: Request,
    state: StateDep,
    batch: BatchDep,
    output: FileOutput,
    first: Annotated[int | None, Query(description="The first variant, counted from 0.")] = None,
    last: Annotated[int | None, Query(description="The last variant to include.")] = None,
) -> Response:
    """The finished frames in a tar, named after their variants, with `manifest.json`."""

    def gather() -> Archive:
        jobs = state.store.job_repository.page(None, batch=batch.id, oldest_first=True)
        named = zip(distinct_names(job.name for job in jobs), jobs, strict=True)
        chosen = {job.id: (n, job) for i, (n, job) in enumerate(named) if _within(i, first, last)}
        entries = []
        for frame in state.store.frames.of_batch(batch.id):
            if frame.job_id in chosen:
                name, job = chosen[frame.job_id]
                stem = f"{name}/{_frame_stem(frame)}" if job.frames_total > 1 else name
                entries.append(ArchiveEntry(stem, job, frame))
        return Archive(batch.id, batch.name, entries, _unfinished(j for _, j in chosen.values()))

    return await _respond(request, state, await to_thread.run_sync(gather), output)


async def _respond(request: Request, state: AppState, archive: Archive, output: Output) -> Response:
    if not archive.entries:
        raise Conflict("none of those frames is finished")
    identity = [(entry.stem, entry.frame.sha256) for entry in archive.entries]
    etag = downloads.digest(__version__, archive.id, astuple(output), identity, archive.missing)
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


def _tar(store: Store, archive: Archive, output: Output) -> Generator[bytes, None, None]:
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


def _frame_stem(frame: Frame) -> str:
    return f"frame_{frame.number:04}"


def _within(number: int, first: int | None, last: int | None) -> bool:
    return (first is None or first <= number) and (last is None or number <= last)


def _unfinished(jobs: Iterable[Job]) -> list[dict[str, Any]]:
    return [
        {"job": job.id, "name": job.name, "reason": job.error or _count(job)}
        for job in jobs
        if job.frames_done < job.frames_total
    ]


def _count(job: Job) -> str:
    return f"{job.frames_done} of {job.frames_total} frames are finished"
