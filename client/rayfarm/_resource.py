"""The base class of jobs and batches: a resource on the farm, to poll and to control."""

import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from rayfarm._connection import Connection
from rayfarm._errors import JobFailed, NotFound
from rayfarm._progress import ProgressDisplay

TERMINAL_STATUSES = frozenset({"succeeded", "failed", "cancelled"})
_LONG_POLL_SECONDS = 30.0


class RemoteResource(ABC):
    _kind: ClassVar[str]
    _collection: ClassVar[str]
    _poll_seconds: ClassVar[float]  # A long poll: the farm responds at once if it ends.

    def __init__(self, connection: Connection, info: dict[str, Any]) -> None:
        self.info = info  # The farm's whole JSON document.
        self._connection = connection
        self._route = f"{self._collection}/{self.id}"

    @classmethod
    def _fetch(cls, connection: Connection, id: str) -> Self:
        if not re.fullmatch(r"[\w-]+", id, re.ASCII):
            raise NotFound(f"{id!r} is not the id of a {cls._kind}", 404)
        return cls(connection, connection.get(f"{cls._collection}/{id}"))

    @property
    def id(self) -> str:
        return self.info["id"]

    @property
    def name(self) -> str:
        return self.info["name"]

    @property
    def status(self) -> str:
        """queued, running, paused, succeeded, failed or cancelled."""
        return self.info["status"]

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        return self.info["progress"]

    def refresh(self) -> Self:
        self.info = self._connection.get(self._route)
        return self

    def wait(self, timeout: float | None = None, *, progress: bool | None = None) -> Self:
        """Return on success. Raises JobFailed, or TimeoutError after `timeout` seconds."""
        with ProgressDisplay(progress) as bar:
            self._wait(bar, timeout)
        return self

    def cancel(self) -> None:
        self._post_action("cancel")

    def pause(self) -> None:
        self._post_action("pause")

    def resume(self) -> None:
        self._post_action("resume")

    def retry(self) -> None:
        """Queue a failed job, or a batch's failed jobs, again."""
        self._post_action("retry")

    def delete(self) -> None:
        """Cancel it, and remove it from the farm with its images."""
        self._connection.delete(self._route)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.id} {self.name!r}: {self.status}, {self.progress:.0%}>"
        )

    def _post_action(self, action: str) -> None:
        self.info = self._connection.post(f"{self._route}/{action}")

    def _poll(
        self,
        bar: ProgressDisplay | None = None,
        timeout: float | None = None,
        interval: float | None = None,
    ) -> Iterator[None]:
        """Yield after each refresh of `info`, until the status is terminal."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        if self.status != "succeeded":  # A failed job may have been retried since.
            self.refresh()
        while True:
            if bar:
                self._show_progress(bar)
            ended = self.status in TERMINAL_STATUSES  # Read now: the caller may refresh `info`.
            yield
            if ended:
                return
            left = deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"{self._kind} {self.id} is {self.status} after {timeout:g} s")
            seconds = min(interval or self._poll_seconds, left)
            self.info = self._connection.get(self._route, wait=round(seconds, 3))

    def _wait(self, bar: ProgressDisplay, timeout: float | None = None) -> None:
        for _ in self._poll(bar, timeout, None if bar.is_shown else _LONG_POLL_SECONDS):
            pass
        self._require_success()

    def _require_success(self) -> None:
        if self.status == "cancelled":
            reason = f": {text}" if (text := self._cancellation_reason()) else ""
            raise JobFailed(f"{self._kind} {self.id} was cancelled{reason}")
        if self.status != "succeeded":
            raise JobFailed(f"{self._kind} {self.id} failed: {self._failure_reason()}")

    def _cancellation_reason(self) -> str | None:
        return self.info.get("error")

    @abstractmethod
    def _show_progress(self, bar: ProgressDisplay) -> None: ...

    @abstractmethod
    def _failure_reason(self) -> str: ...
