"""What moves on a USD stage, kept so that the stage can be posed at any time."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.geometry.subdivision import ControlMesh
from rayfarm_core.importers.animation.clips import Clip
from rayfarm_core.importers.animation.stage import deformation, placement
from rayfarm_core.importers.animation.stage.deformation import Deformation
from rayfarm_core.importers.animation.stage.placement import Placement, Placer
from rayfarm_core.importers.animation.stage.tracks import Track
from rayfarm_core.importers.errors import is_finite
from rayfarm_core.importers.parts import ImportedCamera, ModelPart
from rayfarm_core.resources import Mesh

if TYPE_CHECKING:
    from rayfarm_core.scene import Light

STRENGTH_FIELDS = "intensity", "irradiance", "radiance"


@dataclass(frozen=True, eq=False)
class DeformedMesh:
    """A mesh whose vertices are rows of a deformation's tables."""

    mesh: Mesh
    deformation: Deformation
    position_rows: np.ndarray
    normal_rows: np.ndarray | None

    def with_tables(self, positions: np.ndarray, normals: np.ndarray | None) -> Mesh:
        fields: dict[str, Any] = {"positions": positions[self.position_rows]}
        if normals is not None and self.normal_rows is not None:
            fields["normals"] = normals[self.normal_rows]
        pose = hashlib.sha256()
        for name in fields:
            fields[name] = np.ascontiguousarray(fields[name], np.float32)
            if not is_finite(fields[name]):
                raise AssetError(f"a mesh's {name} are not finite at that time")
            pose.update(fields[name].data)
        return replace(self.mesh, key=f"{self.mesh.key}:{pose.hexdigest()[:32]}", **fields)


@dataclass(frozen=True, eq=False)
class StagePart:
    part: ModelPart  # At the start. It has no instances if it is invisible then.
    placement: Placement | None = None  # None if it stays in place.
    shape: DeformedMesh | None = None  # None if it keeps its shape.


@dataclass(frozen=True, eq=False)
class StageNode:
    """A camera or a light."""

    placement: Placement
    instance: int  # Which of the placement's matrices is its own.
    fields: Mapping[str, Track]  # Its numbers, each of one row.

    def matrix(self, placer: Placer) -> Floats | None:
        matrices = placer.matrices(self.placement)
        return matrices[self.instance] if self.instance < len(matrices) else None

    def fields_at(self, time: float) -> dict[str, Any]:
        rows = {name: track.at(time)[0].tolist() for name, track in self.fields.items()}
        return {name: row[0] if len(row) == 1 else tuple(row) for name, row in rows.items()}

    def camera_fields(self, placer: Placer) -> dict[str, Any]:
        matrix = self.matrix(placer)
        to_model = np.eye(4) if matrix is None else transforms.rigid(matrix)
        return self.fields_at(placer.time) | {"to_model": to_model}

    def light_fields(self, placer: Placer) -> dict[str, Any]:
        """Return the fields of a light that shines down its -Z. An invisible light is dark."""
        fields, matrix = self.fields_at(placer.time), self.matrix(placer)
        if matrix is None:
            fields |= {name: (0.0, 0.0, 0.0) for name in STRENGTH_FIELDS if name in fields}
        _, up, back, origin = transforms.rigid(np.eye(4) if matrix is None else matrix)[:3].T
        vectors = {"direction": -back}
        if "irradiance" not in fields:
            vectors |= {"position": origin, "up": up}
        return fields | {name: tuple(vector.tolist()) for name, vector in vectors.items()}


@dataclass(frozen=True, eq=False)
class StageRig:
    parts: Sequence[StagePart]
    cameras: Sequence[StageNode]
    lights: Sequence[StageNode]
    start: float  # The time code at 0 seconds.
    codes_per_second: float
    clips: Sequence[Clip]  # One, which has no channels: the stage's range of time.

    @property
    def meshes(self) -> list[Mesh | None]:
        return [each.part.mesh for each in self.parts]

    def pose(
        self, seconds: float, cameras: Sequence[ImportedCamera], lights: Sequence[Light]
    ) -> tuple[list[ModelPart], list[ImportedCamera], list[Light]]:
        elapsed = min(max(seconds, 0), self.clips[0].seconds) * self.codes_per_second
        placer = Placer(self.start + round(elapsed, 6))  # So that a frame meets its own sample.
        tables = cache(lambda each: each.at(placer.time))
        mesh_of = cache(lambda shape: shape.with_tables(*tables(shape.deformation)))
        parts = (_posed(each, placer, mesh_of) for each in self.parts)
        return (
            [part for part in parts if len(part.to_model)],
            [
                replace(camera, **node.camera_fields(placer))
                for camera, node in zip(cameras, self.cameras, strict=True)
            ],
            [
                light.model_copy(update=node.light_fields(placer))
                for light, node in zip(lights, self.lights, strict=True)
            ],
        )


def _posed(each: StagePart, placer: Placer, mesh_of: Callable[[DeformedMesh], Mesh]) -> ModelPart:
    part = each.part
    if each.placement is not None:
        matrices = placer.matrices(each.placement)
        if not is_finite(matrices):
            raise AssetError(f'the transform of "{"/".join(part.names)}" is not finite')
        to_model = transforms.invertible_only(matrices)
        part = replace(part, to_model=to_model, moves=True, rest_to_model=part.to_model)
    if each.shape and len(part.to_model):
        part = replace(part, mesh=mesh_of(each.shape), moves=True)
    return part


CLASSES = (
    StageRig, StagePart, StageNode, DeformedMesh, Track, ControlMesh, Deformation,
    deformation.Skeleton, deformation.SkinWeights, deformation.BlendShape,
    placement.TransformOp, placement.Visibility, placement.Instances,
)  # fmt: skip
