"""Converts the materials that only pbrt-v3 has."""

from collections.abc import Callable

import numpy as np

from rayfarm_core.converters.common import materials
from rayfarm_core.converters.common.disney import Disney, disney
from rayfarm_core.converters.common.materials import SMOOTH
from rayfarm_core.converters.common.measured import conductor_index
from rayfarm_core.converters.common.textures import Json, is_zero, product, rgb, upper_bound
from rayfarm_core.converters.pbrt.inputs import MaterialInputs

# Ashikhmin and Shirley's diffuse lobe has the mean albedo 23/28 Kd (1 - Ks). Under Schlick's
# Fresnel term, `principled` leaves its base 20/21 (1 - Ks).
_SUBSTRATE_GAIN = (23 / 28) / (20 / 21)


def _matte(inputs: MaterialInputs) -> Json:
    if not is_zero(inputs.number("sigma", 0)):
        inputs.warn("Oren and Nayar's rough diffuse reflection became Lambert's")
    return materials.diffuse(inputs.color("Kd", 0.5))


def _plastic(inputs: MaterialInputs) -> Json:
    roughness = inputs.roughness(0.1, may_be_smooth=False)
    color, specular = inputs.color("Kd", 0.25), inputs.color("Ks", 0.25)
    return materials.additive_gloss(color, specular, 1.5, roughness, inputs.warn)


def _metal(inputs: MaterialInputs) -> Json:
    eta, k = conductor_index("Cu")
    eta, k = inputs.constant("eta", eta), inputs.constant("k", k)
    roughness = inputs.roughness(0.01, may_be_smooth=False)
    return materials.conductor(eta, k, rgb(1), roughness, inputs.warn)


def _glass(inputs: MaterialInputs) -> Json:
    ior, roughness = inputs.index(inputs.given.first_of("eta", "index")), inputs.roughness()
    reflectance, transmittance = inputs.color("Kr", 1), inputs.color("Kt", 1)
    return materials.dielectric(ior, reflectance, transmittance, roughness, inputs.warn)


def _substrate(inputs: MaterialInputs) -> Json:
    inputs.warn("a substrate became `principled`, with the same mean albedo")
    return {
        "type": "principled",
        "base_color": product(inputs.color("Kd", 0.5), rgb(_SUBSTRATE_GAIN)),
        "specular_color": materials.specular_color_for(inputs.color("Ks", 0.5)),
        **inputs.roughness(0.1, may_be_smooth=False).fields(inputs.warn),
    }


def _uber(inputs: MaterialInputs) -> Json:
    ior, warn = inputs.index(inputs.given.first_of("eta", "index")), inputs.warn
    color, gloss = inputs.color("Kd", 0.25), inputs.color("Ks", 0.25)
    mirror, clear = inputs.color("Kr", 0), inputs.color("Kt", 0)
    roughness = inputs.roughness(0.1, may_be_smooth=False)
    share = float(min(upper_bound(clear).max(), 1))
    if share:
        warn("an uber material that refracts became a mix with glass")
        color = product(color, rgb(1 / max(1 - share, upper_bound(color).max(), 1e-6)))
    if is_zero(gloss):
        material = materials.additive_gloss(color, mirror, ior, SMOOTH, warn)
    else:
        material = materials.additive_gloss(color, gloss, ior, roughness, warn)
        if not is_zero(mirror):
            warn("an uber material's mirror reflection became a `clearcoat`")
            material["clearcoat"] = float(min(upper_bound(mirror).max(), 1))
    if share:
        glass = materials.dielectric(ior, mirror, product(clear, rgb(1 / share)), SMOOTH, warn)
        material = materials.mix(material, glass, rgb(share))
    return materials.with_opacity(material, inputs.number("opacity", 1), warn)


def _translucent(inputs: MaterialInputs) -> Json:
    color, gloss = inputs.color("Kd", 0.25), inputs.color("Ks", 0.25)
    reflected, transmitted = inputs.color("reflect", 0.5), inputs.color("transmit", 0.5)
    roughness = inputs.roughness(0.1, may_be_smooth=False)
    sheet = materials.translucent(product(color, reflected), product(color, transmitted))
    if is_zero(gloss):
        return sheet
    inputs.warn("a translucent material's glossy transmission was left out")
    strength = float(min(upper_bound(product(gloss, reflected)).max(), 1))
    return sheet | {"specular": strength, **roughness.fields(inputs.warn)}


def _subsurface_by_color(inputs: MaterialInputs) -> Json:
    inputs.given.skip("Kr", "Kt", "g")
    free_path = inputs.constant("mfp", 1) * inputs.given.positive("scale", 1)
    color, ior = inputs.color("Kd", 0.5), inputs.index(default=1.33)
    return materials.subsurface(color, free_path, ior, inputs.roughness(), inputs.warn)


def _disney(inputs: MaterialInputs) -> Json:
    for name in "speculartint", "flatness":
        if not is_zero(inputs.number(name, 0)):
            inputs.warn(f'"{name}" of {inputs.given} is not supported, and was left out')
    inputs.given.skip("sheentint")
    given = Disney(
        color=inputs.color("color", 0.5),
        metallic=inputs.number("metallic", 0),
        roughness=inputs.number("roughness", 0.5),
        anisotropic=inputs.number("anisotropic", 0),
        ior=inputs.index(),
        transmission=inputs.number("spectrans", 0),
        sheen=inputs.number("sheen", 0),
        clearcoat=inputs.number("clearcoat", 0),
        clearcoat_gloss=inputs.number("clearcoatgloss", 1),
        diffuse_transmission=inputs.number("difftrans", 1),
        is_thin=inputs.given.flag("thin"),
    )
    material, distance = disney(given, inputs.warn), inputs.constant("scatterdistance", 0)
    if np.any(distance) and not given.is_thin:
        material |= {"subsurface": 1, "subsurface_radius": distance}
    return material


CONVERTERS: dict[str, Callable[[MaterialInputs], Json]] = {
    "matte": _matte,
    "plastic": _plastic,
    "metal": _metal,
    "mirror": lambda inputs: {"type": "mirror", "color": inputs.color("Kr", 0.9)},
    "glass": _glass,
    "substrate": _substrate,
    "uber": _uber,
    "translucent": _translucent,
    "kdsubsurface": _subsurface_by_color,
    "disney": _disney,
}
