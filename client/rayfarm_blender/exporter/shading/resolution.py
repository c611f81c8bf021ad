"""Chooses a bake's size, and the part of it that deserves a finer one, from the camera's view."""

import math
from typing import Any

import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree
from mathutils.geometry import barycentric_transform

from ..context import Array
from .shape import ShadedShape

_RAYS = 24  # Along each side of the picture.
_PERCENTILES = 6, 94  # Of the picture's samples along u and v, between which the window lies.
_MAX_WINDOW_AREA = 0.3


def _camera(shape: ShadedShape) -> Any:
    camera = shape.export.scene.camera
    return camera if camera and camera.type == "CAMERA" else None


def wanted_size(shape: ShadedShape, area: float) -> float | None:
    """Return the texels on a side that give about one for each pixel, on the nearest copy."""
    if not (camera := _camera(shape)):
        return None
    render, lens, eye = shape.export.scene.render, camera.data, camera.matrix_world.translation
    pixels = max(render.resolution_x, render.resolution_y) * render.resolution_percentage / 100
    low, high = shape.positions.min(axis=0), shape.positions.max(axis=0)
    linear, to_eye = shape.copies[:, :3, :3], (np.array(eye) - shape.copies[:, :3, 3])[..., None]
    nearest = (np.linalg.pinv(linear) @ to_eye)[..., 0].clip(low, high)
    near, middle = (
        np.linalg.norm((linear @ point[..., None] - to_eye)[..., 0], axis=1)
        for point in (nearest, (low + high) / 2)
    )
    width = np.minimum(3 * near, middle) * lens.sensor_width / lens.lens
    pixel = np.maximum(lens.ortho_scale if lens.type == "ORTHO" else width, 1e-6) / pixels
    growth = np.linalg.norm(linear, axis=(1, 2)) / np.linalg.norm(shape.scale)
    return math.sqrt(2 * area) * float((growth / pixel).max())


def seen_window(shape: ShadedShape, loops: Array, uvs: Array) -> Array | None:
    """Return two corners of the uvs that fill most of the picture, if they are a small part."""
    camera = _camera(shape)
    if not camera or camera.data.type == "PANO" or len(shape.copies) > 1:
        return None
    corners = shape.loop_vertices[loops]
    tree = BVHTree.FromPolygons(shape.positions.tolist(), corners.tolist(), all_triangles=True)
    to_object = shape.obj.matrix_world.inverted_safe() @ camera.matrix_world.normalized()
    a, b, _, c = camera.data.view_frame(scene=shape.export.scene)
    seen = []
    for x, y in (np.indices((_RAYS, _RAYS)).reshape(2, -1).T / (_RAYS - 1)).tolist():
        target = a + (b - a) * x + (c - a) * y
        origin = Vector((*target.xy, 0) if camera.data.type == "ORTHO" else (0, 0, 0))
        direction = to_object.to_3x3() @ (target - origin)
        point, _, index, _ = tree.ray_cast(to_object @ origin, direction)
        if point is not None:
            flat = np.pad(uvs[loops[index]], ((0, 0), (0, 1)))
            seen.append(barycentric_transform(point, *shape.positions[corners[index]], *flat).xy)
    if len(seen) < _RAYS:
        return None
    low, high = np.percentile(seen, _PERCENTILES, axis=0)
    # Corners on a coarse grid let a slightly moved camera use the same bake.
    step = 2.0 ** np.floor(np.log2(np.maximum(high - low, 1e-4) / 4))
    window = np.stack([np.floor(low / step - 0.5), np.ceil(high / step + 0.5)]) * step
    return window if np.ptp(window, axis=0).prod() < _MAX_WINDOW_AREA else None
