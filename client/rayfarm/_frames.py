"""Finished frames, and what a job on a farm and a rendering made here have in common."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from rayfarm._destination import Destination, SaveOptions
from rayfarm._errors import InvalidInput
from rayfarm._progress import ProgressDisplay

MAX_NOTEBOOK_SIZE = 1024


class Frame(ABC):
    """One finished image. `info` is its manifest: the samples, the camera, the ids' names."""

    def __init__(self, info: dict[str, Any], size: tuple[int, int], in_animation: bool) -> None:
        self.number: int = info["frame"]
        self.info = info
        self._size = size
        self._in_animation = in_animation

    def image(self) -> NDArray[np.float32]:
        """Linear radiance, (height, width, 3), and alpha as a fourth channel if it has any."""
        layers = self._arrays()
        return np.dstack([layers[name] for name in ("color", "alpha") if name in layers])

    def passes(self) -> dict[str, NDArray[Any]]:
        """The passes that the scene asked for, by name."""
        layers = self._arrays()
        return {name: layers[name] for name in layers if name not in ("color", "alpha")}

    def save(self, path: str | os.PathLike[str], **options: Unpack[SaveOptions]) -> Path:
        """Write an image file, in the format of its extension. `####` is the frame's number."""
        destination = Destination(path, options)
        if destination.route:
            raise InvalidInput(f"{path} would hold a whole job; save one frame as an image")
        destination.check(1, *self._size)
        destination.make_folder()
        return self._save(destination, ProgressDisplay(False))

    def __repr__(self) -> str:
        return f"<Frame {self.number}, {self._size[0]} x {self._size[1]}>"

    def _repr_png_(self) -> bytes:
        with tempfile.TemporaryDirectory(prefix="rayfarm-") as folder:
            return self.save(Path(folder, "frame.png"), max_size=MAX_NOTEBOOK_SIZE).read_bytes()

    @abstractmethod
    def _arrays(self) -> dict[str, NDArray[Any]]: ...

    @abstractmethod
    def _save(self, destination: Destination, bar: ProgressDisplay) -> Path: ...


class HasFrames(ABC):
    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """Yield the frames in order, as they finish."""

    @abstractmethod
    def frame(self, number: int | None = None) -> Frame:
        """One frame, by default the first."""

    def image(self) -> NDArray[np.float32]:
        """The first frame's `image`."""
        return self.frame().image()

    def passes(self) -> dict[str, NDArray[Any]]:
        """The first frame's `passes`."""
        return self.frame().passes()
