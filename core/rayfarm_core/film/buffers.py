"""Two-dimensional arrays that may be far larger than memory.

Files are read and written, never mapped: mapped pages count as resident, and a full disk would
end the process with SIGBUS instead of raising OSError.
"""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def moved(self, dx: int, dy: int) -> "Rect":
        return Rect(self.x + dx, self.y + dy, self.width, self.height)

    def strided(self, stride: int) -> tuple[int, int]:
        """The (rows, columns) that are left when only every `stride`th of each is kept."""
        return -(-self.height // stride), -(-self.width // stride)

    def strips(self, rows: int) -> Iterator["Rect"]:
        for top in range(0, self.height, rows):
            yield Rect(self.x, self.y + top, self.width, min(rows, self.height - top))


class Buffer(Protocol):
    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        """Copy every `stride`th row and column, starting at the rectangle's corner."""


class WritableBuffer(Buffer, Protocol):
    def write(self, rect: Rect, values: NDArray[Any]) -> None: ...


class ArrayBuffer:
    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        return self.array[rect.slices][::stride, ::stride].copy()

    def write(self, rect: Rect, values: NDArray[Any]) -> None:
        self.array[rect.slices] = values


class File:
    """Positioned reads and writes, which threads can make at once."""

    def __init__(self, path: Path, *, writable: bool = False, temporary: bool = False) -> None:
        """A `temporary` file is deleted, at the latest when it is closed."""
        flags = os.O_RDWR | os.O_CREAT if writable else os.O_RDONLY
        if sys.platform == "win32":  # It cannot delete an open file.
            flags |= os.O_BINARY | (os.O_TEMPORARY if temporary else 0)
        self._descriptor = os.open(path, flags, 0o666)
        self._closer = weakref.finalize(self, os.close, self._descriptor)
        self._position_lock = threading.Lock()
        if temporary and sys.platform != "win32":
            path.unlink()

    @property
    def descriptor(self) -> int:
        if not self._closer.alive:  # The descriptor may belong to another file by now.
            raise ValueError("The film is closed")
        return self._descriptor

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read_into(self, array: NDArray[Any], offset: int) -> None:
        """Fill the array. Bytes past the end of the file read as zeros, as in a sparse file."""
        rest = _bytes_of(array)
        while rest.size and (count := self._read_some(rest.data, offset)):
            rest, offset = rest[count:], offset + count
        rest[:] = 0

    def write(self, values: NDArray[Any] | bytes, offset: int) -> None:
        rest = memoryview(values) if isinstance(values, bytes) else _bytes_of(values).data
        while rest:
            count = self._write_some(rest, offset)
            rest, offset = rest[count:], offset + count

    def sync(self) -> None:
        os.fsync(self.descriptor)

    def close(self) -> None:
        self._closer()

    def _read_some(self, target: memoryview, offset: int) -> int:
        if hasattr(os, "preadv"):
            return os.preadv(self.descriptor, [target], offset)
        with self._position_lock:  # Without positioned calls, as on Windows, threads take turns.
            os.lseek(self.descriptor, offset, os.SEEK_SET)
            data = os.read(self.descriptor, len(target))
        target[: len(data)] = data
        return len(data)

    def _write_some(self, source: memoryview, offset: int) -> int:
        if hasattr(os, "pwrite"):
            return os.pwrite(self.descriptor, source, offset)
        with self._position_lock:
            os.lseek(self.descriptor, offset, os.SEEK_SET)
            return os.write(self.descriptor, source)


class FileBuffer:
    """Rows of `width` values, one after another from `offset` on."""

    def __init__(self, file: File, offset: int, dtype: np.dtype[Any], width: int) -> None:
        self._file, self._offset, self._dtype, self._width = file, offset, dtype, width

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        values = np.empty(rect.strided(stride), self._dtype)
        if stride > 1:
            whole_row = np.empty(rect.width, self._dtype)
            for index, row in enumerate(values):
                self._file.read_into(whole_row, self._at(rect.x, rect.y + index * stride))
                row[...] = whole_row[::stride]
        elif rect.width == self._width:
            self._file.read_into(values, self._at(0, rect.y))
        else:
            for index, row in enumerate(values):
                self._file.read_into(row, self._at(rect.x, rect.y + index))
        return values

    def write(self, rect: Rect, values: NDArray[Any]) -> None:
        if rect.width == self._width:
            self._file.write(values, self._at(0, rect.y))
        else:
            for index, row in enumerate(values):
                self._file.write(row, self._at(rect.x, rect.y + index))

    def _at(self, x: int, y: int) -> int:
        return self._offset + (y * self._width + x) * self._dtype.itemsize


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
