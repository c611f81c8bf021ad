"""Lets a request sleep until a job changes, whichever thread changes it."""

import asyncio
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress


class Alarm:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()

    def ring(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._rung.set)

    async def sleep(self, at_most: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                await self._rung.wait()
        self._rung.clear()


class Watchers:
    def __init__(self) -> None:
        self._alarms: dict[str, set[Alarm]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def of(self, job_id: str) -> Iterator[Alarm]:
        alarm = Alarm()
        with self._lock:
            self._alarms.setdefault(job_id, set()).add(alarm)
        try:
            yield alarm
        finally:
            with self._lock:
                self._alarms[job_id].remove(alarm)
                if not self._alarms[job_id]:
                    del self._alarms[job_id]

    def notify(self, job_ids: Collection[str]) -> None:
        with self._lock:
            alarms = [alarm for job_id in job_ids for alarm in self._alarms.get(job_id, ())]
        for alarm in alarms:
            alarm.ring()
