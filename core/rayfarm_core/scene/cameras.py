"""The ways to say where the picture is taken from."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rayfarm_core.scene.transforms import Matrix
from rayfarm_core.scene.values import (
    Direction,
    FiveNumbers,
    NotNegative,
    Number,
    Pair,
    Positive,
    SchemaModel,
    Vector,
    number,
    validation_error,
)

FieldOfView = Annotated[float, number(ge=1e-6, lt=180), Field(description="Vertical, in degrees.")]
Shift = Annotated[
    Pair, Field(description="Moves the view right and up, in image widths and heights.")
]


class _Clipped(SchemaModel):
    near: NotNegative = Field(default=0.0, description="Nothing at a smaller planar depth is seen.")
    far: Positive | None = None

    @model_validator(mode="after")
    def _check_depths(self) -> Self:
        if self.far is not None and self.far <= self.near:
            raise validation_error(f"should be greater than `near`, {self.near:g}", "far")
        return self


class _Aimed(_Clipped):
    position: Vector
    look_at: Vector = (0.0, 0.0, 0.0)
    up: Direction = (0.0, 1.0, 0.0)

    @model_validator(mode="after")
    def _check_aim(self) -> Self:
        x, y, z = (to - at for to, at in zip(self.look_at, self.position, strict=True))
        distance = math.hypot(x, y, z)
        if distance < 1e-30:
            raise validation_error("should differ from `position`", "look_at")
        a, b, c = self.up
        across = math.hypot(y * c - z * b, z * a - x * c, x * b - y * a)
        if across < 1e-9 * distance * math.hypot(a, b, c):
            message = "lies along the line of sight; to look straight down, use [0, 0, -1]"
            raise validation_error(message, "up")
        return self


class PerspectiveCamera(_Aimed):
    """A pinhole, or a thin lens when it has an aperture."""

    type: Literal["perspective"] = "perspective"
    fov: FieldOfView = 40.0
    aperture_radius: NotNegative = 0.0
    focus_distance: Positive | None = Field(default=None, description="By default, to `look_at`.")
    shift: Shift = (0.0, 0.0)


class OrthographicCamera(_Aimed):
    """Parallel rays, from the plane through `position`."""

    type: Literal["orthographic"] = "orthographic"
    height: Positive = Field(default=2.0, description="How much the image shows, in scene units.")
    shift: Shift = (0.0, 0.0)


class PanoramaCamera(_Aimed):
    """Sees all round, equirectangular, with `look_at` in the middle. Its depths are distances."""

    type: Literal["panorama"] = "panorama"


class OpenCVCamera(_Clipped):
    """Intrinsics in pixels, with the centre of the top left pixel at (0, 0)."""

    type: Literal["opencv"] = "opencv"
    fx: Positive
    fy: Positive
    cx: Number
    cy: Number
    pose: Matrix = Field(description="Camera to world. The camera has X right, Y down, Z forward.")
    distortion: FiveNumbers = Field(
        default=(0.0, 0.0, 0.0, 0.0, 0.0), description="k1, k2, p1, p2 and k3."
    )

    @model_validator(mode="after")
    def _check_pose(self) -> Self:
        x, y, z = (row[:3] for row in self.pose[:3])
        normal = (x[1] * y[2] - x[2] * y[1], x[2] * y[0] - x[0] * y[2], x[0] * y[1] - x[1] * y[0])
        errors = [math.hypot(*row) - 1 for row in (x, y, z)] + [math.dist(normal, z)]
        if max(map(abs, errors)) > 5e-3:  # Allows for a rotation typed with three decimals.
            raise validation_error(
                "should only rotate and translate, with no scale or mirror", "pose"
            )
        if max(map(abs, self.distortion)) > 1e6:
            raise validation_error("should have no coefficient beyond a million", "distortion")
        return self


class AutoCamera(SchemaModel):
    """Stands back until the objects fill the frame, throughout an animation."""

    type: Literal["auto"] = "auto"
    azimuth: Number = Field(default=30.0, description="Degrees from +Z toward +X.")
    elevation: Annotated[float, number(ge=-90, le=90)] = 18.0
    fov: FieldOfView = 30.0
    margin: Annotated[float, number(ge=0, le=0.45)] = Field(
        default=0.07, description="The share of the image that is left clear at each edge."
    )
    fit: Literal["view", "any_azimuth", "any_angle"] = Field(
        default="view", description="The views that must fit. They all get one scale."
    )
    shift: Shift = (0.0, 0.0)


Camera = PerspectiveCamera | OrthographicCamera | PanoramaCamera | OpenCVCamera | AutoCamera
