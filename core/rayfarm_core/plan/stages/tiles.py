"""The stage that samples pixels: rounds over the whole frame, each to a higher sample count."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.checkpoint.checksums import DamagedCheckpoint
from rayfarm_core.plan.checkpoint.tile_store import TileStore
from rayfarm_core.plan.stage import TASK_SECONDS, Stage, State, TaskRequest
from rayfarm_core.plan.stages.tile_holders import TileHolders
from rayfarm_core.plan.stages.tile_progress import ALL_TILES, TileProgress
from rayfarm_core.plan.stages.tile_task import NoSums, TileSums, TileTask
from rayfarm_core.plan.tasks import Result, Task

# Every round sends the whole film to the server, so there should be few. But "finish now" has to
# complete the round in progress, so none should be long. These are in wall time.
MIN_ROUND_SECONDS = 1.5
MAX_ROUND_SECONDS = 15.0
FILM_BYTES_PER_SECOND = 25e6
# A round that moves more film than this for each second of rendering spends over 2% on transfers.
_FILM_BYTES_PER_CPU_SECOND = 1.2e6
_TINY_JOB_PATHS = 1 << 18
_MAX_TASK_BYTES = 8 << 20
_MIN_USEFUL_TASK_SECONDS = 0.005
_UNMEASURED_SECONDS = (
    0.25  # The time budget of a task whose cost is unknown, so that it reports soon.
)
_SEARCH_WINDOW = 1024


class _Claim(NamedTuple):
    tiles: slice
    target: int
    machine: str | None


class TileStage(Stage):
    """Rounds overlap, but a tile is in at most one task at a time.

    A machine first gets the tiles whose sums it has kept, and only then those of others.
    Without `in_rounds` there is one round, and another stage decides when to stop early. The data
    named in `shared` is passed to `launch.render_tile`, with those names as keywords.
    `path_weight` is a path's cost relative to path tracing's, which weighs progress.
    """

    def __init__(
        self,
        store: TileStore,
        region: Rect,
        samples: int,
        *,
        first_sample: int = 0,
        stride: int = 1,
        join_tiles: bool = True,
        in_rounds: bool = True,
        shared: tuple[str, ...] = (),
        path_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.store, self.grid = store, store.grid
        self.progress = TileProgress(self.grid, first_sample, samples)
        self.measured = False
        self.traced = self.discarded = 0
        self._region, self._stride, self.shared_names = region, stride, shared
        self._first_sample, self._in_rounds, self._weight = first_sample, in_rounds, path_weight
        tile_bytes = self.grid.size**2 * store.dtype.itemsize
        self._max_tiles = max(1, _MAX_TASK_BYTES // tile_bytes)
        self._film_bytes = region.area * store.dtype.itemsize
        self._join_tiles = join_tiles
        self._busy = np.zeros(self.grid.count, bool)
        self._claims: dict[int, _Claim] = {}  # By task.
        self._holders = TileHolders(self.grid.count)
        self._claimed_seconds = 0.0
        # No free tile before a cursor needs samples in this round. A machine's cursor is for the
        # tiles that it holds, and None's is for all tiles.
        self._cursors: dict[str | None, int] = {None: self.grid.count}
        self._last_target = self._target = self._highest = first_sample
        self._last_snapshot = self.progress.tiles.copy(), store.index.copy()

    @property
    def samples(self) -> int:
        return self.progress.samples

    @property
    def done(self) -> bool:
        return not self.progress.totals.unfinished_tiles and not self._claims

    @property
    def work(self) -> tuple[float, float]:
        return self._weight * self.traced, self._weight * self.progress.totals.paths_left

    @property
    def remaining_seconds(self) -> float | None:
        return self.progress.totals.seconds_left if self.measured else None

    def set_cost_estimate(self, path_seconds: NDArray[np.float64] | float) -> None:
        with self.progress.updating(ALL_TILES):
            self.progress.path_seconds[:] = path_seconds
        self.measured = True

    def limit_samples(self, samples: int) -> None:
        """Lower the sample count, but not below the target of any task handed out."""
        samples = max(samples, self._highest, self._first_sample + 1)
        if samples < self.samples:
            with self.progress.updating(ALL_TILES):
                self.progress.samples = samples
            self._target = min(self._target, samples)

    def finish_now(self) -> None:
        if self._in_rounds:
            self.limit_samples(0)

    def film_info(self) -> dict[str, Any]:
        return {"samples": self.samples, "paths": int(self.progress.totals.paths)}

    def next_task(self, request: TaskRequest) -> Task | None:
        if not self._seek(None) and not (self._start_round(request) and self._seek(None)):
            return None
        machine = request.machine.name
        holder = machine if machine in self._holders and self._seek(machine) else None
        unclaimed = self.progress.totals.seconds_left - self._claimed_seconds
        if request.seconds_left > 0:
            unclaimed = min(unclaimed, request.seconds_left * request.cores)
        tiles, target = self._choose(holder, request.task_seconds(unclaimed), request)
        rect, sample_seconds = self.grid.rect(tiles), self.progress.sample_seconds(tiles)
        seconds = float((self.progress.samples_needed(tiles, target) * sample_seconds).sum())
        cores = min(request.cores_for(seconds), rect.area)
        budget = 3 * max(seconds / cores, TASK_SECONDS) if self.measured else _UNMEASURED_SECONDS
        task = TileTask(
            id=request.task_id,
            seconds=seconds,
            cores=cores,
            rect=self._to_frame_rect(rect),
            shared=self.shared_names,
            stride=self._stride,
            tile_size=self.grid.size,
            samples=target,
            dtype=self.store.dtype,
            is_kept=holder is not None,
            keep=machine is not None and target < self.samples,
            checksums=self.store.index["checksum"][tiles].copy(),
            samples_done=self.progress.samples_done[tiles].copy(),
            sample_seconds=sample_seconds,
            time_budget=budget,
            safety_factor=16 if self.measured else 256,
        )
        self._busy[tiles] = True
        self._claims[task.id] = _Claim(tiles, target, machine)
        self._claimed_seconds += seconds
        self._highest = max(self._highest, target)
        return task

    def prepare(self, task: TileTask) -> Task:
        tiles = self._claims[task.id].tiles
        if task.is_kept or self.store.is_blank(tiles):
            return task
        return replace(task, pixels=self.store.read(self.grid.rect(tiles)))

    def write(self, task: TileTask, result: Result) -> None:
        if (sums := result.value) is NoSums.DAMAGED:
            raise DamagedCheckpoint
        if sums is not NoSums.NOT_KEPT:
            self.store.write(self._claims[task.id].tiles, sums.pixels, sums.checksums)

    def commit(self, task: TileTask, result: Result) -> None:
        tiles, _, machine = self._claims[task.id]
        if result.value is NoSums.NOT_KEPT:
            assert machine
            self._holders.forget(machine)
            self._end_claim(task, holder=None)
            return
        sums: TileSums = result.value
        progress = self.progress
        if sums.traced and not self.measured:
            self.set_cost_estimate(result.seconds / sums.traced)
        with progress.updating(tiles):
            progress.samples_done[tiles], progress.paths[tiles] = sums.samples_done, sums.paths
            progress.active_pixels[tiles] = sums.active_pixels
            np.copyto(progress.path_seconds[tiles], sums.path_seconds, where=sums.path_seconds > 0)
        self.traced += sums.traced
        self.discarded += sums.discarded
        self._end_claim(task, holder=machine if sums.is_kept else None)

    def release(self, task: TileTask) -> None:
        self._end_claim(task, holder=None)

    def abort(self, task: TileTask) -> None:
        """Take the tiles back to the last snapshot, since they may be half written."""
        tiles, (saved_tiles, saved_index) = self._claims[task.id].tiles, self._last_snapshot
        with self.progress.updating(tiles):
            self.progress.tiles[tiles] = saved_tiles[tiles]
        self.store.index[tiles] = saved_index[tiles]
        self.release(task)

    def snapshot(self) -> State:
        tiles, index = self.progress.tiles.copy(), self.store.begin_checkpoint()
        self._last_snapshot = tiles, index
        counts = [self.samples, self.traced, self.discarded, self.measured]
        return {"tiles": tiles, "index": index, "counts": counts, "highest": self._highest}

    def restore(self, state: State) -> None:
        samples, self.traced, self.discarded, self.measured = state["counts"].tolist()
        with self.progress.updating(ALL_TILES):
            self.progress.tiles[:], self.progress.samples = state["tiles"], samples
        self.store.index[:] = state["index"]
        self._last_snapshot = state["tiles"], self.store.begin_checkpoint()
        self.store.commit_checkpoint()
        self._last_target = self._target = int(self.progress.samples_done.max())
        # A task that ran out of time may have left some of a tile's pixels ahead of the tile.
        self._highest = int(state["highest"])
        self._cursors = {}

    def _end_claim(self, task: TileTask, holder: str | None) -> None:
        tiles = self._claims.pop(task.id).tiles
        self._busy[tiles] = False
        self._holders.set(tiles, holder)
        self._claimed_seconds -= task.seconds
        if self.progress.samples_needed(tiles, self._target).any():
            for owner in {None, holder} & self._cursors.keys():
                self._cursors[owner] = min(self._cursors[owner], tiles.start)

    def _to_frame_rect(self, rect: Rect) -> Rect:
        x, y, width, height = (value * self._stride for value in rect)
        width, height = min(width, self._region.width - x), min(height, self._region.height - y)
        return Rect(self._region.x + x, self._region.y + y, width, height)

    def _is_free(self, tiles: slice, holder: str | None) -> NDArray[np.bool_]:
        is_free = ~self._busy[tiles]
        return is_free & self._holders.holds(holder, tiles) if holder else is_free

    def _seek(self, holder: str | None) -> bool:
        """Move a cursor to its next free tile that needs samples in this round."""
        while (cursor := self._cursors.get(holder, 0)) < self.grid.count:
            window = slice(cursor, cursor + _SEARCH_WINDOW)
            wanted = self.progress.samples_needed(window, self._target) > 0
            if (wanted := wanted & self._is_free(window, holder)).any():
                self._cursors[holder] = cursor + int(wanted.argmax())
                return True
            self._cursors[holder] = window.stop
        return False

    def _choose(self, holder: str | None, budget: float, request: TaskRequest) -> tuple[slice, int]:
        """Choose the tiles from a cursor on that fit the budget, and their target count."""
        first = self._cursors[holder]
        window = slice(first, first + self._tiles_in_a_task(request))
        samples_needed = self.progress.samples_needed(window, self._target)
        sample_seconds = self.progress.sample_seconds(window)
        is_free = self._is_free(window, holder)
        seconds = np.where(is_free, samples_needed * sample_seconds, np.inf).cumsum()
        if seconds[0] > 1.5 * budget:
            affordable = max(1, int(budget / sample_seconds[0]))
            return self.grid.span(first, 1), self._target - int(samples_needed[0]) + affordable
        fitting = max(1, int(seconds.searchsorted(budget, "right")))
        last_unfinished = int(samples_needed[:fitting].nonzero()[0][-1])
        return self.grid.span(first, last_unfinished + 1), self._target

    def _tiles_in_a_task(self, request: TaskRequest) -> int:
        """The limit on a task's tiles. Of a size that the user chose, each core gets one."""
        return self._max_tiles if self._join_tiles else min(request.machine.cores, self._max_tiles)

    def _start_round(self, request: TaskRequest) -> bool:
        if self._target >= self._max_target() or self._must_wait():
            return False
        more = self._samples_in_next_round(request)
        self._last_target, self._target = self._target, min(self._target + more, self._max_target())
        self._cursors = {}
        return True

    def _max_target(self) -> int:
        """The sample count to which a round may go now."""
        return self.samples

    def _must_wait(self) -> bool:
        """Whether the cost is unmeasured, a tile is two rounds behind, or no tile is free."""
        if not self._claims:
            return False
        slowest = min(claim.target for claim in self._claims.values())
        if not self.measured or slowest <= self._last_target:
            return True
        return not (~self._busy & (self.progress.active_pixels > 0)).any()

    def _sample_seconds(self, request: TaskRequest) -> float:
        """The wall time of one more sample for the whole frame."""
        return max(self.progress.totals.sample_seconds / request.cores, 1e-9)

    def _round_overhead_seconds(self, request: TaskRequest) -> float:
        """In a round shorter than this, cores wait for tasks or for the film's transfer."""
        min_tasks = self.grid.count / self._tiles_in_a_task(request)
        return max(
            8 * request.queueing_seconds,  # Four tasks for each machine, which holds two at once.
            self._film_bytes / FILM_BYTES_PER_SECOND,
            min_tasks * _MIN_USEFUL_TASK_SECONDS / request.cores,
        )

    def _samples_in_next_round(self, request: TaskRequest) -> int:
        rest, totals = self.samples - self._target, self.progress.totals
        if not self._in_rounds:
            return rest
        if not self.measured:
            tiny = totals.paths_left <= _TINY_JOB_PATHS and request.seconds_left == math.inf
            return rest if tiny else 1
        per_sample = self._sample_seconds(request)
        min_seconds = max(MIN_ROUND_SECONDS, self._round_overhead_seconds(request))
        seconds = max(min_seconds, min(3 * per_sample * self._target, MAX_ROUND_SECONDS))
        more = max(1, round(seconds / per_sample))
        # A last round shorter than this would not repay the transfer of the film.
        break_even = min(
            self._film_bytes / _FILM_BYTES_PER_CPU_SECOND / request.cores, MAX_ROUND_SECONDS
        )
        if rest < 1.5 * more or rest * per_sample < min(break_even, request.seconds_left / 2):
            more = rest
        spare = request.seconds_left - self._claimed_seconds / request.cores
        if spare < more * per_sample:
            more = max(1 if self._target == self._first_sample else 0, int(spare / per_sample))
            if spare < min_seconds or not more:
                self.limit_samples(self._target + more)
        return more
