"""File and database work, kept off the engine's thread and retried while storage is unavailable."""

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
Callback = Callable[[Future[Any]], object]
DISK_FULL = "The server's disk is full. Work goes on when there is space."

log = structlog.get_logger()


def transient_error(error: BaseException) -> str | None:
    """Return the message for users if a later retry may succeed, and otherwise None."""
    if isinstance(error, DiskFull):
        return DISK_FULL
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, StoreUnavailable):
        return "The farm's storage does not answer. Work goes on when it does."
    return None


class BackgroundIO:
    """The engine's inbox, and the threads that move pixels, work on files and write rows.

    Only the engine's thread touches the engine's state. Other threads `post` actions to it.
    """

    def __init__(self, retry_seconds: float) -> None:
        self.inbox: queue.SimpleQueue[Action] = queue.SimpleQueue()
        self.write_error: str | None = None  # Set while a database write is being retried.
        self._retry_seconds = retry_seconds
        self._file_pool = ThreadPoolExecutor(6, thread_name_prefix="file-io")
        self._senders = ThreadPoolExecutor(2, thread_name_prefix="task-sender")
        self._film_writer = ThreadPoolExecutor(1, thread_name_prefix="film-writer")
        self._db_writer = ThreadPoolExecutor(1, thread_name_prefix="db-writer")
        self._closing = threading.Event()

    def post(self, action: Callable[..., object], *arguments: Any) -> None:
        self.inbox.put(partial(action, *arguments))

    def run(self, work: Action, on_done: Callback | None = None) -> Future[Any]:
        """Run `work` in the file pool, and then `on_done` on the engine's thread."""
        return self._with_callback(self._file_pool.submit(work), on_done)

    def run_after_commits(self, work: Action) -> None:
        """Run `work` in the file pool, once the results in hand are in their films."""
        commits = self._film_writer.submit(lambda: None)

        def wait_and_work() -> None:
            commits.result()
            work()

        self.run(wait_and_work)

    def send(self, work: Action) -> None:
        """Run `work`, which reads a task's pixels and calls a worker."""
        self._with_callback(self._senders.submit(work), None)

    def commit(self, work: Action, on_done: Callback) -> None:
        """Run `work`, which adds a result to a film, after all earlier such work."""
        self._with_callback(self._film_writer.submit(work), on_done)

    def write(self, change: Action, on_done: Callback | None = None) -> None:
        """Apply `change` to the database after all earlier changes, retrying transient errors."""
        self._with_callback(self._db_writer.submit(self._retry, change), on_done)

    def finish_commits(self) -> None:
        """Stop sending, and wait for the results in hand to reach their films."""
        self._senders.shutdown(wait=False, cancel_futures=True)  # Ray can hang on a dead head.
        self._film_writer.shutdown()

    def close(self) -> None:
        self._closing.set()
        self._file_pool.shutdown()
        self._db_writer.shutdown()

    def _with_callback(self, future: Future[Any], on_done: Callback | None) -> Future[Any]:
        future.add_done_callback(partial(self.post, on_done) if on_done else _log_error)
        return future

    def _retry(self, change: Action) -> None:
        while True:
            try:
                change()
            except (Conflict, NotFound):
                pass  # The job was cancelled or deleted first. The API wakes the engine for that.
            except Exception as error:
                if not (message := transient_error(error)):
                    self.write_error = None
                    raise
                if message != self.write_error:
                    log.error("Work is blocked by storage", reason=str(error))
                self.write_error = message
                if not self._closing.wait(self._retry_seconds):
                    continue
            self.write_error = None
            return


def _log_error(future: Future[Any]) -> None:
    if not future.cancelled() and (error := future.exception()):
        log.error("Background work failed", exc_info=error)
