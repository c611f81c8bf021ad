"""Compiled kernels on disk.

numba's own cache misses edits to the files that a kernel calls into, and trusts a damaged file.
This one is keyed by all of the kernel's source, checks what it reads, and lets one process compile
while the others wait.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
from filelock import FileLock
from numba.core import serialize

from rayfarm_core.cache import cache_folder

from .target import CPU_FEATURES, CPU_NAME


def _fingerprint() -> str:
    tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    digest = hashlib.sha256(repr((tools, CPU_NAME, CPU_FEATURES)).encode())
    for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


FOLDER = cache_folder() / "kernels" / _fingerprint()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def read_bytes(name: str) -> bytes | None:
    """Return a kernel's bytes, or None if they are missing or damaged."""
    try:
        content = (FOLDER / name).read_bytes()
    except OSError:
        return None
    return content[4:] if len(content) > 4 and content[:4] == _checksum(content[4:]) else None


def restore(name: str) -> Any:
    data = read_bytes(name)
    return data and pickle.loads(data)


def save(name: str, compiled: Any) -> None:
    """A full or read-only disk only means that the next process compiles again."""
    data, partial = serialize.dumps(compiled), FOLDER / f"{name}.{os.getpid()}.partial"
    with contextlib.suppress(OSError):
        try:
            partial.write_bytes(_checksum(data) + data)
            partial.replace(FOLDER / name)
        finally:
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def compile_lock(name: str) -> Iterator[None]:
    """Wait until no other process is compiling this kernel."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            FOLDER.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(FOLDER / f"{name}.lock"))
        yield
