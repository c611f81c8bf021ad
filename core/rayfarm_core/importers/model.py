"""The result of importing a model file, whatever its format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.rig import Rig
from rayfarm_core.importers.animation.stage.rig import StageRig
from rayfarm_core.importers.conversion.placement import light_placement
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.parts import ImportedCamera, ImportedEnvironment, ModelPart
from rayfarm_core.resources import Image

if TYPE_CHECKING:  # The parser subprocess starts faster without pydantic.
    from rayfarm_core.scene import Light, Material, Texture

Rgb = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class ImportedMaterial:
    """One of a model's materials."""

    material: Material  # Each Texture's `file` is a key of `ImportedModel.images`.
    emission: Rgb | Texture = (0.0, 0.0, 0.0)
    double_sided: bool = False  # Whether it emits from its back too.
    cull_back_faces: bool = False  # Whether the format hides its back from the camera.
    vertex_colors: bool = False  # Whether a mesh's vertex colours multiply the base colour.


@dataclass(frozen=True, eq=False)
class ImportedModel:
    """An imported model: in metres and with Y up, if the format defines its units and axes."""

    parts: Sequence[ModelPart]
    materials: Mapping[str, ImportedMaterial]
    images: Mapping[str, Image]  # By `Image.key`, which is unique across models.
    cameras: Sequence[ImportedCamera] = ()  # The first is the default.
    lights: Sequence[Light] = ()
    light_nodes: Sequence[Sequence[str]] = ()  # For each light: its nodes' names, then its own.
    background: Rgb | None = None  # What camera rays that hit nothing see.
    ambient: Rgb | None = None  # The radiance of a uniform sky.
    up_axis: str = "y"  # The file's own, from which the model was turned to have Y up.
    variants: Sequence[str] = ()
    nodes: Sequence[str] = ()  # Every name by which a part or a light can be hidden, once.
    warnings: Sequence[str] = ()  # What was converted or replaced, without the file's name.
    ignored: Sequence[str] = ()  # What was left out, as phrases such as "12 points".
    sources: frozenset[str] = frozenset()  # The SHA-256 of each asset that it was made from.
    nbytes: int = 0
    rig: Rig | StageRig | None = None
    environment: ImportedEnvironment | None = None  # Black, if it has lights and no dome.
    light_profiles: Mapping[str, np.ndarray] = field(default_factory=dict)  # By a light's `ies`.

    @property
    def triangles(self) -> int:
        """The number of authored triangles, counted once for each instance."""
        return sum(len(p.mesh.faces) * len(p.to_model) for p in self.parts if p.mesh and p.authored)

    @property
    def clips(self) -> Mapping[str, float]:
        """Each clip's length in seconds, by name, in the file's order."""
        return {clip.name: clip.seconds for clip in self.rig.clips} if self.rig else {}

    def first_key(self, clips: Sequence[str]) -> float:
        """Return the time of the earliest key of the named clips."""
        chosen = [clip for clip in self.rig.clips if clip.name in clips] if self.rig else []
        return min((float(c.times[0]) for clip in chosen for c in clip.channels), default=0.0)

    def with_steps_held(self, seconds: float) -> ImportedModel:
        """Make each stepped channel keep the value that it has at this time, so as not to blur."""
        if not isinstance(self.rig, Rig):
            return self
        clips = [
            replace(clip, channels=[channel.with_steps_held(seconds) for channel in clip.channels])
            for clip in self.rig.clips
        ]
        return replace(self, rig=replace(self.rig, clips=clips))

    def posed(self, clips: Sequence[str], seconds: float) -> ImportedModel:
        """Return the model at a time of the named clips. A clip that has ended holds its pose.

        A mesh that the clips do not deform is the same object as in this model.
        """
        if not (self.rig and clips):
            return self
        with error_context(f"the model's clip {', '.join(clips)}"), np.errstate(all="ignore"):
            if isinstance(self.rig, StageRig):
                parts, cameras, lights = self.rig.pose(seconds, self.cameras, self.lights)
                return replace(self, parts=parts, cameras=cameras, lights=lights)
            parts, nodes = self.rig.pose(clips, seconds)
            cameras = [
                replace(camera, to_model=transforms.rigid(nodes[node]))
                for camera, node in zip(self.cameras, self.rig.camera_nodes, strict=True)
            ]
            lights = [
                light.model_copy(update=light_placement(nodes[node], type(light).model_fields))
                for light, node in zip(self.lights, self.rig.light_nodes, strict=True)
            ]
        return replace(self, parts=parts, cameras=cameras, lights=lights)
