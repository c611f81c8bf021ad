"""Whether this installation, on this system, can be a part of a farm."""

import sys
from importlib.util import find_spec

from rayfarm._errors import Error


def require_full_distribution(command: str) -> None:
    if not find_spec("rayfarm_service"):
        raise Error(
            f"`rayfarm {command}` needs more than the light client:"
            " run `pip install .` in the top folder of rayfarm's source"
        )


def require_farm_machine(command: str) -> None:
    """Ray forms clusters only on Linux."""
    if sys.platform != "linux":
        system = {"win32": "Windows", "darwin": "macOS"}.get(sys.platform, sys.platform)
        raise Error(
            f"`rayfarm {command}` runs only on Linux, and this is {system}. Run it in a Linux"
            " container or virtual machine. Here, `rayfarm submit` can use a farm elsewhere, and"
            " `rayfarm render` needs none"
        )
    require_full_distribution(command)
