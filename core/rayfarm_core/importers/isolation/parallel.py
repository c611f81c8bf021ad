"""Loads the files of one frame on several cores, with one parser subprocess for each core."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

from rayfarm_core.importers.isolation import parent

Key = TypeVar("Key")

# A subprocess takes about 0.2 s to start. Doubling their number at this interval, while files are
# waiting, keeps the starts a small part of the whole: many small files never pay for 64 of them.
GROWTH_SECONDS = 0.5


def load_all(loads: Mapping[Key, Callable[[], Any]], cores: int) -> dict[Key, Future[Any]]:
    """Call the functions, in order but overlapping, and return each one's result or error.

    None starts after one has failed. The caller loads what is absent from the result by itself.
    """
    waiting = deque(loads.items())
    outcomes: dict[Key, Future[Any]] = {}
    processes: list[parent.ParserProcess] = []

    def work(process: parent.ParserProcess) -> None:
        with parent.using(process):
            while True:
                try:
                    key, load = waiting.popleft()
                except IndexError:
                    return
                outcome: Future[Any] = Future()
                try:
                    outcome.set_result(load())
                except Exception as error:
                    waiting.clear()
                    if isinstance(error, parent.ParserDiedError) and len(processes) > 1:
                        return  # Together they may have used up the machine's memory.
                    outcome.set_exception(error)
                outcomes[key] = outcome

    with ThreadPoolExecutor(cores, thread_name_prefix="import") as threads:
        workers: list[Future[None]] = []
        try:
            while count := min(len(workers) or 1, cores - len(workers), len(waiting)):
                processes += [parent.ParserProcess() for _ in range(count)]
                workers += [
                    threads.submit(copy_context().run, work, each) for each in processes[-count:]
                ]
                wait(workers, GROWTH_SECONDS)
            for worker in workers:
                worker.result()
        finally:  # After Ctrl-C, the threads must not wait for their parsers.
            waiting.clear()
            for process in processes:
                process.cancel()
    return outcomes
