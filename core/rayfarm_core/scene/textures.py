"""Textures, which are images or expressions, and the parameters that may be given as one."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, WrapValidator, field_validator

from rayfarm_core.scene.limits import (
    MAX_OCTAVES,
    MAX_RAMP_STOPS,
    MAX_TEXTURE_DEPTH,
    MAX_TEXTURE_NODES,
)
from rayfarm_core.scene.transforms import Transform, UvTransform
from rayfarm_core.scene.values import (
    BLACK,
    WHITE,
    WHOLE,
    Color,
    FileName,
    Fraction,
    JsonPath,
    Many,
    Number,
    Positive,
    Reflectance,
    SchemaModel,
    SignedColor,
    by_type,
    checker,
    number,
    validation_error,
    whole_number,
)

Rgb = tuple[float, float, float]
Wrap = Literal["repeat", "clamp", "mirror"]
_ONE_FOR_BOTH = BeforeValidator(
    lambda given: (given, given) if isinstance(given, str) else given,
    json_schema_input_type=Wrap | Annotated[list[Wrap], Field(min_length=2, max_length=2)],
)
UvSet = Annotated[int, whole_number(0, 1), WHOLE]
_INPUTS = "a", "b", "factor"  # The fields in which one texture may hold another.


class BaseTexture(SchemaModel):
    @property
    def bound(self) -> Rgb:
        """The upper bound of each channel, taking a texel to be at most 1."""
        fields = vars(self)
        return _largest([upper_bound(fields["a"]), upper_bound(fields["b"])])

    @property
    def space(self) -> Literal["uv", "object"] | None:
        """The coordinates that this texture reads itself, not counting its inputs."""
        return vars(self).get("coordinates")


def upper_bound(value: Rgb | BaseTexture) -> Rgb:
    """Return a colour, or a texture's largest one, taking a texel to be at most 1."""
    return value.bound if isinstance(value, BaseTexture) else value


def _largest(colors: list[Rgb]) -> Rgb:
    red, green, blue = map(max, zip(*colors, strict=True))
    return red, green, blue


def _product(a: Rgb, b: Rgb) -> Rgb:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def _check_size(texture: Any) -> None:
    """Count level by level, before validation recurses and can exhaust the stack."""
    level, count = [texture], 0
    for _ in range(MAX_TEXTURE_DEPTH):
        if (count := count + len(level)) > MAX_TEXTURE_NODES:
            raise validation_error(f"holds more textures than the limit of {MAX_TEXTURE_NODES}")
        fields = [each if isinstance(each, Mapping) else vars(each) for each in level]
        inputs = (each.get(name) for each in fields for name in _INPUTS)
        if not (level := [each for each in inputs if isinstance(each, Mapping | BaseTexture)]):
            return
    raise validation_error(f"textures are nested deeper than the limit of {MAX_TEXTURE_DEPTH}")


def or_texture(plain: Any) -> WrapValidator:
    """Make the validator of a field that takes a `plain` value or any texture."""
    check_plain = checker(plain)

    def choose(given: Any, _: object) -> Any:
        if not isinstance(given, Mapping | BaseTexture):
            return check_plain(given)
        _check_size(given)
        texture = _check_texture(given)
        if isinstance(texture, Texture) and min(texture.scale) < 0:
            raise validation_error("should be at least 0, except for a normal map", "scale")
        return texture

    return WrapValidator(choose)


_ColorInput = Annotated["Color | AnyTexture", or_texture(Color)]
_FactorInput = Annotated["Fraction | AnyTexture", or_texture(Fraction)]


class Texture(BaseTexture):
    """An image. Integer texels are sRGB for a colour, unless `color_space` says otherwise."""

    type: Literal["image"] = "image"
    file: FileName = Field(description="`<UDIM>` in it stands for the tile numbers of a set.")
    scale: SignedColor = Field(
        default=WHITE, description="Multiplies the texel; a normal map's strength, of either sign."
    )
    channel: Literal["r", "g", "b", "a"] | None = Field(
        default=None, description="The one that a number is read from: r, but a for opacity."
    )
    color_space: Literal["srgb", "linear"] | None = Field(
        default=None, description="Of integer texels: by default sRGB only for a colour."
    )
    wrap: Annotated[tuple[Wrap, Wrap], _ONE_FOR_BOTH] = ("repeat", "repeat")
    filter: Literal["bilinear", "nearest"] = "bilinear"
    uv_set: UvSet = 0
    transform: UvTransform | None = None

    @property
    def bound(self) -> Rgb:
        return self.scale

    @property
    def space(self) -> Literal["uv"]:
        return "uv"

    def uv_matrix(self) -> tuple[Rgb, Rgb]:
        """The rows that turn a surface's (u, v, 1) into the image's (u, v)."""
        return self.transform.rows() if self.transform else ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))


def _space_of(fields: Mapping[str, Any]) -> Literal["uv", "object"]:
    is_uv = fields.get("coordinates") == "uv" or fields.get("axis") in ("u", "v")
    return "uv" if is_uv else "object"


class _Pattern(BaseTexture):
    """A texture that is computed from uv, or from the position in the object."""

    @field_validator("transform", mode="wrap", check_fields=False)
    @classmethod
    def _check_transform(cls, given: Any, _: object, info: ValidationInfo) -> Any:
        kind = UvTransform if _space_of(info.data) == "uv" else Transform
        return None if given is None else kind.model_validate(given)

    @field_validator("uv_set", check_fields=False)
    @classmethod
    def _check_uv_set(cls, uv_set: int, info: ValidationInfo) -> int:
        if uv_set and _space_of(info.data) == "object":
            raise validation_error(
                "has no meaning for a pattern that goes by the object's position"
            )
        return uv_set


