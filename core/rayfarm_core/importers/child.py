"""The disposable child's side of `sandbox`."""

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
from rayfarm_core.importers import wire
from rayfarm_core.importers.limits import GIB, Limits

_PR_SET_PDEATHSIG = 1


def main(request: dict[str, Any]) -> None:
    limits = Limits(*request["limits"])
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Decoders print.
        _confine(limits, request["parent"])
        try:
            result = pkgutil.resolve_name(request["function"])(**request["arguments"])
            wire.send({"result": result}, answers)
        except AssetError as error:
            wire.send({"error": str(error)}, answers)
        except MemoryError:
            limit = f"{limits.memory / GIB:g} GiB of memory (RAYFARM_IMPORT_MEMORY_GB)"
            wire.send({"error": f"needs more than the limit of {limit} to read"}, answers)
        except Exception as error:
            wire.send({"error": f"cannot be read ({type(error).__name__}: {error})"}, answers)


def _confine(limits: Limits, parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            sys.exit()
        with suppress(OSError):  # If the machine runs short, this is the process to lose.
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
