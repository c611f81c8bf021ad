"""Maps each of Cycles' BSDF nodes to a material whose fields are still graphs."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import graph
from .evaluate import fold
from .graph import BLACK, Link, Node, Value, as_color, equals, gamma, mix, multiply
from .textures import Textures

_MATTE = {"specular": 0.0}
# Cycles shortens a subsurface radius, so that it looks as it did under its older profiles.
_RADIUS_SCALE = 0.25 / math.pi
_COAT_DEPTH = 1.15  # The mean path through a coat, in thicknesses. Its tint is that of one.
# Cycles' sheen is fainter than glTF's when smooth, and almost diffuse when rough. The rows are its
# roughness, and the roughness, strength and diffuse share that fit a sphere best, by least squares.
_SHEEN_FIT = (
    (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0),
    (0.1, 0.1, 0.2, 0.2, 0.3, 0.4, 0.5, 0.5, 0.6, 0.6),
    (0.0, 0.03, 0.15, 0.37, 0.53, 0.67, 0.81, 0.85, 0.8, 0.59),
    (0.0, 0.0, 0.0, 0.0, 0.0, 0.01, 0.02, 0.08, 0.18, 0.31),
)


class Bsdf(NamedTuple):
    type: str
    fields: dict[str, Any]
    normal: Value = None
    coat_normal: Value = None
    tangent: Value = None


def bsdf_of(textures: Textures, node: Node) -> Bsdf | None:
    color, normal, warn = node.inputs.get("Color"), node.inputs.get("Normal"), textures.baker.warn
    match node.kind:
        case "BsdfPrincipled":
            return _principled(textures, node)
        case "BsdfDiffuse":
            _warn_of_rough_diffuse(textures, node["Roughness"])
            return Bsdf("diffuse", {"color": color}, normal)
        case "BsdfAnisotropic" | "BsdfMetallic":
            return _metal(textures, node)
        case "BsdfGlass" | "BsdfRefraction":
            return _glass(textures, node)
        case "BsdfTransparent":
            sheet = {"base_color": color, "transmission": 1.0, "roughness": 0.0, "ior": 1.0}
            return Bsdf("principled", sheet)
        case "BsdfTranslucent":
            fields = {"diffuse_transmission": 1.0, "diffuse_transmission_color": color}
            return Bsdf("principled", fields | _MATTE, normal)
        case "SubsurfaceScattering":
            radius = multiply(node["Radius"], node["Scale"])
            if node.settings["falloff"] == "RANDOM_WALK_SKIN":
                radius = multiply(radius, _skin_gain(textures, color, node["IOR"]))
            fields = _subsurface(textures, 1.0, radius)
            return Bsdf("principled", {"base_color": color} | fields | _MATTE, normal)
        case "BsdfSheen":
            fields = _sheen(textures, BLACK, 1.0, color, node["Roughness"])
            return Bsdf("principled", fields | _MATTE, normal)
        case "BsdfToon":
            warn("its Toon BSDF is shaded smoothly")
            return Bsdf("diffuse", {"color": color}, normal)
        case "BsdfHair" | "BsdfHairPrincipled":
            warn("its hair BSDF becomes a glossy surface of about the same color")
            fields = {"base_color": _hair_color(textures, node)}
            return Bsdf("principled", fields | {"roughness": node.inputs.get("Roughness", 0.3)})
        case "EeveeSpecular":
            warn("its Specular BSDF is EEVEE's own, and becomes a principled one")
            fields = {"base_color": node["Base Color"], "roughness": node["Roughness"]}
            return Bsdf("principled", fields, normal)
    warn(f"its {node.kind} shader has no counterpart on a surface, and is black")
    return None


def _warn_of_rough_diffuse(textures: Textures, roughness: Value) -> None:
    if not equals(roughness, 0):
        textures.baker.warn("its diffuse roughness is left out")


def _warn_of_single_scattering(textures: Textures, node: Node) -> None:
    is_rough = isinstance(node["Roughness"], Link) or node["Roughness"] > 0.4
    if is_rough and node.settings["distribution"] != "MULTI_GGX":
        textures.baker.warn("its rough metal is brighter, as with Multiscatter GGX")


def _ior(textures: Textures, value: Value, minimum: float = 0.01) -> float:
    return min(max(textures.constant(value, "IOR"), minimum), 100.0)


def _principled(textures: Textures, node: Node) -> Bsdf:
    color, level, coat = node["Base Color"], node["Specular IOR Level"], node["Coat Weight"]
    is_glass = equals(node["Transmission Weight"], 1)  # Then the level has no effect.
    if not equals(coat, 0):
        color = multiply(color, mix(1.0, gamma(node["Coat Tint"], _COAT_DEPTH), coat))
        if abs((ior := _ior(textures, node["Coat IOR"], 1.0)) - 1.5) > 0.1:
            textures.baker.warn("its coat has an IOR of 1.5")
        coat = multiply(coat, min((5 * (ior - 1) / (ior + 1)) ** 2, 1.0))
    fields = {
        "base_color": color,
        "metallic": node["Metallic"],
        "roughness": node["Roughness"],
        "ior": _ior(textures, node["IOR"]),
        "specular": float(is_glass or not equals(level, 0)),
        "specular_color": multiply(
            node["Specular Tint"], 1.0 if is_glass else multiply(level, 2.0)
        ),
        "transmission": node["Transmission Weight"],
        "thin_walled": False,
        "clearcoat": coat,
        "clearcoat_roughness": 0.0 if equals(coat, 0) else node["Coat Roughness"],
    }
    if not equals(weight := node["Sheen Weight"], 0):
        fields |= _sheen(textures, color, weight, node["Sheen Tint"], node["Sheen Roughness"])
    if not equals(node["Metallic"], 0):
        _warn_of_single_scattering(textures, node)
        if not equals(node["Specular Tint"], 1):
            textures.baker.warn("the tint at its metal's edges is left out")
    if not equals(weight := node["Subsurface Weight"], 0):
        radius = multiply(node["Subsurface Radius"], node["Subsurface Scale"])
        if node.settings["subsurface_method"] == "RANDOM_WALK_SKIN":
            radius = multiply(radius, _skin_gain(textures, color, node["Subsurface IOR"]))
        fields |= _subsurface(textures, weight, radius)
        if not equals(node.inputs.get("Subsurface Anisotropy", 0), 0):
            textures.baker.warn("its subsurface anisotropy is left out")
    _warn_of_rough_diffuse(textures, node.inputs.get("Diffuse Roughness", 0))
    fields |= _thin_film(textures, node)
    if not equals(amount := node["Anisotropic"], 0):
        aspect = math.sqrt(1 - 0.9 * min(textures.constant(amount, "anisotropy"), 1))
        fields |= _anisotropy(textures, node["Roughness"], aspect, node["Anisotropic Rotation"])
    coat_normal = None if equals(coat, 0) else node["Coat Normal"]
    return Bsdf("principled", fields, node["Normal"], coat_normal, node["Tangent"])


def _sheen(textures: Textures, base: Value, weight: Value, tint: Value, roughness: Value) -> Any:
    textures.baker.warn("its sheen follows another model, and differs at grazing angles")
    given, (knots, *rows) = textures.constant(roughness, "sheen roughness"), _SHEEN_FIT
    fitted, strength, diffuse = (float(np.interp(given, knots, row)) for row in rows)
    return {
        "base_color": mix(base, tint, multiply(weight, diffuse)),
        "sheen_color": multiply(tint, multiply(weight, strength)),
        "sheen_roughness": fitted,
    }


def _thin_film(textures: Textures, node: Node) -> dict[str, Any]:
    if equals(thickness := node.inputs.get("Thin Film Thickness", 0), 0):
        return {}
    ior = _ior(textures, node["Thin Film IOR"], 1.0)
    return {"iridescence": 1.0, "iridescence_thickness": thickness, "iridescence_ior": ior}


def _anisotropy(textures: Textures, roughness: Value, aspect: float, turns: Value) -> Any:
    """In Cycles, alpha is divided by `aspect` along the tangent, and multiplied by it across."""
    alpha = textures.baker.mean(roughness)[0] if isinstance(roughness, Link) else roughness
    alpha = min(alpha, 1.0) ** 2
    narrow, wide = alpha * aspect, min(alpha / aspect, 1.0)
    return {
        "roughness": multiply(roughness, math.sqrt(aspect)),
        "anisotropy": math.sqrt((wide - narrow) / max(1 - narrow, 1e-6)),
        "anisotropy_rotation": multiply(graph.math("FRACT", turns), math.tau),
    }


def _subsurface(textures: Textures, weight: Value, radius: Value) -> Any:
    lengths = np.maximum(as_color(textures.constant(radius, "subsurface radius")), 0)
    if not lengths.any():
        return {}
    lengths = np.maximum(lengths * _RADIUS_SCALE, 1e-6)
    return {"subsurface": weight, "subsurface_radius": lengths.tolist()}


def _skin_gain(textures: Textures, color: Value, ior: Value) -> Value:
    """Skin's radius is a diffusion length. Invert the dipole's reflectance (Jensen and Buhler)."""
    color, eta = fold(color), _ior(textures, ior, 1.01)
    albedo = textures.baker.mean(color) if isinstance(color, Link) else as_color(color)
    fresnel = -1.44 / eta**2 + 0.71 / eta + 0.668 + 0.0636 * eta
    ratios = np.linspace(math.sqrt(3), 0, 200)  # Of the mean free path to the diffusion length.
    boundary = np.exp(-4 / 3 * (1 + fresnel) / (1 - fresnel) * ratios)
    reflectance = (1 - ratios**2 / 3) / 2 * (1 + boundary) * np.exp(-ratios)
    return tuple((np.interp(albedo, reflectance, ratios) / _RADIUS_SCALE).tolist())


def _metal(textures: Textures, node: Node) -> Bsdf:
    roughness, normal = node["Roughness"], node["Normal"]
    if node.settings["distribution"] not in ("GGX", "MULTI_GGX") and not equals(roughness, 0):
        textures.baker.warn("its gloss has the GGX distribution")
    color = node.inputs.get("Color", node.inputs.get("Base Color"))
    if color is None:
        eta, k = (
            np.array(textures.constant(node[n], "IOR")).clip(0) for n in ("IOR", "Extinction")
        )
        color = tuple((((eta - 1) ** 2 + k * k) / ((eta + 1) ** 2 + k * k)).tolist())
    elif node.kind == "BsdfAnisotropic" and equals(roughness, 0):
        return Bsdf("mirror", {"color": color}, normal)
    elif node.kind == "BsdfMetallic" and not equals(node["Edge Tint"], 1):
        textures.baker.warn("the tint at its metal's edges is left out")
    if node.kind == "BsdfAnisotropic" and node.settings["distribution"] == "GGX":
        is_plain = equals(node["Anisotropy"], 0) and not isinstance(roughness, Link)
        if is_plain:  # With no Fresnel effect, and no multiple scattering.
            fields = {"reflectance": color, "roughness": roughness, "eta": 1.0, "k": 100.0}
            return Bsdf("metal", fields, normal)
    _warn_of_single_scattering(textures, node)
    fields = {"base_color": color, "metallic": 1.0, "roughness": roughness}
    if amount := textures.constant(node["Anisotropy"], "anisotropy"):
        turns = node["Rotation"]
        if node.kind == "BsdfMetallic":
            aspect = math.sqrt(1 - 0.9 * min(amount, 1))
        else:  # Here a positive amount narrows the lobe along the tangent.
            aspect, turns = max(1 - abs(amount), 0.01), graph.add(turns, 0.25 * (amount > 0))
        fields |= _anisotropy(textures, roughness, aspect, turns)
    return Bsdf("principled", fields | _thin_film(textures, node), normal, None, node["Tangent"])


def _glass(textures: Textures, node: Node) -> Bsdf:
    color, roughness, ior = node["Color"], node["Roughness"], _ior(textures, node["IOR"])
    film, reflects = _thin_film(textures, node), node.kind == "BsdfGlass"
    if not reflects:
        textures.baker.warn("its Refraction BSDF loses the light that glass would reflect")
    if film or any(isinstance(each, Link) for each in (color, roughness, node["Normal"])):
        fields = {"base_color": gamma(color, 2.0), "roughness": roughness, "ior": ior, **film}
        fields |= {"transmission": 1.0, "thin_walled": False, "specular": float(reflects)}
        return Bsdf("principled", fields, node["Normal"])
    fields = {"transmittance": color, "reflectance": color if reflects else BLACK, "ior": ior}
    is_compensated = node.settings["distribution"] == "MULTI_GGX"
    return Bsdf("glass", fields | {"roughness": roughness, "multiple_scattering": is_compensated})


def _hair_color(textures: Textures, node: Node) -> Value:
    """The color that a head of hair shows, by Chiang and others' (2016) fit."""
    if "Color" in node.inputs:
        return node["Color"]
    if "Melanin" in node.inputs:
        melanin, redness = (textures.constant(node[n], n) for n in ("Melanin", "Melanin Redness"))
        pigment = mix((0.506, 0.841, 1.653), (0.343, 0.733, 1.924), redness)
        absorption = np.array(fold(pigment)) * -math.log(max(1 - melanin, 1e-4))
    else:
        absorption = np.array(textures.constant(node["Absorption Coefficient"], "absorption"))
    color = tuple(np.exp(-5.9 * np.sqrt(absorption.clip(0))).tolist())
    return multiply(color, node.inputs.get("Tint", 1.0))
