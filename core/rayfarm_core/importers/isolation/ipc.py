"""The format of a subprocess's result: a JSON tree, then the bytes of the arrays in the tree.

Unlike a pickle, it can construct only plain data and the dataclasses that the receiver lists.
"""

import ctypes
import dataclasses
import json
import math
import mmap
import sys
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from rayfarm_core.errors import AssetError

LARGE_BYTES = 16 << 20
_CHUNK_BYTES = 4 << 20
_TAG = "\0"  # No name from a file contains NUL: `clean_name` removes control characters.
_DTYPES = {"uint8", "uint16", "int32", "int64", "float32", "float64"}


class TooLargeError(Exception):
    pass


def send(value: Any, stream: IO[bytes], *, consume: bool = False) -> None:
    """Write one message.

    With `consume`, large arrays give up their memory as they are written, so that sender and
    receiver together hold one copy. The arrays must not be read afterwards.
    """
    arrays: list[np.ndarray] = []
    numbers: dict[int, int] = {}

    def describe(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if id(item) in numbers:
            return {_TAG: "same", "number": numbers[id(item)]}
        number = numbers[id(item)] = len(numbers)
        if isinstance(item, np.ndarray):
            arrays.append(item)
            return {_TAG: "array", "number": number, "dtype": item.dtype.name, "shape": item.shape}
        fields = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return {_TAG: type(item).__name__, "number": number, "fields": fields}

    try:
        tree = json.dumps(value, default=describe, allow_nan=False).encode()
    except ValueError:
        raise AssetError(
            "has a material, light or camera with a number that is not finite"
        ) from None
    stream.write(len(tree).to_bytes(8, "little") + tree)
    for array in arrays:
        native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        data = native.reshape(-1).view(np.uint8)
        release = consume and len(data) >= LARGE_BYTES
        release = release and not any(
            a is not array and np.may_share_memory(a, data) for a in arrays
        )
        for start in range(0, len(data), _CHUNK_BYTES):
            stream.write(data[start : start + _CHUNK_BYTES].data)
            if release:
                _release_pages(data[start : start + _CHUNK_BYTES])
    stream.flush()


def _release_pages(data: np.ndarray) -> None:
    """Return the whole pages inside an array to Linux. They read as zeros afterwards."""
    skipped = -data.ctypes.data % mmap.PAGESIZE
    length = (len(data) - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and length > 0:
        start = ctypes.c_void_p(data.ctypes.data + skipped)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(length), mmap.MADV_DONTNEED)


def receive(stream: IO[bytes], classes: Iterable[type], max_bytes: int) -> tuple[Any, int]:
    """Read one message. Return its value, with read-only arrays, and its size in bytes."""
    by_name = {kind.__name__: kind for kind in classes}
    made: dict[int, Any] = {}
    total = 0

    def read(size: int) -> np.ndarray:
        nonlocal total
        total += size
        if total > max_bytes:
            raise TooLargeError
        data = np.empty(size, np.uint8)
        if stream.readinto(data.data) != size:  # type: ignore[attr-defined]
            raise EOFError
        data.flags.writeable = False
        return data

    def build(item: dict[str, Any]) -> Any:
        kind = item.get(_TAG)
        if kind is None:
            return item
        if kind == "array":
            if item["dtype"] not in _DTYPES:
                raise ValueError(f"an array of {item['dtype']}")
            dtype, shape = np.dtype(item["dtype"]), item["shape"]
            value = read(dtype.itemsize * math.prod(shape)).view(dtype).reshape(shape)
        elif kind == "same":
            value = made[item["number"]]
        else:
            fields = {k: tuple(v) if isinstance(v, list) else v for k, v in item["fields"].items()}
            value = by_name[kind](**fields)
        made[item["number"]] = value
        return value

    tree = read(int.from_bytes(read(8).tobytes(), "little")).tobytes()
    return json.loads(tree, object_hook=build), total
