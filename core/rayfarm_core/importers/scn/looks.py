"""The classic Phong materials and lights of .scn files, which have no 1 / pi, as physical ones."""

import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import lamps, shading, shapes
from rayfarm_core.importers.draft import Draft, Json
from rayfarm_core.importers.scn.commands import Command
from rayfarm_core.importers.shading import color, fraction

_MIRROR_EXPONENT = 500
DEFAULT_LIGHTS = [
    Command("dir_light", np.array([1, 1, 1, -3, -4, -5.0]), "", 0),
    Command("dir_light", np.array([0.5, 0.5, 0.5, 3, 2, 3]), "", 0),
]


def material(values: np.ndarray, texture: Json | None, draft: Draft) -> Json:
    _, kd, ks, kt, _ = np.maximum(values[:15], 0).reshape(5, 3)
    exponent, ior = min(max(values[15], 0), 1e9), shading.index_of_refraction(values[16])
    if not (ks.any() or kt.any()):
        return {"type": "diffuse", "color": shading.scaled(fraction(kd), texture)}
    if not (kd.any() or kt.any()) and exponent >= _MIRROR_EXPONENT:
        return {"type": "mirror", "color": fraction(ks)}
    if not (kd.any() or ks.any()) and ior != 1:
        return {"type": "glass", "ior": ior, "transmittance": fraction(kt)}
    if (kd + ks + kt).max() > 1 + 1e-6:
        # Dimming all three would darken the colour. The gloss gets what is left, or else just
        # enough for its highlight to peak as the classic one does.
        ks = np.clip(1 - (kd + kt).max(), 2 * ks / (exponent + 2), ks)
        kd, ks, kt = np.array([kd, ks, kt]) / max((kd + ks + kt).max(), 1)
        draft.warn("materials whose colours sum above 1 were dimmed, their gloss first")
    return {
        "type": "phong",
        "diffuse": shading.scaled(color(kd), texture),
        "specular": color(ks),
        "transmission": color(kt),
        "exponent": float(exponent),
        "ior": ior,
    }


def expose(draft: Draft) -> None:
    """Scenes for the photon mapper count on it to scale the finished picture."""
    whites = lamps.irradiance_mid_scene(draft) / math.pi
    if whites and not 0.15 <= whites <= 3:
        lamps.scale_lights(draft, 0.5 / whites)


def add_light(command: Command, name: str, draft: Draft) -> None:
    keyword, values = command.keyword, command.values
    strength, position, direction = math.pi * values[:3], values[3:6], values[6:9]
    if not strength.any():
        return
    draft.warn("its lights were multiplied by pi, which classic Phong shading leaves out")
    if keyword == "dir_light":
        light = {
            "type": "directional",
            "direction": position.tolist(),
            "irradiance": color(strength),
        }
        draft.lights.append(light | {"name": name})
        return
    falloff = values[9:12] if keyword == "spot_light" else values[-3:]
    strength = strength * lamps.inverse_square_factor(draft, position, falloff.tolist())
    light = {
        "type": "point",
        "name": name,
        "position": position.tolist(),
        "intensity": color(strength),
    }
    if keyword == "point_light":
        draft.lights.append(light)
    elif keyword == "spot_light":
        cone = lamps.spot_cone(*values[12:14])
        draft.lights.append(light | {"type": "spot", "direction": direction.tolist(), **cone})
    else:
        if keyword == "area_light":
            shape, frame, size = (
                shapes.disc(),
                transforms.facing(position, direction),
                [values[9]] * 2,
            )
        else:
            normal = deterministic_math.cross(direction, values[9:12])
            shape, frame = shapes.square(), transforms.facing(position, normal, values[9:12])
            size = list(values[12:14])
        to_model = frame * np.abs([*size, 1, 1])
        lamps.add_area_light(draft, draft.mesh(**shape), to_model, strength, name)
