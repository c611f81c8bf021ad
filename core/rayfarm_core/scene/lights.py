"""Lights without a surface, and the sky."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rayfarm_core.scene.values import (
    WHITE,
    Color,
    Direction,
    FileName,
    Name,
    NotNegative,
    Number,
    SchemaModel,
    Vector,
    number,
    validation_error,
)

Intensity = Annotated[Color, Field(description="Per steradian.")]
Angle = Annotated[float, number(ge=0, le=180)]


class PointLight(SchemaModel):
    """Shines equally in all directions."""

    type: Literal["point"] = "point"
    name: Name | None = None
    position: Vector
    intensity: Intensity = WHITE


class SpotLight(SchemaModel):
    """Full within `inner_angle` of its axis and dark beyond `outer_angle`, with glTF's falloff."""

    type: Literal["spot"] = "spot"
    name: Name | None = None
    position: Vector
    direction: Direction = (0.0, -1.0, 0.0)
    intensity: Intensity = WHITE
    inner_angle: Angle = 0.0
    outer_angle: Annotated[float, number(gt=0, le=180)] = 45.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.inner_angle > self.outer_angle:
            raise validation_error(
                f"should be at most `outer_angle`, {self.outer_angle:g}", "inner_angle"
            )
        return self


class DirectionalLight(SchemaModel):
    """A distant light, such as the sun."""

    type: Literal["directional"] = "directional"
    name: Name | None = None
    direction: Direction = Field(
        default=(0.0, -1.0, 0.0), description="The way that the light travels."
    )
    irradiance: Color = Field(default=WHITE, description="On a surface that faces it.")
    angular_diameter: Angle = Field(default=0.0, description="Softens shadows; the sun's is 0.53.")


Light = PointLight | SpotLight | DirectionalLight


class Environment(SchemaModel):
    """Light from all round: one `color`, an equirectangular `file`, or a `preset`."""

    color: Color | None = None
    file: FileName | None = None
    preset: Literal["studio"] | None = None
    scale: NotNegative = 1.0
    rotation: Number = Field(default=0.0, description="Degrees about +Y.")
    backdrop: Color | None = Field(default=None, description="What the camera sees in its place.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.color, self.file, self.preset].count(None) != 2:
            raise validation_error('needs exactly one of `color`, `file` and `"preset": "studio"`')
        return self
