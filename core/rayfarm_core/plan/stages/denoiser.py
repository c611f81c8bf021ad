"""A worker's side of the denoising stage: Open Image Denoise, which is an optional extra."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.errors import InputError
from rayfarm_core.film.buffers import Rect
from rayfarm_core.film.stored import Film
from rayfarm_core.plan.stages.denoised_sums import Image, denoise_sums
from rayfarm_core.plan.tasks import Task, TaskRunner

_MAX_MEMORY_MB = 500
_MAX_RADIANCE = 1e12  # Well past what the network tells apart, and far from overflowing in it.
_denoiser_lock = threading.Lock()  # One task can use every core, and needs most of a gigabyte.


def denoiser_is_installed() -> bool:
    return find_spec("mitsuba_oidn") is not None


def require_denoiser() -> None:
    if not denoiser_is_installed():
        raise InputError("render.denoise needs Open Image Denoise: pip install 'rayfarm[denoise]'")


@dataclass(frozen=True, eq=False, kw_only=True)
class DenoiseTask(Task):
    """Denoise `noisy`, and return the part `keep` of the denoised sums."""

    needs_scene: ClassVar[bool] = False
    rect: Rect
    keep: Rect
    noisy: Film | None = None  # Set when the task is prepared, as are the scales.
    # For each light group, or the image: the whole frame's exposure, if `noisy` is only a part.
    input_scales: Sequence[float | None] = ()

    def run(self, runner: TaskRunner) -> NDArray[np.void]:
        require_denoiser()
        sums, runner.cpu_seconds = runner.timed(self._denoise_exclusively, runner)
        return sums[self.keep.slices].copy()

    def _denoise_exclusively(self, runner: TaskRunner) -> tuple[NDArray[np.void], float]:
        """Return the sums, and the CPU seconds of the denoiser's threads."""
        assert self.noisy
        while not _denoiser_lock.acquire(timeout=0.1):
            runner.raise_if_stopped()
        try:
            start, cpu_start = time.perf_counter(), time.process_time()
            sums = _denoise(self.noisy, self.input_scales, runner)
            # Those threads have no clock of their own, so tasks beside them are counted too.
            possible = (time.perf_counter() - start) * runner.threads
            return sums, min(time.process_time() - cpu_start, possible)
        finally:
            _denoiser_lock.release()


def _denoise(noisy: Film, scales: Sequence[float | None], runner: TaskRunner) -> NDArray[np.void]:
    import mitsuba_oidn as oidn

    device = oidn.Device(oidn.DeviceType.CPU)
    device.num_threads = runner.threads

    def should_continue(_: float) -> bool:
        runner.raise_if_stopped()
        return True

    def filtered(color: Image, features: Sequence[Image], scale: float | None) -> Image:
        image = np.ascontiguousarray(color.clip(0, _MAX_RADIANCE), np.float32)
        network = device.new_filter("RT")
        network.set_image("color", image)
        network.set_image("albedo", np.ascontiguousarray(features[0].clip(0, 1)))
        network.set_image("normal", np.ascontiguousarray(features[1].clip(-1, 1)))
        network.set_image("output", image)
        network.hdr, network.input_scale, network.max_memory_mb = True, scale, _MAX_MEMORY_MB
        network.set_progress_monitor(should_continue)
        network.execute()
        return image

    return denoise_sums(noisy.sums(noisy.rect), noisy.info.compositing, filtered, scales)
