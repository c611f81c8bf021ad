"""How surfaces scatter light."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, Field, WrapValidator, model_validator

from rayfarm_core.scene.limits import MAX_MIXED_MATERIALS
from rayfarm_core.scene.textures import (
    AnyTexture,
    ColorOrTexture,
    FractionOrTexture,
    ReflectanceOrTexture,
    Texture,
    or_texture,
)
from rayfarm_core.scene.values import (
    BLACK,
    GREY,
    WHITE,
    WHOLE,
    Color,
    Flag,
    Fraction,
    NotNegative,
    Number,
    Reflectance,
    SchemaModel,
    by_type,
    checker,
    number,
    validation_error,
    whole_number,
)

MAX_DISPERSION = 20
_MAX_RADIANS = 7  # A whole turn, however it was rounded.


def _refuse_degrees(angle: float) -> float:
    if abs(angle) > _MAX_RADIANS:
        raise validation_error("should be in radians, and within one turn: a right angle is 1.571")
    return angle


Radians = Annotated[float, number(), AfterValidator(_refuse_degrees)]
Ior = Annotated[float, number(ge=0.01, le=100), Field(description="Water 1.33, glass 1.5.")]
Absorption = Annotated[Color, Field(description="Per unit length inside, by Beer's law.")]
Dispersion = Annotated[
    float,
    number(ge=0, le=MAX_DISPERSION),
    Field(description="20 / Abbe number: glass 0.35, diamond 0.36."),
]
Priority = Annotated[
    int,
    whole_number(-1000, 1000),
    WHOLE,
    Field(description="Where solids overlap, the higher one fills the space."),
]
TransparentShadows = Annotated[
    Flag, Field(description="Direct light passes straight through the solid, in place of caustics.")
]
MultipleScattering = Annotated[
    Flag, Field(description="Gives back the energy that a rough surface otherwise loses.")
]
AlphaCutoff = Annotated[
    Fraction | None,
    Field(description="Opacity below this is a hole and the rest is solid; null blends."),
]


class _Reflecting(SchemaModel):
    bump: FractionOrTexture | None = Field(default=None, description="Heights, from 0 to 1.")
    bump_height: Number = Field(default=0.01, description="A height of 1, in scene units.")


class Diffuse(_Reflecting):
    """A matte surface (Lambert)."""

    type: Literal["diffuse"] = "diffuse"
    color: ReflectanceOrTexture = GREY


class Mirror(_Reflecting):
    """Perfect reflection, times `color`."""

    type: Literal["mirror"] = "mirror"
    color: ReflectanceOrTexture = WHITE


class Metal(_Reflecting):
    """A conductor with the complex index `eta` + i `k`: aluminium by default."""

    type: Literal["metal"] = "metal"
    eta: Color = (1.657, 0.88, 0.521)
    k: Color = (9.224, 6.27, 4.837)
    reflectance: ReflectanceOrTexture = Field(default=WHITE, description="Tints what it reflects.")
    roughness: Fraction = Field(default=0.0, description="GGX, with alpha = roughness squared.")
    multiple_scattering: MultipleScattering = False


class Glass(_Reflecting):
    """A dielectric: a solid, whose surface's front is the outside, or a thin sheet."""

    type: Literal["glass"] = "glass"
    ior: Ior = 1.5
    roughness: Fraction = 0.0
    absorption: Absorption = BLACK
    reflectance: Reflectance = Field(default=WHITE, description="Tints what the surface reflects.")
    transmittance: Reflectance = Field(default=WHITE, description="Tints what crosses the surface.")
    multiple_scattering: MultipleScattering = False
    thin: Flag = Field(default=False, description="A sheet, which bends and absorbs nothing.")
    transparent_shadows: TransparentShadows = False
    priority: Priority = 0
    dispersion: Dispersion = 0.0


class Ward(_Reflecting):
    """Ward's isotropic gloss over a matte base."""

    type: Literal["ward"] = "ward"
    diffuse: ColorOrTexture = GREY
    specular: ColorOrTexture = BLACK
    slope_deviation: Annotated[float, number(gt=0, le=10)] = 0.15


class Phong(_Reflecting):
    """Normalised Phong gloss over a matte base, plus perfect refraction."""

    type: Literal["phong"] = "phong"
    diffuse: ColorOrTexture = GREY
    specular: ColorOrTexture = BLACK
    exponent: Annotated[float, number(ge=0, le=1e9)] = 50.0
    transmission: Color = BLACK
    ior: Ior = 1.5


