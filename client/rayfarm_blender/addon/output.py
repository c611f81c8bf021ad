"""Which frames to render, and where Blender will save them."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import bpy

from .connection import FarmError


def animation_frames(scene: Any) -> list[int]:
    """List the frames that Blender will ask for. Without Overwrite, it skips those that exist."""
    render = scene.render
    frames = list(range(scene.frame_start, scene.frame_end + 1, scene.frame_step))
    if render.use_overwrite or render.is_movie_format:
        return frames
    if missing := [frame for frame in frames if not frame_file(scene, frame).exists()]:
        return missing
    raise FarmError("Every frame exists in the output path, and Overwrite is off")


def frame_file(scene: Any, frame: int) -> Path:
    return Path(scene.render.frame_path(frame=frame))


def why_still_is_not_saved(scene: Any) -> str | None:
    if scene.render.is_movie_format:
        return "the output format is a video"
    if not scene.render.use_overwrite and frame_file(scene, scene.frame_current).exists():
        return "its file exists, and Overwrite is off"
    return None


class StagedStill:
    """A temporary output path for a single frame.

    Blender gives a still no number, and saves even an unfinished one as it quits.
    """

    def __init__(self, scene: Any) -> None:
        file = frame_file(scene, scene.frame_current)
        self._destination = file.with_suffix("") if scene.render.use_file_extension else file
        self.path = Path(tempfile.mkdtemp(prefix="still-", dir=bpy.app.tempdir), "frame")

    def move_to_output(self) -> None:
        for file in self.path.parent.iterdir():
            destination = f"{self._destination}{file.name.removeprefix(self.path.name)}"
            try:
                shutil.move(file, destination)
            except OSError as error:
                raise FarmError(
                    f"{destination} cannot be saved ({error.strerror}). "
                    "Use Image > Save As in the render window"
                ) from None


def require_writable_output(scene: Any, frame: int) -> None:
    """Refuse now what Blender would refuse only after the first frame is rendered."""
    if not bpy.data.filepath and scene.render.filepath.startswith("//"):
        raise FarmError(
            "The output path is relative to the file, which has never been saved. "
            "Save it, or choose another path in Output Properties"
        )
    folder = frame_file(scene, frame).parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FarmError(
            f"Frames cannot be saved in {folder} ({error.strerror}). "
            "Choose another path in Output Properties"
        ) from None
