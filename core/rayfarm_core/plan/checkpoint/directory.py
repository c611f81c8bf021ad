"""The folder of a frame in progress.

film             the film's buffers, laid out as in the finished file; its pixels are slot 0
slots            the tile store's other slots
checkpoint.npz   the stages' state, with the checksums of everything else
shared-NAME.npz  data that a stage has published, written once
"""

import os
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm_core.film.buffers import File, FileBuffer, Rect
from rayfarm_core.film.files import atomic_write
from rayfarm_core.film.stored import Film, file_buffers, finalize
from rayfarm_core.plan.checkpoint.checksums import (
    PIXELS_PER_READ,
    ChecksummedBuffer,
    DamagedCheckpoint,
    UnusableCheckpoint,
    digest_arrays,
)
from rayfarm_core.plan.checkpoint.tile_store import SLOTS
from rayfarm_core.plan.stage import State
from rayfarm_core.plan.tasks import Broadcast
from rayfarm_core.plan.version import renderer_version

CHECKPOINT_VERSION = 2
_CHECKPOINT = "checkpoint.npz"


class CheckpointDir:
    def __init__(self, folder: Path, region: Rect, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._region, self._dtypes = folder, region, dtypes
        self.film_bytes = region.area * sum(dtype.itemsize for dtype in dtypes.values())
        self._files = [File(folder / name, writable=True) for name in ("film", "slots")]
        buffers, pixel = file_buffers(self._files[0], region, dtypes), dtypes["pixels"]
        self.slots = [buffers.pop("pixels")] + [
            FileBuffer(self._files[1], index * region.area * pixel.itemsize, pixel, region.width)
            for index in range(SLOTS - 1)
        ]
        # The film's buffers other than `pixels`. Each part of these is written once.
        self.buffers = {name: ChecksummedBuffer(buffer) for name, buffer in buffers.items()}
        self._shared_digests: dict[str, str] = {}  # Of the shared data that is on disk.

    def load(self, settings: str) -> tuple[State, dict[str, Broadcast]] | None:
        """Read what `save` was last given, or return None for a new frame."""
        if not (self._folder / _CHECKPOINT).exists():
            return None
        for partial in self._folder.glob(".*.partial"):
            partial.unlink()
        state = self._read(_CHECKPOINT)
        if not {"version", "renderer"} <= state.keys():
            raise DamagedCheckpoint
        if state["version"] != CHECKPOINT_VERSION or state["renderer"] != renderer_version():
            raise UnusableCheckpoint(
                f"its checkpoint is from renderer {state['renderer']}, "
                f"and this is {renderer_version()}"
            )
        if state.pop("digest", None) != digest_arrays(state):
            raise DamagedCheckpoint
        if state["settings"] != settings:
            raise UnusableCheckpoint("its checkpoint is of another frame, or of other settings")
        self._shared_digests = dict(state["shared"].tolist())
        shared = {name: self._read(f"shared-{name}.npz") for name in self._shared_digests}
        if {name: digest_arrays(data) for name, data in shared.items()} != self._shared_digests:
            raise DamagedCheckpoint
        return state, shared

    def save(self, settings: str, state: State, shared: Mapping[str, Broadcast]) -> None:
        """Replace the checkpoint atomically, after all that it refers to is on disk."""
        for file in self._files:
            file.sync()
        for name in shared.keys() - self._shared_digests.keys():
            self._write(f"shared-{name}.npz", shared[name])
            self._shared_digests[name] = digest_arrays(shared[name])
        content = {
            "version": CHECKPOINT_VERSION,
            "renderer": renderer_version(),
            "settings": settings,
            "shared": list(self._shared_digests.items()),
            **state,
        }
        self._write(_CHECKPOINT, content | {"digest": digest_arrays(content)})

    def clear(self) -> None:
        """Delete a checkpoint of any version. Open files stay readable until `close`."""
        for pattern in ("*.npz", "film", "finished", "slots", "sheets"):  # Version 1 had `sheets`.
            for path in self._folder.glob(pattern):
                path.unlink(missing_ok=True)

    def finish(self, film: Film, *, in_place: bool) -> Path:
        """Make the film's file: `film` itself, or a copy that leaves the checkpoint intact."""
        if in_place:
            finalize(self._files[0], film.info, self._dtypes)
            return self._folder / "film"
        path = self._folder / "finished"
        with atomic_write(path) as partial, closing(File(partial, writable=True)) as file:
            for name, buffer in file_buffers(file, self._region, self._dtypes).items():
                for strip in film.rect.strips(max(1, PIXELS_PER_READ // film.info.width)):
                    buffer.write(strip, film.buffers[name].read(strip))
            finalize(file, film.info, self._dtypes)
        return path

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _read(self, name: str) -> dict[str, Any]:
        if not (path := self._folder / name).exists():
            raise DamagedCheckpoint
        with path.open("rb") as file:
            try:
                with np.load(file) as archive:
                    return {key: np.asarray(value) for key, value in archive.items()}
            except Exception as error:  # zipfile and NumPy raise a dozen types for bad bytes.
                raise DamagedCheckpoint from error

    def _write(self, name: str, arrays: Mapping[str, Any]) -> None:
        with atomic_write(self._folder / name) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        if sys.platform != "win32":  # It cannot open a folder.
            with closing(File(self._folder)) as folder:
                folder.sync()
