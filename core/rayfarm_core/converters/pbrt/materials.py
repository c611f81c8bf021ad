"""Converts pbrt-v4's materials, and those that pbrt-v3 shares with it."""

import math
from collections.abc import Callable

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common import materials
from rayfarm_core.converters.common.materials import INVISIBLE, Roughness
from rayfarm_core.converters.common.measured import conductor_index, medium_coefficients
from rayfarm_core.converters.common.textures import ImageMap, Json, product, rgb
from rayfarm_core.converters.pbrt import materials_v3
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import Item, Named
from rayfarm_core.converters.pbrt.inputs import MaterialInputs
from rayfarm_core.converters.pbrt.spectra import refractive_index

_EUMELANIN, _PHEOMELANIN = np.array([0.419, 0.697, 1.37]), np.array([0.187, 0.4, 1.05])
_HAIR_DEPTH = 5.889  # Colour = exp(-this * sqrt(absorption)), at the usual roughness (Chiang 2016).
_COSINES = (np.arange(16) + 0.5) / 16


def convert_material(context: Context, item: Item) -> Json:
    return context.once(build_material, item)


def build_material(context: Context, item: Item) -> Json:
    inputs, given = MaterialInputs(context, item), item.parameters
    if not (convert := _CONVERTERS.get(given.type)):
        context.builder.substitute(given, "became grey `diffuse`")
        return materials.diffuse(rgb(0.5))
    material = convert(inputs)
    if "normalmap" in given:
        image = ImageMap(context.find(given, "normalmap", None))
        material = materials.with_normal_map(material, image, context.warn)
    return materials.with_bump(
        material, inputs.number(given.first_of("bumpmap", "displacement"), 0)
    )


def _conductor(inputs: MaterialInputs, prefix: str = "", outside: float = 1) -> Json:
    roughness = inputs.roughness(prefix=prefix)
    if "reflectance" in inputs.given:
        color = inputs.color("reflectance", 1)
        if not isinstance(color, np.ndarray):
            inputs.warn("a metal with a textured reflectance became `principled`")
            fields = roughness.fields(inputs.warn)
            return {"type": "principled", "metallic": 1, "base_color": color, **fields}
        color = color.clip(0, 0.9999)
        eta, k = rgb(1), 2 * np.sqrt(color / (1 - color))
    else:
        eta, k = conductor_index("Cu")
        eta, k = inputs.constant(f"{prefix}eta", eta), inputs.constant(f"{prefix}k", k)
    return materials.conductor(eta / outside, k / outside, rgb(1), roughness, inputs.warn)


def _dielectric(inputs: MaterialInputs) -> Json:
    ior, dispersion = refractive_index(inputs.context, inputs.given, "eta", 1.5)
    glass = materials.dielectric(ior, rgb(1), rgb(1), inputs.roughness(), inputs.warn)
    if inputs.given.type == "thindielectric":
        return materials.as_sheet(glass)
    return glass | {"dispersion": dispersion} if dispersion else glass


def _layer_transmittance(inputs: MaterialInputs) -> float:
    """Return the share of diffuse light that crosses a coating's medium, down and up again."""
    inputs.given.skip("maxdepth", "nsamples", "g")
    if inputs.constant("albedo", 0).any():
        inputs.warn("the scattering inside a coating was left out")
        inputs.given.skip("thickness")
        return 1.0
    depth = max(float(inputs.constant("thickness", 0.01)[0]), 0)
    once = math.fsum(2 * _COSINES * deterministic_math.exp(-depth / _COSINES)) / len(_COSINES)
    return once * once


def _coated_diffuse(inputs: MaterialInputs) -> Json:
    color = product(inputs.color("reflectance", 0.5), rgb(_layer_transmittance(inputs)))
    return materials.plastic(color, rgb(1), inputs.index(), inputs.roughness(), inputs.warn)


def _coated_conductor(inputs: MaterialInputs) -> Json:
    ior, roughness = inputs.index("interface.eta"), inputs.roughness(prefix="interface.")
    base = _conductor(inputs, "conductor.", ior)
    coated = materials.with_coating(base, ior, roughness, inputs.warn)
    return coated | {"base_color": product(coated["base_color"], rgb(_layer_transmittance(inputs)))}


def _diffuse_transmission(inputs: MaterialInputs) -> Json:
    scale = rgb(inputs.given.number("scale", 1, 0))
    sides = (product(inputs.color(name, 0.25), scale) for name in ("reflectance", "transmittance"))
    return materials.translucent(*sides)


def _subsurface(inputs: MaterialInputs) -> Json:
    given = inputs.given
    given.skip("Kr", "Kt")
    scale, anisotropy = given.positive("scale", 1), given.number("g", 0, -1, 1)
    ior, roughness = inputs.index(default=1.33), inputs.roughness()
    if "reflectance" in given:
        color, free_path = inputs.color("reflectance", 1), inputs.constant("mfp", 1) * scale
        return materials.subsurface(color, free_path, ior, roughness, inputs.warn)
    scattering, absorption = medium_coefficients(given.text("name", "Wholemilk"))
    scattering = inputs.constant("sigma_s", scattering) * (1 if "name" in given else 1 - anisotropy)
    absorption = inputs.constant("sigma_a", absorption)
    color, free_path = materials.color_and_free_path(scattering * scale, absorption * scale)
    return materials.subsurface(color, free_path, ior, roughness, inputs.warn)


def _hair(inputs: MaterialInputs) -> Json:
    given = inputs.given
    inputs.context.builder.substitute(given, "became `principled`, of about the same colour")
    if (name := given.first_of("reflectance", "color")) in given:
        color = inputs.color(name, 0.5)
    else:
        usual = 0 if "pheomelanin" in given else 1.3
        pigments = _EUMELANIN * inputs.constant("eumelanin", usual)
        pigments += _PHEOMELANIN * inputs.constant("pheomelanin", 0)
        absorption = inputs.constant("sigma_a", pigments).clip(min=0)
        color = deterministic_math.exp(-_HAIR_DEPTH * np.sqrt(absorption))
    alpha = inputs.constant("beta_m", 0.3) / 2
    ior = inputs.index(default=1.55)
    return materials.glossy(color, rgb(1), ior, Roughness(alpha, alpha), inputs.warn)


def _mix(inputs: MaterialInputs) -> Json:
    given, context = inputs.given, inputs.context
    if "materials" in given:
        names = given.words("materials")
    else:  # In pbrt-v3, `amount` is the share of the first.
        names = [given.text("namedmaterial2"), given.text("namedmaterial1")]
    if len(names) != 2:
        raise given.error("materials", "should be two names")
    uses = (Named(name, inputs.item.position) for name in names)
    a, b = (convert_material(context, context.scene.materials.find(use)) for use in uses)
    return materials.mix(a, b, inputs.number("amount", 0.5))


_CONVERTERS: dict[str, Callable[[MaterialInputs], Json]] = {
    "diffuse": lambda inputs: materials.diffuse(inputs.color("reflectance", 0.5)),
    "conductor": _conductor,
    "dielectric": _dielectric,
    "thindielectric": _dielectric,
    "coateddiffuse": _coated_diffuse,
    "coatedconductor": _coated_conductor,
    "diffusetransmission": _diffuse_transmission,
    "subsurface": _subsurface,
    "hair": _hair,
    "mix": _mix,
    **dict.fromkeys(("interface", "none", ""), lambda inputs: INVISIBLE),
    **materials_v3.CONVERTERS,
}
