"""The stages of each integrator. No other part of a plan, or of the farm, tells them apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rayfarm_core.film.buffers import Rect, WritableBuffer
from rayfarm_core.film.stored import SPLATS, Film
from rayfarm_core.plan.checkpoint.tile_store import TileStore
from rayfarm_core.plan.stage import Stage
from rayfarm_core.plan.stages.light_tracing import LightTracingStage
from rayfarm_core.plan.stages.photons import PHOTON_MAPS, PhotonStage
from rayfarm_core.plan.stages.prepass_tiles import PrepassTileStage
from rayfarm_core.plan.stages.tiles import TileStage
from rayfarm_core.prepass import Prepass

if TYPE_CHECKING:
    from rayfarm_core.scene import Render


@dataclass(frozen=True)
class StageContext:
    """What an integrator's stages are made from."""

    render: Render
    region: Rect
    tile_store: TileStore
    buffers: Mapping[str, WritableBuffer]  # The film's, other than `pixels`.
    parent: Film | None  # The film that this one extends.
    join_tiles: bool  # Whether a task may take several tiles.
    prepasses: Sequence[Prepass]

    def tile_stage(self, **options: Any) -> TileStage:
        stage = partial(PrepassTileStage, schedule=self.prepasses) if self.prepasses else TileStage
        return stage(
            self.tile_store,
            self.region,
            self.render.samples,
            first_sample=self.parent.info.samples if self.parent else 0,
            join_tiles=self.join_tiles,
            **options,
        )


@dataclass(frozen=True)
class IntegratorPlan:
    # Makes the stages, in order, from the context and the scene's `render.integrator`. Exactly
    # one is a TileStage. The pipeline adds the preview before them, and denoising after them.
    stages: Callable[[StageContext, Any], list[Stage]]
    buffers: Mapping[str, np.dtype[Any]] = field(default_factory=dict)  # That its film adds.


def _path_tracing(context: StageContext, settings: Any) -> list[Stage]:
    return [context.tile_stage()]


def _light_tracing(context: StageContext, settings: Any) -> list[Stage]:
    tiles = context.tile_stage(in_rounds=False, path_weight=0.3)
    frame_area, splats = context.render.width * context.render.height, context.buffers["splats"]
    return [LightTracingStage(tiles, context.region, frame_area, splats, context.parent), tiles]


def _photon_mapping(context: StageContext, settings: Any) -> list[Stage]:
    return [
        PhotonStage(settings.photons, settings.caustic_photons),
        context.tile_stage(shared=(PHOTON_MAPS,), path_weight=20.0),
    ]


INTEGRATORS = {
    "path": IntegratorPlan(_path_tracing),
    "light_tracing": IntegratorPlan(_light_tracing, buffers={"splats": SPLATS}),
    "photon": IntegratorPlan(_photon_mapping),
}
