"""Private folders that last as long as a process. One left by a crash is swept by the next."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from rayfarm_core.cache import cache_folder

_PREFIX = "rayfarm-"
_LOCK_FILE = ".rayfarm-scratch"  # Locked while the owner lives.
_MAX_RAY_FOLDER_BYTES = 39  # A socket's path may have 103 bytes, and Ray adds up to 64.
_OLD_LOG_SECONDS = 3600


class Scratch:
    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        sweep(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # Locked before it gets its name, so that no sweep can see it unlocked.
        self._lock, unnamed = tempfile.mkstemp(dir=self.path)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        Path(unnamed).rename(self.path / _LOCK_FILE)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def sweep(parent: Path) -> None:
    """Remove the scratch folders whose owners have gone."""
    for lock_file in parent.glob(f"{_PREFIX}*/{_LOCK_FILE}"):
        with suppress(OSError), lock_file.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock_file.parent)


def sockets_parent() -> Path:
    """Return the temporary folder, unless its name is too long for Ray's sockets."""
    usual = tempfile.gettempdir()
    fits = len(os.fsencode(usual)) + len(f"/{_PREFIX}12345678") <= _MAX_RAY_FOLDER_BYTES
    return Path(usual if fits else "/tmp")


def assets_parent() -> Path:
    return cache_folder() / "assets"


def prune_logs(logs: Path, max_bytes: int) -> None:
    """Bound Ray's logs: it keeps those of ended processes, and never rotates its event logs."""
    files = []
    for path in logs.rglob("*"):
        with suppress(OSError):
            if path.is_file():
                files.append((path.stat(), path))
    total = sum(stat.st_size for stat, _ in files)
    for stat, path in sorted(files, key=lambda file: file[0].st_mtime):
        with suppress(OSError):
            if "worker" in path.name and time.time() - stat.st_mtime > _OLD_LOG_SECONDS:
                path.unlink()
            elif total > max_bytes:
                os.truncate(path, 0)  # Its writer may still have it open.
            else:
                continue
            total -= stat.st_size
