"""Child processes that never outlive their parent, however it ends.

A child's standard input is its lifeline: it carries lines of JSON, and closes when the parent
stops the child or dies. The child answers with lines of JSON on its standard output.
"""

import gc
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

import psutil

Message = dict[str, Any]


class Child:
    def __init__(
        self,
        module: str,
        environment: Mapping[str, str],
        *,
        stderr: IO[bytes] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._process = subprocess.Popen(
            # -P: a user's own `numpy.py` in the working folder must not stand in for the real one.
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environment,
            pass_fds=pass_fds,
            # Ctrl-C reaches the parent alone, which stops us in order. A whole new session would
            # undo `nice`, since Linux shares the cores equally between sessions (sched(7)).
            process_group=0,
        )
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: Message) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self) -> Message | None:
        """The next message, if there is one yet."""
        if not self.alive:
            self._reader.join(1)
        return None if self._messages.empty() else self._messages.get()

    def stop(self, grace_seconds: float) -> None:
        """Cut the lifeline, wait, and kill whatever is left of the child and its offspring."""
        offspring = descendants(self._process.pid) if self.alive else []
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        kill(offspring)
        self._process.wait()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._messages.put(json.loads(line))


class Parent:
    """The child's end of the lifeline. Make it first: it takes over standard input and output."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb", buffering=0)
        # Neither stray prints nor our own children may touch the lifeline.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, message: Message) -> None:
        with suppress(BrokenPipeError):
            self._output.write(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message | None:
        """Wait for a message. None means that the parent has gone, or wants us gone."""
        line = self._input.readline()
        return json.loads(line) if line else None

    def listen(self, on_message: Callable[[Message], None], on_end: Callable[[], None]) -> None:
        def follow() -> None:
            while message := self.receive():
                on_message(message)
            on_end()

        threading.Thread(target=follow, name="lifeline", daemon=True).start()


class StopSignals:
    """Counts Ctrl-C and SIGTERM, in place of letting them end the process."""

    def __init__(self) -> None:
        self.count = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self.count += 1


def favour_latency() -> None:
    """Call it once the imports are done, in a process whose threads answer others."""
    gc.freeze()  # A full collection would walk every module, for a tenth of a second.
    sys.setswitchinterval(0.001)  # How long a thread that has just woken may wait for the GIL.


@contextmanager
def without_collecting() -> Iterator[None]:
    """A big mesh is a million lists. Looking for cycles among them, again and again, would take
    longer than all the rest, and no other thread runs meanwhile."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
