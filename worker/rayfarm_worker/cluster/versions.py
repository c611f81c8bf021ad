"""What must be the same on every machine of a farm."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import rayfarm_worker
from rayfarm_core.plan import renderer_version
from rayfarm_core.plan.version import hash_sources

_DECODERS = ("numpy", "pillow", "OpenImageIO", "DracoPy", "meshopt", "opengl-basisu", "usd-core")


def versions() -> dict[str, str]:
    return {
        "rayfarm": renderer_version(),
        # Its messages are pickled between machines. It decides no pixel, so films do not record it.
        "rayfarm_worker": hash_sources(Path(rayfarm_worker.__file__).parent)[:12],
        "Ray": version("ray"),
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }


def decoder_versions() -> dict[str, str]:
    """List the installed libraries that scenes are built with. They may differ between machines."""
    installed = {}
    for name in _DECODERS:
        with suppress(PackageNotFoundError):
            installed[name] = version(name)
    return installed


def mismatch(worker: Mapping[str, str], server: Mapping[str, str]) -> str | None:
    differences = [
        f"{name} {worker.get(name)} where the server has {wanted}"
        for name, wanted in server.items()
        if worker.get(name) != wanted
    ]
    if not differences:
        return None
    return f"This worker has {', and '.join(differences)}. Install the same on both."
