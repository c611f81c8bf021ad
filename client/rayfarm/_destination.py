"""Where a result is saved, and in what form. Both are checked before anything is rendered."""

import copy
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from rayfarm._connection import without_none
from rayfarm._errors import InvalidInput, public_errors
from rayfarm_core.file_names import frame_path, has_frame_number
from rayfarm_core.film import Output
from rayfarm_core.film.coco import NEEDS_OBJECT_IDS
from rayfarm_core.film.grading import light_gains
from rayfarm_core.film.options import VIDEO_FORMATS
from rayfarm_core.scene import Scene

NAME_PLACEHOLDER = "{name}"


class SaveOptions(TypedDict, total=False):
    exposure: float | Literal["auto"] | None
    tone_mapping: str | None
    bit_depth: int | None
    pass_: str | None
    denoised: bool | None
    max_size: int | None
    lights: Mapping[str, float | str | Sequence[float]] | str | None
    white_balance: float | str | None
    color_space: str | None
    format: str | None  # Of the images in a .tar, or of those that a .json names.
    raw: bool | None
    depth_unit: float | None


def _as_text(gain: Any) -> str:
    is_rgb = isinstance(gain, Iterable) and not isinstance(gain, str)
    return "/".join(map(str, gain)) if is_rgb else str(gain)


class Destination:
    def __init__(self, path: str | os.PathLike[str], options: SaveOptions) -> None:
        if unknown := options.keys() - SaveOptions.__annotations__.keys():
            raise TypeError(f"save() got an unexpected keyword argument {min(unknown)!r}")
        self.path = Path(path).expanduser()
        self.is_archive = self.path.suffix.lower() == ".tar"
        self.is_annotations = self.path.suffix.lower() == ".json"
        self.frames: Sequence[int] | None = None  # None means every frame.
        choices = without_none(options)
        choices["aov"] = choices.pop("pass_", None)
        if isinstance(choices.get("lights"), Mapping):
            choices["lights"] = ",".join(f"{n}:{_as_text(g)}" for n, g in choices["lights"].items())
        lists_images = self.is_archive or self.is_annotations
        if "format" in choices and not lists_images:
            raise InvalidInput(
                "format is for a .tar or a .json; any other file's extension picks its format"
            )
        if self.is_annotations and (unused := without_none(options).keys() - {"format"}):
            raise InvalidInput(f"{min(unused).rstrip('_')} does not apply to annotations")
        with public_errors():
            self.output = Output(**choices) if lists_images else Output.for_path(path, **choices)

    @property
    def is_video(self) -> bool:
        return self.output.format in VIDEO_FORMATS and not self.is_archive

    def is_video_of(self, frames: int) -> bool:
        """Tell whether the frames go into one video. A WebP that is not numbered is one."""
        is_one_webp = self.output.format == "webp" and not self.takes_many_frames
        return self.is_video or (is_one_webp and frames > 1 and not self.frames)

    @property
    def route(self) -> str | None:
        """The route of a file that holds every frame."""
        if self.is_archive or self.is_annotations:
            return "archive" if self.is_archive else "annotations"
        return "video" if self.is_video else None

    @property
    def takes_many_frames(self) -> bool:
        return bool(self.route) or has_frame_number(self.path)

    @property
    def holds_batch(self) -> bool:
        """Whether one file is for all the jobs of a batch."""
        return self.is_archive or (self.is_annotations and NAME_PLACEHOLDER not in str(self.path))

    @property
    def query(self) -> dict[str, Any]:
        choices = dict(vars(self.output))
        choices["pass"] = choices.pop("aov")
        return without_none(choices)

    def for_frame(self, number: int, in_animation: bool) -> Path:
        return frame_path(self.path, number, in_animation=in_animation)

    def for_name(self, safe_name: str) -> Self:
        other = copy.copy(self)
        other.path = Path(str(self.path).replace(NAME_PLACEHOLDER, safe_name))
        return other

    def with_frames(self, frames: Sequence[int] | None) -> Self:
        if frames and self.route:
            raise InvalidInput(f"{self.path} holds every frame: save chosen frames as images")
        other = copy.copy(self)
        other.frames = frames
        return other

    def check(self, frames: int, width: int, height: int) -> None:
        """Raise InvalidInput if the file name or the format cannot hold a job of this size."""
        if frames > 1 and not (self.takes_many_frames or self.is_video_of(frames)):
            example = self.path.with_stem(f"{self.path.stem}_####")
            raise InvalidInput(
                f"there are {frames} frames, and {self.path} can hold one: "
                f"put #### for the number, as in {example}, or save an .mp4"
            )
        with public_errors():
            self.output.size_for(width, height)

    def check_scene(self, scene: Scene) -> None:
        image = scene.render.crop or scene.render
        self.check(len(scene.frames), image.width, image.height)
        with public_errors():
            light_gains(self.output.lights or "", scene.light_groups)
        if self.is_annotations and "object_id" not in scene.render.passes:
            raise InvalidInput(NEEDS_OBJECT_IDS)

    def make_folder(self, *, for_batch: bool = False) -> None:
        """Create the output folder, and raise InvalidInput if it is not writable."""
        path = self.path
        if for_batch and not self.holds_batch:
            if NAME_PLACEHOLDER not in str(path):
                raise InvalidInput(
                    f"a batch makes many files: put {NAME_PLACEHOLDER} for each variant's name, "
                    f"as in {path.with_name(NAME_PLACEHOLDER + path.suffix)}, or save a .tar"
                )
            path = Path(str(path).partition(NAME_PLACEHOLDER)[0] + NAME_PLACEHOLDER)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                raise InvalidInput(f"cannot write {self.path}: it is a folder")
            tempfile.TemporaryFile(dir=path.parent).close()
        except FileExistsError as error:
            raise InvalidInput(f"cannot write {self.path}: {error.filename} is a file") from None
        except OSError as error:
            raise InvalidInput(f"cannot write {self.path}: {error.strerror}") from None

    def refuse_overwriting(self, inputs: Iterable[Path]) -> None:
        """Raise InvalidInput if the output is an input, such as helmet.obj's helmet.png."""
        if self.path.exists() and any(map(self.path.samefile, filter(Path.exists, inputs))):
            raise InvalidInput(f"{self.path} is one of the scene's own files: choose another name")
