"""Files encoded from stored films on request: made once, off the event loop, and resumable."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

from anyio import to_thread
from fastapi import Request, Response
from fastapi.responses import FileResponse
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from rayfarm_core.film import Film, Output, write_image
from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.download_queue import FairThreads
from rayfarm_service.api.errors import problem_response
from rayfarm_service.store import Frame, Store, job_prefix
from rayfarm_service.store.files import CachedFile

REVALIDATE = "private, no-cache"


class Artifact(NamedTuple):
    """A download, which is cached and can be made again at any time."""

    key: str  # Starts with its job's blob prefix, so it is deleted with the job.
    make: Callable[[Path], None]  # Writes the file.
    etag: str | None = None  # By default, the SHA-256 of the file.

    def open(self, store: Store) -> AbstractContextManager[CachedFile]:
        return store.blobs.cache.use(self.key, self.make)


def image(store: Store, frame: Frame, output: Output) -> Artifact:
    def make(path: Path) -> None:
        with open_film(store, frame) as film:
            write_image(film, output, path)

    return Artifact(artifact_key(frame.job_id, frame.sha256, astuple(output)), make)


@contextmanager
def open_film(store: Store, frame: Frame) -> Iterator[Film]:
    with store.frames.film(frame) as path, Film.open(path) as film:
        yield film


def artifact_key(job_id: str, *identity: object) -> str:
    return f"{job_prefix(job_id)}/downloads/{digest(*identity)}"


def digest(*identity: object) -> str:
    return hashlib.sha256(ascii(identity).encode()).hexdigest()


def not_modified(request: Request, etag: str) -> Response | None:
    known = [
        tag.strip().removeprefix("W/")
        for tag in request.headers.get("if-none-match", "").split(",")
    ]
    if f'"{etag}"' in known or "*" in known:
        return Response(status_code=304, headers=validators(etag))
    return None


def validators(etag: str) -> dict[str, str]:
    return {"ETag": f'"{etag}"', "Cache-Control": REVALIDATE}


async def serve(
    request: Request,
    state: AppState,
    artifact: Artifact,
    media_type: str,
    name: str,
    threads: FairThreads,
) -> Response:
    with ExitStack() as pin:
        if artifact.key in state.store.blobs.cache:
            file = await to_thread.run_sync(pin.enter_context, artifact.open(state.store))
        else:
            async with state.waiting_clients.waiting_for(artifact.key, request):
                file = await threads.run(request, pin.enter_context, artifact.open(state.store))
        etag = artifact.etag or file.sha256
        if unchanged := not_modified(request, etag):
            return unchanged
        response = _PinnedFileResponse(
            file.path,
            headers=validators(etag),
            media_type=media_type,
            filename=name,
            content_disposition_type="inline",
        )
        response.pin = pin.pop_all()
    return response


class _PinnedFileResponse(FileResponse):
    """Pins its file in the cache until it is sent. A bad Range gets a problem document."""

    chunk_size = 2**20
    pin: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error: dict[str, Any] = {}

        async def send_unless_error(message: Message) -> None:
            if message.get("status", 200) >= 400:
                error.update(message)
            elif not error:
                await send(message)

        with self.pin:
            await super().__call__(scope, receive, send_unless_error)
        if error:
            size = Headers(raw=error["headers"]).get("content-range")
            headers = {"Content-Range": size} if size else None
            detail = "the Range is malformed, or lies outside the file"
            await problem_response(error["status"], detail, headers=headers)(scope, receive, send)
