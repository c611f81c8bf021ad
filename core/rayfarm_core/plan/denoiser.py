"""Running Open Image Denoise, which is an optional extra, on a worker."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rayfarm_core.plan.denoising import require_denoiser
from rayfarm_core.plan.tasks import Broadcast, DenoiseTask

_MEMORY_MB = 500
_BRIGHTEST = 1e12  # Well past what the network tells apart, and far from overflowing in it.
_one_at_a_time = threading.Lock()  # One task can use every core, and needs most of a gigabyte.


def denoise(task: DenoiseTask, threads: int, check_stop: Callable[[], None]) -> Broadcast:
    require_denoiser()
    while not _one_at_a_time.acquire(timeout=0.1):
        check_stop()
    try:
        return _denoise(task, threads, check_stop)
    finally:
        _one_at_a_time.release()


def _denoise(task: DenoiseTask, threads: int, check_stop: Callable[[], None]) -> Broadcast:
    import mitsuba_oidn as oidn

    layers = task.noisy.read(task.noisy.rect)
    device = oidn.Device(oidn.DeviceType.CPU)
    device.num_threads = threads

    def go_on(_: float) -> bool:
        check_stop()
        return True

    def filtered(image: NDArray[Any], gain: float | None) -> NDArray[np.float32]:
        image = np.ascontiguousarray(image.clip(0, _BRIGHTEST), np.float32)
        network = device.new_filter("RT")
        network.set_image("color", image)
        network.set_image("albedo", layers["albedo"].clip(0, 1))
        network.set_image("normal", layers["normal"])
        network.set_image("output", image)
        network.hdr, network.input_scale, network.max_memory_mb = True, gain, _MEMORY_MB
        network.set_progress_monitor(go_on)
        network.execute()
        return image

    planes = {"denoised": filtered(layers["color"], task.gain)}
    if "alpha" in layers:
        pixels = task.noisy.planes["pixels"].read(task.noisy.rect)
        planes["denoised"][pixels["coverage"] == 0] = 0  # What is not there has no colour.
        if "catcher" in (pixels.dtype.names or ()):
            # A caught shadow is in alpha. Filtered as the light that passes, it looks to the
            # network like any shadow on a white floor.
            alpha = layers["alpha"]
            passed = filtered(np.repeat(1 - alpha[..., None], 3, axis=-1), 0.5).mean(axis=-1)
            shaded = (pixels["catcher"][..., 0] > 0) & (pixels["coverage"] == 0) & _near(alpha > 0)
            planes["denoised_alpha"] = np.where(shaded, (1 - passed).clip(0, 1), alpha)
    return {name: plane[task.keep.slices].copy() for name, plane in planes.items()}


def _near(marked: NDArray[np.bool_], reach: int = 3) -> NDArray[np.bool_]:
    """Where a marked pixel is within reach. Elsewhere a clear background stays exactly clear."""
    marked = np.pad(marked, reach)
    for axis in (0, 1):
        marked = np.asarray(sliding_window_view(marked, 2 * reach + 1, axis).any(axis=-1))
    return marked
