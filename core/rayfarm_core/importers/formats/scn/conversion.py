"""Converts the classic Phong materials and lights of .scn files, which have no 1 / pi."""

import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.geometry import shapes, transforms
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion import lights, materials
from rayfarm_core.importers.conversion.materials import color, fraction
from rayfarm_core.importers.formats.scn.commands import Command
from rayfarm_core.importers.parts import ImportedCamera

_MIRROR_EXPONENT = 500
DEFAULT_LIGHTS = [
    Command("dir_light", np.array([1, 1, 1, -3, -4, -5.0]), "", 0),
    Command("dir_light", np.array([0.5, 0.5, 0.5, 3, 2, 3]), "", 0),
]


def material(values: np.ndarray, texture: Json | None, builder: ModelBuilder) -> Json:
    _, kd, ks, kt, _ = np.maximum(values[:15], 0).reshape(5, 3)
    if 16 < kd.max() <= 255:  # Written in bytes. Other bright ones are dimmed below.
        kd = np.array(materials.reflectance(builder, kd, "a material's kd"))
    exponent, ior = min(max(values[15], 0), 1e9), materials.index_of_refraction(values[16])
    if not (ks.any() or kt.any()):
        return {"type": "diffuse", "color": materials.scaled(fraction(kd), texture)}
    if not (kd.any() or kt.any()) and exponent >= _MIRROR_EXPONENT:
        return {"type": "mirror", "color": fraction(ks)}
    if not (kd.any() or ks.any()) and ior != 1:
        return {"type": "glass", "ior": ior, "transmittance": fraction(kt)}
    if (kd + ks + kt).max() > 1 + 1e-6:
        # Scaling all three would darken the colour. Reduce ks first, but no further than the
        # value at which its highlight peaks as the classic one does.
        ks = np.clip(1 - (kd + kt).max(), 2 * ks / (exponent + 2), ks)
        kd, ks, kt = np.array([kd, ks, kt]) / max((kd + ks + kt).max(), 1)
        builder.warn("materials whose colours sum above 1 were dimmed, their ks first")
    return {
        "type": "phong",
        "diffuse": materials.scaled(color(kd), texture),
        "specular": color(ks),
        "transmission": color(kt),
        "exponent": float(exponent),
        "ior": ior,
    }


def camera(values: np.ndarray) -> ImportedCamera:
    half = float(deterministic_math.tan(values[9])) if 0 < values[9] < math.pi / 2 else 0
    frame = transforms.facing(values[:3], values[3:6], values[6:9])
    near, far = max(float(values[10]), 0), float(values[11]) or None
    return ImportedCamera("camera", frame, half, half, False, near, far, 1.0)


def normalize_exposure(builder: ModelBuilder) -> None:
    """Scale lights that are far too bright or dim. The course's photon mapper auto-exposes."""
    brightness = lights.irradiance_at_center(builder) / math.pi
    if brightness and not 0.15 <= brightness <= 3:
        lights.scale_lights(builder, 0.5 / brightness)


def add_light(command: Command, name: str, builder: ModelBuilder) -> None:
    keyword, values = command.keyword, command.values
    strength, position, direction = math.pi * values[:3], values[3:6], values[6:9]
    if not strength.any():
        return
    builder.warn("its lights were multiplied by pi, which classic Phong shading leaves out")
    if keyword == "dir_light":
        light = {
            "type": "directional",
            "direction": position.tolist(),
            "irradiance": color(strength),
        }
        builder.add_light(light | {"name": name})
        return
    falloff = values[9:12] if keyword == "spot_light" else values[-3:]
    strength = strength * lights.inverse_square_factor(builder, position, falloff.tolist())
    light = {
        "type": "point",
        "name": name,
        "position": position.tolist(),
        "intensity": color(strength),
    }
    if keyword == "point_light":
        builder.add_light(light)
    elif keyword == "spot_light":
        cone = lights.spot_cone(*values[12:14])
        builder.add_light(light | {"type": "spot", "direction": direction.tolist(), **cone})
    else:
        if keyword == "area_light":
            shape, frame, size = (
                shapes.disk(),
                transforms.facing(position, direction),
                [values[9]] * 2,
            )
        else:
            normal = deterministic_math.cross(direction, values[9:12])
            shape, frame = shapes.square(), transforms.facing(position, normal, values[9:12])
            size = list(values[12:14])
        to_model = frame * np.abs([*size, 1, 1])
        lights.add_area_light(builder, builder.make_mesh(**shape), to_model, strength, [name])
