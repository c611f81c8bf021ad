"""Lights without a surface, and the sky."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rayfarm_core.scene.values import (
    WHITE,
    Color,
    Direction,
    FileName,
    Flag,
    Kelvin,
    LightGroup,
    Name,
    NotNegative,
    Number,
    PositivePairOrOne,
    SchemaModel,
    Vector,
    number,
    validation_error,
)

Intensity = Annotated[Color, Field(description="Per steradian.")]
Angle = Annotated[float, number(ge=0, le=180)]
Radius = Annotated[NotNegative, Field(description="Softens shadows, and keeps the intensity.")]
IesFile = Annotated[
    FileName | None,
    Field(description="A photometric file. Its brightest direction gets `intensity`."),
]
Up = Annotated[
    Direction, Field(description="Turns the light about `direction`, as a camera's does.")
]


class PointLight(SchemaModel):
    """Shines equally in all directions, unless `ies` gives it a profile."""

    type: Literal["point"] = "point"
    name: Name | None = None
    position: Vector
    intensity: Intensity = WHITE
    direction: Direction = Field(default=(0.0, -1.0, 0.0), description="The axis of `ies`.")
    radius: Radius = 0.0
    ies: IesFile = None
    up: Up = (0.0, 1.0, 0.0)
    temperature: Kelvin | None = None
    light_group: LightGroup | None = None


class SpotLight(SchemaModel):
    """Full within `inner_angle` of its axis and dark beyond `outer_angle`, with glTF's falloff."""

    type: Literal["spot"] = "spot"
    name: Name | None = None
    position: Vector
    direction: Direction = (0.0, -1.0, 0.0)
    intensity: Intensity = WHITE
    inner_angle: Angle = 0.0
    outer_angle: Annotated[float, number(gt=0, le=180)] = 45.0
    radius: Radius = 0.0
    ies: IesFile = None
    up: Up = (0.0, 1.0, 0.0)
    temperature: Kelvin | None = None
    light_group: LightGroup | None = None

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
    glints: Flag = Field(
        default=False, description="Whether mirrors and glass show its disk, if it has a size."
    )
    temperature: Kelvin | None = None
    light_group: LightGroup | None = None


class AreaLight(SchemaModel):
    """A soft box. It shines one way, blocks nothing, and the camera does not see it."""

    type: Literal["area"] = "area"
    name: Name | None = None
    position: Vector
    direction: Direction = (0.0, -1.0, 0.0)
    up: Up = (0.0, 1.0, 0.0)
    size: PositivePairOrOne = Field(default=(1.0, 1.0), description="Its width and its height.")
    shape: Literal["rectangle", "disk"] = "rectangle"
    radiance: Color = WHITE
    temperature: Kelvin | None = None
    light_group: LightGroup | None = None


Light = PointLight | SpotLight | DirectionalLight | AreaLight


class Sky(SchemaModel):
    """A clear sky with its sun."""

    sun_elevation: Annotated[float, number(ge=-90, le=90)] = 40.0
    sun_azimuth: Number = Field(default=60.0, description="Degrees from +Z toward +X.")
    haze: Annotated[float, number(ge=0, le=20)] = Field(
        default=1.0, description="0 is mountain air, 1 a clear day, and 10 smog."
    )
    sun_diameter: Annotated[float, number(ge=0.01, le=90)] = Field(
        default=0.53, description="Degrees. More softens shadows, and keeps the irradiance."
    )
    sun_scale: NotNegative = Field(default=1.0, description="Multiplies the sun, and not the sky.")


class Sun(SchemaModel):
    """A distant disk in an environment. Unlike a directional light, it is seen."""

    direction: Direction = Field(
        default=(0.0, -1.0, 0.0), description="The way that the light travels."
    )
    irradiance: Color = Field(default=WHITE, description="On a surface that faces it.")
    angular_diameter: Annotated[float, number(ge=0.01, le=90)] = 0.53


class Environment(SchemaModel):
    """Light from all round: one `color`, an equirectangular `file`, a `preset` or a `sky`."""

    color: Color | None = None
    file: FileName | None = None
    preset: Literal["studio"] | None = None
    sky: Sky | None = None
    sun: Sun | None = Field(default=None, description="Beside a `color` or a `file`.")
    scale: NotNegative = 1.0
    rotation: Number = Field(default=0.0, description="Degrees about +Y.")
    backdrop: Color | None = Field(default=None, description="What the camera sees in its place.")
    light_group: LightGroup | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.color, self.file, self.preset, self.sky].count(None) != 3:
            raise validation_error(
                'needs exactly one of `color`, `file`, `sky` and `"preset": "studio"`'
            )
        if self.sun and (self.sky or self.preset):
            raise validation_error("can stand only beside `color` or `file`", "sun")
        return self
