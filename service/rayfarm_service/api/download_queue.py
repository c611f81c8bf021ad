"""Shares the encoding threads between owners, and stops work that no client waits for."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from anyio import CancelScope, CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request

T = TypeVar("T")

# How long encoding goes on with no client, so that a retry after a proxy's timeout can take over.
GRACE_SECONDS = 3.0


class FairThreads:
    """A limit on threads under which no owner's backlog stands ahead of another owner's request."""

    def __init__(self, threads: int) -> None:
        self._limiter = CapacityLimiter(threads)
        # The limiter is first come, first served. An owner's surplus waits here, outside its queue.
        self._by_owner: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(threads)
        )

    async def run(self, request: Request, function: Callable[..., T], *arguments: object) -> T:
        async with self._by_owner[request.scope["caller"].owner]:
            return await to_thread.run_sync(function, *arguments, limiter=self._limiter)


class WaitingClients:
    """Counts the connected clients that wait for each artifact."""

    def __init__(self) -> None:
        self._connected: Counter[str] = Counter()
        self._requests: Counter[str] = Counter()  # Also those whose client has left.
        self._last_left: dict[str, float] = {}

    @asynccontextmanager
    async def waiting_for(self, key: str, request: Request) -> AsyncIterator[None]:
        """Raise ClientDisconnect if the client leaves. Work that has not started never starts."""
        with CancelScope() as scope, self._counted(key) as leave:

            async def watch() -> None:
                while (await request.receive())["type"] != "http.disconnect":
                    pass
                leave()
                scope.cancel()

            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
        if scope.cancel_called:
            raise ClientDisconnect

    def raise_if_abandoned(self, key: str) -> None:
        """Call it between the frames of a long artifact, from the thread that encodes them."""
        unwatched_seconds = time.monotonic() - self._last_left.get(key, time.monotonic())
        if not self._connected[key] and unwatched_seconds > GRACE_SECONDS:
            raise ClientDisconnect

    @contextmanager
    def _counted(self, key: str) -> Iterator[Callable[[], None]]:
        connection = Counter([key])

        def leave() -> None:
            self._last_left[key] = time.monotonic()
            self._connected -= connection
            connection.clear()

        self._connected[key] += 1
        self._requests[key] += 1
        try:
            yield leave
        finally:
            self._connected -= connection
            self._requests -= Counter([key])
            if not self._requests[key]:
                self._last_left.pop(key, None)
