"""The state of one export, which every converter is given."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import Files
from .losses import Losses
from .options import Json, Options

Array = NDArray[Any]

# Blender's world has +Z up, and rayfarm's +Y: (x, y, z) becomes (x, z, -y).
TO_Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]], np.float64)


@dataclass(eq=False)
class Export:
    scene: Any
    view_layer: Any
    options: Options
    files: Files
    frame: int = 1  # The one being exported. The scene is set to this frame.
    # What materials read from the instances that are being shaded.
    instance_values: dict[tuple[str, str], tuple[float, ...]] = field(default_factory=dict)
    # The matrices of the copies of the mesh that is being shaded, with +Y up.
    instance_matrices: Array = field(default_factory=lambda: np.eye(4)[None])
    losses: Losses = field(default_factory=Losses)
    memo: dict[Any, Any] = field(default_factory=dict)  # For results that later frames reuse.

    @property
    def fps(self) -> float:
        return self.scene.render.fps / self.scene.render.fps_base

    def warn(self, subject: Any, message: str) -> None:
        """Record a loss of a data-block, or of a part of the scene named by a string."""
        self.losses.add(subject, message)


@dataclass(eq=False)
class MeshShading:
    """How a mesh is shaded. The arrays have a row for each of the mesh's loops."""

    # For each material slot, fields of a scene object: an inline `material`, and perhaps
    # `emission`, `interior`, `holdout` or `vertex_colors`.
    slots: list[Json]
    uvs: list[Array] = field(default_factory=list)  # Up to two sets.
    colors: Array | None = None  # Linear RGBA, for the slots with `vertex_colors`.
    tangent_uv_map: str | None = None  # The uv map whose MikkTSpace tangents normal maps need.
    is_animated: bool = False  # Whether another frame may shade the same mesh differently.
    is_displaced: bool = False  # Whether shading has moved the mesh's vertices.
