"""The stage of light tracing in which paths from the lights splat anywhere on the film."""

import math
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect, WritableBuffer
from rayfarm_core.film.stored import SPLATS, Film
from rayfarm_core.plan.stage import MIN_TASK_SECONDS, TASK_SECONDS, Stage, State, TaskRequest
from rayfarm_core.plan.stages.path_ranges import PathRanges, split
from rayfarm_core.plan.stages.tiles import TileStage
from rayfarm_core.plan.tasks import Result, Task, TaskRunner

MAX_STRIP_PIXELS = 1 << 23  # 200 MB of sums: a 4K frame is one strip.
_BYTES_PER_SECOND = 100e6  # Every task sends a strip back, so more cores get longer tasks.
_MAX_TASK_SECONDS = 8.0


class Splats(NamedTuple):
    indices: NDArray[np.int32] | None  # Of the strip's pixels, row by row; None means all.
    sums: NDArray[np.integer]  # (pixels, 3), in fixed point.
    unit: float  # The radiance of a sum of 1.


@dataclass(frozen=True, eq=False, kw_only=True)
class LightTracingTask(Task):
    """Trace light paths, and return their splats within `strip`."""

    paths: range
    strip: Rect

    def run(self, runner: TaskRunner) -> Splats:
        sums = self._trace(runner).reshape(-1, 3)
        lit = np.flatnonzero(sums[:, 0] | sums[:, 1] | sums[:, 2])
        indices = lit.astype(np.int32) if len(lit) < len(sums) // 2 else None
        sums = sums if indices is None else sums[lit]
        if sums.min(initial=0) >= -(2**31) and sums.max(initial=0) < 2**31:
            sums = sums.astype(np.int32)
        return Splats(indices, sums, runner.scene.splat_unit)

    def _trace(self, runner: TaskRunner) -> NDArray[np.int64]:
        """Add up the cores' sums as each core ends, since each has a whole strip of them."""
        total: list[NDArray[np.int64]] = []
        adding = threading.Lock()

        def trace(core: TaskRunner, paths: range) -> None:
            arguments = core.scene, paths.start, len(paths), tuple(self.strip)
            sums = core.timed(core.launch.trace_light_paths, *arguments, stop=core.stop)
            with adding:
                total[:] = [np.add(total[0], sums, out=sums) if total else sums]

        runner.map(trace, split(self.paths, self.cores))
        return total[0]


