"""The result of `assemble`: a frame with names resolved, groups flattened and defaults filled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.compositing import Compositing
from rayfarm_core.resources import Grid, Image, Mesh
from rayfarm_core.scene import Visibility
from rayfarm_core.scene.textures import upper_bound

if TYPE_CHECKING:
    from rayfarm_core.scene import Light, Material, Medium, Render
    from rayfarm_core.scene.textures import AnyTexture

VISIBLE = Visibility()
Rgb = tuple[float, float, float]
Matrix = NDArray[np.float64]  # 4 x 4, affine and invertible, for column vectors.


@dataclass(frozen=True, eq=False)
class Interior:
    """The medium that a shape bounds."""

    medium: Medium  # Its grid's `file` is a key of `World.grids`.
    casts_shadow: bool = True
    owner: int | None = None  # With a grid: the object whose parts all bound it.
    to_grid: Matrix | None = None  # To the unit cube, from the space of the shape's first instance.


@dataclass(frozen=True, eq=False)
class Shader:
    """A material with its emission and flags. Equal shaders are one object."""

    material: Material  # Each Texture's `file` is a key of `World.images`, or its tiles are.
    emission: Rgb | AnyTexture = (0.0, 0.0, 0.0)
    emits_both_sides: bool = False
    vertex_colors: bool = False  # Whether the mesh's colours multiply the colour and opacity.
    shadow_catcher: bool = False
    holdout: bool = False
    # Which rays pass through back faces. "outline" is "camera", and no other ray meets either side.
    culling: Literal["none", "camera", "all", "outline"] = "none"
    visible: Visibility = VISIBLE
    interior: Interior | None = None
    light_group: str | None = None

    @property
    def is_emissive(self) -> bool:
        return any(upper_bound(self.emission))


@dataclass(frozen=True, eq=False)
class Motion:
    """How instances move while the shutter is open.

    Each array has keys at even steps from its opening to its closing, between which it is linear.
    The number of steps is a power of two from 2 on, and the middle key is the frame's own pose.
    """

    displacements: NDArray[np.float64] | None  # (keys, instances, 4, 4), applied after `to_world`.
    vertex_offsets: NDArray[np.float32] | None = None  # (keys, vertices, 3), added to the mesh's.
    normals: NDArray[np.float32] | None = None  # With those offsets, if the mesh has normals.

    def of_instances(self, chosen: slice) -> Motion:
        if self.displacements is None:
            return self
        return replace(self, displacements=self.displacements[:, chosen])


@dataclass(frozen=True, eq=False)
class NextPose:
    """How instances have moved by the next frame."""

    displacements: NDArray[np.float64]  # (instances, 4, 4), applied after `to_world`.
    vertex_offsets: NDArray[np.float64] | None  # (vertices, 3), added to the mesh's.

    def of_instances(self, chosen: slice) -> NextPose:
        return replace(self, displacements=self.displacements[chosen])


@dataclass(frozen=True, eq=False)
class InstanceSet:
    """Instances of one shape with one shader."""

    mesh: Mesh | None  # None is the exact sphere of radius 1 about the origin.
    to_world: NDArray[np.float64]  # (instances, 4, 4). Mirroring does not swap front and back.
    shader: Shader
    object_id: int = 0
    class_id: int = 0
    moves: bool = False  # Whether other frames place it differently.
    # For a shader whose textures read it: from the mesh's space to the object's, as `to_world`.
    to_object: NDArray[np.float64] | None = None
    motion: Motion | None = None
    next_pose: NextPose | None = None  # For the `flow` pass.
    matte_ids: NDArray[np.float32] | None = None  # (instances, layers), for `cryptomatte`.

    def of_instances(self, chosen: slice) -> InstanceSet:
        return replace(
            self,
            to_world=self.to_world[chosen],
            to_object=None if self.to_object is None else self.to_object[chosen],
            motion=self.motion and self.motion.of_instances(chosen),
            next_pose=self.next_pose and self.next_pose.of_instances(chosen),
            matte_ids=None if self.matte_ids is None else self.matte_ids[chosen],
        )


@dataclass(frozen=True, eq=False)
class Camera:
    """The camera. It looks down its own -Z, with +Y up.

    Its point (x, y, -z) lands at (cx + fx * x / z, cy - fy * y / z), where the whole image's top
    left corner is (0, 0) and pixels are one unit wide. An orthographic view does not divide by z.
    """

    to_world: Matrix  # Its axes are orthonormal.
    fx: float
    fy: float
    cx: float
    cy: float
    orthographic: bool = False
    aperture_radius: float = 0.0
    focus_distance: float = 1.0
    near: float = 0.0  # Planar depths.
    far: float = float("inf")
    distortion: tuple[float, ...] = (0.0,) * 5  # OpenCV's k1, k2, p1, p2 and k3.
    panorama: bool = False  # Then fx and fy are pixels per radian, and depths are distances.

    @property
    def is_linear(self) -> bool:
        """Whether straight lines stay straight in the image."""
        return not (self.panorama or any(self.distortion))


@dataclass(frozen=True)
class Sun:
    """The environment's sun. Unlike a directional light, it is seen."""

    direction: tuple[float, float, float]  # The way that the light travels.
    irradiance: Rgb
    angular_diameter: float
    type: Literal["sun"] = "sun"


@dataclass(frozen=True, eq=False)
class EnvironmentLight:
    color: Rgb = (0.0, 0.0, 0.0)  # Multiplies the image, if there is one.
    image: Image | None = None  # Equirectangular.
    rotation: float = 0.0  # Degrees about +Y.
    backdrop: Rgb | None = None  # What camera rays see in its place.
    sun: Sun | None = None  # It is not in the image.
    light_group: str | None = None  # Also of its sun.


@dataclass(frozen=True, eq=False)
class World:
    camera: Camera
    instance_sets: Sequence[InstanceSet]
    lights: Sequence[Light]  # In world space.
    environment: EnvironmentLight
    images: Mapping[str, Image]
    render: Render
    frame: int = 1
    sources: frozenset[str] = frozenset()  # For `Cache.get`: the SHA-256 of each asset used.
    # By a light's `ies`: relative intensity, in rows of polar angle and columns of azimuth.
    light_profiles: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    atmosphere: Interior | None = None  # Its `to_grid` is from world space.
    grids: Mapping[str, Grid] = field(default_factory=dict)
    # Keys over the shutter, as in Motion: of the camera if it moves, and by index of such lights.
    camera_keys: Sequence[Camera] = ()
    light_keys: Mapping[int, Sequence[Light]] = field(default_factory=dict)
    compositing: Compositing = field(default_factory=Compositing)
    next_camera: Camera | None = None  # For the `flow` pass of an animation.

    @property
    def media(self) -> list[Medium]:
        interiors = [*(each.shader.interior for each in self.instance_sets), self.atmosphere]
        return [each.medium for each in interiors if each]
