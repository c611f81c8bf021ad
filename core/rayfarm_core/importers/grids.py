"""Reads grids of densities: NumPy's .npy, and Mitsuba's .vol."""

import io
import math
import struct
import tokenize
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.limits import MAX_GRID_SIDE, MAX_VOXELS

_VOL_HEADER = struct.Struct("<3sBi3ii6f")  # Magic, version, encoding, x, y, z, channels, a box.
_VOL_ENCODINGS = {1: "<f4", 2: "<f2", 3: "u1"}
_MAX_NPY_HEADER = 1 << 14
_OPENVDB, _ZIP = b" BDV", b"PK\3\4"


def read_grid(path: Path) -> NDArray[np.float32]:
    """Return the densities, indexed [z, y, x]. The size is checked before they are read."""
    with path.open("rb") as file:
        head = file.read(_VOL_HEADER.size)
        file.seek(0)
        if head.startswith(npy.MAGIC_PREFIX):
            return _densities(_read_npy(file))
        if head.startswith(b"VOL"):
            return _densities(_read_vol(file))
    if head.startswith(_OPENVDB):
        raise AssetError(
            "is OpenVDB, which is read only through Blender: submit a .blend that holds it as a"
            " Volume object, or save the grid as .npy"
        )
    if head.startswith(_ZIP):
        raise AssetError("is an archive, such as .npz: save the grid alone, with `numpy.save`")
    raise AssetError("is neither a NumPy .npy file nor a Mitsuba .vol file" if head else "is empty")


def _read_npy(file: BinaryIO) -> NDArray[Any]:
    head = io.BytesIO(file.read(_MAX_NPY_HEADER))  # NumPy would allocate any length declared.
    try:
        is_first_version = npy.read_magic(head) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(head)
    except (ValueError, SyntaxError, TypeError, RecursionError, tokenize.TokenError):
        raise AssetError("has a damaged .npy header") from None
    file.seek(head.tell())
    if dtype.kind not in "biuf":
        raise AssetError(f"should hold real numbers, not {dtype}")
    if len(shape) == 4:
        _refuse_channels(shape[3])
    elif len(shape) != 3:
        raise AssetError(f"should have three axes, [z, y, x], but its shape is {shape}")
    return _read_values(file, dtype, shape[:3], "F" if is_fortran else "C")


def _read_vol(file: BinaryIO) -> NDArray[Any]:
    if len(header := file.read(_VOL_HEADER.size)) < _VOL_HEADER.size:
        raise AssetError("ends within its header")
    _, version, encoding, x, y, z, channels, *_ = _VOL_HEADER.unpack(header)
    if version != 3 or encoding not in _VOL_ENCODINGS:
        raise AssetError(
            f"is a .vol of version {version} and encoding {encoding}; only version 3 is read, with"
            " float32, float16 or 8-bit values"
        )
    _refuse_channels(channels)
    values = _read_values(file, np.dtype(_VOL_ENCODINGS[encoding]), (z, y, x), "C")
    return values / np.float32(255) if values.dtype == np.uint8 else values


def _refuse_channels(count: int) -> None:
    if count != 1:
        raise AssetError(f"has {count} channels, but a density has one; colour goes in the medium")


def _read_values(
    file: BinaryIO, dtype: np.dtype[Any], shape: tuple[int, ...], order: Any
) -> NDArray[Any]:
    count, size = math.prod(shape), " x ".join(map(str, reversed(shape)))
    if min(shape) < 1:
        raise AssetError(f"has no voxels: its size is {size}")
    if count > MAX_VOXELS or max(shape) > MAX_GRID_SIDE:
        raise AssetError(
            f"is {size}, past the limit of {MAX_VOXELS:,} voxels, and {MAX_GRID_SIDE:,} on a side"
        )
    start = file.tell()
    stored, needed = file.seek(0, 2) - start, count * dtype.itemsize
    if stored != needed:
        cause = "is cut short" if stored < needed else "is longer than its header says"
        raise AssetError(f"{cause}: {size} voxels take {needed:,} bytes, and it has {stored:,}")
    file.seek(start)
    return np.fromfile(file, dtype, count).reshape(shape, order=order)


def _densities(values: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        densities = np.ascontiguousarray(values, np.float32)
    if not (densities.min() >= 0 and densities.max() < np.inf):
        index = np.unravel_index(np.argmin((densities >= 0) & (densities < np.inf)), values.shape)
        place = ", ".join(map(str, index))
        raise AssetError(
            f"holds {values[index]:g} at [{place}]; a density must be finite and not negative"
        )
    return densities
