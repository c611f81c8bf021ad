"""The last stage: denoising the whole frame, or a large one in overlapping blocks."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from rayfarm_core.errors import InputError
from rayfarm_core.film.buffers import ArrayBuffer, Rect
from rayfarm_core.film.develop import auto_exposure
from rayfarm_core.film.stored import Film
from rayfarm_core.plan.sheets import Sheet
from rayfarm_core.plan.stage import Demand, Stage, State
from rayfarm_core.plan.tasks import DenoiseTask, Result

WHOLE_FRAME_PIXELS = 1920 * 1200
# The network pools 16 pixels into one and looks about 100 pixels far. Blocks that start on
# multiples of 16 and overlap by more than that get what the whole frame would.
BLOCK_SIZE, OVERLAP = 1280, 128
_BLOCKS_IN_FLIGHT = 3  # Each is over 100 MB, here and on its machine.
_PIXEL_SECONDS = 5e-6
_PIXEL_WORK = 10


def denoiser_is_installed() -> bool:
    return find_spec("mitsuba_oidn") is not None


def require_denoiser() -> None:
    if not denoiser_is_installed():
        raise InputError("render.denoise needs Open Image Denoise: pip install 'rayfarm[denoise]'")


class Denoising(Stage):
    """Reads the noisy film, which stays as it is, and fills planes of its own."""

    def __init__(self, film: Rect, planes: Mapping[str, Sheet]) -> None:
        self.noisy: Film | None = None  # Set by the plan, once it is complete.
        self._film, self._planes = film, planes
        size = max(film) if film.area <= WHOLE_FRAME_PIXELS else BLOCK_SIZE
        self._blocks = [
            Rect(x, y, min(size, film.width - x), min(size, film.height - y))
            for y in range(0, film.height, size)
            for x in range(0, film.width, size)
        ]
        self._finished = np.zeros(len(self._blocks), bool)
        self._claims: dict[int, int] = {}
        self._pixel_seconds = _PIXEL_SECONDS
        self._gain: float | None = None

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

    def next_task(self, demand: Demand) -> DenoiseTask | None:
        assert self.noisy
        free = set(np.flatnonzero(~self._finished).tolist()) - set(self._claims.values())
        if not free or len(self._claims) >= _BLOCKS_IN_FLIGHT:
            return None
        if len(self._blocks) > 1 and self._gain is None:  # Or each block would expose for itself.
            self._gain = 2 ** auto_exposure(self.noisy)
        block, info = self._blocks[min(free)], self.noisy.info
        around = self._with_overlap(block)
        planes = {
            name: ArrayBuffer(plane.read(around)) for name, plane in self.noisy.planes.items()
        }
        self._claims[demand.task_id] = min(free)
        return DenoiseTask(
            id=demand.task_id,
            seconds=block.area * self._pixel_seconds,
            rect=block.moved(info.region.x, info.region.y),
            noisy=Film(replace(info, region=around, metadata={}), planes),
            keep=block.moved(-around.x, -around.y),
            gain=self._gain,
        )

    def commit(self, task: DenoiseTask, result: Result) -> None:
        index = self._claims[task.id]
        for name, plane in self._planes.items():
            plane.write(self._blocks[index], result.value[name])
        self._finished[index] = True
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

    def _with_overlap(self, block: Rect) -> Rect:
        x, y = max(block.x - OVERLAP, 0), max(block.y - OVERLAP, 0)
        right = min(block.x + block.width + OVERLAP, self._film.width)
        bottom = min(block.y + block.height + OVERLAP, self._film.height)
        return Rect(x, y, right - x, bottom - y)