class CheckerTexture(_Pattern):
    """Squares, or cubes in the object, of `a` and `b` in turn. The one at the origin is `a`."""

    type: Literal["checker"] = "checker"
    a: _ColorInput = BLACK
    b: _ColorInput = WHITE
    scale: Positive = Field(default=8.0, description="Squares along a unit of the coordinates.")
    coordinates: Literal["uv", "object"] = "uv"
    uv_set: UvSet = 0
    transform: UvTransform | Transform | None = None


class NoiseTexture(_Pattern):
    """Blends from `a` to `b` by a sum of octaves of Perlin's noise."""

    type: Literal["noise"] = "noise"
    a: _ColorInput = BLACK
    b: _ColorInput = WHITE
    scale: Positive = Field(default=4.0, description="Cells of the first octave along a unit.")
    octaves: Annotated[int, whole_number(1, MAX_OCTAVES), WHOLE] = 4
    roughness: Fraction = Field(default=0.5, description="An octave's height over the last one's.")
    lacunarity: Annotated[float, number(ge=1, le=16)] = Field(
        default=2.0, description="An octave's frequency over the last one's."
    )
    seed: Annotated[int, whole_number(0, 2**31 - 1), WHOLE] = 0
    coordinates: Literal["uv", "object"] = "object"
    uv_set: UvSet = 0
    transform: UvTransform | Transform | None = None


class RampStop(SchemaModel):
    position: Number
    color: Color


class RampTexture(_Pattern):
    """Maps a coordinate, or another texture's value, to a colour."""

    type: Literal["ramp"] = "ramp"
    stops: Many[RampStop] = Field(
        default=(RampStop(position=0, color=BLACK), RampStop(position=1, color=WHITE)),
        min_length=1,
        max_length=MAX_RAMP_STOPS,
    )
    interpolation: Literal["linear", "smooth", "step"] = "linear"
    factor: _FactorInput | None = Field(default=None, description="Is read in place of `axis`.")
    axis: Literal["u", "v", "x", "y", "z"] = "u"
    uv_set: UvSet = 0
    transform: UvTransform | Transform | None = None

    @field_validator("axis", "uv_set", "transform")
    @classmethod
    def _refuse_unused(cls, value: Any, info: ValidationInfo) -> Any:
        if info.data.get("factor") is not None and value not in ("u", 0, None):
            raise validation_error("cannot stand beside `factor`, which takes a coordinate's place")
        return value

    @property
    def bound(self) -> Rgb:
        return _largest([stop.color for stop in self.stops])

    @property
    def space(self) -> Literal["uv", "object"] | None:
        return _space_of(vars(self)) if self.factor is None else None


class MixTexture(BaseTexture):
    """Blends from `a` to `b`."""

    type: Literal["mix"] = "mix"
    a: _ColorInput = BLACK
    b: _ColorInput = WHITE
    factor: _FactorInput = Field(default=0.5, description="The share of `b`.")


class MultiplyTexture(BaseTexture):
    """The product of `a` and `b`."""

    type: Literal["multiply"] = "multiply"
    a: _ColorInput = WHITE
    b: _ColorInput = WHITE

    @property
    def bound(self) -> Rgb:
        return _product(upper_bound(self.a), upper_bound(self.b))


AnyTexture = Texture | CheckerTexture | NoiseTexture | RampTexture | MixTexture | MultiplyTexture
_check_texture = checker(Annotated[Any, by_type(AnyTexture, "image")])

AT_MOST_ONE = "at most 1"  # Marks the fields whose textured values the kernel clamps to 1.

ColorOrTexture = Annotated[Color | AnyTexture, or_texture(Color)]
ReflectanceOrTexture = Annotated[Reflectance | AnyTexture, or_texture(Reflectance), AT_MOST_ONE]
FractionOrTexture = Annotated[Fraction | AnyTexture, or_texture(Fraction), AT_MOST_ONE]


def scaled(value: Rgb | AnyTexture, factors: Rgb) -> Rgb | AnyTexture:
    """Multiply a colour or a texture by a colour."""
    if isinstance(value, Texture):
        return value.model_copy(update={"scale": _product(value.scale, factors)})
    if isinstance(value, BaseTexture):
        return MultiplyTexture.model_construct(a=value, b=factors)
    return _product(value, factors)


def textures_of(part: SchemaModel) -> Iterator[tuple[str, Any]]:
    """Yield the fields of a material, an object or a texture that hold a texture."""
    return ((name, value) for name, value in vars(part).items() if isinstance(value, BaseTexture))


def nested_textures(value: object, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Any]]:
    """Yield every texture that a value is or holds, with its path. It enters a mix's materials."""
    if isinstance(value, BaseTexture):
        yield path, value
    for name, inner in vars(value).items() if isinstance(value, SchemaModel) else ():
        if isinstance(inner, BaseTexture) or name in _INPUTS:
            yield from nested_textures(inner, (*path, name))


def images_in(value: object) -> Iterator[tuple[JsonPath, Texture]]:
    return ((path, each) for path, each in nested_textures(value) if isinstance(each, Texture))
