"""Reads a model's `instances`: a NumPy file of matrices, which may change with time."""

import zlib
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import is_finite
from rayfarm_core.matrix_blending import blend_matrices

MAX_BYTES = 2 << 30  # Once unpacked.
_DAMAGE = ValueError, OverflowError, SyntaxError, TokenError, EOFError, BadZipFile, zlib.error


class InstanceTable(NamedTuple):
    times: Floats  # In frames, never decreasing. Two that are equal make a jump.
    matrices: np.ndarray  # (times, instances, 3, 4), as stored.

    def _key(self, index: int) -> Floats:
        whole = np.zeros((self.matrices.shape[1], 4, 4))
        whole[:, :3], whole[:, 3, 3] = self.matrices[index], 1
        return whole

    def at(self, frame: float, offset: float = 0.0) -> Floats:
        """Return the matrices `offset` frames after `frame`, short of any jump between the two."""
        times, time = self.times, frame + offset
        jumps = 1 + np.flatnonzero(times[1:] == times[:-1])
        first = max(jumps[times[jumps] <= frame], default=0)
        last = min(jumps[times[jumps] > frame], default=len(times)) - 1
        before = int(np.clip(np.searchsorted(times, time, side="right") - 1, first, last))
        if before == last or time <= times[before]:
            return self._key(before)
        weight = (time - times[before]) / (times[before + 1] - times[before])
        return blend_matrices(self._key(before), self._key(before + 1), weight)


def _read_arrays(path: Path, is_archive: bool) -> tuple[np.ndarray, np.ndarray]:
    if not is_archive:
        _refuse_too_large(path.stat().st_size)
        return np.zeros(1), np.array(np.lib.format.open_memmap(path, mode="r"))[None]
    with ZipFile(path) as archive:
        _refuse_too_large(sum(entry.file_size for entry in archive.infolist()))
        if not {"times.npy", "matrices.npy"} <= set(archive.namelist()):
            raise AssetError("should hold the arrays `times` and `matrices`")
        with archive.open("times.npy") as times, archive.open("matrices.npy") as matrices:
            return np.lib.format.read_array(times), np.lib.format.read_array(matrices)


def _refuse_too_large(size: int) -> None:
    if size > MAX_BYTES:
        raise AssetError(f"holds {size:,} bytes, past the limit of {MAX_BYTES:,}")


def read_instances(path: Path, suffix: str) -> InstanceTable:
    if suffix not in (".npy", ".npz"):
        raise AssetError("should be a .npy or a .npz file of matrices")
    try:
        times, matrices = _read_arrays(path, suffix == ".npz")
    except (*_DAMAGE, MemoryError, RuntimeError):
        raise AssetError(f"is not a whole {suffix} file of numbers") from None
    if matrices.shape[2:] not in ((3, 4), (4, 4)) or matrices.dtype.kind not in "fiu":
        lead, shape = ("times, ", matrices.shape) if suffix == ".npz" else ("", matrices.shape[1:])
        wanted = f"({lead}n, 4, 4) or ({lead}n, 3, 4)"
        raise AssetError(f"should have numbers of shape {wanted}, not {matrices.dtype} {shape}")
    if times.shape != matrices.shape[:1] or not len(times) or times.dtype.kind not in "fiu":
        raise AssetError(f"should have one of `times` for each of its {len(matrices):,} poses")
    if not (is_finite(matrices) and is_finite(times)):
        raise AssetError("has a number that is not finite")
    if (times[1:] < times[:-1]).any():
        raise AssetError("has `times` that are out of order")
    if (abs(matrices[:, :, 3:] - np.array([0, 0, 0, 1], np.float32)) > 1e-6).any():
        raise AssetError(
            "has a matrix whose last row is not [0, 0, 0, 1]; the translation goes in the last"
            " column"
        )
    return InstanceTable(times.astype(np.float64), matrices[:, :, :3])
