"""How surfaces scatter light."""

from typing import Annotated, Literal

from pydantic import Field

from rayfarm_core.scene.textures import (
    ColorOrTexture,
    FractionOrTexture,
    ReflectanceOrTexture,
    Texture,
)
from rayfarm_core.scene.values import (
    BLACK,
    GREY,
    WHITE,
    WHOLE,
    Color,
    Flag,
    Fraction,
    Reflectance,
    SchemaModel,
    by_type,
    number,
    whole_number,
)

MAX_DISPERSION = 20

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
AlphaCutoff = Annotated[
    Fraction | None,
    Field(description="Opacity below this is a hole and the rest is solid; null blends."),
]


class Diffuse(SchemaModel):
    """A matte surface (Lambert)."""

    type: Literal["diffuse"] = "diffuse"
    color: ReflectanceOrTexture = GREY


class Mirror(SchemaModel):
    """Perfect reflection, times `color`."""

    type: Literal["mirror"] = "mirror"
    color: ReflectanceOrTexture = WHITE


class Metal(SchemaModel):
    """A conductor with the complex index `eta` + i `k`: aluminium by default."""

    type: Literal["metal"] = "metal"
    eta: Color = (1.657, 0.88, 0.521)
    k: Color = (9.224, 6.27, 4.837)
    roughness: Fraction = Field(default=0.0, description="GGX, with alpha = roughness squared.")


class Glass(SchemaModel):
    """A dielectric: a solid, whose surface's front is the outside, or a thin sheet."""

    type: Literal["glass"] = "glass"
    ior: Ior = 1.5
    roughness: Fraction = 0.0
    absorption: Absorption = BLACK
    reflectance: Reflectance = Field(default=WHITE, description="Tints what the surface reflects.")
    transmittance: Reflectance = Field(default=WHITE, description="Tints what crosses the surface.")
    thin: Flag = Field(default=False, description="A sheet, which bends and absorbs nothing.")
    transparent_shadows: TransparentShadows = False
    priority: Priority = 0
    dispersion: Dispersion = 0.0


class Ward(SchemaModel):
    """Ward's isotropic gloss over a matte base."""

    type: Literal["ward"] = "ward"
    diffuse: ColorOrTexture = GREY
    specular: ColorOrTexture = BLACK
    slope_deviation: Annotated[float, number(gt=0, le=10)] = 0.15


class Phong(SchemaModel):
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


class Principled(SchemaModel):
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


Material = Diffuse | Mirror | Metal | Glass | Ward | Phong | Unlit | Principled
InlineMaterial = Annotated[Material, by_type(Material)]
MaterialOrName = Annotated[str | Material, by_type(Material, or_name=True)]
