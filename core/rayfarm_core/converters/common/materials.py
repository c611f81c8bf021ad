"""Builds the scene format's materials from the physical models that other renderers share.

A material is the scene format's JSON, in which a field may still be a `textures.Value`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rayfarm_core.converters.common.microfacets import mean_albedo, normal_reflectance
from rayfarm_core.converters.common.textures import (
    ImageMap,
    Json,
    Value,
    blend,
    is_constant,
    is_grey,
    is_zero,
    mapped,
    product,
    rgb,
    upper_bound,
)
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers.limits import check_count
from rayfarm_core.scene.limits import MAX_MIXED_MATERIALS

Warn = Callable[[str], None]
INVISIBLE: Json = {"type": "invisible"}
_HOLE: Json = {"type": "unlit", "opacity": 0}
_TYPICAL_ALPHA = 0.1  # Stands for a textured roughness in the means over a coating.


class Roughness(NamedTuple):
    """A microfacet distribution's alpha along u and along v."""

    u: Value
    v: Value
    is_beckmann: bool = False

    @property
    def is_isotropic(self) -> bool:
        if isinstance(self.u, np.ndarray) and isinstance(self.v, np.ndarray):
            return bool(self.u[0] == self.v[0])
        return self.u is self.v

    @property
    def is_plain(self) -> bool:
        return self.is_isotropic and is_constant(self.u)

    @property
    def alpha(self) -> float:
        """One number for the whole distribution."""
        if isinstance(self.u, np.ndarray) and isinstance(self.v, np.ndarray):
            return float(np.sqrt(self.u[0].clip(0, 1) * self.v[0].clip(0, 1)))
        return _TYPICAL_ALPHA

    def fields(self, warn: Warn) -> Json:
        """Return the roughness and anisotropy of a `principled` material."""
        if self.is_beckmann:
            warn("the Beckmann distribution became GGX, with the same alpha")
        if self.is_isotropic:
            return {"roughness": mapped(self.u, square_root)}
        if not (isinstance(self.u, np.ndarray) and isinstance(self.v, np.ndarray)):
            warn("a textured anisotropic roughness became isotropic")
            return {"roughness": mapped(blend(self.u, self.v, rgb(0.5)), square_root)}
        low, high = sorted(float(each[0].clip(0, 1)) for each in (self.u, self.v))
        return {
            "roughness": math.sqrt(low),
            "anisotropy": math.sqrt((high - low) / max(1 - low, 1e-9)),
            "anisotropy_rotation": math.pi / 2 if self.v[0] > self.u[0] else 0.0,
        }


SMOOTH = Roughness(rgb(0), rgb(0))


def square_root(values: Floats) -> Floats:
    return np.sqrt(values.clip(0, 1))


def diffuse(color: Value) -> Json:
    return {"type": "diffuse", "color": color}


def translucent(reflectance: Value, transmittance: Value) -> Json:
    """Make a sheet that scatters diffusely to both sides."""
    above, below = upper_bound(reflectance).max(), upper_bound(transmittance).max()
    share = float(below / max(above + below, 1e-30))
    return {
        "type": "principled",
        "specular": 0,
        "base_color": product(reflectance, rgb(1 / max(1 - share, 1e-6))),
        "diffuse_transmission": share,
        "diffuse_transmission_color": product(transmittance, rgb(1 / max(share, 1e-6))),
    }


def conductor_reflectance(eta: Floats, k: Floats) -> Floats:
    return (np.square(eta - 1) + k * k) / (np.square(eta + 1) + k * k)


def conductor(eta: Floats, k: Floats, tint: Value, roughness: Roughness, warn: Warn) -> Json:
    """Make a metal whose Fresnel reflectance is multiplied by `tint`."""
    eta, k = abs(eta), abs(k)  # Converted spectra leave the gamut. Only the squares matter.
    reflectance, fields = conductor_reflectance(eta, k), roughness.fields(warn)
    if roughness.is_plain and not roughness.alpha and (reflectance == 1).all():
        return {"type": "mirror", "color": tint}
    if not roughness.is_plain:
        warn("a metal with anisotropic or textured roughness became `principled`")
        color = product(tint, reflectance)
        return {"type": "principled", "metallic": 1, "base_color": color, **fields}
    return {"type": "metal", "eta": eta, "k": k, "reflectance": tint, **fields}


