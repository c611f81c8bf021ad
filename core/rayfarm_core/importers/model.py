"""What every importer gives: the same `Model`, whatever the file's format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.importers.faults import within
from rayfarm_core.resources import Image, Mesh

if TYPE_CHECKING:  # The child that parses starts faster without pydantic.
    from rayfarm_core.importers.rig import Rig
    from rayfarm_core.scene import Light, Material, Texture

Rgb = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Surface:
    """One of a model's materials."""

    material: Material  # Each Texture's `file` is a key of `Model.images`.
    emission: Rgb | Texture = (0.0, 0.0, 0.0)
    double_sided: bool = False  # Whether it emits from its back too.
    vertex_colors: bool = False  # Whether a mesh's colours, where it has some, multiply it.


@dataclass(frozen=True, eq=False)
class Part:
    """Copies of one shape with one material."""

    mesh: Mesh | None  # None is the exact sphere of radius 1 about the origin.
    to_model: NDArray[np.float64]  # (copies, 4, 4), affine and invertible.
    material: str  # A key of `Model.materials`.
    names: Sequence[str] = ()  # Of its node's ancestors, root first, and then of the node.
    variants: Mapping[str, str] = field(default_factory=dict)  # Its material in those variants.
    counted: bool = True  # False for triangles that we made, such as a cylinder's or a lamp's.
    moves: bool = False  # In a posed model: whether the clip moves or deforms it.


@dataclass(frozen=True, eq=False)
class Camera:
    """Looks down its own -Z, with +Y up.

    The halves are those of the view at distance 1 (so, tangents), or at any distance if it is
    orthographic. Where `half_width` is given, widen one of the two so that the whole view fits.
    """

    name: str
    to_model: NDArray[np.float64]  # 4 x 4, with orthonormal axes.
    half_height: float
    half_width: float | None = None
    orthographic: bool = False
    near: float = 0.0
    far: float | None = None
    aspect: float | None = None  # Width over height of the picture that it was set up for.


@dataclass(frozen=True, eq=False)
class Model:
    """In metres and with Y up, where the format says what its units and axes are."""

    parts: Sequence[Part]
    materials: Mapping[str, Surface]
    images: Mapping[str, Image]  # By `Image.key`, so several models' can share one dict.
    cameras: Sequence[Camera] = ()  # The first is the default.
    lights: Sequence[Light] = ()
    background: Rgb | None = None  # What camera rays that hit nothing see.
    ambient: Rgb | None = None  # The radiance of a uniform sky.
    variants: Sequence[str] = ()
    nodes: Sequence[str] = ()  # Every name in the parts' `names`, once.
    warnings: Sequence[str] = ()  # What was converted or replaced, without the file's name.
    ignored: Sequence[str] = ()  # What was left out, as phrases such as "12 points".
    sources: frozenset[str] = frozenset()  # The SHA-256 of each asset that it was made from.
    nbytes: int = 0
    rig: Rig | None = None

    @property
    def triangles(self) -> int:
        """Once for each placed copy."""
        return sum(len(p.mesh.faces) * len(p.to_model) for p in self.parts if p.mesh and p.counted)

    @property
    def clips(self) -> Mapping[str, float]:
        """The length of each in seconds, by name, in the file's order."""
        return {clip.name: clip.seconds for clip in self.rig.clips} if self.rig else {}

    def posed(self, clips: Sequence[str], seconds: float) -> Model:
        """The model at a time of some of its clips, each of which holds its last pose.

        Meshes that they do not deform are the same objects as in this model.
        """
        if not (self.rig and clips):
            return self
        with within(f"the model's clip {', '.join(clips)}"), np.errstate(all="ignore"):
            return self.rig.pose(self, clips, seconds)
