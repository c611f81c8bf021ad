"""What an export is asked for, and what it gives back. Both cross a process boundary as JSON."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


class ExportError(Exception):
    """The file cannot be exported. The message is for the user."""


@dataclass(frozen=True)
class Options:
    frames: list[int] | None = None
    # Without `frames`: the scene's range, or its current frame. By default, whether it is animated.
    animation: bool | None = None
    scene: str | None = None  # By default, the one that was active.
    view_layer: str | None = None  # By default, the active one, or else the first that renders.
    width: int | None = None  # In pixels, in place of the scene's.
    height: int | None = None
    bake_size: int | None = None  # Pixels on a side. By default, the exporter chooses.
    cache: str | None = None  # A folder that keeps bakes between exports.
    run_scripts: bool = False  # For Python drivers. Set it only for a file that the user trusts.
    unsaved_images: dict[str, str] | None = None  # From `save_unsaved_images`.
    linear_output: bool = False  # The caller applies the view transform and the compositor.


@dataclass(frozen=True)
class Result:
    document: Json  # The scene. Its file names are relative to the export's folder.
    files: dict[str, str]  # The SHA-256 of each file that was written, by its name.
    frames: list[int]  # Blender's numbers of the exported frames.
    losses: list[str]  # What will differ from Cycles' picture.
