"""Submit renders to a rayfarm, or render here. docs/python.md is the manual.

import rayfarm

rayfarm.Client("http://127.0.0.1:8000").submit("helmet.glb").save("helmet.png")
"""

import importlib
from typing import TYPE_CHECKING

from rayfarm._errors import (
    Error,
    InvalidInput,
    InvalidScene,
    JobFailed,
    NotFound,
    Refused,
    Unauthorized,
    Unreachable,
)
from rayfarm_core import __version__

__all__ = [
    "Batch",
    "Client",
    "Error",
    "Estimate",
    "Frame",
    "InvalidInput",
    "InvalidScene",
    "Job",
    "JobFailed",
    "NotFound",
    "Refused",
    "Rendering",
    "Unauthorized",
    "Unreachable",
    "__version__",
    "estimate",
    "render",
    "scene",
]

if TYPE_CHECKING:
    from rayfarm import scene
    from rayfarm._batch import Batch
    from rayfarm._client import Client
    from rayfarm._estimate import Estimate, estimate
    from rayfarm._frames import Frame
    from rayfarm._job import Job
    from rayfarm._local import Rendering, render
else:
    # Loaded at first use, since the command line imports this package for its --help too.
    _MODULES = {
        "Batch": "_batch",
        "Client": "_client",
        "Estimate": "_estimate",
        "Frame": "_frames",
        "Job": "_job",
        "Rendering": "_local",
        "estimate": "_estimate",
        "render": "_local",
    }

    def __getattr__(name):
        if name == "scene":
            return importlib.import_module("rayfarm.scene")
        if name not in _MODULES:
            raise AttributeError(f"module 'rayfarm' has no attribute {name!r}")
        return getattr(importlib.import_module(f"rayfarm.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
