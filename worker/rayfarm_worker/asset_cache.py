"""The asset files that a machine has been sent. A file is added once its hash is verified."""

import hashlib
import shutil
import threading
from collections import OrderedDict
from collections.abc import Collection
from pathlib import Path

from rayfarm_core.checksums import has_sha256

_HEADROOM_BYTES = 16 << 20


class AssetCache:
    """Holds up to `max_bytes`, or more while the frames in progress need more."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self._sizes: OrderedDict[str, int] = OrderedDict()  # Least recently used first.
        self._pinned: dict[str, Collection[str]] = {}
        self._transfers: dict[str, hashlib._Hash] = {}
        self._lock = threading.RLock()

    def path(self, sha256: str) -> Path:
        return self._folder / sha256

    def __contains__(self, sha256: str) -> bool:
        return sha256 in self._sizes

    def pin(self, user: str, sha256s: Collection[str]) -> list[str]:
        """Keep these assets until `unpin`, and return the hashes that are not cached yet."""
        with self._lock:
            self._pinned[user] = sha256s
            for sha256 in sha256s:
                if sha256 in self._sizes:
                    self._sizes.move_to_end(sha256)
            return sorted(set(sha256s) - self._sizes.keys())

    def unpin(self, user: str) -> None:
        with self._lock:
            if self._pinned.pop(user, None):
                self._make_room(0)

    def receive(self, sha256: str, size: int, offset: int, chunk: bytes) -> bool:
        """Add the next chunk, and return whether the file is whole. Offset 0 starts afresh."""
        partial = self._partial(sha256)
        with self._lock:
            if sha256 in self._sizes:
                return True
            try:
                self.free_disk_space(size - offset + _HEADROOM_BYTES)
                if offset == 0:
                    self._make_room(size)
                    self._transfers[sha256] = hashlib.sha256()
                    partial.write_bytes(b"")
                if sha256 not in self._transfers or partial.stat().st_size != offset:
                    raise OSError(f"the transfer of asset {sha256} was interrupted")
                with partial.open("ab") as file:
                    file.write(chunk)
                self._transfers[sha256].update(chunk)
                if offset + len(chunk) < size:
                    return False
                if self._transfers.pop(sha256).hexdigest() != sha256:
                    raise OSError(f"asset {sha256} arrived with another hash")
                partial.rename(self.path(sha256))
            except OSError:
                self.evict(sha256)
                raise
            self._sizes[sha256] = size
            return True

    def evict(self, sha256: str) -> None:
        with self._lock:
            self._sizes.pop(sha256, None)
            self._transfers.pop(sha256, None)
            self.path(sha256).unlink(missing_ok=True)
            self._partial(sha256).unlink(missing_ok=True)

    def evict_damaged(self, sha256s: Collection[str]) -> None:
        """Evict those of these files that have changed or vanished, so that they are sent again."""
        for sha256 in sha256s:
            if sha256 in self._sizes and not has_sha256(self.path(sha256), sha256):
                self.evict(sha256)

    def free_disk_space(self, min_free_bytes: int) -> None:
        """Evict every file that no frame needs, if the disk has less free space than this."""
        with self._lock:
            self._folder.mkdir(parents=True, exist_ok=True)  # Caches do get cleared.
            if shutil.disk_usage(self._folder).free < min_free_bytes:
                self._make_room(self._max_bytes)

    def _partial(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.partial"

    def _make_room(self, size: int) -> None:
        pinned = {sha256 for sha256s in self._pinned.values() for sha256 in sha256s}
        excess = sum(self._sizes.values()) + size - self._max_bytes
        for sha256 in [sha256 for sha256 in self._sizes if sha256 not in pinned]:
            if excess <= 0:
                return
            excess -= self._sizes[sha256]
            self.evict(sha256)
