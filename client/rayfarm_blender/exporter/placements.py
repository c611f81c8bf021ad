"""Where one scene object stands in each frame: a transform, or a file of instances."""

import io
import zipfile
from collections.abc import Sequence

import numpy as np

from .context import Array
from .files import Files
from .options import Json
from .shutter import Shutter

_MIN_RELATIVE_VOLUME = 1e-9
_FLAT_DEPTH = 1e-6  # Of an object's width, for one that is scaled to 0 along one axis.


class Placements:
    def __init__(self, files: Files, shutter: Shutter) -> None:
        self._files, self._shutter = files, shutter
        # A lone instance's matrices are kept. Those of many go straight to a file.
        self._frames: dict[int, Array | str] = {}
        self._last: tuple[Array, Array | str] | None = None

    def add(self, frame: int, matrices: Array) -> None:
        """Record (times, instances, 4, 4) matrices, at one time or at each of the shutter's."""
        last = self._last
        if not (last and len(matrices) == 1 and np.array_equal(last[0], matrices)):
            is_lone = matrices.shape[1] == 1
            last = self._last = matrices, matrices if is_lone else self._write(frame, matrices)
        self._frames[frame] = last[1]

    def fields(self, frames: Sequence[int]) -> Json:
        """Return the object's `transform` or `instances`."""
        first = next(iter(self._frames.values()))
        placed = [self._frames.get(frame, first) for frame in frames]  # It is hidden in the others.
        if all(each is first for each in placed):
            if isinstance(first, str):
                return {"instances": first}
            if len(first) == 1 and is_regular(first[0, 0]):
                return {"transform": {"matrix": first[0, 0].tolist()}}
        if any(isinstance(each, str) for each in placed):
            names = {
                frame: each if isinstance(each, str) else self._write(frame, each)
                for frame, each in zip(frames, placed, strict=True)
            }
            return {"instances": self._files.add_sequence(names)}
        shape = self._shutter.samples, 1, 4, 4
        matrices = np.concatenate([np.broadcast_to(each, shape) for each in placed])
        times = [time for frame in frames for time in self._shutter.times(frame)]
        return {"instances": _write_npz(self._files, matrices, times)}

    def _write(self, frame: int, matrices: Array) -> str:
        times = self._shutter.times(frame) if len(matrices) > 1 else [1.0]
        return _write_npz(self._files, matrices, times)


def is_regular(matrix: Array) -> bool:
    """A `transform` refuses a singular matrix. In a file of instances, one places nothing."""
    volume = np.linalg.norm(matrix[:3, :3], axis=0).prod()
    return bool(abs(np.linalg.det(matrix)) > _MIN_RELATIVE_VOLUME * volume)


def _give_depth(rows: Array) -> None:
    """Make matrices that flatten one axis regular, since Cycles draws such objects."""
    is_flat = (~rows[..., :3].any(axis=-2)).sum(axis=-1) == 1
    columns = rows[is_flat][..., :3].swapaxes(1, 2)
    normals = np.cross(columns[:, [1, 2, 0]], columns[:, [2, 0, 1]])
    width = np.linalg.norm(columns, axis=2).max(axis=1)[:, None, None]
    depth = np.where(columns.any(axis=2, keepdims=True), 0, normals / width * _FLAT_DEPTH)
    rows[is_flat, :, :3] = (columns + depth).swapaxes(1, 2)


def _write_npz(files: Files, matrices: Array, times: list[float]) -> str:
    rows = np.nan_to_num(matrices[..., :3, :].astype("<f4"), posinf=0, neginf=0)
    _give_depth(rows)
    arrays = {"matrices": rows, "times": np.array(times)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            # A ZipInfo has a fixed date, so equal arrays give equal files.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as file:
                np.save(file, array)
    return files.add_bytes(".npz", buffer.getbuffer())
