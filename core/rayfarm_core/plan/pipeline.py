"""Which stages a frame goes through. This is the only place that tells integrators apart."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rayfarm_core.errors import InputError
from rayfarm_core.film.buffers import ArrayBuffer, Buffer, Rect
from rayfarm_core.film.channels import pixel_dtype
from rayfarm_core.film.stored import DENOISED, DENOISED_ALPHA, SPLATS, Film, FilmInfo
from rayfarm_core.plan.denoising import Denoising
from rayfarm_core.plan.draft import DRAFT_PIXELS, Draft
from rayfarm_core.plan.grid import Grid, automatic_tile_size
from rayfarm_core.plan.lights import Lights
from rayfarm_core.plan.photons import MAPS, Photons
from rayfarm_core.plan.sheets import Sheets
from rayfarm_core.plan.stage import Stage
from rayfarm_core.plan.tiles import Tiles
from rayfarm_core.plan.version import renderer_version
from rayfarm_core.plan.workspace import Workspace

if TYPE_CHECKING:
    from rayfarm_core.scene import Render

# About what a camera path costs, where path tracing's is 1. They weigh progress between stages.
_PATH_WEIGHTS = {"path": 1.0, "light_tracing": 0.3, "photon": 20.0}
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
    ) -> None:
        integrator = render.integrator
        region = _region(render)
        self._info = FilmInfo(
            (render.width, render.height),
            region,
            render.samples,
            passes=tuple(render.passes),
            exposure=render.exposure,
            tone_mapping=render.tone_mapping or "srgb",
            renderer=renderer_version(),
            metadata=metadata,
        )
        dtypes = _plane_types(render, shadow_catcher)
        if parent:
            _require_extensible(parent, self._info, dtypes["pixels"])
        self.workspace = Workspace(folder, region, dtypes)
        inherited = parent.planes if parent else {}
        first_sample = parent.info.samples if parent else 0
        self._unchanged = parent.info if parent and first_sample == render.samples else None

        size = tile_size or automatic_tile_size(region.width, region.height)
        grid = Grid(region.width, region.height, min(size, max(region.width, region.height)))
        self.tiles = Tiles(
            Sheets(grid, dtypes["pixels"], self.workspace.sheets, inherited.get("pixels")),
            region,
            render.samples,
            first_sample=first_sample,
            join_tiles=tile_size is None,
            in_passes=integrator.type != "light_tracing",
            shared=MAPS if integrator.type == "photon" else None,
            path_weight=_PATH_WEIGHTS[integrator.type],
        )
        self.draft = Draft(region, dtypes["pixels"]) if region.area > DRAFT_PIXELS else None
        self.photons: Photons | None = None
        self.lights: Lights | None = None
        self.denoising: Denoising | None = None
        planes = self.workspace.planes
        if integrator.type == "photon":
            self.photons = Photons(integrator.photons, integrator.caustic_photons)
        if integrator.type == "light_tracing":
            area, splats = render.width * render.height, inherited.get("splats")
            self.lights = Lights(self.tiles, region, area, planes["splats"], splats, first_sample)
            self.lights.unit = parent.info.splat_unit if parent else 0.0
        if render.denoise:
            outputs = {name: plane for name, plane in planes.items() if "denoised" in name}
            self.denoising = Denoising(Rect(0, 0, region.width, region.height), outputs)
        stages = {
            "draft": self.draft,
            "photons": self.photons,
            "lights": self.lights,
            "tiles": self.tiles,
            "denoising": self.denoising,
        }
        self.stages: dict[str, Stage] = {name: stage for name, stage in stages.items() if stage}

    @property
    def paths(self) -> int:
        if self._unchanged:  # No task will count the samples of its adaptive pixels.
            return self._unchanged.paths
        return self.lights.paths if self.lights else int(self.tiles.ledger.totals.paths)

    def current(self) -> Stage | None:
        """The stage that is running, having been given what it needs of those before it."""
        stage = next((stage for stage in self.stages.values() if not stage.done), None)
        # Under photon mapping the draft is path traced, which says little about the cost.
        if self.draft and self.draft.done and not self.tiles.measured and not self.photons:
            self.tiles.expect(self.draft.path_seconds_on(self.tiles.grid))
        if self.denoising and stage is self.denoising and not self.denoising.noisy:
            self.denoising.noisy = self.film(denoised=False)
        return stage

    def finish_now(self) -> None:
        if self.lights:
            self.lights.finish_now()
        else:
            self.tiles.end_at(0)

    def film(self, *, denoised: bool = True) -> Film:
        """The film where it lies, valid once its stages are done."""
        unit = self.lights.unit if self.lights else 0.0
        info = replace(self._info, samples=self.tiles.samples, paths=self.paths, splat_unit=unit)
        planes: dict[str, Buffer] = {**self.workspace.planes, "pixels": self.tiles.sheets}
        return Film(info, {n: p for n, p in planes.items() if denoised or "denoised" not in n})

    def preview(self, max_size: int) -> Film:
        whole = Rect(0, 0, self._info.width, self._info.height)
        stride = -(-max(whole) // max_size)
        pixels = np.concatenate(
            [self._preview(strip, stride) for strip in whole.strips(_PREVIEW_STRIP_ROWS * stride)]
        )
        rows, columns = pixels.shape
        region = Rect(0, 0, columns, rows)
        info = replace(self._info, frame_size=(columns, rows), region=region)
        return Film(replace(info, samples=self.tiles.samples), {"pixels": ArrayBuffer(pixels)})

    def _preview(self, strip: Rect, stride: int) -> Any:
        pixels = self.tiles.sheets.read(strip, stride)
        if self.draft and (blank := pixels["count"] == 0).any():
            np.copyto(pixels, self.draft.enlarged(strip, stride), where=blank)
        if self.lights:
            count = np.maximum(pixels["count"], 1)[..., None]
            pixels["radiance"] += self.lights.radiance(strip, stride) * count
        return pixels


def _region(render: Render) -> Rect:
    if crop := render.crop:
        return Rect(crop.x, crop.y, crop.width, crop.height)
    return Rect(0, 0, render.width, render.height)


def _plane_types(render: Render, shadow_catcher: bool) -> dict[str, np.dtype[Any]]:
    pixel = pixel_dtype(render, shadow_catcher=shadow_catcher)
    dtypes: dict[str, np.dtype[Any]] = {"pixels": pixel}
    if render.integrator.type == "light_tracing":
        dtypes["splats"] = SPLATS
    if render.denoise:
        dtypes["denoised"] = DENOISED
        if shadow_catcher and render.transparent_background:
            dtypes["denoised_alpha"] = DENOISED_ALPHA
    return dtypes


def _require_extensible(parent: Film, info: FilmInfo, pixel: np.dtype[Any]) -> None:
    old = parent.info
    if old.renderer != info.renderer:
        raise InputError(
            f"The frame was rendered by {old.renderer} and this is {info.renderer}, "
            "so their samples cannot be mixed: render it again"
        )
    if info.samples < old.samples:
        raise InputError(f"The frame already has {old.samples} samples: ask for more")
    its_pixel = parent.planes["pixels"].read(Rect(0, 0, 1, 1)).dtype
    if (old.frame_size, old.region, its_pixel) != (info.frame_size, info.region, pixel):
        raise InputError("Only the number of samples can change when a frame is extended")
