"""SHA-256 of files, for checking stored data before it is used."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

_MIN_AGE_SECONDS = 2.0  # Timestamps are coarse, so a second change within this may not show.
_MAX_CACHED_SECONDS = 600  # A failing disk changes bytes, and no timestamp.


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_sha256(path: Path, sha256: str) -> bool:
    """Whether the file exists with this hash. An unchanged file is read once in ten minutes."""
    try:
        stat, now = path.stat(), time.time()
        if now - stat.st_ctime < _MIN_AGE_SECONDS:
            return sha256_of(path) == sha256
        version = stat.st_ino, stat.st_size, stat.st_ctime_ns, now // _MAX_CACHED_SECONDS
        return _sha256_of_version(path, version) == sha256
    except FileNotFoundError:
        return False


@lru_cache(maxsize=16384)
def _sha256_of_version(path: Path, version: object) -> str:
    return sha256_of(path)
