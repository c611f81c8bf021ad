"""Free space on the server's disks. Caches give way before any write is refused."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from rayfarm_service.store.errors import DiskFull

T = TypeVar("T")

MIN_FREE_BYTES = 2**20  # With less, the disk counts as full.
_HEADROOM_BYTES = 64 * 2**20  # With less, or on a small disk less than an eighth, caches shrink.


@contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


class DiskSpace:
    def __init__(self) -> None:
        # Each empties a cache. It is told the free bytes wanted, in case its disk is another one.
        self.evictors: list[Callable[[int], object]] = []

    def require(self, folder: Path, size: int = 0) -> None:
        """Make room in the folder for `size` bytes, or raise DiskFull."""
        total, _, free = shutil.disk_usage(folder)
        wanted = size + max(min(_HEADROOM_BYTES, total // 8), MIN_FREE_BYTES)
        for evict in self.evictors:
            if free < wanted:
                evict(wanted)
                free = free_bytes(folder)
        if free < size + MIN_FREE_BYTES:
            raise DiskFull

    def write(self, folder: Path, work: Callable[[], T]) -> T:
        """Call `work`, which writes a file of unknown size: again, if caches were in its way."""
        self.require(folder)
        try:
            return work()
        except DiskFull:
            before = free_bytes(folder)
            for evict in self.evictors:
                evict(before + _HEADROOM_BYTES)
            if free_bytes(folder) <= before:
                raise
        return work()


class Reserve:
    """A file that holds space back from everything else on its disk."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def fill(self, size: int) -> int:
        """Grow to `size` bytes as far as there is space, and return how many are still lacking."""
        if (held := file_size(self._path)) < size:
            with suppress(OSError), self._path.open("ab") as file:
                more = min(size - held, free_bytes(self._path.parent))
                os.posix_fallocate(file.fileno(), held, more)
            held = file_size(self._path)
        return max(size - held, 0)

    def release(self) -> None:
        self._path.unlink(missing_ok=True)


def file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