def dielectric(
    ior: float, reflectance: Value, transmittance: Value, roughness: Roughness, warn: Warn
) -> Json:
    fields = roughness.fields(warn)
    if "anisotropy" in fields:
        warn("anisotropic glass became isotropic")
        fields = {"roughness": math.sqrt(roughness.alpha)}
    if all(map(is_constant, (reflectance, transmittance, roughness.u, roughness.v))):
        tints = {"reflectance": reflectance, "transmittance": transmittance}
        return {"type": "glass", "ior": ior, **tints, **fields}
    warn("textured glass became `principled`")
    tints = {"specular_color": reflectance, "base_color": transmittance}
    solid = {"transmission": 1, "thin_walled": False, "ior": ior}
    return {"type": "principled", **solid, **tints, **fields}


def as_sheet(glass: Json) -> Json:
    return glass | {"thin" if glass["type"] == "glass" else "thin_walled": True}


def glossy(base: Value, specular: Value, ior: float, roughness: Roughness, warn: Warn) -> Json:
    """Put a dielectric's reflection, times `specular`, over a base that takes the rest."""
    material = {"type": "principled", "base_color": base, "ior": ior, **roughness.fields(warn)}
    if is_grey(specular):
        return material | {"specular": mapped(specular, _at_most_one)}
    strength = float(np.clip(upper_bound(specular).max(), 1e-6, 1))
    return material | {"specular": strength, "specular_color": product(specular, rgb(1 / strength))}


def _at_most_one(values: Floats) -> Floats:
    return values.clip(0, 1)


def base_share(specular: Value, ior: float, roughness: Roughness) -> float:
    """Return the share of diffuse light that reaches the base of `glossy`."""
    strength = min(float(upper_bound(specular).max()), 1)
    return 1 - strength * mean_albedo(ior, roughness.alpha).schlick


def additive_gloss(
    color: Value, specular: Value, ior: float, roughness: Roughness, warn: Warn
) -> Json:
    """Make the sum of a Lambertian lobe and a dielectric's reflection."""
    if is_zero(specular):
        return diffuse(color)
    warn("gloss that is added to a diffuse lobe became `principled`, with the same mean albedo")
    gain = min(1 / base_share(specular, ior, roughness), 1 / max(upper_bound(color).max(), 1e-9))
    return glossy(product(color, rgb(gain)), specular, ior, roughness, warn)


def _after_internal_bounces(color: Floats, gain: float, returned: float) -> Floats:
    color = color.clip(0, 1)
    return (gain * color / (1 - returned * color)).clip(0, 1)


def plastic(
    color: Value,
    specular: Value,
    ior: float,
    roughness: Roughness,
    warn: Warn,
    *,
    nonlinear: bool = True,
) -> Json:
    """Make a diffuse base inside a dielectric, whose boundary returns some light to the base.

    With T the boundary's mean transmittance and R its mean reflectance from inside, the base's
    albedo is T² color / (ior² (1 - R color)). Unless `nonlinear`, the second `color` is 1.
    """
    warn("plastic became `principled`, with a base colour that allows for internal scattering")
    entering = mean_albedo(ior, roughness.alpha, roughness.is_beckmann).transmitted
    returned = min(mean_albedo(1 / ior, roughness.alpha, roughness.is_beckmann).reflected, 0.999999)
    gain = entering * entering / (ior * ior * base_share(specular, ior, roughness))
    if nonlinear:
        base = mapped(color, _after_internal_bounces, gain, returned)
    else:
        base = product(color, rgb(min(gain / (1 - returned), 1)))
    return glossy(base, specular, ior, roughness, warn)


def specular_color_for(reflectance: Value) -> Value:
    """Return the `specular_color` that gives an index of 1.5 this reflectance head-on."""
    return product(reflectance, rgb(1 / normal_reflectance(1.5)))


def subsurface(color: Value, radius: Floats, ior: float, roughness: Roughness, warn: Warn) -> Json:
    warn("subsurface scattering became a random walk with the same colour and mean free path")
    scattering = {"subsurface": 1, "subsurface_radius": radius}
    return glossy(color, rgb(1), ior, roughness, warn) | scattering


def color_and_free_path(scattering: Floats, absorption: Floats) -> tuple[Floats, Floats]:
    """Return the albedo of a deep, isotropic medium (van de Hulst 1974), and its mean free path."""
    extinction = np.maximum(scattering + absorption, 1e-20)
    s = square_root(absorption / extinction)
    return (1 - s) * (1 - 0.139 * s) / (1 + 1.17 * s), 1 / extinction


