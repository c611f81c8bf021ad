"""The parser subprocess: applies its resource limits, then parses one file for each request."""

import ctypes
import json
import math
import os
import pkgutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from rayfarm_core.errors import AssetError, MissingExtraError
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.errors import ImporterBugError, error_context
from rayfarm_core.importers.isolation import ipc
from rayfarm_core.importers.isolation.limits import ProcessLimits

_PR_SET_PDEATHSIG = 1


def main(setup: dict[str, Any]) -> None:
    limits = ProcessLimits(*setup["limits"])
    with os.fdopen(os.dup(1), "wb") as responses:
        os.dup2(2, 1)  # Keep what decoders print out of the responses.
        _tie_to_parent(setup["parent"])
        _set_limit("RLIMIT_AS", limits.memory)
        _set_limit("RLIMIT_CORE", 0)
        received: dict[str, Any] = {}
        for request in map(json.loads, sys.stdin):
            _set_limit("RLIMIT_CPU", math.ceil(time.process_time() + limits.seconds) + 1)
            received |= request["arguments"]
            names = [*request["arguments"], *request["unchanged"]]
            arguments = {name: received[name] for name in names}
            _respond(request["function"], arguments, limits, responses)


def _respond(
    function: str, arguments: dict[str, Any], limits: ProcessLimits, responses: IO[bytes]
) -> None:
    try:
        with error_context(), decoded_size.limited_to(limits.decoded):
            result = pkgutil.resolve_name(function)(**arguments)
            ipc.send({"result": result}, responses, consume=True)
    except AssetError as error:
        ipc.send({"error": str(error)}, responses)
    except MissingExtraError as error:
        ipc.send({"missing_extra": str(error)}, responses)
    except ImporterBugError as error:
        ipc.send({"bug": str(error)}, responses)
    except MemoryError:
        ipc.send({"out_of_memory": True}, responses)
    except OSError as error:
        ipc.send({"error": f"cannot be read ({error.strerror or error})"}, responses)


def _tie_to_parent(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            sys.exit()
        with suppress(OSError):  # Ask the OOM killer to take this process first.
            Path("/proc/self/oom_score_adj").write_text("1000")


def _set_limit(name: str, limit: int) -> None:
    """Set a soft limit, so that the next file can be given its own CPU time."""
    if sys.platform != "win32":
        import resource

        kind = getattr(resource, name)
        with suppress(ValueError):  # A lower hard limit is in force already.
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
