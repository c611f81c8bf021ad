"""The stage that samples pixels: passes over the whole frame, each to a higher sample count."""

import math

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.film.buffers import Rect
from rayfarm_core.plan.ledger import EVERY_TILE, Ledger
from rayfarm_core.plan.sheets import Sheets
from rayfarm_core.plan.stage import TASK_SECONDS, Demand, Stage, State
from rayfarm_core.plan.tasks import Result, TileSums, TileTask

# Every pass sends the whole film out and back, so there should be few. But "finish now" has to
# complete the pass that is running, so none should be long. These are seconds by the clock.
FIRST_PASS_SECONDS = 1.5
LONGEST_PASS_SECONDS = 15.0
FILM_BYTES_PER_SECOND = 25e6
# A pass that does less work than this for the bytes that it moves wastes over 2% on moving them.
_FILM_BYTES_PER_CPU_SECOND = 1.2e6
_TINY_JOB_PATHS = 1 << 18
_TASK_BYTES = 8 << 20
_WORTH_A_TASK_SECONDS = 0.005
_UNMEASURED_SECONDS = 0.25  # A task of unknown cost comes back by then, to tell what it found.
_SEARCH_WINDOW = 1024


class Tiles(Stage):
    """No pass waits for the one before, and a tile is in at most one task at a time."""

    def __init__(
        self,
        sheets: Sheets,
        region: Rect,
        samples: int,
        *,
        first_sample: int = 0,
        stride: int = 1,
        join_tiles: bool = True,
        in_passes: bool = True,
        shared: str | None = None,
        path_weight: float = 1.0,
    ) -> None:
        self.sheets, self.grid = sheets, sheets.grid
        self.ledger = Ledger(self.grid, first_sample, samples)
        self.measured = False
        self.traced = self.discarded = 0
        self._region, self._stride, self._shared = region, stride, shared
        self._first_sample, self._in_passes, self._weight = first_sample, in_passes, path_weight
        tile_bytes = self.grid.size**2 * sheets.dtype.itemsize
        self._most_tiles = max(1, _TASK_BYTES // tile_bytes) if join_tiles else 1
        self._busy = np.zeros(self.grid.count, bool)
        self._claims: dict[int, tuple[slice, int]] = {}  # By task: its tiles and its target.
        self._claimed_seconds = 0.0
        self._cursor = self.grid.count  # No free tile before it lacks samples in this pass.
        self._last_target = self._target = self._highest = first_sample
        self._fallback = self.ledger.tiles.copy(), sheets.table.copy()

    @property
    def samples(self) -> int:
        return self.ledger.samples

    @property
    def done(self) -> bool:
        return not self.ledger.totals.unfinished_tiles and not self._claims

    @property
    def work(self) -> tuple[float, float]:
        return self._weight * self.traced, self._weight * self.ledger.totals.paths_left

    @property
    def remaining_seconds(self) -> float | None:
        return self.ledger.totals.seconds_left if self.measured else None

    def expect(self, path_seconds: NDArray[np.float64] | float) -> None:
        with self.ledger.changing(EVERY_TILE):
            self.ledger.path_seconds[:] = path_seconds
        self.measured = True

    def end_at(self, samples: int) -> None:
        """Aim for fewer samples, though for no fewer than any tile has been promised."""
        samples = max(samples, self._highest, self._first_sample + 1)
        if samples < self.samples:
            with self.ledger.changing(EVERY_TILE):
                self.ledger.samples = samples
            self._target = min(self._target, samples)

    def next_task(self, demand: Demand) -> TileTask | None:
        if not self._seek() and not (self._start_pass(demand) and self._seek()):
            return None
        unclaimed = self.ledger.totals.seconds_left - self._claimed_seconds
        if demand.seconds_left > 0:
            unclaimed = min(unclaimed, demand.seconds_left * demand.cores)
        tiles, target = self._choose(demand.task_seconds(unclaimed))
        rect, sample_seconds = self.grid.rect(tiles), self.ledger.sample_seconds(tiles)
        seconds = float((self.ledger.lacking(tiles, target) * sample_seconds).sum())
        patience = 3 * max(seconds, TASK_SECONDS) if self.measured else _UNMEASURED_SECONDS
        task = TileTask(
            id=demand.task_id,
            seconds=seconds,
            rect=self._in_frame(rect),
            shared=self._shared,
            stride=self._stride,
            tile_size=self.grid.size,
            samples=target,
            dtype=self.sheets.dtype,
            pixels=None if self.sheets.is_blank(tiles) else self.sheets.read(rect),
            reached=self.ledger.reached[tiles].copy(),
            sample_seconds=sample_seconds,
            max_seconds=patience,
            caution=16 if self.measured else 256,
        )
        self._busy[tiles] = True
        self._claims[task.id] = tiles, target
        self._claimed_seconds += seconds
        self._highest = max(self._highest, target)
        return task

    def commit(self, task: TileTask, result: Result) -> None:
        sums: TileSums = result.value
        tiles, ledger = self._claims[task.id][0], self.ledger
        try:
            self.sheets.write(tiles, sums.pixels)
        except OSError:
            with ledger.changing(tiles):  # They may be half written: go back to the checkpoint.
                ledger.tiles[tiles], self.sheets.table[tiles] = (of[tiles] for of in self._fallback)
            raise
        if sums.traced and not self.measured:
            self.expect(result.seconds / sums.traced)
        with ledger.changing(tiles):
            ledger.reached[tiles], ledger.paths[tiles] = sums.reached, sums.paths
            ledger.live[tiles] = sums.live
            np.copyto(ledger.path_seconds[tiles], sums.path_seconds, where=sums.path_seconds > 0)
        self.traced += sums.traced
        self.discarded += sums.discarded
        self.release(task)

    def release(self, task: TileTask) -> None:
        tiles, _ = self._claims.pop(task.id)
        self._busy[tiles] = False
        self._claimed_seconds -= task.seconds
        if self.ledger.lacking(tiles, self._target).any():
            self._cursor = min(self._cursor, tiles.start)

    def snapshot(self) -> State:
        self._fallback = tiles, table = self.ledger.tiles.copy(), self.sheets.freeze()
        counts = [self.samples, self.traced, self.discarded, self.measured]
        return {"tiles": tiles, "table": table, "counts": counts}

    def restore(self, state: State) -> None:
        samples, self.traced, self.discarded, self.measured = state["counts"].tolist()
        with self.ledger.changing(EVERY_TILE):
            self.ledger.tiles[:], self.ledger.samples = state["tiles"], samples
        self.sheets.table[:] = state["table"]
        self._fallback = state["tiles"], self.sheets.freeze()
        self.sheets.thaw()
        self._last_target = self._target = self._highest = int(self.ledger.reached.max())
        self._cursor = 0

    def _in_frame(self, rect: Rect) -> Rect:
        x, y, width, height = (value * self._stride for value in rect)
        width, height = min(width, self._region.width - x), min(height, self._region.height - y)
        return Rect(self._region.x + x, self._region.y + y, width, height)

    def _seek(self) -> bool:
        """Move the cursor to the next free tile that lacks samples in this pass."""
        while self._cursor < self.grid.count:
            window = slice(self._cursor, self._cursor + _SEARCH_WINDOW)
            wanted = (self.ledger.lacking(window, self._target) > 0) & ~self._busy[window]
            if wanted.any():
                self._cursor += int(wanted.argmax())
                return True
            self._cursor = window.stop
        return False

    def _choose(self, budget: float) -> tuple[slice, int]:
        """The tiles from the cursor on that fit the budget, and the sample to take them to."""
        window = slice(self._cursor, self._cursor + self._most_tiles)
        lacking = self.ledger.lacking(window, self._target)
        sample_seconds = self.ledger.sample_seconds(window)
        seconds = np.where(self._busy[window], np.inf, lacking * sample_seconds).cumsum()
        if seconds[0] > 1.5 * budget:
            affordable = max(1, int(budget / sample_seconds[0]))
            return self.grid.run(self._cursor, 1), self._target - int(lacking[0]) + affordable
        fitting = max(1, int(seconds.searchsorted(budget, "right")))
        return self.grid.run(
            self._cursor, int(lacking[:fitting].nonzero()[0][-1]) + 1
        ), self._target

    def _start_pass(self, demand: Demand) -> bool:
        if self._target >= self.samples or self._must_wait():
            return False
        more = self._samples_in_next_pass(demand)
        self._last_target, self._target = self._target, min(self._target + more, self.samples)
        self._cursor = 0
        return True

    def _must_wait(self) -> bool:
        """For a first measurement, for a tile two passes behind, or for any tile to be free."""
        if not self._claims:
            return False
        slowest = min(target for _, target in self._claims.values())
        if not self.measured or slowest <= self._last_target:
            return True
        return not (~self._busy & (self.ledger.live > 0)).any()

    def _samples_in_next_pass(self, demand: Demand) -> int:
        rest, totals = self.samples - self._target, self.ledger.totals
        if not self._in_passes:
            return rest
        if not self.measured:
            tiny = totals.paths_left <= _TINY_JOB_PATHS and demand.seconds_left == math.inf
            return rest if tiny else 1
        per_sample = max(totals.sample_seconds / demand.cores, 1e-9)
        film_bytes = self._region.area * self.sheets.dtype.itemsize
        fewest_tasks = self.grid.count / self._most_tiles
        shortest = max(
            FIRST_PASS_SECONDS,
            film_bytes / FILM_BYTES_PER_SECOND,
            fewest_tasks * _WORTH_A_TASK_SECONDS / demand.cores,
        )
        seconds = max(shortest, min(3 * per_sample * self._target, LONGEST_PASS_SECONDS))
        more = max(1, round(seconds / per_sample))
        thrifty = min(film_bytes / _FILM_BYTES_PER_CPU_SECOND / demand.cores, LONGEST_PASS_SECONDS)
        if rest < 1.5 * more or rest * per_sample < min(thrifty, demand.seconds_left / 2):
            more = rest
        spare = demand.seconds_left - self._claimed_seconds / demand.cores
        if spare < more * per_sample:
            more = max(1 if self._target == self._first_sample else 0, int(spare / per_sample))
            if spare < shortest or not more:
                self.end_at(self._target + more)
        return more