def _leaf_count(material: Json) -> int:
    return sum(_leaf_count(material[side]) for side in "ab") if material["type"] == "mix" else 1


def mix(a: Json, b: Json, factor: Value) -> Json:
    if isinstance(factor, np.ndarray) and not 0 < factor[0] < 1:
        return b if factor[0] >= 1 else a
    mixed = {"type": "mix", "a": _as_side(a), "b": _as_side(b), "factor": factor}
    check_count(_leaf_count(mixed), MAX_MIXED_MATERIALS, "materials in one mix")
    return mixed


def _as_side(material: Json) -> Json:
    return _HOLE if material is INVISIBLE else material


def _on_each_side(material: Json, change: Callable[[Json], Json]) -> Json:
    if material["type"] == "mix":
        return material | {side: _on_each_side(material[side], change) for side in "ab"}
    return material if material["type"] in ("invisible", "unlit") else change(material)


def _as_principled(material: Json, warn: Warn) -> Json:
    kept: Json = {
        name: material[name] for name in ("roughness", "bump", "bump_height") if name in material
    }
    match material["type"]:
        case "principled":
            return material
        case "diffuse":
            return {"type": "principled", "base_color": material["color"], "specular": 0, **kept}
        case "mirror":
            fields = {"metallic": 1, "base_color": material["color"], "roughness": 0}
        case "metal":
            color = conductor_reflectance(material["eta"], material["k"])
            fields = {"metallic": 1, "base_color": product(material["reflectance"], color)}
        case "glass":
            fields = {"transmission": 1, "base_color": material["transmittance"]}
            fields |= {"thin_walled": material.get("thin", False), "ior": material["ior"]}
        case _:
            fields = {"base_color": material["diffuse"]}
    warn(f"a `{material['type']}` under a normal map or a coating became `principled`")
    return {"type": "principled", **fields, **kept}


def with_opacity(material: Json, opacity: Value, warn: Warn) -> Json:
    if isinstance(opacity, np.ndarray) and opacity[0] >= 1:
        return material
    if material["type"] not in ("diffuse", "principled"):
        return mix(_HOLE, material, opacity)
    material = _as_principled(material, warn)
    return material | {"opacity": product(opacity, material.get("opacity", rgb(1)))}


def with_bump(material: Json, heights: Value) -> Json:
    """Add a bump map whose heights are in scene units."""
    if is_constant(heights) or is_zero(heights):
        return material
    height = float(heights.scale[0] if isinstance(heights, ImageMap) else upper_bound(heights)[0])
    fields = {"bump": product(heights, rgb(1 / (height or 1))), "bump_height": height}
    return _on_each_side(material, lambda side: side | fields)


def with_normal_map(material: Json, image: Value, warn: Warn) -> Json:
    if not isinstance(image, ImageMap):
        warn("a normal map that is not an image was left out")
        return material
    return _on_each_side(material, lambda side: _as_principled(side, warn) | {"normal": image})


def _invert_green(texels: Floats) -> Floats:
    return texels * (1, -1, 1) + (0, 1, 0)


def with_green_down(material: Json) -> Json:
    """Read a material's normal maps with green toward the image's bottom."""
    if material["type"] == "mix":
        return material | {side: with_green_down(material[side]) for side in "ab"}
    if "normal" not in material:
        return material
    return material | {"normal": mapped(material["normal"], _invert_green)}


def with_coating(material: Json, ior: float, roughness: Roughness, warn: Warn) -> Json:
    """Put a clear dielectric over a material."""

    def coat(side: Json) -> Json:
        if side["type"] == "diffuse":
            return plastic(side["color"], rgb(1), ior, roughness, warn)
        warn("a coating became a `clearcoat`, whose index is 1.5")
        coating = {"clearcoat": 1, "clearcoat_roughness": roughness.fields(warn)["roughness"]}
        return _as_principled(side, warn) | coating

    return _on_each_side(material, coat)


def has_inside(material: Json) -> bool:
    """Test whether a material tells its front from its back."""
    if material["type"] == "mix":
        return has_inside(material["a"]) or has_inside(material["b"])
    is_solid_glass = material["type"] == "glass" and not material.get("thin")
    return is_solid_glass or material.get("thin_walled") is False or "subsurface" in material
