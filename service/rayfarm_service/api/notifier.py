"""Wakes long polls and event streams when their job changes, from any thread."""

import asyncio
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress


class Subscription:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()

    def notify(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._changed.set)

    async def wait(self, timeout: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._changed.wait()
        self._changed.clear()


class JobNotifier:
    def __init__(self) -> None:
        self._subscriptions: dict[str, set[Subscription]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def subscribe(self, job_id: str) -> Iterator[Subscription]:
        subscription = Subscription()
        with self._lock:
            self._subscriptions.setdefault(job_id, set()).add(subscription)
        try:
            yield subscription
        finally:
            with self._lock:
                self._subscriptions[job_id].remove(subscription)
                if not self._subscriptions[job_id]:
                    del self._subscriptions[job_id]

    def notify(self, job_ids: Collection[str]) -> None:
        with self._lock:
            subscriptions = [
                subscription
                for job_id in job_ids
                for subscription in self._subscriptions.get(job_id, ())
            ]
        for subscription in subscriptions:
            subscription.notify()
