"""Converts Blender's lights, with the units that Cycles gives them."""

import math
from typing import Any

import numpy as np

from .context import TO_Y_UP, Array, Export
from .light_nodes import read_light_nodes
from .light_profiles import spot_profile, spread_profile
from .options import Json
from .visibility import warn_of_linking

STRENGTH_FIELDS = "intensity", "irradiance", "radiance"
_MIN_DIFFUSE_SPREAD = math.radians(179)
# Soft Falloff dims a surface at a distance d by d² / (d² + radius²): here, by 3% at 1.5 m.
_MAX_SMALL_RADIUS = 0.25


def convert_light(export: Export, instance: Any) -> Json | None:
    """Return the scene's light for an instance of the dependency graph, if it gives any light."""
    obj, light = instance.object, instance.object.data
    matrix = (TO_Y_UP @ np.array(instance.matrix_world))[:3]
    scale = np.linalg.norm(matrix[:, :3], axis=0)
    is_portal = light.type == "AREA" and light.cycles.is_portal  # It only guides sampling.
    is_seen = obj.visible_diffuse or obj.visible_glossy or obj.visible_transmission
    if is_portal or not is_seen or not scale.all():
        return None
    shader = read_light_nodes(export, light)
    color = shader.color * light.color[:] * light.energy * 2 ** getattr(light, "exposure", 0)
    if getattr(light, "use_temperature", False):
        color *= light.temperature_color[:]
    if color.min() < 0:
        export.warn(obj.original, "negative light is left out")
    if color.max() <= 0:
        return None
    _warn_of_switches(export, obj)
    x, y, z = (matrix[:, :3] / scale).T
    fields = {"name": obj.name_full, "direction": (-z).tolist()} | shader.fields
    if light.type == "SUN":
        return fields | _sun(light, color.clip(0))
    # Cycles starts a profile's horizontal angles at -Y, which is to the right of an `up` of +X.
    fields |= {"position": matrix[:, 3].tolist(), "up": (x if "ies" in fields else y).tolist()}
    if light.type == "AREA":
        area = _area(export, obj, color.clip(0), scale)
        return area and fields | area
    if light.use_soft_falloff and light.shadow_soft_size > _MAX_SMALL_RADIUS:
        export.warn(obj.original, "without Soft Falloff, it is brighter within a few radii of it")
    fields |= _point(light, color.clip(0))
    return fields | _cone(export, obj, scale, "ies" in fields) if light.type == "SPOT" else fields


def _is_normalized(light: Any) -> bool:
    """Whether its power stays the same at any size. It always does before Blender 4.5."""
    return getattr(light, "normalize", True)


def _sun(light: Any, color: Array) -> Json:
    if light.angle and not _is_normalized(light):
        color = color * math.pi * math.sin(light.angle / 2) ** 2
    diameter = min(math.degrees(light.angle), 180)
    disk = {"angular_diameter": diameter, "glints": True}
    return {"type": "directional", "irradiance": color.tolist(), **disk}


def _point(light: Any, power: Array) -> Json:
    radius = light.shadow_soft_size
    if not _is_normalized(light):
        power = power * (4 * math.pi * radius * radius or 4)
    return {"type": "point", "intensity": (power / (4 * math.pi)).tolist(), "radius": radius}


def _cone(export: Export, obj: Any, scale: Array, has_profile: bool) -> Json:
    half_angle, blend = obj.data.spot_size / 2, obj.data.spot_blend
    outer = math.degrees(half_angle)
    if has_profile:
        # glTF's falloff, over three quarters of the width, lets as much light through.
        cosine = math.cos(half_angle)
        inner = math.degrees(math.acos(cosine + 0.75 * blend * (1 - cosine)))
        return {"type": "spot", "inner_angle": min(inner, outer), "outer_angle": outer}
    if not blend and np.ptp(scale) < 1e-4 * scale[2]:
        return {"type": "spot", "inner_angle": outer, "outer_angle": outer}
    profile, widest = spot_profile(export.files, half_angle, blend, scale)
    outer = math.degrees(widest)
    return {"type": "spot", "inner_angle": outer, "outer_angle": outer, "ies": profile}


def _area(export: Export, obj: Any, power: Array, scale: Array) -> Json | None:
    light = obj.data
    height = light.size_y if light.shape in ("RECTANGLE", "ELLIPSE") else light.size
    size = [float(light.size * scale[0]), float(height * scale[1])]
    is_round = light.shape in ("DISK", "ELLIPSE")
    area = size[0] * size[1] * (math.pi / 4 if is_round else 1)
    if not area:
        return None
    if not _is_normalized(light):
        power = power * area
    if light.spread >= _MIN_DIFFUSE_SPREAD:
        radiance = (power / (math.pi * area)).tolist()
        shape = "disk" if is_round else "rectangle"
        return {"type": "area", "shape": shape, "size": size, "radiance": radiance}
    export.warn(obj.original, "with a spread, it is a round lamp of the same area, power and beam")
    profile, peak = spread_profile(export.files, light.spread)
    radius = math.sqrt(area / math.pi)
    return {"type": "point", "intensity": (power * peak).tolist(), "radius": radius, "ies": profile}


def _warn_of_switches(export: Export, obj: Any) -> None:
    warn_of_linking(export, obj)
    if not (obj.visible_diffuse and obj.visible_glossy and obj.visible_transmission):
        export.warn(obj.original, "it lights diffuse, glossy and transmissive surfaces alike")
    if obj.visible_camera:
        export.warn(obj.original, "the camera does not see lights")
    if not obj.data.use_shadow:
        export.warn(obj.original, "every light casts shadows")