class Unlit(SchemaModel):
    """Shows its colour whatever the light, and lights nothing."""

    type: Literal["unlit"] = "unlit"
    color: ColorOrTexture = WHITE
    opacity: FractionOrTexture = 1.0
    alpha_cutoff: AlphaCutoff = None


class Principled(_Reflecting):
    """glTF's metallic-roughness material, with its extensions."""

    type: Literal["principled"] = "principled"
    base_color: ReflectanceOrTexture = (0.8, 0.8, 0.8)
    metallic: FractionOrTexture = 0.0
    roughness: FractionOrTexture = 0.5
    normal: Texture | None = Field(default=None, description="In tangent space, green toward +v.")
    opacity: FractionOrTexture = 1.0
    alpha_cutoff: AlphaCutoff = None
    ior: Ior = 1.5
    specular: FractionOrTexture = 1.0
    specular_color: ColorOrTexture = WHITE
    transmission: FractionOrTexture = 0.0
    thin_walled: Flag = Field(
        default=True, description="False makes a solid, which refracts and absorbs."
    )
    absorption: Absorption = BLACK
    transparent_shadows: TransparentShadows = False
    priority: Priority = 0
    dispersion: Dispersion = 0.0
    clearcoat: FractionOrTexture = 0.0
    clearcoat_roughness: FractionOrTexture = 0.0
    clearcoat_normal: Texture | None = None
    sheen_color: ReflectanceOrTexture = BLACK
    sheen_roughness: FractionOrTexture = 0.0
    anisotropy: FractionOrTexture = 0.0
    anisotropy_rotation: Annotated[Radians | AnyTexture, or_texture(Radians)] = Field(
        default=0.0, description="In radians, as in glTF: from +u toward +v."
    )
    anisotropy_direction: Texture | None = Field(
        default=None, description="Red and green give the direction, as in a normal map."
    )
    iridescence: FractionOrTexture = 0.0
    iridescence_ior: Annotated[float, number(ge=1, le=100)] = 1.3
    iridescence_thickness: Annotated[NotNegative | AnyTexture, or_texture(NotNegative)] = Field(
        default=400.0, description="Of the film, in nanometres."
    )
    diffuse_transmission: FractionOrTexture = 0.0
    diffuse_transmission_color: ReflectanceOrTexture = WHITE
    subsurface: FractionOrTexture = Field(
        default=0.0, description="The share of the diffuse base that scatters inside."
    )
    subsurface_radius: Color = Field(
        default=(0.01, 0.01, 0.01), description="Each channel's mean free path, in scene units."
    )


class Invisible(SchemaModel):
    """No surface at all: it only bounds an object's `interior`."""

    type: Literal["invisible"] = "invisible"


TOO_MANY_MIXED = f"mixes more materials than the limit of {MAX_MIXED_MATERIALS}"
_Side = Annotated["str | Material", WrapValidator(lambda given, _: _check_side(given))]


class Mix(_Reflecting):
    """Scatters as `a` or as `b`, chosen at random at each hit."""

    type: Literal["mix"] = "mix"
    a: _Side
    b: _Side
    factor: FractionOrTexture = Field(default=0.5, description="The share of `b`.")

    @model_validator(mode="before")
    @classmethod
    def _check_size(cls, given: Any) -> Any:
        """Count the mixes within, before validation recurses and can exhaust the stack."""
        mixes = [given] if isinstance(given, Mapping) else []
        for mix in mixes:
            sides = (mix.get(name) for name in "ab")
            mixes += [each for each in sides if isinstance(each, Mapping) and "a" in each]
            if len(mixes) >= MAX_MIXED_MATERIALS:
                raise validation_error(TOO_MANY_MIXED)
        return given

    @property
    def sides(self) -> "tuple[Material, Material]":
        """`a` and `b`, once assembly has replaced names by their materials."""
        return cast("tuple[Material, Material]", (self.a, self.b))


Material = Diffuse | Mirror | Metal | Glass | Ward | Phong | Unlit | Principled | Invisible | Mix
InlineMaterial = Annotated[Material, by_type(Material)]
MaterialOrName = Annotated[str | Material, by_type(Material, or_name=True)]
_check_side = checker(Annotated[Any, by_type(Material, or_name=True)])


def mixed_materials(material: Material) -> Iterator[Material]:
    """Yield the materials that a resolved mix may choose, or any other material itself."""
    if isinstance(material, Mix):
        for side in material.sides:
            yield from mixed_materials(side)
    else:
        yield material
