"""The cost of one frame."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import launch
from rayfarm_core.assembly.report import Report
from rayfarm_core.estimation import light_paths
from rayfarm_core.estimation.pixels import region_of, sample_pixels
from rayfarm_core.estimation.totals import Cost
from rayfarm_core.film.buffers import ArrayBuffer, Rect
from rayfarm_core.film.channels import pixel_dtype
from rayfarm_core.film.storage import kept_part, stored_size
from rayfarm_core.film.stored import Film, FilmInfo
from rayfarm_core.plan.execution.run import run_task
from rayfarm_core.plan.stages.denoised_sums import denoised_dtype
from rayfarm_core.plan.stages.denoiser import DenoiseTask
from rayfarm_core.plan.stages.denoising import WHOLE_FRAME_PIXELS
from rayfarm_core.scene import Render

_RENDERER_BYTES = 200_000_000  # Python, LLVM and a kernel.
_DENOISER_BYTES, _DENOISER_BYTES_PER_PIXEL = 70_000_000, 450
_DENOISED_SIDES = 16, 192  # The smaller image shows the time that does not grow with the size.
_USUAL_DENOISING_SECONDS = 1e-5  # For a pixel, on one core.


class FrameSampler:
    def __init__(
        self, scene: launch.CompiledScene, report: Report, shadow_catcher: bool, cores: int
    ) -> None:
        self._scene, self._report, self._cores = scene, report, cores
        self._render: Render = scene.world.render
        self._dtype = pixel_dtype(
            self._render, shadow_catcher=shadow_catcher, compositing=report.compositing
        )
        self._records = np.zeros((1, 1), self._dtype)

    def cost(self, seconds: float) -> Cost:
        """Sample the frame for about `seconds`. Loading and denoising take no time in the cost."""
        render, area = self._render, region_of(self._render).area
        light = self._sample_light(seconds)
        tile_seconds, self._records = sample_pixels(self._scene, self._dtype, seconds, light.shared)
        if early := light.first_sample / render.samples:
            plain = sample_pixels(self._scene, self._dtype, seconds * early, {}).cpu_seconds
            tile_seconds += early * (plain - tile_seconds)
        memory_bytes = _RENDERER_BYTES + self._report.memory_bytes + light.memory_bytes
        if render.denoise:
            memory_bytes += _DENOISER_BYTES
            memory_bytes += _DENOISER_BYTES_PER_PIXEL * min(area, WHOLE_FRAME_PIXELS)
        stored_bytes = stored_size(kept_part(self._finished_film(light), render.storage), area)
        return Cost(light.cpu_seconds + tile_seconds, 0, round(memory_bytes), stored_bytes)

    def denoising_seconds(self, affordable_seconds: float) -> float:
        """Return the time to denoise the frame: measured if that is affordable, or else a guess."""
        if not self._render.denoise:
            return 0
        area, (small, large) = region_of(self._render).area, _DENOISED_SIDES
        large = min(large, max(math.isqrt(area), 2 * small))
        groups = len(self._report.compositing.light_groups) or 1
        pixel_seconds = _USUAL_DENOISING_SECONDS * (
            groups + ("catcher" in (self._dtype.names or ()))
        )
        if pixel_seconds * large * large > affordable_seconds:
            return pixel_seconds * area
        self._denoise(small, groups)  # The first call loads the library.
        fixed = self._denoise(small, groups)
        return fixed + max(self._denoise(large, groups) - fixed, 0) * area / (large * large)

    def _sample_light(self, seconds: float) -> light_paths.LightSample:
        match self._render.integrator.type:
            case "photon":
                return light_paths.sample_photon_maps(self._scene, seconds)
            case "light_tracing":
                return light_paths.sample_light_tracing(self._scene, seconds, self._cores)
        return light_paths.sample_prepasses(self._scene, seconds)

    def _denoise(self, side: int, groups: int) -> float:
        film = self._film(np.resize(self._records, (side, side)), {})
        task = DenoiseTask(
            id=0,
            seconds=0,
            rect=film.rect,
            noisy=film,
            keep=film.rect,
            input_scales=[None] * groups,
        )
        return run_task(None, task).cpu_seconds

    def _finished_film(self, light: light_paths.LightSample) -> Film:
        """Make a film that compresses as the real one will."""
        records, others = self._records, {}
        if light.splats is not None:
            splats = light.splats.reshape(-1, 3)
            chosen = np.linspace(0, len(splats) - 1, records.size).astype(int)
            others["splats"] = splats[chosen].reshape(*records.shape, 3)
        if self._render.denoise:  # The noisy sums stand in for the clean ones.
            dtype = denoised_dtype(records.dtype)
            others["denoised"] = records[list(dtype.names or ())].astype(dtype)
        return self._film(records, others)

    def _film(self, records: NDArray[Any], others: dict[str, NDArray[Any]]) -> Film:
        rows, columns = records.shape
        info = FilmInfo(
            (columns, rows),
            Rect(0, 0, columns, rows),
            self._render.samples,
            passes=tuple(self._render.passes),
            splat_unit=self._scene.splat_unit,
            compositing=self._report.compositing,
        )
        arrays = {"pixels": records, **others}
        return Film(info, {name: ArrayBuffer(array) for name, array in arrays.items()})
