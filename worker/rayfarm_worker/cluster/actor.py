"""The object that Ray hosts on each node: it calls a `Renderer`, and returns errors as values."""

import errno
import importlib
import traceback
from typing import Any

from rayfarm_core.errors import InputError
from rayfarm_core.interpreter import tune_interpreter
from rayfarm_worker.cluster.messages import Failure, FailureKind


class RayfarmActor:
    def __init__(self, cores: int) -> None:
        # By name, since the server imports this module too, and must not load numba.
        self._renderer = importlib.import_module("rayfarm_worker.renderer").Renderer(cores)
        tune_interpreter()

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._renderer, method)(*arguments)
        except InputError as error:
            return Failure(FailureKind.INPUT, str(error))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                return Failure(FailureKind.WORKER_DISK, "its disk is full")
            return Failure(
                FailureKind.ERROR, f"{type(error).__name__}: {error}", traceback.format_exc()
            )
