"""Converts Disney's principled BSDF (Burley 2015) to glTF's."""

from typing import NamedTuple

import numpy as np

from rayfarm_core.converters.common.materials import Roughness, Warn
from rayfarm_core.converters.common.textures import (
    Json,
    Value,
    blend,
    is_zero,
    mapped,
    product,
    rgb,
)
from rayfarm_core.deterministic_math import Floats


class Disney(NamedTuple):
    color: Value
    metallic: Value
    roughness: Value
    anisotropic: Value
    ior: float
    transmission: Value
    sheen: Value
    clearcoat: Value
    clearcoat_gloss: Value
    diffuse_transmission: Value  # From 0 to 2.
    is_thin: bool


def _coat_roughness(gloss: Floats) -> Floats:
    return np.sqrt(0.1 - 0.099 * gloss.clip(0, 1))


def disney(given: Disney, warn: Warn) -> Json:
    warn("Disney's principled material became `principled`, whose lobes differ a little")
    material = {
        "type": "principled",
        "base_color": given.color,
        "metallic": given.metallic,
        "roughness": given.roughness,
        "ior": given.ior,
    }
    if isinstance(given.roughness, np.ndarray) and isinstance(given.anisotropic, np.ndarray):
        alpha, aspect = np.square(given.roughness), np.sqrt(1 - 0.9 * given.anisotropic.clip(0, 1))
        material |= Roughness(alpha / aspect, alpha * aspect).fields(warn)
    elif not is_zero(given.anisotropic):
        material["anisotropy"] = product(given.anisotropic, given.roughness)
    if not is_zero(given.transmission):
        material |= {"transmission": given.transmission, "thin_walled": given.is_thin}
    if not is_zero(given.sheen):
        dielectric_sheen = blend(given.sheen, rgb(0), given.metallic)
        material |= {"sheen_color": product(dielectric_sheen, rgb(0.25)), "sheen_roughness": 0.5}
    if not is_zero(given.clearcoat):
        material["clearcoat"] = product(given.clearcoat, rgb(0.25))
        material["clearcoat_roughness"] = mapped(given.clearcoat_gloss, _coat_roughness)
    if given.is_thin and not is_zero(given.diffuse_transmission):
        material["diffuse_transmission"] = product(given.diffuse_transmission, rgb(0.5))
        material["diffuse_transmission_color"] = given.color
    return material
