"""The parser subprocess: applies its resource limits, runs one parser and sends the result."""

import ctypes
import math
import os
import pkgutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.isolation import ipc
from rayfarm_core.importers.isolation.limits import GIB, ProcessLimits

_PR_SET_PDEATHSIG = 1


def main(request: dict[str, Any]) -> None:
    limits = ProcessLimits(*request["limits"])
    with os.fdopen(os.dup(1), "wb") as responses:
        os.dup2(2, 1)  # Keep what decoders print out of the response.
        _apply_limits(limits, request["parent"])
        try:
            result = pkgutil.resolve_name(request["function"])(**request["arguments"])
            ipc.send({"result": result}, responses)
        except AssetError as error:
            ipc.send({"error": str(error)}, responses)
        except MemoryError:
            limit = f"{limits.memory / GIB:g} GiB of memory (RAYFARM_IMPORT_MEMORY_GB)"
            ipc.send({"error": f"needs more than the limit of {limit} to read"}, responses)
        except Exception as error:
            ipc.send({"error": f"cannot be read ({type(error).__name__}: {error})"}, responses)


def _apply_limits(limits: ProcessLimits, parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            sys.exit()
        with suppress(OSError):  # Ask the OOM killer to take this process first.
            Path("/proc/self/oom_score_adj").write_text("1000")
    if sys.platform != "win32":
        import resource

        for kind, limit in [
            (resource.RLIMIT_AS, limits.memory),
            (resource.RLIMIT_CPU, math.ceil(limits.seconds) + 1),
            (resource.RLIMIT_CORE, 0),
        ]:
            with suppress(ValueError):  # A lower limit is in force already.
                resource.setrlimit(kind, (limit, limit))
