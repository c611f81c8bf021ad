"""Files on the server's own disk that appear whole or not at all."""

import errno
import hashlib
import os
import shutil
import tempfile
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from rayfarm_service.store.errors import DiskFull

_MIN_CHARGE_BYTES = 2**16  # Keeps thumbnails from making the cache's index huge.


@contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise


@contextmanager
def staged_in(folder: Path) -> Iterator[Path]:
    """Give a temporary path to write to. Whatever is still there afterwards is removed."""
    with reporting_full_disk(), tempfile.TemporaryDirectory(dir=folder) as staging:
        yield Path(staging, "file")


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class CachedFile(NamedTuple):
    path: Path
    size: int
    etag: Any  # The value that `make` returned.


class FileCache:
    """Files that can be made again, up to `max_bytes`, dropping the least recently used.

    A file in use stays, as does the newest, so that a download above the cap can resume.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = emptied(folder)
        self._free_bytes = max_bytes
        self._files: OrderedDict[str, CachedFile] = OrderedDict()
        self._users: Counter[str] = Counter()
        self._evicted: set[str] = set()
        self._makers: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __contains__(self, key: str) -> bool:
        return key in self._files

    @contextmanager
    def use(self, key: str, make: Callable[[Path], object]) -> Iterator[CachedFile]:
        """Pin the file for `key`. If it is missing, one thread calls `make` with a path."""
        with self._lock:
            self._users[key] += 1
            maker = self._makers.setdefault(key, threading.Semaphore())
        try:
            with maker:
                if key not in self._files:
                    self._make(key, make)
            with self._lock:
                self._files.move_to_end(key)
            yield self._files[key]
        finally:
            with self._lock:
                self._users -= Counter([key])
                self._trim()

    def evict(self, prefix: str) -> None:
        with self._lock:
            self._evicted |= {k for k in (*self._files, *self._users) if k.startswith(prefix)}
            self._trim()

    def _make(self, key: str, make: Callable[[Path], object]) -> None:
        with staged_in(self._folder) as staged:
            etag = make(staged)
            path = staged.replace(self._folder / hashlib.sha256(key.encode()).hexdigest())
        file = CachedFile(path, path.stat().st_size, etag)
        with self._lock:
            self._files[key] = file
            self._free_bytes -= max(file.size, _MIN_CHARGE_BYTES)

    def _trim(self) -> None:
        for key in self._evicted - self._users.keys():
            self._drop(key)
        while self._free_bytes < 0:
            idle = (key for key in self._files if key not in self._users)
            oldest = next(idle, None)
            if oldest is None or oldest == next(reversed(self._files)):
                return
            self._drop(oldest)

    def _drop(self, key: str) -> None:
        self._evicted.discard(key)
        if file := self._files.pop(key, None):
            file.path.unlink(missing_ok=True)
            self._free_bytes += max(file.size, _MIN_CHARGE_BYTES)
