"""Checksums of what a frame in progress has written, so that damage cannot reach its film."""

import hashlib
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect, WritableBuffer

PIXELS_PER_READ = 1 << 17


class UnusableCheckpoint(Exception):
    """The frame has to start again. The message says why, worded to follow "because"."""


class DamagedCheckpoint(UnusableCheckpoint):
    def __init__(self) -> None:
        super().__init__("its checkpoint is damaged")


class ChecksummedBuffer:
    """A buffer that keeps the CRC-32 of each rectangle written. Rectangles must not overlap."""

    def __init__(self, buffer: WritableBuffer) -> None:
        self._buffer = buffer
        self._checksums: dict[Rect, int] = {}

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        return self._buffer.read(rect, stride)

    def write(self, rect: Rect, values: NDArray[Any]) -> None:
        self._buffer.write(rect, values)
        self._checksums[rect] = zlib.crc32(np.ascontiguousarray(values).data)

    def verify(self) -> None:
        for rect, expected in self._checksums.items():
            checksum = 0
            for strip in rect.strips(max(1, PIXELS_PER_READ // rect.width)):
                checksum = zlib.crc32(self._buffer.read(strip).data, checksum)
            if checksum != expected:
                raise DamagedCheckpoint

    def snapshot(self) -> list[tuple[int, ...]]:
        return [(*rect, checksum) for rect, checksum in self._checksums.items()]

    def restore(self, rows: NDArray[np.int64]) -> None:
        self._checksums = {Rect(*rect): checksum for *rect, checksum in rows.tolist()}


def digest_arrays(arrays: Mapping[str, Any]) -> str:
    """The SHA-256 of the arrays' names, shapes and bytes."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = np.ascontiguousarray(arrays[name])
        digest.update(f"{name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
