"""Slow work, kept off the engine's thread. A full disk or a lost store delays it, and no more."""

import errno
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import structlog

from rayfarm_service.store import Conflict, DiskFull, NotFound, StoreUnavailable

Action = Callable[[], object]
DISK_FULL = "The server's disk is full. Work goes on when there is space."

log = structlog.get_logger()


def passing_trouble(error: BaseException) -> str | None:
    """The reason to show, if waiting may mend this error."""
    if isinstance(error, DiskFull):
        return DISK_FULL
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, StoreUnavailable):
        return "The farm's storage does not answer. Work goes on when it does."
    return None


class Errands:
    """Only the engine's thread touches the engine's state; others `post` what it is to do."""

    def __init__(self, retry_seconds: float) -> None:
        self.inbox: queue.SimpleQueue[Action] = queue.SimpleQueue()
        self.trouble: str | None = None  # Why the database cannot be written to.
        self._retry_seconds = retry_seconds
        self._files = ThreadPoolExecutor(6, thread_name_prefix="films")
        self._clerk = ThreadPoolExecutor(1, thread_name_prefix="clerk")
        self._closing = threading.Event()

    def post(self, action: Callable[..., object], *arguments: Any) -> None:
        self.inbox.put(partial(action, *arguments))

    def run(self, work: Action, then: Callable[[Future[Any]], object] | None = None) -> Future[Any]:
        """Do file work on some thread, and then call `then` on the engine's."""
        return self._followed(self._files.submit(work), then)

    def write(self, change: Action, then: Callable[[Future[Any]], object] | None = None) -> None:
        """Change the database, after all earlier changes, and however long that takes."""
        self._followed(self._clerk.submit(self._insist, change), then)

    def close(self) -> None:
        self._closing.set()
        self._files.shutdown()
        self._clerk.shutdown()

    def _followed(
        self, future: Future[Any], then: Callable[[Future[Any]], object] | None
    ) -> Future[Any]:
        future.add_done_callback(partial(self.post, then) if then else _log_error)
        return future

    def _insist(self, change: Action) -> None:
        while True:
            try:
                change()
            except (Conflict, NotFound):
                pass  # The job's owner was quicker, and the API will tell us of it.
            except Exception as error:
                if not (trouble := passing_trouble(error)):
                    self.trouble = None
                    raise
                if trouble != self.trouble:
                    log.error("Work is held up", reason=str(error))
                self.trouble = trouble
                if not self._closing.wait(self._retry_seconds):
                    continue
            self.trouble = None
            return


def _log_error(future: Future[Any]) -> None:
    if error := future.exception():
        log.error("Background work failed", exc_info=error)
