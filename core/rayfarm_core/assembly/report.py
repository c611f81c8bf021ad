"""The report on an assembled frame, as plain data for jobs, manifests and `rayfarm check`."""

from typing import Any, Literal

from pydantic import BaseModel, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from rayfarm_core.compositing import Compositing
from rayfarm_core.lut import Lut

Point = tuple[float, float, float]


class Bounds(BaseModel, frozen=True):
    """A box along the axes, in scene units (metres, for glTF and COLLADA)."""

    min: Point
    max: Point
    size: Point


class ModelReport(BaseModel, frozen=True):
    """One model file, with the names by which a scene can refer to its parts."""

    file: str
    triangles: int = Field(description="Of one copy, with nothing hidden.")
    materials: list[str]
    material_definitions: dict[str, dict[str, Any]] = Field(
        default_factory=dict, description="The first 1,000 materials, in the scene format."
    )
    nodes: list[str]
    cameras: list[str]
    variants: list[str]
    clips: list[str]
    ignored: list[str] = Field(description="What the file holds that is not rendered.")


class CameraReport(BaseModel, frozen=True):
    """The frame's camera as OpenCV has it: X right, Y down, Z forward.

    The centre of the whole frame's top left pixel is (0, 0), whatever the crop. The pixel (u, v)
    with planar depth z shows the point pose * (z * (u - cx) / fx, z * (v - cy) / fy, z, 1).
    In an orthographic view, the first two are not multiplied by z. With `distortion`, undistort
    (u, v) first. In a panorama, (u - cx) / fx and (v - cy) / fy are radians right and down.
    """

    projection: Literal["perspective", "orthographic", "panorama"]
    width: int
    height: int
    K: list[list[float]] = Field(description="[[fx, 0, cx], [0, fy, cy], [0, 0, 1]].")
    pose: list[list[float]] = Field(description="Camera to world, as four rows.")
    world_to_camera: list[list[float]] = Field(description="The inverse of `pose`: [R | t].")
    distortion: list[float] = Field(default=[0.0] * 5, description="k1, k2, p1, p2 and k3.")


class ObjectPose(BaseModel, frozen=True):
    """Where an object is at a frame. Its own space is that before its `transform`."""

    class_name: str | None
    to_world: list[list[float]] = Field(description="From its own space, scale included.")
    to_camera: list[list[float]] = Field(description="From its own space to OpenCV's camera's.")
    box: Bounds = Field(description="In its own space.")
    visible_share: float | None = Field(
        default=None,
        description="Of the pixels that it would cover alone, also beyond the image's edges.",
    )


class Report(BaseModel, frozen=True):
    """One frame of a scene, once its files have been opened."""

    frame: int
    triangles: int = Field(description="Of the scene's meshes and models, once per placed copy.")
    bounds: Bounds | None = Field(description="Round the scene's own objects; null if none.")
    memory_bytes: int = Field(description="An estimate of the peak for geometry, BVHs and images.")
    models: list[ModelReport]
    warnings: list[str] = Field(description="They include each model's `ignored`.")
    objects: dict[int, str] = Field(description="Names by id, if there is an `object_id` pass.")
    classes: dict[int, str] = Field(description="Names by id, if there is a `class_id` pass.")
    poses: dict[int, ObjectPose] = Field(default={}, description="By object id.")
    class_names: list[str] = Field(default=[], exclude=True)  # With either pass of ids.
    cryptomatte: dict[str, list[str]] = Field(default={}, exclude=True)  # The names in each layer.
    camera: CameraReport
    tone_mapping: Literal["srgb", "agx", "pbr_neutral", "aces", "lut"]
    lut: SkipJsonSchema[InstanceOf[Lut] | None] = Field(default=None, exclude=True)  # For the film.
    compositing: SkipJsonSchema[InstanceOf[Compositing]] = Field(
        default=Compositing(), exclude=True
    )
    # For the warning if the frame comes out black. None if `warnings` already says why.
    black_cause: str | None = Field(default=None, exclude=True)

    def manifest(self) -> dict[str, Any]:
        """The part that a finished frame's manifest shows."""
        fields = {"camera", "objects", "classes", *(["poses"] if self.poses else [])}
        return self.model_dump(mode="json", include=fields)

    def film_metadata(self) -> dict[str, Any]:
        names = {"class_names": self.class_names, "cryptomatte": self.cryptomatte}
        return self.manifest() | {key: value for key, value in names.items() if value}