class LightTracingStage(Stage):
    """The sums are integers, so results add up to the same bits in any order.

    A film too large for memory is done in strips, each of which traces all the paths. `tiles`,
    which renders what is seen directly, comes afterwards and holds the sample count for both.
    """

    def __init__(
        self,
        tiles: TileStage,
        region: Rect,
        frame_area: int,
        splats: WritableBuffer,
        parent: Film | None,
    ) -> None:
        super().__init__()
        self._tiles, self._region, self._frame_area = tiles, region, frame_area
        self._splats, self._parent = splats, parent.buffers["splats"] if parent else None
        self._unit = parent.info.splat_unit if parent else 0.0
        self._first_path = parent.info.samples * frame_area if parent else 0
        film = Rect(0, 0, region.width, region.height)
        self._strips = list(film.strips(max(1, MAX_STRIP_PIXELS // region.width)))
        self._strip = 0  # The index of the strip in progress.
        self._ranges = PathRanges(self._first_path, tiles.samples * frame_area)
        self._sums = self._starting_sums(self._strips[0])
        if len(self._strips) > 1:
            self.warnings.append(
                f"above {MAX_STRIP_PIXELS / 1e6:.1f} megapixels `light_tracing` works in strips, "
                f"so this frame traces every path {len(self._strips)} times; the other "
                "integrators have no such cost"
            )

    @property
    def done(self) -> bool:
        return self._strip == len(self._strips)

    @property
    def work(self) -> tuple[float, float]:
        per_strip = self._ranges.stop - self._first_path
        later_strips = max(len(self._strips) - self._strip - 1, 0)
        left = self._ranges.left + per_strip * later_strips
        return per_strip * len(self._strips) - left, left

    @property
    def remaining_seconds(self) -> float | None:
        return self.work[1] * self._ranges.path_seconds if self._ranges.measured else None

    def finish_now(self) -> None:
        if self._strip == 0:  # Once the first strip is stored, the sample count is fixed.
            self._tiles.limit_samples(-(-self._ranges.next // self._frame_area))
            self._ranges.stop = self._tiles.samples * self._frame_area
            self._store_finished_strips()

    def next_task(self, request: TaskRequest) -> LightTracingTask | None:
        spare = math.inf  # The wall time that the samples already begun leave over.
        if self._ranges.measured and self._strip == 0:
            spare = request.seconds_left - self._seconds_to_finish() / request.cores
        if spare <= 0:
            self.finish_now()
            spare = math.inf
        self._store_finished_strips()
        if self.done:
            return None
        sending = self._sums.nbytes * request.cores / _BYTES_PER_SECOND
        max_seconds = min(max(sending, TASK_SECONDS), _MAX_TASK_SECONDS)
        # Each path traced now must be traced for every other strip, and needs a camera path.
        max_seconds = min(max_seconds, max(spare / (len(self._strips) + 1), MIN_TASK_SECONDS))
        paths = self._ranges.claim(request, max_seconds)
        if paths is None:
            return None
        return LightTracingTask(
            id=request.task_id,
            seconds=len(paths) * self._ranges.path_seconds,
            cores=self._ranges.cores_for(paths, request),
            paths=paths,
            strip=self._strips[self._strip].moved(self._region.x, self._region.y),
        )

    def write(self, task: LightTracingTask, result: Result) -> None:
        splats: Splats = result.value
        self._sums.reshape(-1, 3)[... if splats.indices is None else splats.indices] += splats.sums
        self._unit = splats.unit

    def commit(self, task: LightTracingTask, result: Result) -> None:
        self._ranges.complete(task.paths, result.seconds)
        self._store_finished_strips()

    def release(self, task: LightTracingTask) -> None:
        if task.paths in self._ranges.claimed:  # It is complete if only the strip's write failed.
            self._ranges.release(task.paths)

    def film_info(self) -> dict[str, Any]:
        # Later strips repeat the first one's paths, which are counted once.
        paths = self._ranges.stop - (0 if self._strip else self._ranges.left)
        return {"paths": paths, "splat_unit": self._unit}

    def add_to_preview(self, pixels: NDArray[np.void], rect: Rect, stride: int) -> None:
        """Add the estimate so far. It is read without a lock, so it may be a task out of date."""
        current, sums, ranges = self._strip, self._sums, self._ranges
        rows = np.arange(rect.y, rect.y + rect.height, stride)
        columns = slice(rect.x, rect.x + rect.width, stride)
        strips = rows // self._strips[0].height
        radiance = np.zeros((*rect.strided(stride), 3))
        if current:
            stored = self._splats.read(rect, stride)
            radiance[strips < current] = stored[strips < current] / ranges.stop
        if current < len(self._strips) and (traced := ranges.stop - ranges.left):
            top = self._strips[current].y
            strip_rows = np.minimum(rows[strips == current] - top, len(sums) - 1)
            radiance[strips == current] = sums[strip_rows, columns] / traced
        count = np.maximum(pixels["count"], 1)[..., None]
        pixels["radiance"] += radiance * (self._unit * self._frame_area) * count

    def snapshot(self) -> State:
        ranges = self._ranges
        lost = [(paths.start, paths.stop) for paths in [*ranges.lost, *ranges.claimed]]
        counts = [self._strip, ranges.next, ranges.stop]
        sums = self._sums[: 0 if self.done else None].copy()
        return {"counts": counts, "lost": lost, "sums": sums, "unit": self._unit}

    def restore(self, state: State) -> None:
        self._strip, self._ranges.next, self._ranges.stop = state["counts"].tolist()
        self._ranges.lost = [range(*ends) for ends in state["lost"].tolist()]
        self._sums, self._unit = state["sums"], float(state["unit"])

    def _seconds_to_finish(self) -> float:
        """The time that one core would need if the frame ended with the sample in progress."""
        ranges = self._ranges
        stop = -(-ranges.next // self._frame_area) * self._frame_area
        samples = (stop - self._first_path) / self._frame_area
        paths = ranges.left - (ranges.stop - stop)
        paths += (len(self._strips) - 1) * (stop - self._first_path)
        tiles = self._tiles.progress.totals.sample_seconds
        if not self._tiles.measured:
            tiles = self._region.area * ranges.path_seconds
        return paths * ranges.path_seconds + samples * tiles

    def _store_finished_strips(self) -> None:
        while not self.done and not self._ranges.left:
            self._splats.write(self._strips[self._strip], self._sums)
            if self._strip + 1 < len(self._strips):
                self._sums = self._starting_sums(self._strips[self._strip + 1])
                self._ranges.next = self._first_path
            self._strip += 1

    def _starting_sums(self, strip: Rect) -> NDArray[Any]:
        return self._parent.read(strip) if self._parent else np.zeros(strip.strided(1), SPLATS)
