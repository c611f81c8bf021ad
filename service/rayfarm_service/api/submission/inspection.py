"""Waits for a worker to open an owner's files. The server itself opens none."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from anyio import to_thread

from rayfarm_service.api.submission.submitter import Submitter
from rayfarm_service.store import Conflict

T = TypeVar("T")
_MAX_WAIT_SECONDS = 300


async def ask_worker(
    submitter: Submitter, send: Callable[[], Future[T] | None], queue: str = "files"
) -> T | None:
    """Return a worker's reply, or None if no worker is up.

    An owner has one request at a time in each `queue`.
    """
    async with submitter.state.inspection_locks[submitter.caller, queue]:
        if not (future := await to_thread.run_sync(send)):
            return None
        try:
            return await asyncio.wait_for(asyncio.wrap_future(future), _MAX_WAIT_SECONDS)
        except TimeoutError:
            raise Conflict(f"the files took more than {_MAX_WAIT_SECONDS} s to open") from None
