"""A frame's stages in order, with the film that they fill and their checkpoint."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.compositing import Compositing
from rayfarm_core.errors import InputError
from rayfarm_core.film.buffers import ArrayBuffer, Buffer, Rect
from rayfarm_core.film.channels import pixel_dtype
from rayfarm_core.film.stored import Film, FilmInfo
from rayfarm_core.lut import Lut
from rayfarm_core.plan.checkpoint.directory import CheckpointDir
from rayfarm_core.plan.checkpoint.tile_store import TileStore
from rayfarm_core.plan.grid import TileGrid, automatic_tile_size
from rayfarm_core.plan.integrators import INTEGRATORS, StageContext
from rayfarm_core.plan.stage import Stage, State
from rayfarm_core.plan.stages.denoised_sums import denoised_dtype
from rayfarm_core.plan.stages.denoising import DenoiseStage
from rayfarm_core.plan.stages.preview import PREVIEW_PIXELS, PreviewStage
from rayfarm_core.plan.stages.tiles import TileStage
from rayfarm_core.plan.tasks import Broadcast
from rayfarm_core.plan.version import renderer_version
from rayfarm_core.prepass import Prepass

if TYPE_CHECKING:
    from rayfarm_core.scene import Render

_PREVIEW_STRIP_ROWS = 32


class Pipeline:
    def __init__(
        self,
        render: Render,
        folder: Path,
        shadow_catcher: bool,
        tile_size: int | None,
        parent: Film | None,
        metadata: dict[str, Any],
        prepasses: Sequence[Prepass],
        lut: Lut | None,
        compositing: Compositing,
    ) -> None:
        region = _region(render)
        self._info = FilmInfo(
            (render.width, render.height),
            region,
            render.samples,
            passes=tuple(render.passes),
            exposure=render.exposure,
            tone_mapping=name if isinstance(name := render.tone_mapping or "srgb", str) else "lut",
            renderer=renderer_version(),
            metadata=metadata,
            lut=lut,
            compositing=compositing,
        )
        pixel = pixel_dtype(render, shadow_catcher=shadow_catcher, compositing=compositing)
        if parent:
            _require_extensible(parent, self._info, pixel)
        self._parent = parent
        integrator = INTEGRATORS[render.integrator.type]
        denoised = {"denoised": denoised_dtype(pixel)} if render.denoise else {}
        dtypes = {"pixels": pixel, **integrator.buffers, **denoised}
        self.directory = CheckpointDir(folder, region, dtypes)
        buffers = self.directory.buffers

        size = tile_size or automatic_tile_size(region.width, region.height)
        grid = TileGrid(region.width, region.height, min(size, max(region.width, region.height)))
        parent_pixels = parent.buffers["pixels"] if parent else None
        store = TileStore(grid, pixel, self.directory.slots, parent_pixels)
        context = StageContext(render, region, store, buffers, parent, tile_size is None, prepasses)
        # The stages that fill the film, and so are checkpointed: all but the preview.
        self.film_stages = integrator.stages(context, render.integrator)
        [self.tiles] = [stage for stage in self.film_stages if isinstance(stage, TileStage)]
        if denoised:
            whole, output = Rect(0, 0, *region[2:]), buffers["denoised"]
            self.film_stages.append(
                DenoiseStage(whole, pixel, output, lambda: self.film(omit=denoised))
            )
        waits = bool(prepasses) and prepasses[0].first_sample == 0 and not parent
        has_preview = waits or region.area > PREVIEW_PIXELS
        preview = [PreviewStage(region, self.tiles)] if has_preview else []
        self.stages: list[Stage] = [*preview, *self.film_stages]

    @property
    def info(self) -> FilmInfo:
        """The film's description, as far as the stages have come."""
        info = replace(self._info, **ChainMap(*(stage.film_info() for stage in self.stages)))
        if self._parent and self._parent.info.samples == info.samples:
            # No task will run, so none will count the samples of the adaptive pixels.
            return replace(info, paths=self._parent.info.paths)
        return info

    def current(self) -> Stage | None:
        """The stage that is running, or None once all are done."""
        return next((stage for stage in self.stages if not stage.done), None)

    def shared(self, name: str) -> Broadcast:
        for stage in self.stages:
            if (data := stage.shared(name)) is not None:
                return data
        raise KeyError(f"No stage has published {name!r}")

    def film(self, omit: Container[str] = ()) -> Film:
        """A view of the film in the checkpoint's folder, valid once its stages are done."""
        buffers: dict[str, Buffer] = {"pixels": self.tiles.store, **self.directory.buffers}
        return Film(self.info, {name: buffers[name] for name in buffers if name not in omit})

    def preview(self, max_size: int) -> Film:
        whole = Rect(0, 0, self._info.width, self._info.height)
        stride = -(-max(whole) // max_size)
        strips = whole.strips(_PREVIEW_STRIP_ROWS * stride)
        pixels = np.concatenate([self._preview_strip(strip, stride) for strip in strips])
        rows, columns = pixels.shape
        region = Rect(0, 0, columns, rows)
        compositing = self._info.compositing.subsampled(*self._info.region[:2], stride)
        info = replace(
            self._info, frame_size=(columns, rows), region=region, compositing=compositing
        )
        return Film(replace(info, samples=self.tiles.samples), {"pixels": ArrayBuffer(pixels)})

    def snapshot(self) -> tuple[State, dict[str, Broadcast]]:
        """Copy the state of the stages and buffers, and collect the published data."""
        buffers = self.directory.buffers
        state: dict[str, Any] = {f"buffer.{name}": buffers[name].snapshot() for name in buffers}
        published: dict[str, Broadcast] = {}
        for number, stage in enumerate(self.film_stages):
            state |= _with_prefix(f"{number}.", stage.snapshot())
            published |= _with_prefix(f"{number}.", stage.published)
        return state, published

    def restore(self, state: State, published: dict[str, Broadcast]) -> None:
        for name, buffer in self.directory.buffers.items():
            buffer.restore(state[f"buffer.{name}"])
        for number, stage in enumerate(self.film_stages):
            stage.published = _under_prefix(f"{number}.", published)
            stage.restore(_under_prefix(f"{number}.", state))

    def verify(self) -> None:
        """Read the whole film back against its checksums. Raises DamagedCheckpoint."""
        self.tiles.store.verify()
        for buffer in self.directory.buffers.values():
            buffer.verify()

    def _preview_strip(self, strip: Rect, stride: int) -> NDArray[np.void]:
        pixels = self.tiles.store.read(strip, stride)
        for stage in self.stages:
            stage.add_to_preview(pixels, strip, stride)
        return pixels


def _with_prefix(prefix: str, values: State) -> dict[str, Any]:
    return {prefix + key: value for key, value in values.items()}


def _under_prefix(prefix: str, values: State) -> dict[str, Any]:
    return {key.removeprefix(prefix): values[key] for key in values if key.startswith(prefix)}


def _region(render: Render) -> Rect:
    if crop := render.crop:
        return Rect(crop.x, crop.y, crop.width, crop.height)
    return Rect(0, 0, render.width, render.height)


def _require_extensible(parent: Film, info: FilmInfo, pixel: np.dtype[Any]) -> None:
    old = parent.info
    if old.renderer != info.renderer:
        raise InputError(
            f"The frame was rendered by {old.renderer} and this is {info.renderer}, "
            "so their samples cannot be mixed: render it again"
        )
    if info.samples < old.samples:
        raise InputError(f"The frame already has {old.samples} samples: ask for more")
    old_pixel = parent.buffers["pixels"].read(Rect(0, 0, 1, 1)).dtype
    if (old.frame_size, old.region, old_pixel) != (info.frame_size, info.region, pixel):
        raise InputError("Only the number of samples can change when a frame is extended")
