"""One render on the farm, from the export to the last frame, on a thread of its own."""

import io
import queue
import shutil
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..exporter.options import ExportError, Json, Options, Result
from ..exporter.process import ExportProcess
from ..renderer_warnings import in_blender_terms
from .connection import Cancelled, Connection, FarmError, is_on_the_internet

AOVImages = dict[str, NDArray[Any]]  # Linear `color`, and the passes, from the top row down.

ADDON_FAULT = "A fault in the add-on. The console has the details"

_POLL_SECONDS = 0.3
_MAX_PREVIEW_SIZE = 2048
_PREVIEW_PAUSE_FACTOR = 3  # Times as long as the last preview took, to spare a slow link or server.
_HASHES_PER_REQUEST = 1000
_ENDED = ("succeeded", "failed", "cancelled")


@dataclass(frozen=True)
class Snapshot:
    """A saved copy of the open file, in a temporary folder, and how to export it."""

    blender: str
    blend: Path
    options: Options
    name: str
    losses: list[str]


class Picture(NamedTuple):
    frame: int
    aovs: AOVImages


class FarmRender:
    """Call `connect`, then `render` or `estimate`; or only `check`. Each sets `is_busy`."""

    def __init__(self) -> None:
        self.progress = 0.0
        self.losses: list[str] | None = None  # None until the export has ended.
        self.error: str | None = None
        self.preview: Picture | None = None
        self.finished: queue.Queue[Picture] = queue.Queue(maxsize=1)  # In the order of the frames.
        self.job_url: str | None = None
        self.cost: Json | None = None  # The farm's estimate.
        self._status = "Starting"
        self._cancelled = threading.Event()
        self._thread: threading.Thread | None = None
        self._export_process: ExportProcess | None = None
        self._farm: Connection | None = None
        self._can_denoise = True
        self._job: Json = {}
        self._warnings_listed = 0

    @property
    def is_busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def status(self) -> str:
        outage = self._farm and self._farm.outage
        return f"{outage}. Trying again" if outage else self._status

    def connect(self, address: str, token: str, allow_internet: bool) -> None:
        self._start(lambda: self._connect(address, token, allow_internet))

    def check(self, snapshot: Snapshot) -> None:
        self._start(lambda: self._export(snapshot), snapshot)

    def render(self, snapshot: Snapshot) -> None:
        self._start(lambda: self._render(snapshot), snapshot)

    def estimate(self, snapshot: Snapshot) -> None:
        self._start(lambda: self._estimate(snapshot), snapshot)

    def cancel(self) -> None:
        """Stop whatever is under way, and cancel the farm's job unless it has ended."""
        self._cancelled.set()
        if self._export_process:
            self._export_process.cancel()

    def wait(self, seconds: float | None = None) -> None:
        if self._thread:
            self._thread.join(seconds)

    def _start(self, work: Callable[[], object], snapshot: Snapshot | None = None) -> None:
        def run() -> None:
            try:
                work()
            except (FarmError, OSError) as error:
                self.error = str(error)
            except ExportError as error:
                self.error = f"The scene cannot be exported: {error}"
            except Cancelled:
                pass
            except Exception:
                traceback.print_exc()
                self.error = ADDON_FAULT
            finally:
                if snapshot:
                    shutil.rmtree(snapshot.blend.parent, ignore_errors=True)

        self._thread = threading.Thread(target=run, name="rayfarm", daemon=True)
        self._thread.start()

    def _connect(self, address: str, token: str, allow_internet: bool) -> None:
        self._farm = farm = Connection(address, token, self._cancelled)
        self._status = f"Connecting to {farm.url}"
        if not allow_internet and is_on_the_internet(farm.host):
            raise FarmError(
                f"{farm.host} is on the internet. "
                "Turn on Allow Online Access in Preferences > System > Network"
            )
        self._can_denoise = "denoise" in farm.overview()["extras"]

    def _export(self, snapshot: Snapshot) -> Result:
        def on_progress(done: int, total: int) -> None:
            if total > 1:
                self._status = f"Exporting frame {min(done + 1, total)} of {total}"
                self.progress = done / total

        self._status = "Exporting the scene"
        self._export_process = process = ExportProcess(
            snapshot.blender, snapshot.blend, _export_folder(snapshot), snapshot.options
        )
        if self._cancelled.is_set():
            process.cancel()
        try:
            result = process.wait(on_progress)
        finally:
            self._raise_if_cancelled()
        losses = [*snapshot.losses, *result.losses]
        if not self._can_denoise and result.document["render"].pop("denoise", False):
            losses.append("denoising: the farm has no denoiser, which rayfarm[denoise] installs")
        self.losses = losses
        return result

    def _estimate(self, snapshot: Snapshot) -> None:
        farm = self._farm
        assert farm
        result = self._export(snapshot)
        self._upload(farm, result.files, _export_folder(snapshot))
        self._status = "Rendering a sample"
        self.cost = farm.post(
            "/v1/estimates", result.document | {"assets": result.files}, is_slow=True
        )

    def _render(self, snapshot: Snapshot) -> None:
        farm = self._farm
        assert farm
        result = self._export(snapshot)
        self._upload(farm, result.files, _export_folder(snapshot))
        self._raise_if_cancelled()
        self._status, self.progress = "Submitting", 0.0
        body = result.document | {"name": snapshot.name, "assets": result.files}
        self._job = farm.post("/v1/jobs", body, can_cancel=False)
        self.job_url = f"{farm.url}/#/jobs/{self._job['id']}"
        shutil.rmtree(snapshot.blend.parent, ignore_errors=True)
        try:
            for index, frame in enumerate(result.frames):
                self._hand_over(Picture(frame, self._follow_frame(farm, frame, index)))
        except Cancelled:
            if self._job["status"] not in _ENDED:
                farm.post(f"/v1/jobs/{self._job['id']}/cancel", can_cancel=False)

    def _upload(self, farm: Connection, files: dict[str, str], folder: Path) -> None:
        paths = {sha256: folder / name for name, sha256 in files.items()}
        hashes = list(paths)
        sizes: dict[str, int] = {}
        for first in range(0, len(hashes), _HASHES_PER_REQUEST):
            asked = {"sha256": hashes[first : first + _HASHES_PER_REQUEST]}
            missing = farm.post("/v1/assets/missing", asked)["missing"]
            sizes |= {sha256: paths[sha256].stat().st_size for sha256 in missing}
        done, total = 0, sum(sizes.values())

        def on_progress(sent: int) -> None:
            self._status = f"Uploading {(done + sent) / 1e6:.1f} of {total / 1e6:.1f} MB"
            self.progress = (done + sent) / total

        for sha256, size in sizes.items():
            farm.upload(sha256, paths[sha256], on_progress)
            done += size

    def _follow_frame(self, farm: Connection, frame: int, earlier_frames: int) -> AOVImages:
        """Publish previews of a frame until it is finished, and return it."""
        route = f"/v1/jobs/{self._job['id']}"
        shown, next_preview = 0, 0.0

        def fetch(what: str, **query: Any) -> AOVImages | None:
            try:
                return farm.download(
                    f"{route}/{what}", _read_aovs, format="npz", frame=frame, **query
                )
            except FarmError as error:
                if error.status != 409:  # Frames may finish out of order.
                    raise
                return None

        while True:
            self._raise_if_cancelled()
            job = self._job
            if job["frames_done"] > earlier_frames and (aovs := fetch("image")):
                return aovs
            if job["status"] == "failed":
                raise FarmError(f"The job failed on the farm: {job['error']}")
            if job["status"] in _ENDED:
                raise FarmError("The job was cancelled on the farm")
            is_new = job["current_frame"] == frame and job["preview_version"] not in (0, shown)
            if is_new and (start := time.monotonic()) >= next_preview:
                if aovs := fetch("preview", max_size=_MAX_PREVIEW_SIZE):
                    self.preview, shown = Picture(frame, aovs), job["preview_version"]
                now = time.monotonic()
                next_preview = now + _PREVIEW_PAUSE_FACTOR * (now - start)
            self._note_job(farm.get(route, wait=_POLL_SECONDS))

    def _note_job(self, job: Json) -> None:
        self._job, self.progress, self._status = job, job["progress"], _describe(job)
        if warnings := job["warnings"][self._warnings_listed :]:
            self._warnings_listed += len(warnings)
            lines = [f"on the farm: {text}" for text in in_blender_terms(warnings)]
            self.losses = [*(self.losses or ()), *lines]

    def _hand_over(self, picture: Picture) -> None:
        while True:
            self._raise_if_cancelled()
            with suppress(queue.Full):
                return self.finished.put(picture, timeout=_POLL_SECONDS)

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled


def _export_folder(snapshot: Snapshot) -> Path:
    return snapshot.blend.with_name("export")


def _read_aovs(npz: io.BytesIO) -> AOVImages:
    with np.load(npz) as arrays:
        return {name: arrays[name] for name in arrays if name != "metadata"}


def _describe(job: Json) -> str:
    if job["waiting"]:
        return job["waiting"].rstrip(".")
    parts = [f"{job['progress']:.0%}"]
    if job["frames_total"] > 1:
        parts.append(f"{job['frames_done']} of {job['frames_total']} frames")
    if job["eta_seconds"]:
        minutes, seconds = divmod(round(job["eta_seconds"]), 60)
        parts.append(f"{minutes}:{seconds:02} left")
    return f"Rendering {', '.join(parts)}"
