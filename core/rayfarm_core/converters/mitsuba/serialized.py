"""Reads one mesh of a `.serialized` file: zlib streams, and a table of their offsets at the end."""

import struct
import zlib
from pathlib import Path

import numpy as np

from rayfarm_core.converters.common.files import decompressed_limit, too_compressed
from rayfarm_core.converters.common.meshes import TriangleMesh
from rayfarm_core.errors import AssetError

_SIGNATURE = 0x041C
_OFFSET_TYPES = {3: "<u4", 4: "<u8"}  # By version.
_HAS_NORMALS, _HAS_UVS, _HAS_COLORS, _IS_DOUBLE = 0x1, 0x2, 0x8, 0x2000


def _read_stream(path: Path, index: int) -> tuple[bytes, int]:
    """Return a mesh's unpacked bytes, and the format's version."""
    size = path.stat().st_size
    with path.open("rb") as file:
        signature, version = struct.unpack("<HH", file.read(4).ljust(4))
        if signature != _SIGNATURE or version not in _OFFSET_TYPES:
            raise AssetError("is not a serialized mesh of version 3 or 4")
        file.seek(size - 4)
        count, dtype = int.from_bytes(file.read(4), "little"), np.dtype(_OFFSET_TYPES[version])
        table = size - 4 - count * dtype.itemsize
        if table < 4:
            raise AssetError("is truncated: its table of meshes is missing")
        if index >= count:
            raise AssetError(f"has {count:,} meshes, so none has the index {index}")
        file.seek(table + index * dtype.itemsize)
        offsets = np.frombuffer(file.read(min(2, count - index) * dtype.itemsize), dtype)
        start, end = [*offsets.tolist(), table][:2]
        if not start + 4 < end <= table:
            raise AssetError("is damaged: its table of meshes points outside it")
        file.seek(start + 4)
        packed = file.read(end - start - 4)
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(packed, decompressed_limit(len(packed)))
    except zlib.error as error:
        raise AssetError(f"is damaged: mesh {index} cannot be unpacked ({error})") from None
    if unpacker.unconsumed_tail:
        raise too_compressed()
    return data, version


def read_serialized(path: Path, index: int) -> TriangleMesh:
    data, version = _read_stream(path, index)
    offset = data.find(b"\0", 4) + 1 if version == 4 else 4  # Past the flags, and any name.

    def take(dtype: str, rows: int, width: int) -> np.ndarray:
        nonlocal offset
        start, offset = offset, offset + rows * width * np.dtype(dtype).itemsize
        if offset > len(data):
            raise AssetError(f"is truncated: mesh {index} ends early")
        return np.frombuffer(data, dtype, rows * width, start).reshape(rows, width)

    flags = int.from_bytes(data[:4], "little")
    vertex_count, face_count = take("<u8", 1, 2)[0].tolist()
    real = "<f8" if flags & _IS_DOUBLE else "<f4"
    positions = take(real, vertex_count, 3)
    normals = take(real, vertex_count, 3) if flags & _HAS_NORMALS else None
    uvs = take(real, vertex_count, 2) if flags & _HAS_UVS else None
    take(real, vertex_count if flags & _HAS_COLORS else 0, 3)
    # Exporters leave NaN in the normals of vertices whose faces have no area.
    normals = None if normals is None else np.nan_to_num(normals, posinf=0, neginf=0)
    return TriangleMesh(positions, take("<u4", face_count, 3), normals, uvs).checked()
