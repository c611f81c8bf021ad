"""Runs a parser in a subprocess, so that a crash, hang or memory bomb fails only its own job.

The subprocess has resource limits and an empty environment. It is not a security sandbox.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.isolation import ipc
from rayfarm_core.importers.isolation.limits import GIB, ProcessLimits

_START = (
    "import json, sys; request = json.load(sys.stdin); sys.path[:] = request['path'];"
    "from rayfarm_core.importers.isolation.child import main; main(request)"
)
# The subprocess's whole environment. Idle thread pools would use up its address space.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OPENIMAGEIO_THREADS": "1"} | {
    name: os.environ[name] for name in ("LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ
}


def run(
    function: str, arguments: Mapping[str, Any], classes: Iterable[type] = ()
) -> tuple[Any, int]:
    """Call "module:function" with JSON arguments. Return its result and the result's size."""
    limits = ProcessLimits.from_environment()
    request = {
        "function": function,
        "arguments": arguments,
        "limits": limits,
        "parent": os.getpid(),
        "path": [os.path.abspath(entry) for entry in sys.path],  # noqa: PTH100
    }
    with (
        tempfile.TemporaryDirectory(prefix="rayfarm-import-") as scratch,
        subprocess.Popen(
            [sys.executable, "-I", "-S", "-X", "utf8", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_ENVIRONMENT | {"TMPDIR": scratch},
            cwd=scratch,
        ) as child,
    ):
        response, size = _exchange(child, request, classes, limits)
    if "error" in response:
        raise AssetError(response["error"])
    return response["result"], size


def _exchange(
    child: subprocess.Popen[bytes], request: Any, classes: Iterable[type], limits: ProcessLimits
) -> tuple[Any, int]:
    assert child.stdin and child.stdout
    timed_out = threading.Event()

    def stop() -> None:
        timed_out.set()
        child.kill()

    timer = threading.Timer(limits.seconds, stop)
    timer.daemon = True
    timer.start()
    try:
        with suppress(BrokenPipeError), child.stdin:
            child.stdin.write(json.dumps(request).encode())
        return ipc.receive(child.stdout, classes, limits.decoded)
    except ipc.TooLargeError:
        raise AssetError(
            f"decodes to more than the limit of {limits.decoded / GIB:g} GiB"
            " (half of RAYFARM_IMPORT_MEMORY_GB)"
        ) from None
    except EOFError:
        status = child.wait()
        if timed_out.is_set():
            raise AssetError(
                f"took more than the limit of {limits.seconds:g} s to read (RAYFARM_IMPORT_SECONDS)"
            ) from None
        if -status in (signal.SIGINT, signal.SIGTERM):  # A shutdown, so the job may be retried.
            raise InterruptedError("the process that reads files was told to stop") from None
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise AssetError(f"crashed its reader ({cause}); it may be damaged or too big") from None
    except (ValueError, KeyError, TypeError) as error:
        raise AssetError(f"made its reader answer nonsense ({error})") from None
    finally:
        timer.cancel()
        child.kill()
