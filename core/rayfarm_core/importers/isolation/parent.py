"""Runs parsers in a subprocess, so that a crash, hang or memory bomb fails only its own job.

The subprocess has resource limits and an empty environment. It is not a security sandbox, so it
parses the files of one frame at most, and never those of another job.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from rayfarm_core.cancellation import current_stop_flag
from rayfarm_core.errors import AssetError, MissingExtraError
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.errors import ImporterBugError
from rayfarm_core.importers.isolation import ipc
from rayfarm_core.importers.isolation.limits import GIB, ProcessLimits

_START = (
    "import json, sys; setup = json.loads(sys.stdin.readline()); sys.path[:] = setup['path'];"
    "from rayfarm_core.importers.isolation.child import main; main(setup)"
)
# The subprocess's whole environment. Idle thread pools would use up its address space.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OPENIMAGEIO_THREADS": "1"} | {
    name: os.environ[name] for name in ("LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ
}
_BROKEN_PIPE = OSError if sys.platform == "win32" else BrokenPipeError  # Windows gives EINVAL.


class ParserDiedError(AssetError):
    """The subprocess crashed or ran out of memory, for which other files may share the blame."""


class ParserProcess:
    """A subprocess that parses one file after another, each with the whole of the limits.

    Linux kills the subprocess when the thread that started it ends, so one thread makes all calls.
    """

    def __init__(self) -> None:
        self._limits = ProcessLimits.from_environment()
        self._child: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()
        self._sent: dict[str, Any] = {}  # The last value of each argument, by its name.
        self._cancelled = False

    def call(
        self, function: str, arguments: Mapping[str, Any], classes: Iterable[type]
    ) -> tuple[Any, int]:
        """Do what `run` does. Only a failure in a new subprocess counts against the file."""
        if self._child:
            with suppress(ParserDiedError):
                return self._call_once(function, arguments, classes)
        return self._call_once(function, arguments, classes)

    def cancel(self) -> None:
        """Make the call in progress and all later calls fail. Any thread may do this."""
        self._cancelled = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        self._child, self._sent = None, {}
        with suppress(_BROKEN_PIPE):
            self._cleanup.close()

    def _call_once(
        self, function: str, arguments: Mapping[str, Any], classes: Iterable[type]
    ) -> tuple[Any, int]:
        # A job's list of assets is sent once, or else n files would cost n * n.
        last = self._sent
        unchanged = [name for name in arguments if name in last and last[name] is arguments[name]]
        changed = {name: value for name, value in arguments.items() if name not in unchanged}
        request = {"function": function, "arguments": changed, "unchanged": unchanged}
        self._sent = last | changed
        try:
            child = self._child or self._start()
            if self._cancelled:
                raise InterruptedError("the reading of files was cancelled")
            with current_stop_flag().interrupting(child.kill):
                response, size = _exchange(child, request, classes, self._limits)
            result = _result_of(response, self._limits)
        except BaseException:
            self.close()
            raise
        if size >= ipc.LARGE_BYTES:  # The subprocess has given up pages, and may hold many more.
            self.close()
        return result, size

    def _start(self) -> subprocess.Popen[bytes]:
        # On Windows, a killed process can hold its working folder for a moment longer.
        folder = tempfile.TemporaryDirectory(prefix="rayfarm-import-", ignore_cleanup_errors=True)
        scratch = self._cleanup.enter_context(folder)
        child = self._child = subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", "utf8", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_ENVIRONMENT | {"TMPDIR": scratch},
            cwd=scratch,
        )
        self._cleanup.enter_context(child)
        self._cleanup.callback(child.kill)
        path = [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100
        _write_line(child, {"limits": self._limits, "parent": os.getpid(), "path": path})
        return child


_current: ContextVar[ParserProcess | None] = ContextVar("parser process", default=None)


@contextmanager
def using(process: ParserProcess) -> Iterator[None]:
    """Send this thread's calls of `run` to one subprocess, and close the subprocess afterwards."""
    token = _current.set(process)
    with closing(process):
        try:
            yield
        finally:
            _current.reset(token)


def run(
    function: str, arguments: Mapping[str, Any], classes: Iterable[type] = ()
) -> tuple[Any, int]:
    """Call "module:function" with JSON arguments. Return its result and the result's size."""
    if process := _current.get():
        return process.call(function, arguments, classes)
    with closing(ParserProcess()) as process:
        return process.call(function, arguments, classes)


def _write_line(child: subprocess.Popen[bytes], message: Any) -> None:
    assert child.stdin
    with suppress(_BROKEN_PIPE):  # Reading the response finds out why.
        child.stdin.write(json.dumps(message).encode() + b"\n")
        child.stdin.flush()


def _exchange(
    child: subprocess.Popen[bytes], request: Any, classes: Iterable[type], limits: ProcessLimits
) -> tuple[Any, int]:
    assert child.stdout
    timed_out = threading.Event()

    def stop() -> None:
        timed_out.set()
        child.kill()

    timer = threading.Timer(limits.seconds, stop)
    timer.daemon = True
    timer.start()
    try:
        _write_line(child, request)
        return ipc.receive(child.stdout, classes, limits.decoded)
    except ipc.TooLargeError:
        raise decoded_size.error_past(limits.decoded) from None
    except EOFError:
        status = child.wait()
        if timed_out.is_set() or -status == getattr(signal, "SIGXCPU", None):
            raise AssetError(
                f"took more than the limit of {limits.seconds:g} s to read (RAYFARM_IMPORT_SECONDS)"
            ) from None
        if -status in (signal.SIGINT, signal.SIGTERM):  # A shutdown, so the job may be retried.
            raise InterruptedError("the process that reads files was told to stop") from None
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise ParserDiedError(
            f"crashed its reader ({cause}); it may be damaged or too big"
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        raise ParserDiedError(f"made its reader answer nonsense ({error})") from None
    finally:
        timer.cancel()


def _result_of(response: Mapping[str, Any], limits: ProcessLimits) -> Any:
    if "out_of_memory" in response:
        limit = f"{limits.memory / GIB:g} GiB of memory (RAYFARM_IMPORT_MEMORY_GB)"
        raise ParserDiedError(f"needs more than the limit of {limit} to read")
    if "missing_extra" in response:
        raise MissingExtraError(response["missing_extra"])
    if "bug" in response:
        raise ImporterBugError(response["bug"])
    if "error" in response:
        raise AssetError(response["error"])
    return response["result"]
