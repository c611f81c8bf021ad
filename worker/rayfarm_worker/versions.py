"""What must be the same on every machine of a farm."""

import sys
from collections.abc import Mapping
from importlib.metadata import version

from rayfarm_core.plan import renderer_version


def versions() -> dict[str, str]:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"rayfarm": renderer_version(), "Ray": version("ray"), "Python": python}


def mismatch(worker: Mapping[str, str], server: Mapping[str, str]) -> str | None:
    differences = [
        f"{name} {worker.get(name)} where the server has {wanted}"
        for name, wanted in server.items()
        if worker.get(name) != wanted
    ]
    if not differences:
        return None
    return f"This worker has {', and '.join(differences)}. Install the same on both."
