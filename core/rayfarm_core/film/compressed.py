"""A buffer as rectangular chunks, row by row, each of which is one Zstandard frame.

A chunk holds the first byte of every pixel's value, then the second byte of each, and so on, as
HDF5's shuffle filter has it. Exponents and empty channels then lie together, whatever the type.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.errors import InputError
from rayfarm_core.film.buffers import Buffer, Rect

_CHUNK_PIXELS, _MAX_CHUNK_WIDTH = 1 << 14, 1024
_SPARE_CACHED_CHUNKS = 8
_LEVEL = 1  # Most bytes are noise, in which higher levels search long and find nothing.


class DamagedFilm(InputError):
    def __init__(self) -> None:
        super().__init__("This is not a whole rayfarm film: it is cut short or damaged")


def chunk_size_for(width: int) -> tuple[int, int]:
    chunk_width = min(width, _MAX_CHUNK_WIDTH)
    return chunk_width, _CHUNK_PIXELS // chunk_width


def chunk_rects(width: int, height: int, chunk_size: Sequence[int]) -> list[Rect]:
    across, down = chunk_size
    return [
        Rect(x, y, min(across, width - x), min(down, height - y))
        for y in range(0, height, down)
        for x in range(0, width, across)
    ]


def compressed_chunks(buffer: Buffer, rects: Sequence[Rect]) -> Iterator[bytes]:
    import zstandard  # Here, since a client that only submits lacks it.

    compressor = zstandard.ZstdCompressor(_LEVEL)
    for rect in rects:
        values = np.ascontiguousarray(buffer.read(rect))
        planes = np.ascontiguousarray(values.view(np.uint8).reshape(rect.area, -1).T)
        frame, parts = compressor.compressobj(planes.size), list[bytes]()
        for plane in planes:  # A block for each gives it a Huffman code of its own.
            parts += frame.compress(plane.data), frame.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        yield b"".join([*parts, frame.flush()])


class CompressedBuffer:
    """Keeps a row of chunks unpacked, so that reading in strips unpacks each chunk once."""

    def __init__(
        self,
        read: Callable[[int, int], bytes],
        start: int,
        chunk_bytes: Sequence[int],
        rects: Sequence[Rect],
        dtype: np.dtype[Any],
        on_damage: Callable[[], None] | None,
    ) -> None:
        """`read` takes an offset and a length. The chunks follow each other from `start` on."""
        offsets = list(itertools.accumulate(chunk_bytes, initial=start))
        self._rects, self._dtype = rects, dtype
        self._columns = sum(rect.y == 0 for rect in rects)

        @functools.lru_cache(self._columns + _SPARE_CACHED_CHUNKS)
        def chunk(index: int) -> NDArray[Any]:
            try:
                return _unpack(read(offsets[index], chunk_bytes[index]), rects[index], dtype)
            except DamagedFilm:
                if not on_damage:
                    raise
                on_damage()
                return np.zeros(rects[index].strided(1), dtype)

        self._chunk = chunk

    def read(self, rect: Rect, stride: int = 1) -> NDArray[Any]:
        values, first = np.empty(rect.strided(stride), self._dtype), self._rects[0]
        columns = list(_overlaps(rect.x, rect.width, stride, first.width))
        for row, to_rows, from_rows in _overlaps(rect.y, rect.height, stride, first.height):
            for column, to_columns, from_columns in columns:
                chunk = self._chunk(row * self._columns + column)
                values[to_rows, to_columns] = chunk[from_rows, from_columns]
        return values


def _overlaps(
    start: int, length: int, stride: int, size: int
) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis, yield each chunk that is read, its place in the result, and what is taken."""
    position, end = start, start + length
    while position < end:
        chunk, inner = divmod(position, size)
        taken = range(inner, min(size, end - chunk * size), stride)
        first = (position - start) // stride
        yield chunk, slice(first, first + len(taken)), slice(taken.start, taken.stop, stride)
        position += len(taken) * stride


def _unpack(data: bytes, rect: Rect, dtype: np.dtype[Any]) -> NDArray[Any]:
    import zstandard

    try:
        if zstandard.frame_content_size(data) != rect.area * dtype.itemsize:
            raise DamagedFilm
        planes = np.frombuffer(zstandard.decompress(data), np.uint8).reshape(-1, rect.area)
    except zstandard.ZstdError:
        raise DamagedFilm from None
    return np.ndarray((rect.height, rect.width), dtype, np.ascontiguousarray(planes.T))
