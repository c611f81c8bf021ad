"""Jobs, and their frames, as the client sees them."""

import base64
import html
import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from rayfarm._connection import log, without_none
from rayfarm._destination import Destination, SaveOptions
from rayfarm._errors import NotFound, Refused, public_errors
from rayfarm._frames import MAX_NOTEBOOK_SIZE, Frame, HasFrames
from rayfarm._progress import ProgressDisplay
from rayfarm._resource import TERMINAL_STATUSES, RemoteResource
from rayfarm._scenes import new_assets, sorted_frames, to_json_types
from rayfarm._transfers import download, require_complete_archive, upload
from rayfarm_core.extras import require_extra
from rayfarm_core.scene import format_path


class Job(RemoteResource, HasFrames):
    """A job on a farm. Its attributes are cached: `refresh` and the waiting methods update them."""

    _kind = "job"
    _collection = "/v1/jobs"
    _poll_seconds = 0.25

    @property
    def eta_seconds(self) -> float | None:
        return self.info["eta_seconds"]

    @property
    def error(self) -> str | None:
        return self.info["error"]

    @property
    def warnings(self) -> list[str]:
        return self.info["warnings"]

    @property
    def stats(self) -> dict[str, Any]:
        return self.info["stats"]

    def previews(self, max_size: int = 1024) -> Iterator[NDArray[np.uint8]]:
        """Yield the picture whenever it has improved, as 8-bit sRGB, and last the finished one."""
        with public_errors():
            require_extra("images", "decoding previews")
        from PIL import Image

        shown = None
        for _ in self._poll():
            version = self.info["preview_version"], self.status == "succeeded"
            if any(version) and version != shown and (png := self._preview(max_size)):
                shown = version
                yield np.array(Image.open(io.BytesIO(png)))
        self._require_success()

    def frames(self) -> Iterator[Frame]:
        """Yield the frames in order, as they finish. A failed job then raises JobFailed."""
        return self._frames(ProgressDisplay(False))

    def frame(self, number: int | None = None) -> Frame:
        """Wait for one frame, by default the first."""
        if number is None and self.info["frames_total"] > 1:
            number = self._frame_numbers[0]
        return (
            next(self.frames()) if number is None else self._frame(number, ProgressDisplay(False))
        )

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        progress: bool | None = None,
        **options: Unpack[SaveOptions],
    ) -> list[Path]:
        """Wait, then write images (`####` is the frame), a video, a .tar or COCO .json."""
        with ProgressDisplay(progress) as bar:
            return self._save(Destination(path, options), bar)

    def logs(self) -> list[dict[str, Any]]:
        """The log so far: each line's `time`, `level` and `message`."""
        return list(self._log_lines(follow=False))

    def finish(self) -> None:
        """Stop sampling early, with an even image. The job then succeeds."""
        known = set(self.warnings)
        self._post_action("finish")
        for warning in self.warnings:
            if warning not in known:
                log.warning("warning: %s", warning)

    def extend(self, samples: int, frames: Iterable[int] | None = None) -> "Job":
        """Start a new job that continues this one, or some of its frames, to `samples` in all."""
        body = without_none(
            {"samples": samples, "frames": None if frames is None else list(frames)}
        )
        return Job(self._connection, self._connection.post(f"{self._route}/extend", body))

    def rerun(
        self,
        *,
        frames: Iterable[int] | None = None,
        set: Mapping[str, Any] | None = None,
        name: str | None = None,
        priority: int | None = None,
    ) -> "Job":
        """Start a new job from this one's scene. With `frames`, it takes over the other frames.

        `set` changes values by JSON path. A file that it brings in is uploaded from this folder.
        """
        values = to_json_types(set or {})
        if values:
            with public_errors():
                assets = new_assets(self._connection.get(f"{self._route}/scene"), values)
            upload(self._connection, assets.values(), ProgressDisplay(False))
            values |= {format_path(("assets", file)): each.sha256 for file, each in assets.items()}
        options = {"frames": sorted_frames(frames), "name": name, "priority": priority}
        body = without_none(options) | {"set": values}
        return Job(self._connection, self._connection.post(f"{self._route}/rerun", body))

    def _repr_html_(self) -> str:
        self.refresh()
        state = f"{self.status}, {self.progress:.0%}"
        notes = filter(None, [self.info["waiting"], self.error, *self.warnings])
        parts = [f"<b>{html.escape(self.name)}</b> {state}", *map(html.escape, notes)]
        if png := self._preview(MAX_NOTEBOOK_SIZE):
            parts.append(
                f'<img alt="" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
            )
        return "".join(f"<div>{part}</div>" for part in parts)

    @property
    def _size(self) -> tuple[int, int]:
        return self.info["width"], self.info["height"]

    def _show_progress(self, bar: ProgressDisplay) -> None:
        note = self.info["waiting"] or ("paused" if self.status == "paused" else "")
        if not note and self.info["frames_total"] > 1:
            note = f"{self.info['frames_done']} of {self.info['frames_total']} frames"
        bar.show(self.name or self.id, self.progress, self.eta_seconds, note)

    def _failure_reason(self) -> str:
        return self.error or ""

    def _preview(self, max_size: int) -> bytes | None:
        try:
            query = {"format": "png", "max_size": max_size}
            return self._connection.send("GET", f"{self._route}/preview", params=query).content
        except Refused as error:
            if error.status != 409:  # There are no pixels yet.
                raise
            return None

    def _frame(self, number: int, bar: ProgressDisplay) -> Frame:
        for _ in self._poll(bar):
            try:
                return _FarmFrame(self, self._connection.get(f"{self._route}/frames/{number:d}"))
            except Refused as error:
                if error.status != 409:  # It is not finished yet.
                    raise
        self._require_success()
        raise NotFound(f"job {self.id} has no frame {number}", 404)

    def _frames(self, bar: ProgressDisplay) -> Iterator[Frame]:
        count, last = 0, None
        for _ in self._poll(bar):
            ended, finished, gap = self.status in TERMINAL_STATUSES, self.info["frames_done"], False
            while count < finished and not gap:
                page = self._connection.get(f"{self._route}/frames", cursor=last, limit=100)
                gap = not page["items"]
                for manifest in page["items"]:
                    if gap := not (ended or self._is_next_frame(manifest["frame"], count)):
                        break
                    count, last = count + 1, manifest["frame"]
                    yield _FarmFrame(self, manifest)
        self._require_success()

    def _is_next_frame(self, number: int, index: int) -> bool:
        """Tell whether `number` is the job's `index`th frame: frames can finish out of order."""
        return self.info["frames_total"] == 1 or self._frame_numbers[index] == number

    @cached_property
    def _frame_numbers(self) -> Sequence[int]:
        animation = self._connection.get(f"{self._route}/scene")["animation"]
        if only := animation.get("only"):
            return sorted(set(only))
        last = animation["last"] or animation["frames"]
        return range(animation["first"], last + 1, animation["step"])

    def _save(self, destination: Destination, bar: ProgressDisplay) -> list[Path]:
        destination.check(len(destination.frames or ()) or self.info["frames_total"], *self._size)
        destination.make_folder()
        if destination.frames:
            return [
                self._frame(number, bar)._save(destination, bar) for number in destination.frames
            ]
        if not (destination.route or destination.is_video_of(self.info["frames_total"])):
            return [frame._save(destination, bar) for frame in self._frames(bar)]
        self._wait(bar)
        route = f"{self._route}/{destination.route or 'video'}"
        query = destination.query
        if not destination.route:
            query.pop("bit_depth", None)  # A video's format has only one.
        download(self._connection, route, query, destination.path, bar)
        if destination.is_archive:
            require_complete_archive(destination.path)
        return [destination.path]

    def _log_lines(self, *, follow: bool) -> Iterator[dict[str, Any]]:
        page = {"next_cursor": None}
        for _ in self._poll() if follow else [None]:
            more = True
            while more:
                page = self._connection.get(f"{self._route}/logs", cursor=page["next_cursor"])
                yield from page["items"]
                more = page["more"]


class _FarmFrame(Frame):
    def __init__(self, job: Job, info: dict[str, Any]) -> None:
        super().__init__(info, job._size, job.info["frames_total"] > 1)
        self._connection = job._connection
        self._route = f"{job._route}/image"

    def _arrays(self) -> dict[str, NDArray[Any]]:
        with (
            tempfile.TemporaryDirectory(prefix="rayfarm-") as folder,
            np.load(self.save(Path(folder, "frame.npz"))) as arrays,
        ):
            return {name: arrays[name] for name in arrays if name != "metadata"}

    def _save(self, destination: Destination, bar: ProgressDisplay) -> Path:
        path = destination.for_frame(self.number, self._in_animation)
        download(
            self._connection, self._route, destination.query | {"frame": self.number}, path, bar
        )
        return path
