"""The object that Ray hosts on each node: a door to a `Renderer`, through which nothing raises."""

import errno
import importlib
import traceback
from typing import Any

from rayfarm_core.errors import InputError
from rayfarm_worker.messages import Failure, Fault
from rayfarm_worker.processes import favour_latency


class RayfarmActor:
    def __init__(self, cores: int) -> None:
        # By name, since the server imports this module too, and must not load numba.
        self._renderer = importlib.import_module("rayfarm_worker.renderer").Renderer(cores)
        favour_latency()

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._renderer, method)(*arguments)
        except InputError as error:
            return Failure(Fault.INPUT, str(error))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                return Failure(Fault.WORKER_DISK, "its disk is full")
            return Failure(Fault.ERROR, f"{type(error).__name__}: {error}", traceback.format_exc())
