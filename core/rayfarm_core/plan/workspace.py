"""The folder of a frame in progress: its film, the spare sheets, and the checkpoint."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rayfarm_core.film.buffers import File, FileBuffer, Rect
from rayfarm_core.film.files import replacing
from rayfarm_core.film.stored import Film, file_buffers, seal
from rayfarm_core.plan.stage import State
from rayfarm_core.plan.version import renderer_version

CHECKPOINT_VERSION = 1
_CHECKPOINT, _MAPS = "checkpoint.npz", "photon-maps.npz"
_COPIED_PIXELS = 1 << 17


class UnusableCheckpoint(Exception):
    """The message says why, to follow "because"."""


class Workspace:
    def __init__(self, folder: Path, region: Rect, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._region, self._dtypes = folder, region, dtypes
        self._files = [File(folder / name, writable=True) for name in ("film", "sheets")]
        self.planes = file_buffers(self._files[0], region, dtypes)
        pixel = dtypes["pixels"]
        self.sheets = [self.planes["pixels"]] + [
            FileBuffer(self._files[1], index * region.area * pixel.itemsize, pixel, region.width)
            for index in range(2)
        ]
        self._maps_saved = False

    def load(self, settings: str) -> tuple[State, dict[str, Any] | None] | None:
        """The state that `save` was last given and the photon maps, or None for a new frame."""
        if not (self._folder / _CHECKPOINT).exists():
            return None
        for partial in self._folder.glob(".*.partial"):
            partial.unlink()
        state = self._read(_CHECKPOINT)
        if state["version"] != CHECKPOINT_VERSION or state["renderer"] != renderer_version():
            raise UnusableCheckpoint(
                f"its checkpoint is from renderer {state['renderer']}, "
                f"and this is {renderer_version()}"
            )
        if state["settings"] != settings:
            raise UnusableCheckpoint("its checkpoint was made with other settings")
        if any(file.size < size for file, size in zip(self._files, state["sizes"], strict=True)):
            raise UnusableCheckpoint("a part of its checkpoint is missing")
        self._maps_saved = bool(state["has_maps"])
        return state, self._read(_MAPS) if self._maps_saved else None

    def save(self, state: State, settings: str, maps: Mapping[str, Any] | None) -> None:
        """Replace the checkpoint in one step, after all that it refers to is on disk."""
        sizes = [file.size for file in self._files]
        for file in self._files:
            file.sync()
        if maps is not None and not self._maps_saved:
            self._write(_MAPS, maps)
            self._maps_saved = True
        header = {
            "version": CHECKPOINT_VERSION,
            "renderer": renderer_version(),
            "settings": settings,
            "sizes": sizes,
            "has_maps": maps is not None,
        }
        self._write(_CHECKPOINT, {**header, **state})

    def discard_checkpoint(self) -> None:
        (self._folder / _CHECKPOINT).unlink()
        self._sync_folder()
        self._maps_saved = False

    def finish(self, film: Film, *, in_place: bool) -> Path:
        """Make the film's file: a copy, which spares the checkpoint, unless it is all in place."""
        if in_place:
            seal(self._files[0], film.info, self._dtypes)
            return self._folder / "film"
        path = self._folder / "finished"
        with replacing(path) as partial:
            file = File(partial, writable=True)
            try:
                for name, plane in file_buffers(file, self._region, self._dtypes).items():
                    for strip in film.rect.strips(max(1, _COPIED_PIXELS // film.info.width)):
                        plane.write(strip, film.planes[name].read(strip))
                seal(file, film.info, self._dtypes)
            finally:
                file.close()
        return path

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _read(self, name: str) -> dict[str, Any]:
        try:
            with (self._folder / name).open("rb") as file, np.load(file) as archive:
                return dict(archive)
        except (zipfile.BadZipFile, ValueError, EOFError, FileNotFoundError):
            raise UnusableCheckpoint("its checkpoint is damaged") from None

    def _write(self, name: str, arrays: Mapping[str, Any]) -> None:
        with replacing(self._folder / name) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        self._sync_folder()

    def _sync_folder(self) -> None:
        folder = File(self._folder)
        try:
            folder.sync()
        finally:
            folder.close()
