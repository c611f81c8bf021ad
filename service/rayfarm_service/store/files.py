"""Files on the server's own disk that appear whole or not at all."""

import hashlib
import os
import tempfile
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from rayfarm_core.checksums import has_sha256, sha256_of
from rayfarm_service.store.disk import DiskSpace, reporting_full_disk

_MIN_CHARGE_BYTES = 2**16  # Keeps thumbnails from making the cache's index huge.


@contextmanager
def staged_in(folder: Path) -> Iterator[Path]:
    """Give a temporary path to write to. Whatever is still there afterwards is removed."""
    with reporting_full_disk():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            yield Path(staging, "file")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class CachedFile(NamedTuple):
    path: Path
    size: int
    sha256: str


class FileCache:
    """Files that can be made again, up to `max_bytes`, dropping the least recently used.

    A file in use stays, as does the newest, so that a download above the cap can resume. A
    file that was damaged or deleted is made again.
    """

    def __init__(self, folder: Path, max_bytes: int, disk: DiskSpace | None = None) -> None:
        self.folder = folder
        self._disk = disk or DiskSpace()
        self._disk.evictors.append(lambda _: self._evict_idle())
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
                file = self._files.get(key)
                if not (file and has_sha256(file.path, file.sha256)):
                    with self._lock:
                        self._drop(key)
                    file = self._make(key, make)
                with self._lock:
                    self._files.move_to_end(key)
            yield file
        finally:
            with self._lock:
                self._users -= Counter([key])
                self._trim()

    def evict(self, prefix: str) -> None:
        with self._lock:
            self._evicted |= {k for k in (*self._files, *self._users) if k.startswith(prefix)}
            self._trim()

    def _evict_idle(self) -> None:
        with self._lock:
            for key in self._files.keys() - self._users.keys():
                self._drop(key)

    def _make(self, key: str, make: Callable[[Path], object]) -> CachedFile:
        def write() -> Path:
            with staged_in(self.folder) as staged:
                make(staged)
                return staged.replace(self.folder / hashlib.sha256(key.encode()).hexdigest())

        with reporting_full_disk():
            self.folder.mkdir(parents=True, exist_ok=True)
        path = self._disk.write(self.folder, write)
        file = CachedFile(path, path.stat().st_size, sha256_of(path))
        with self._lock:
            self._files[key] = file
            self._free_bytes -= max(file.size, _MIN_CHARGE_BYTES)
        return file

    def _trim(self) -> None:
        for key in self._evicted - self._users.keys():
            self._evicted.remove(key)
            self._drop(key)
        while self._free_bytes < 0:
            idle = (key for key in self._files if key not in self._users)
            oldest = next(idle, None)
            if oldest is None or oldest == next(reversed(self._files)):
                return
            self._drop(oldest)

    def _drop(self, key: str) -> None:
        if file := self._files.pop(key, None):
            file.path.unlink(missing_ok=True)
            self._free_bytes += max(file.size, _MIN_CHARGE_BYTES)
