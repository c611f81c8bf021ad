"""COLLADA's cameras and lights. Both need the scene's shapes to be placed first."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import lamps, shapes
from rayfarm_core.importers.collada.document import number, teaching_block, values
from rayfarm_core.importers.draft import Draft, unique_name
from rayfarm_core.importers.model import Camera
from rayfarm_core.importers.rig import aim
from rayfarm_core.importers.shading import color


def add_camera(
    draft: Draft, source: Element, name: str, matrix: Floats, unit: float, teaching: bool
) -> None:
    lens = source.find("optics/technique_common/*")
    if lens is None:
        draft.ignore("cameras with no standard optics")
        return
    orthographic = lens.tag == "orthographic"
    if orthographic:
        width, height = (number(lens, f"{axis}mag") * unit for axis in "xy")
    else:
        width, height = (
            float(deterministic_math.tan_degrees(number(lens, f"{axis}fov") / 2)) for axis in "xy"
        )
    aspect = width / height if width and height else number(lens, "aspect_ratio")
    height = height or width / (aspect or 1)
    if height <= 0:
        raise AssetError(f"the camera {name!r} has no field of view")
    frame, near, far = (
        transforms.rigid(matrix),
        number(lens, "znear") * unit,
        number(lens, "zfar") * unit,
    )
    if teaching:
        center, radius = draft.settled_bounds
        toward_eye = deterministic_math.unit(_course_direction(matrix))
        frame, near, far = transforms.facing(center + 3 * radius * toward_eye, -toward_eye), 0, 0
        draft.warn("its camera is placed as the course's program places it, not as the file says")
    name = unique_name(name, {camera.name for camera in draft.cameras})
    half_width = height * aspect if aspect else width
    camera = Camera(
        name,
        frame,
        height,
        half_width or None,
        orthographic,
        max(near, 0),
        far or None,
        aspect or None,
    )
    draft.cameras.insert(0 if teaching else len(draft.cameras), camera)  # There, the last wins.


def add_light(
    draft: Draft, source: Element, name: str, matrix: Floats, unit: float, teaching: bool
) -> None:
    block = teaching_block(source)
    light = source.find("technique_common/*") if block is None else block
    if light is None or light.tag not in ("area", "ambient", "directional", "point", "spot"):
        draft.ignore("lights of an unknown kind")
        return
    strength = np.array(color(values(light, "color", 1)))
    if not strength.any():
        return
    if light.tag == "area":
        lamps.add_area_light(draft, draft.mesh(**shapes.square()), matrix, strength, name)
        return
    if light.tag == "ambient":
        draft.ambient = color(strength + (draft.ambient or 0))
        draft.warn("its ambient light became a uniform sky, which casts shadows")
        return
    if (
        not teaching
    ):  # The course's program divides diffuse colours by pi; real-time viewers do not.
        strength *= math.pi
    fields = {"type": light.tag, "name": name or None, **aim(light.tag, matrix)}
    if light.tag == "directional":
        if teaching and _course_direction(matrix).any():
            fields["direction"] = (-_course_direction(matrix)).tolist()
        draft.lights.append(fields | {"irradiance": color(strength)})
        return
    falloff = [
        number(light, "constant_attenuation", 1),
        number(light, "linear_attenuation") / unit,
        number(light, "quadratic_attenuation") / (unit * unit),
    ]
    strength *= lamps.inverse_square_factor(
        draft, matrix[:3, 3], [1, 0, 0] if teaching else falloff
    )
    if light.tag == "spot":
        cutoff = math.radians(number(light, "falloff_angle", 180) / 2)
        fields |= lamps.spot_cone(cutoff, number(light, "falloff_exponent"))
    draft.lights.append(fields | {"intensity": color(strength)})


def _course_direction(matrix: Floats) -> Floats:
    """The course's program moves the local -Z as a point, and then uses it as a direction."""
    return matrix[:3, 3] - matrix[:3, 2]
