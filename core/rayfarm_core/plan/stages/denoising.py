"""The last stage: denoising the whole frame, or a large one in overlapping blocks."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rayfarm_core.film.buffers import ArrayBuffer, Rect, WritableBuffer
from rayfarm_core.film.display import auto_exposure
from rayfarm_core.film.stored import Film
from rayfarm_core.plan.stage import Stage, State, TaskRequest
from rayfarm_core.plan.stages.denoised_sums import network_runs
from rayfarm_core.plan.stages.denoiser import DenoiseTask
from rayfarm_core.plan.tasks import Result

WHOLE_FRAME_PIXELS = 1920 * 1200
# The network downsamples by 16, and its receptive field has a radius of about 100 pixels. Blocks
# that start on multiples of 16 and overlap by more than that match a denoised whole frame.
BLOCK_SIZE, OVERLAP = 1280, 128
_MAX_BLOCKS_IN_FLIGHT = 3  # Each takes over 100 MB, on the server and on its worker.
_MAX_PIXEL_BYTES = 200  # A larger record, as with many light groups, gets smaller blocks.
_PIXEL_SECONDS = 5e-6  # Of one run of the network, assumed until a block has been timed.
_PIXEL_WORK = 10  # In camera paths.


class DenoiseStage(Stage):
    """Reads the film that `noisy` returns once it is complete, and fills a buffer of its own."""

    def __init__(
        self,
        film: Rect,
        pixel: np.dtype[np.void],
        buffer: WritableBuffer,
        noisy: Callable[[], Film],
    ) -> None:
        super().__init__()
        self._film, self._buffer, self._noisy = film, buffer, noisy
        share = min(_MAX_PIXEL_BYTES / pixel.itemsize, 1)
        size = int(BLOCK_SIZE * math.sqrt(share)) // 16 * 16
        size = max(film) if film.area <= WHOLE_FRAME_PIXELS * share else size
        self._blocks = [
            Rect(x, y, min(size, film.width - x), min(size, film.height - y))
            for y in range(0, film.height, size)
            for x in range(0, film.width, size)
        ]
        self._finished = np.zeros(len(self._blocks), bool)
        self._claims: dict[int, int] = {}
        self._pixel_seconds = _PIXEL_SECONDS * network_runs(pixel)
        self._input_scales: list[float | None] = []

    @property
    def done(self) -> bool:
        return bool(self._finished.all())

    @property
    def work(self) -> tuple[float, float]:
        left = self._pixels_left
        return _PIXEL_WORK * (self._film.area - left), _PIXEL_WORK * left

    @property
    def remaining_seconds(self) -> float:
        return self._pixels_left * self._pixel_seconds

    def next_task(self, request: TaskRequest) -> DenoiseTask | None:
        free = set(np.flatnonzero(~self._finished).tolist()) - set(self._claims.values())
        if not free or len(self._claims) >= _MAX_BLOCKS_IN_FLIGHT:
            return None
        block, region = self._blocks[min(free)], self._noisy().info.region
        padded = self._with_overlap(block)
        self._claims[request.task_id] = min(free)
        return DenoiseTask(
            id=request.task_id,
            seconds=block.area * self._pixel_seconds,
            rect=block.moved(region.x, region.y),
            keep=block.moved(-padded.x, -padded.y),
        )

    def prepare(self, task: DenoiseTask) -> DenoiseTask:
        noisy, padded = self._noisy(), self._with_overlap(self._blocks[self._claims[task.id]])
        self._input_scales = self._input_scales or self._measure_scales(noisy)
        buffers = {name: ArrayBuffer(buffer.read(padded)) for name, buffer in noisy.buffers.items()}
        info = replace(noisy.info, region=padded, metadata={}, lut=None)
        return replace(task, noisy=Film(info, buffers), input_scales=self._input_scales)

    def write(self, task: DenoiseTask, result: Result) -> None:
        self._buffer.write(self._blocks[self._claims[task.id]], result.value)

    def commit(self, task: DenoiseTask, result: Result) -> None:
        self._finished[self._claims[task.id]] = True
        self._pixel_seconds = result.seconds / task.keep.area
        self.release(task)

    def release(self, task: DenoiseTask) -> None:
        del self._claims[task.id]

    def snapshot(self) -> State:
        return {"finished": self._finished.copy()}

    def restore(self, state: State) -> None:
        self._finished[:] = state["finished"]

    @property
    def _pixels_left(self) -> int:
        return sum(self._blocks[index].area for index in np.flatnonzero(~self._finished))

    def _measure_scales(self, noisy: Film) -> list[float | None]:
        """Meter each light group, or the image. All blocks must share these exposures."""
        count = len(noisy.info.compositing.light_groups)
        alone = list(np.eye(count)[..., None].repeat(3, axis=-1)) or [None]
        return [2 ** auto_exposure(noisy, each) if self._blocks[1:] else None for each in alone]

    def _with_overlap(self, block: Rect) -> Rect:
        x, y = max(block.x - OVERLAP, 0), max(block.y - OVERLAP, 0)
        right = min(block.x + block.width + OVERLAP, self._film.width)
        bottom = min(block.y + block.height + OVERLAP, self._film.height)
        return Rect(x, y, right - x, bottom - y)
