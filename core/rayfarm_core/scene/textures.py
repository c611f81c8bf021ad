"""Images on surfaces, and the parameters that may be given as one."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WrapValidator

from rayfarm_core.scene.transforms import UvTransform
from rayfarm_core.scene.values import (
    WHITE,
    WHOLE,
    Color,
    FileName,
    Fraction,
    Reflectance,
    SchemaModel,
    SignedColor,
    checker,
    validation_error,
    whole_number,
)

Wrap = Literal["repeat", "clamp", "mirror"]
_ONE_FOR_BOTH = BeforeValidator(
    lambda given: (given, given) if isinstance(given, str) else given,
    json_schema_input_type=Wrap | Annotated[list[Wrap], Field(min_length=2, max_length=2)],
)


class Texture(SchemaModel):
    """An image. Integer texels are sRGB where they give a colour, and linear elsewhere."""

    file: FileName
    scale: SignedColor = Field(
        default=WHITE, description="Multiplies the texel; a normal map's strength, of either sign."
    )
    channel: Literal["r", "g", "b", "a"] | None = Field(
        default=None, description="The one that a number is read from: r, but a for opacity."
    )
    wrap: Annotated[tuple[Wrap, Wrap], _ONE_FOR_BOTH] = ("repeat", "repeat")
    filter: Literal["bilinear", "nearest"] = "bilinear"
    uv_set: Annotated[int, whole_number(0, 1), WHOLE] = 0
    transform: UvTransform | None = None

    def uv_matrix(self) -> tuple[tuple[float, float, float], tuple[float, float, float]]:
        """The rows that turn a surface's (u, v, 1) into the image's (u, v)."""
        # Here, so that importing the format does not load NumPy.
        from rayfarm_core.deterministic_math import cos_degrees, sin_degrees

        if self.transform is None:
            return (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
        if self.transform.matrix:
            return self.transform.matrix
        (su, sv), (tu, tv) = self.transform.scale, self.transform.translate
        angle = self.transform.rotate
        cos, sin = float(cos_degrees(angle)), float(sin_degrees(angle))
        return (cos * su, -sin * sv, tu), (sin * su, cos * sv, tv)


def _or_texture(plain: Any) -> WrapValidator:
    check_plain = checker(plain)

    def choose(given: Any, _: object) -> Any:
        if isinstance(given, Mapping | Texture):
            texture = Texture.model_validate(given)
            if min(texture.scale) < 0:
                raise validation_error("should be at least 0, except for a normal map", "scale")
            return texture
        return check_plain(given)

    return WrapValidator(choose)


AT_MOST_ONE = "at most 1"  # Marks the fields whose textured values the kernel clamps to 1.

ColorOrTexture = Annotated[Color | Texture, _or_texture(Color)]
ReflectanceOrTexture = Annotated[Reflectance | Texture, _or_texture(Reflectance), AT_MOST_ONE]
FractionOrTexture = Annotated[Fraction | Texture, _or_texture(Fraction), AT_MOST_ONE]


def textures_of(part: SchemaModel) -> Iterator[tuple[str, Texture]]:
    """The fields of a material or an object that hold a texture."""
    return ((name, value) for name, value in vars(part).items() if isinstance(value, Texture))
