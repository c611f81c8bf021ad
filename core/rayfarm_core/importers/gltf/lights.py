"""KHR_lights_punctual, and cameras."""

import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import lamps
from rayfarm_core.importers.draft import Draft, Json, unique_name
from rayfarm_core.importers.model import Camera
from rayfarm_core.importers.rig import aim
from rayfarm_core.importers.shading import color
from rayfarm_core.importers.text import clean_name


def add_camera(draft: Draft, source: Json, name: str, matrix: np.ndarray) -> None:
    name = unique_name(name, {camera.name for camera in draft.cameras})
    orthographic = source["type"] == "orthographic"
    lens = source["orthographic" if orthographic else "perspective"]
    if orthographic:
        half_height, aspect = abs(lens["ymag"]), abs(lens["xmag"] / lens["ymag"])
    else:
        half_height, aspect = deterministic_math.tan(lens["yfov"] / 2), lens.get("aspectRatio")
    camera = Camera(
        name,
        transforms.rigid(matrix),
        float(half_height),
        orthographic=orthographic,
        near=float(lens.get("znear", 0)),
        far=float(lens["zfar"]) if lens.get("zfar") else None,
        aspect=float(aspect) if aspect else None,
    )
    draft.cameras.append(camera)


def add_light(draft: Draft, source: Json, matrix: np.ndarray) -> None:
    kind = source["type"]
    light = {"type": kind, "name": clean_name(source.get("name", "")) or None, **aim(kind, matrix)}
    light[lamps.strength_key(light)] = color(
        np.multiply(source.get("color", 1), source.get("intensity", 1))
    )
    if kind == "spot":
        cone = source.get("spot", {})
        light["outer_angle"] = math.degrees(cone.get("outerConeAngle", math.pi / 4))
        light["inner_angle"] = min(
            math.degrees(cone.get("innerConeAngle", 0)), light["outer_angle"]
        )
    if source.get("range"):
        draft.ignore("the range of lights, which fall off with the square of the distance")
    draft.lights.append(light)
