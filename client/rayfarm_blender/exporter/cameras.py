"""Converts Blender's cameras."""

import math
from typing import Any

import numpy as np

from .context import TO_Y_UP, Array, Export
from .options import Json

# Given even where it is the default, so that a marker can cut to a camera with depth of field.
_PINHOLE = {"aperture_radius": 0, "focus_distance": 1}


def image_size(scene: Any) -> tuple[int, int]:
    render = scene.render
    sides = render.resolution_x, render.resolution_y
    width, height = (max(side * render.resolution_percentage // 100, 1) for side in sides)
    return width, height


def convert_camera(export: Export, original: Any, depsgraph: Any) -> Json:
    obj = original.evaluated_get(depsgraph)
    matrix = TO_Y_UP @ np.array(obj.matrix_world)
    position, forward, up = matrix[:3, 3], -_unit(matrix[:3, 2]), _unit(matrix[:3, 1])
    camera = {
        "position": position.tolist(),
        "look_at": (position + forward).tolist(),
        "up": up.tolist(),
    }
    if np.linalg.det(matrix) < 0:
        export.warn(original, "a camera's negative scale does not mirror the picture")
    if obj.type != "CAMERA":  # Blender can look through any object, with a 50 mm lens.
        size = image_size(export.scene)
        return camera | {"fov": _field_of_view(36 / 50 * size[1] / max(size))}
    data = obj.data
    camera |= {"near": data.clip_start, "far": max(data.clip_end, 1.001 * data.clip_start)}
    if data.dof.use_dof and data.type != "PERSP":
        export.warn(original, "only a perspective camera has depth of field")
    if data.type == "PANO":
        if data.panorama_type != "EQUIRECTANGULAR":
            kind = data.panorama_type.lower().replace("_", " ")
            export.warn(original, f"its {kind} panorama is rendered as an equirectangular one")
        return {"type": "panorama"} | camera
    if data.type == "CUSTOM":
        export.warn(original, "its custom lens is rendered as a perspective one")

    width, height = _view_size(export.scene, data)
    camera["shift"] = [data.shift_x / width, data.shift_y / height]
    if data.type == "ORTHO":
        _warn_of_pixel_aspect(export, original)
        return {"type": "orthographic", "height": data.ortho_scale * height} | camera
    sensor = data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width
    camera["fov"] = _field_of_view(sensor / data.lens * height)
    if data.dof.use_dof:
        _warn_of_pixel_aspect(export, original)
        return camera | _depth_of_field(export, obj, position, forward)
    if not _has_square_pixels(export.scene):
        return _opencv(export.scene, camera, data.lens / sensor / np.array([width, height]))
    return camera | _PINHOLE


def panorama_window(scene: Any) -> Json:
    """Render an equirectangular camera's part of the sphere as a crop of a whole panorama."""
    data = scene.camera.data if scene.camera and scene.camera.type == "CAMERA" else None
    if not data or (data.type, data.panorama_type) != ("PANO", "EQUIRECTANGULAR"):
        return {}
    width, height = image_size(scene)
    across = (data.longitude_max - data.longitude_min) / math.tau
    down = (data.latitude_max - data.latitude_min) / math.pi
    if min(across, down) <= 0 or min(across, down) > 0.9999:
        return {}
    whole = {
        "width": max(round(width / across), width),
        "height": max(round(height / down), height),
    }
    x = round((0.5 + data.longitude_min / math.tau) * whole["width"])
    y = round((0.5 - data.latitude_max / math.pi) * whole["height"])
    x, y = min(x, whole["width"] - width), min(y, whole["height"] - height)
    return whole | {"crop": {"x": x, "y": y, "width": width, "height": height}}


def _view_size(scene: Any, data: Any) -> tuple[float, float]:
    """Return the view's width and height, where the side that the sensor fits is 1."""
    width, height = image_size(scene)
    aspect = width * scene.render.pixel_aspect_x / (height * scene.render.pixel_aspect_y)
    is_horizontal = aspect >= 1 if data.sensor_fit == "AUTO" else data.sensor_fit == "HORIZONTAL"
    return (1, 1 / aspect) if is_horizontal else (aspect, 1)


def _field_of_view(height_at_unit_depth: float) -> float:
    return math.degrees(2 * math.atan(height_at_unit_depth / 2))


def _depth_of_field(export: Export, obj: Any, position: Array, forward: Array) -> Json:
    dof, distance = obj.data.dof, obj.data.dof.focus_distance
    if target := dof.focus_object:
        matrix = target.matrix_world
        if target.pose and (bone := target.pose.bones.get(dof.focus_subtarget)):
            matrix = matrix @ bone.matrix
        distance = abs(float(((TO_Y_UP @ np.array(matrix))[:3, 3] - position) @ forward))
    if dof.aperture_blades >= 3 or dof.aperture_ratio != 1:
        export.warn(obj.original, "its aperture is round, with no blades or ratio")
    radius = obj.data.lens * 1e-3 / (2 * max(dof.aperture_fstop, 1e-5))
    return {"aperture_radius": radius, "focus_distance": max(distance, 1e-5)}


def _has_square_pixels(scene: Any) -> bool:
    return scene.render.pixel_aspect_x == scene.render.pixel_aspect_y


def _warn_of_pixel_aspect(export: Export, camera: Any) -> None:
    if not _has_square_pixels(export.scene):
        export.warn(camera, "its pixels are rendered square, which changes the view's width")


def _opencv(scene: Any, camera: Json, focal_lengths: Array) -> Json:
    """Only this camera has pixels that are not square. `focal_lengths` are in image sides."""
    width, height = image_size(scene)
    forward = np.subtract(camera["look_at"], camera["position"])
    right = _unit(np.cross(forward, camera["up"]))
    pose = np.column_stack([right, np.cross(forward, right), forward, camera["position"]])
    return {
        "type": "opencv",
        "fx": float(focal_lengths[0] * width),
        "fy": float(focal_lengths[1] * height),
        "cx": (0.5 - camera["shift"][0]) * width - 0.5,
        "cy": (0.5 + camera["shift"][1]) * height - 0.5,
        "pose": [*pose.tolist(), [0, 0, 0, 1]],
        "near": camera["near"],
        "far": camera["far"],
    }


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1)
