"""Child processes that never outlive their parent, however it ends.

A child's standard input is a pipe that carries lines of JSON, and closes when the parent stops
the child or dies. The child answers with lines of JSON on its standard output.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

import psutil

Message = dict[str, Any]


class ChildProcess:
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
        """Return the next message, if one has arrived."""
        if not self.alive:
            self._reader.join(1)
        return None if self._messages.empty() else self._messages.get()

    def stop(self, grace_seconds: float) -> None:
        """Close the pipe, wait, and kill whatever is left of the child and its descendants."""
        children = descendants(self._process.pid) if self.alive else []
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        kill(children)
        self._process.wait()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._messages.put(json.loads(line))


class ParentPipe:
    """The child's end of the pipes. Make it first: it takes over standard input and output."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb", buffering=0)
        # Neither stray prints nor our own children may touch the pipes.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, message: Message) -> None:
        with suppress(BrokenPipeError):
            self._output.write(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message | None:
        """Wait for a message. None means that the parent has died or closed the pipe."""
        line = self._input.readline()
        return json.loads(line) if line else None

    def listen(self, on_message: Callable[[Message], None], on_end: Callable[[], None]) -> None:
        def follow() -> None:
            while message := self.receive():
                on_message(message)
            on_end()

        threading.Thread(target=follow, name="parent-pipe", daemon=True).start()


class StopSignals:
    """Counts Ctrl-C and SIGTERM, in place of letting them end the process."""

    def __init__(self) -> None:
        self.count = 0
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self.count += 1


def descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
