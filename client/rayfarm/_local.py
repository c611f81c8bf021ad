"""Rendering in this process, on threads: the same bits as a farm gives."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import NDArray

from rayfarm._destination import Destination, SaveOptions
from rayfarm._errors import InvalidInput, public_errors
from rayfarm._frames import Frame, HasFrames
from rayfarm._prepare import PreparedRequest, prepare_job
from rayfarm._progress import ProgressDisplay
from rayfarm._scenes import SceneLike, asked_size, read_source, sorted_frames
from rayfarm_core.extras import require_extra
from rayfarm_core.file_names import frame_stem
from rayfarm_core.film import Film, read_aovs, require_video_encoder, write_image, write_video
from rayfarm_core.film.coco import CocoImage, write_annotations
from rayfarm_core.plan.execution.local import LocalRender, Progress, render_frames
from rayfarm_core.scene import Scene

log = logging.getLogger("rayfarm")


class Rendering(HasFrames):
    """The result of `render`, with the same `stats` and `warnings` as a job."""

    def __init__(self, scene: Scene, run: LocalRender) -> None:
        self._scene = scene
        self._films = dict(run)
        self.stats: dict[str, Any] = dataclasses.asdict(run.stats)
        self.warnings: list[str] = list(run.warnings)

    def frames(self) -> Iterator[Frame]:
        """Yield the frames in order."""
        return (_LocalFrame(number, film, self._scene) for number, film in self._films.items())

    def frame(self, number: int | None = None) -> Frame:
        """One frame, by default the first."""
        if number is None:
            return next(self.frames())
        if number not in self._films:
            raise InvalidInput(f"the scene has no frame {number}")
        return _LocalFrame(number, self._films[number], self._scene)

    def save(self, path: str | os.PathLike[str], **options: Unpack[SaveOptions]) -> list[Path]:
        """Write the frames as images (`####` is the frame's number), a video or COCO .json."""
        destination = Destination(path, options)
        with public_errors():
            check_destination(destination, self._scene)
            return write(self._films.items(), destination, self._scene, ProgressDisplay(False))

    def __repr__(self) -> str:
        return (
            f"<Rendering of {len(self._films)} frames>" if len(self._films) > 1 else "<Rendering>"
        )

    def _repr_png_(self) -> bytes:
        return self.frame()._repr_png_()


def render(
    scene: SceneLike,
    *,
    set: Mapping[str, Any] | None = None,
    cpus: int | None = None,
    progress: bool | None = None,
    frames: Iterable[int] | None = None,
) -> Rendering:
    """Render with no server, on `cpus` cores (all by default). See `Client.submit`."""
    with public_errors(), ProgressDisplay(progress) as bar:
        require_renderer()
        numbers = sorted_frames(frames)
        source = read_source(scene, numbers, **asked_size(set))
        prepared = prepare_job(source, set, frames=numbers, for_farm=False)
        for message in prepared.source.warnings:
            log.warning("%s", message)
        rendering = Rendering(prepared.base, start(prepared, cpus, bar))
        rendering.warnings[:0] = prepared.source.warnings
        return rendering


def require_renderer() -> None:
    require_extra("render", "rendering with no farm")


def start(
    prepared: PreparedRequest, cpus: int | None, bar: ProgressDisplay, scratch: Path | None = None
) -> LocalRender:
    if cpus is not None and cpus < 1:
        raise InvalidInput(f"rendering needs at least 1 core, not {cpus}")
    scene = prepared.base
    numbers = scene.frames

    def show(progress: Progress) -> None:
        note = f"frame {progress.frame} of {numbers[-1]}" if len(numbers) > 1 else ""
        if progress.stage == "compiling":
            log.warning("compiling a kernel for this kind of scene: it takes up to a minute, once")
        label = scene.name or "scene"
        bar.show(
            label,
            progress.fraction,
            progress.eta_seconds,
            note if progress.stage == "rendering" else progress.stage,
        )

    return render_frames(scene, prepared.assets, cpus=cpus, on_progress=show, scratch=scratch)


def check_destination(destination: Destination, scene: Scene) -> None:
    if destination.is_archive:
        raise InvalidInput("only a farm makes archives: put #### in an image's name instead")
    if destination.is_video_of(len(scene.frames)):
        require_video_encoder()
    destination.output.require_libraries(scene.render.tone_mapping)
    destination.check_scene(scene)
    destination.make_folder()


def write(
    films: Iterable[tuple[int, Film]], destination: Destination, scene: Scene, bar: ProgressDisplay
) -> list[Path]:
    """Save the films one at a time, so that a long animation holds only one in memory."""
    if destination.is_video_of(len(scene.frames)):
        fps = scene.animation.fps if scene.animation else 24.0
        write_video((film for _, film in films), destination.output, destination.path, fps)
        return [destination.path]
    if destination.is_annotations:
        extension = destination.output.format
        images = (
            CocoImage(film, {"file_name": f"{frame_stem(number)}.{extension}", "frame": number})
            for number, film in films
        )
        write_annotations(
            images, destination.path, {"description": scene.name or "", "missing": []}
        )
        return [destination.path]
    return [_LocalFrame(number, film, scene)._save(destination, bar) for number, film in films]


class _LocalFrame(Frame):
    def __init__(self, number: int, film: Film, scene: Scene) -> None:
        info = film.info
        manifest = {"frame": number, "samples": info.samples, "renderer_version": info.renderer}
        super().__init__(info.metadata | manifest, (info.width, info.height), len(scene.frames) > 1)
        self._film = film

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return read_aovs(self._film)

    def _save(self, destination: Destination, bar: ProgressDisplay) -> Path:
        path = destination.for_frame(self.number, self._in_animation)
        bar.note(f"saving {path.name}")
        with public_errors():
            write_image(self._film, destination.output, path)
        bar.note("")
        return path
