"""The automatic camera."""

import math
from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.defaults.bounds import sweep
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import facing, rotation_about_vertical


def frame_points(points: Floats, camera: fmt.AutoCamera, render: fmt.Render) -> Camera:
    """Place a camera so that the points fill its frustum, up to the margin."""
    if camera.fit == "view":
        return _frame_view(points, camera, render)
    center = (points.min(axis=0) + points.max(axis=0)) / 2
    if camera.fit == "any_azimuth":
        front = _frame_view(sweep(points, center), camera.model_copy(update={"azimuth": 0}), render)
        turn = rotation_about_vertical(center, camera.azimuth)
        return replace(front, to_world=deterministic_math.matmul(turn, front.to_world))
    view = _frame_view(points, camera, render)
    slope = min(view.cx, view.cy) / view.fx * (1 - 2 * camera.margin)
    radius = float(deterministic_math.length(points - center).max()) or 1.0
    distance = radius * math.sqrt(1 + 1 / (slope * slope))  # The frustum touches the sphere.
    view.to_world[:3, 3] = center + distance * view.to_world[:3, 2]
    return replace(view, focus_distance=distance)


def _frame_view(points: Floats, camera: fmt.AutoCamera, render: fmt.Render) -> Camera:
    angles = [camera.azimuth, camera.elevation]
    (sin_a, sin_e), (cos_a, cos_e) = (
        deterministic_math.sin_degrees(angles),
        deterministic_math.cos_degrees(angles),
    )
    back = np.array([sin_a * cos_e, sin_e, cos_a * cos_e])
    to_world = facing((0, 0, 0), -back, (-sin_a * sin_e, cos_e, -cos_a * sin_e))
    cx, cy = render.width / 2, render.height / 2
    f = cy / float(deterministic_math.tan_degrees(camera.fov / 2))
    x, y, z = deterministic_math.matmul(points, to_world[:3, :3]).T
    size = max(np.ptp(x), np.ptp(y), np.ptp(z)) or 1.0
    eye = np.array([0, 0, z.max() + 0.05 * size])
    for axis, (across, half) in enumerate([(x, cx), (y, cy)]):
        slope = half / f * (1 - 2 * camera.margin)
        high, low = (across + slope * z).max(), (across - slope * z).min()
        eye[axis], eye[2] = (high + low) / 2, max(eye[2], (high - low) / (2 * slope))
    to_world[:3, 3] = deterministic_math.dot(to_world[:3, :3], eye)
    return Camera(to_world, f, f, cx, cy, focus_distance=float(eye[2] - (z.min() + z.max()) / 2))
