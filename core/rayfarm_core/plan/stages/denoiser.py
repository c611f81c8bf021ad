"""A worker's side of the denoising stage: Open Image Denoise, which is an optional extra."""

import threading
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rayfarm_core.errors import InputError
from rayfarm_core.film.buffers import Rect
from rayfarm_core.film.stored import Film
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
    """Denoise `noisy`, and return the part `keep` of each new film buffer, by name."""

    needs_scene: ClassVar[bool] = False
    rect: Rect
    noisy: Film
    keep: Rect
    input_scale: float | None  # The whole frame's exposure, if `noisy` is only a part of it.

    def run(self, runner: TaskRunner) -> dict[str, NDArray[Any]]:
        require_denoiser()
        buffers = runner.timed(self._denoise_exclusively, runner)
        runner.cpu_seconds = runner.seconds  # The denoiser's own threads are not measured.
        return {name: buffer[self.keep.slices].copy() for name, buffer in buffers.items()}

    def _denoise_exclusively(self, runner: TaskRunner) -> dict[str, NDArray[Any]]:
        while not _denoiser_lock.acquire(timeout=0.1):
            runner.raise_if_stopped()
        try:
            return _denoise(self.noisy, self.input_scale, runner)
        finally:
            _denoiser_lock.release()


def _denoise(noisy: Film, input_scale: float | None, runner: TaskRunner) -> dict[str, NDArray[Any]]:
    import mitsuba_oidn as oidn

    images = noisy.read(noisy.rect)
    device = oidn.Device(oidn.DeviceType.CPU)
    device.num_threads = runner.threads

    def should_continue(_: float) -> bool:
        runner.raise_if_stopped()
        return True

    def filtered(image: NDArray[Any], scale: float | None) -> NDArray[np.float32]:
        image = np.ascontiguousarray(image.clip(0, _MAX_RADIANCE), np.float32)
        network = device.new_filter("RT")
        network.set_image("color", image)
        network.set_image("albedo", images["albedo"].clip(0, 1))
        network.set_image("normal", images["normal"])
        network.set_image("output", image)
        network.hdr, network.input_scale, network.max_memory_mb = True, scale, _MAX_MEMORY_MB
        network.set_progress_monitor(should_continue)
        network.execute()
        return image

    buffers = {"denoised": filtered(images["color"], input_scale)}
    if "alpha" in images:
        pixels = noisy.buffers["pixels"].read(noisy.rect)
        uncovered = pixels["coverage"] == 0
        buffers["denoised"][uncovered] = 0  # Color is premultiplied.
        if "catcher" in (pixels.dtype.names or ()):
            # A shadow catcher's shadow is in alpha. To the network, 1 - alpha looks like any
            # shadow on a white floor.
            alpha = images["alpha"]
            lit = filtered(np.repeat(1 - alpha[..., None], 3, axis=-1), 0.5).mean(axis=-1)
            # Far from any shadow, a transparent background stays exactly transparent.
            shadowed = (pixels["catcher"][..., 0] > 0) & uncovered & _dilate(alpha > 0)
            buffers["denoised_alpha"] = np.where(shadowed, (1 - lit).clip(0, 1), alpha)
    return buffers


def _dilate(mask: NDArray[np.bool_], radius: int = 3) -> NDArray[np.bool_]:
    mask = np.pad(mask, radius)
    for axis in (0, 1):
        mask = np.asarray(sliding_window_view(mask, 2 * radius + 1, axis).any(axis=-1))
    return mask
