"""The stage of light tracing in which paths from the lights land anywhere on the film."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Buffer, Rect
from rayfarm_core.film.stored import SPLATS
from rayfarm_core.plan.batches import Batches
from rayfarm_core.plan.sheets import Sheet
from rayfarm_core.plan.stage import SHORTEST_TASK_SECONDS, TASK_SECONDS, Demand, Stage, State
from rayfarm_core.plan.tasks import LightTask, Result, Splats
from rayfarm_core.plan.tiles import Tiles

BAND_PIXELS = 1 << 23  # 200 MB of sums: a 4K frame is one band.
_BYTES_PER_SECOND = 100e6  # Every batch sends a band back, so more cores take longer batches.
_LONGEST_BATCH_SECONDS = 8.0


class Lights(Stage):
    """The sums are integers, so batches add up to the same bits in any order.

    A film too large for memory is done in bands, each of which traces all the paths. `tiles`,
    which renders what is seen directly, comes afterwards and holds the sample count for both.
    """

    def __init__(
        self,
        tiles: Tiles,
        region: Rect,
        frame_area: int,
        splats: Sheet,
        parent: Buffer | None,
        first_sample: int,
    ) -> None:
        self.unit = 0.0
        self._tiles, self._region, self._frame_area = tiles, region, frame_area
        self._splats, self._parent, self._first_path = splats, parent, first_sample * frame_area
        film = Rect(0, 0, region.width, region.height)
        self._bands = list(film.strips(max(1, BAND_PIXELS // region.width)))
        self._band = 0
        self._batches = Batches(self._first_path, tiles.samples * frame_area)
        self._sums = self._starting_sums(self._bands[0])

    @property
    def done(self) -> bool:
        return self._band == len(self._bands)

    @property
    def warnings(self) -> list[str]:
        if (bands := len(self._bands)) == 1:
            return []
        return [
            f"above {BAND_PIXELS / 1e6:.1f} megapixels `light_tracing` works in bands, so this "
            f"frame traces every path {bands} times; `path` and `photon` have no such cost"
        ]

    @property
    def paths(self) -> int:
        """In the image: bands repeat the same ones."""
        return self._batches.stop - (0 if self._band else self._batches.left)

    @property
    def work(self) -> tuple[float, float]:
        in_band = self._batches.stop - self._first_path
        later_bands = max(len(self._bands) - self._band - 1, 0)
        left = self._batches.left + in_band * later_bands
        return in_band * len(self._bands) - left, left

    @property
    def remaining_seconds(self) -> float | None:
        return self.work[1] * self._batches.path_seconds if self._batches.measured else None

    def finish_now(self) -> None:
        if self._band == 0:  # Or else the first band has fixed the count.
            self._tiles.end_at(-(-self._batches.next // self._frame_area))
            self._batches.stop = self._tiles.samples * self._frame_area
            self._end_band_if_traced()

    def next_task(self, demand: Demand) -> LightTask | None:
        spare = math.inf  # By the clock, beyond what the samples that are begun still need.
        if self._batches.measured and self._band == 0:
            spare = demand.seconds_left - self._seconds_to_finish() / demand.cores
        if spare <= 0:
            self.finish_now()
            spare = math.inf
        self._end_band_if_traced()
        if self.done:
            return None
        sending = self._sums.nbytes * demand.cores / _BYTES_PER_SECOND
        longest = min(max(sending, TASK_SECONDS), _LONGEST_BATCH_SECONDS)
        # Each path brings more work with it: the other bands, and a camera path.
        longest = min(longest, max(spare / (len(self._bands) + 1), SHORTEST_TASK_SECONDS))
        paths = self._batches.claim(demand, longest)
        if paths is None:
            return None
        band = self._bands[self._band].moved(self._region.x, self._region.y)
        seconds = len(paths) * self._batches.path_seconds
        return LightTask(id=demand.task_id, seconds=seconds, paths=paths, band=band)

    def commit(self, task: LightTask, result: Result) -> None:
        splats: Splats = result.value
        self._sums.reshape(-1, 3)[... if splats.where is None else splats.where] += splats.sums
        self.unit = splats.unit
        self._batches.complete(task.paths, result.seconds)
        self._end_band_if_traced()

    def release(self, task: LightTask) -> None:
        if task.paths in self._batches.claimed:  # Not so when only storing the band failed.
            self._batches.release(task.paths)

    def radiance(self, rect: Rect, stride: int) -> NDArray[np.float64]:
        """The estimate so far, for a preview. It may be a batch out of date."""
        current, sums, batches = self._band, self._sums, self._batches
        rows = np.arange(rect.y, rect.y + rect.height, stride)
        columns = slice(rect.x, rect.x + rect.width, stride)
        bands = rows // self._bands[0].height
        radiance = np.zeros((*rect.strided(stride), 3))
        if current:
            stored = self._splats.read(rect, stride)
            radiance[bands < current] = stored[bands < current] / batches.stop
        if current < len(self._bands) and (traced := batches.stop - batches.left):
            band_rows = np.minimum(rows[bands == current] - self._bands[current].y, len(sums) - 1)
            radiance[bands == current] = sums[band_rows, columns] / traced
        return radiance * (self.unit * self._frame_area)

    def snapshot(self) -> State:
        batches = self._batches
        lost = [(batch.start, batch.stop) for batch in [*batches.lost, *batches.claimed]]
        counts = [self._band, batches.next, batches.stop]
        sums = self._sums[: 0 if self.done else None].copy()
        return {"counts": counts, "lost": lost, "sums": sums, "unit": self.unit}

    def restore(self, state: State) -> None:
        self._band, self._batches.next, self._batches.stop = state["counts"].tolist()
        self._batches.lost = [range(*ends) for ends in state["lost"].tolist()]
        self._sums, self.unit = state["sums"], float(state["unit"])

    def _seconds_to_finish(self) -> float:
        """On one core, were the frame to end with the sample that is being traced."""
        batches = self._batches
        stop = -(-batches.next // self._frame_area) * self._frame_area
        samples = (stop - self._first_path) / self._frame_area
        paths = batches.left - (batches.stop - stop)
        paths += (len(self._bands) - 1) * (stop - self._first_path)
        tiles = self._tiles.ledger.totals.sample_seconds
        if not self._tiles.measured:
            tiles = self._region.area * batches.path_seconds
        return paths * batches.path_seconds + samples * tiles

    def _end_band_if_traced(self) -> None:
        while not self.done and not self._batches.left:
            self._splats.write(self._bands[self._band], self._sums)
            if self._band + 1 < len(self._bands):
                self._sums = self._starting_sums(self._bands[self._band + 1])
                self._batches.next = self._first_path
            self._band += 1

    def _starting_sums(self, band: Rect) -> NDArray[Any]:
        return self._parent.read(band) if self._parent else np.zeros(band.strided(1), SPLATS)
