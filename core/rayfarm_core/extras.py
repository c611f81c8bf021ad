"""The libraries that the full distribution always has, and the light client only as extras."""

from importlib.util import find_spec
from typing import Literal

from rayfarm_core.errors import MissingExtraError

_MODULES = {
    "images": ("OpenImageIO", "PIL"),
    "render": ("OpenImageIO", "PIL", "filelock", "numba"),
}


def require_extra(extra: Literal["images", "render"], purpose: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtraError(
            f"{purpose} needs more than the light client: pip install 'rayfarm[{extra}]'"
        )
