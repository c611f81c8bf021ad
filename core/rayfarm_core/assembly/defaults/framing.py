"""The automatic camera."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.transforms import facing


def frame_points(points: Floats, camera: fmt.AutoCamera, render: fmt.Render) -> Camera:
    """Place a camera so that the points fill its frustum, up to the margin."""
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
