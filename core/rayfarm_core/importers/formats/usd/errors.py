"""Turns the library's errors into ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pxr import Tf

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import ModelBuilder

_SCRATCH_PATH = re.compile(r"anon:0x\w+:|\S*rayfarm-usd-\w+[/\\]\S*")


@contextmanager
def library_errors() -> Iterator[None]:
    """The library reads a binary layer's values only on demand, so any call may find damage."""
    try:
        yield
    except Tf.ErrorException as error:
        cause = getattr(error.args[0], "commentary", "") if error.args else ""
        raise AssetError(f"is truncated or damaged ({plain(cause)})") from None
    except UnicodeDecodeError:
        raise AssetError("is damaged (it holds a name that is not UTF-8)") from None


@contextmanager
def optional_prim(
    builder: ModelBuilder, prim: Any, outcome: str = "it was left out", *, is_geometry: bool = False
) -> Iterator[None]:
    with builder.optional(str(prim.GetPath()), outcome, is_geometry=is_geometry), library_errors():
        yield


def plain(message: str) -> str:
    """Put a message of the library on one line, without the names of our temporary files."""
    message = re.sub(r"^\S*:(\d+):\d+:", r"line \1:", _SCRATCH_PATH.sub("", message).strip())
    return " ".join(message.split())[:300]
