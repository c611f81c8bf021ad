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
from weakref import WeakValueDictionary

from rayfarm_service.store.errors import DiskFull


@contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise


@contextmanager
def staged_in(folder: Path, name: str = "file") -> Iterator[Path]:
    """A path to write to. Whatever is still there afterwards is removed."""
    with reporting_full_disk(), tempfile.TemporaryDirectory(dir=folder) as staging:
        yield Path(staging, name)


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


class FileCache:
    """Files that can be made again, up to `max_bytes`, dropping the least recently used.

    A file in use stays, as does the newest, so that a download above the cap can resume.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = emptied(folder)
        self._max_bytes = max_bytes
        self._sizes: OrderedDict[str, int] = OrderedDict()
        self._users: Counter[str] = Counter()
        self._forgotten: set[str] = set()
        self._makers: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def __contains__(self, key: str) -> bool:
        return key in self._sizes

    @contextmanager
    def use(self, key: str, make: Callable[[Path], object]) -> Iterator[Path]:
        """The file for this key. If it is missing, one thread calls `make` with a path to write,
        which has the key's suffix."""
        with self._lock:
            self._users[key] += 1
            maker = self._makers.setdefault(key, threading.Semaphore())
        try:
            with maker:
                if key not in self._sizes:
                    self._make(key, make)
            with self._lock:
                self._sizes.move_to_end(key)
            yield self._path(key)
        finally:
            with self._lock:
                self._users -= {key: 1}
                self._trim()

    def forget(self, prefix: str) -> None:
        with self._lock:
            self._forgotten |= {k for k in (*self._sizes, *self._users) if k.startswith(prefix)}
            self._trim()

    def _make(self, key: str, make: Callable[[Path], object]) -> None:
        with staged_in(self._folder, self._path(key).name) as path:
            make(path)
            size = path.replace(self._path(key)).stat().st_size
        with self._lock:
            self._sizes[key] = max(size, 4096)

    def _path(self, key: str) -> Path:
        return self._folder / (hashlib.sha256(key.encode()).hexdigest() + Path(key).suffix)

    def _trim(self) -> None:
        for key in self._forgotten - self._users.keys():
            self._drop(key)
        excess = sum(self._sizes.values()) - self._max_bytes
        for key in list(self._sizes)[:-1] if excess > 0 else ():
            if excess > 0 and key not in self._users:
                excess -= self._drop(key)

    def _drop(self, key: str) -> int:
        self._forgotten.discard(key)
        self._path(key).unlink(missing_ok=True)
        return self._sizes.pop(key, 0)
