"""Projects points to the image, also through a panorama or a lens with distortion."""

from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Render

_MAX_RADIUS = 20.0  # At depth 1: 87 degrees from the axis.
_MIN_SLOPE = 0.02  # Of the distorted radius. Where it is flatter, the inverse is ill-conditioned.


def _radial(camera: Camera, radius2: Floats) -> Floats:
    k1, k2, _, _, k3 = camera.distortion
    return 1 + radius2 * (k1 + radius2 * (k2 + radius2 * k3))


def max_radius(camera: Camera) -> float:
    """Return how far from the axis, at depth 1, the distortion goes before it folds back."""
    k1, k2, p1, p2, k3 = camera.distortion
    radii = _MAX_RADIUS * np.square(np.arange(1, 4001) / 4000)
    r2 = radii * radii
    slopes = 1 + r2 * (3 * k1 + r2 * (5 * k2 + r2 * 7 * k3)) - 6 * (abs(p1) + abs(p2)) * radii
    return float(radii[np.r_[slopes[1:] < _MIN_SLOPE, True].argmax()])


def distortion_warnings(camera: Camera, render: Render) -> list[str]:
    if not any(camera.distortion):
        return []
    x = max(camera.cx, render.width - camera.cx) / camera.fx
    y = max(camera.cy, render.height - camera.cy) / camera.fy
    radius = np.array(max_radius(camera))
    reach = float(radius * _radial(camera, radius * radius))
    if reach * reach >= x * x + y * y:
        return []
    return [
        f"camera.distortion: it folds back {reach * camera.fx:.0f} pixels from (cx, cy), so the "
        "pixels beyond show no objects; check the coefficients' order, which is k1, k2, p1, p2, k3"
    ]


def project(camera: Camera, points: Floats, is_direction: Any = False) -> Floats:
    """Project points of the world to the image. Those that the lens cannot see become NaN."""
    from_camera = points - np.where(np.expand_dims(is_direction, -1), 0, camera.to_world[:3, 3])
    local = deterministic_math.matmul(from_camera, camera.to_world[:3, :3] * (1, -1, -1))
    if camera.orthographic:
        local[:, 2] = np.where(is_direction, np.nan, 1)
    return _project_local(camera, local)


def project_nonlinear(camera: Camera, points: Floats) -> Floats:
    """Project points with X right, Y down and Z forward. Leave out those that a lens cannot see."""
    projected = _project_local(camera, points)
    return projected[~np.isnan(projected[:, 0])]


def _project_local(camera: Camera, points: Floats) -> Floats:
    x, y, z = points.T
    if camera.panorama:
        x, y = deterministic_math.atan2(x, z), deterministic_math.atan2(y, np.sqrt(x * x + z * z))
    else:
        is_seen = z > 0 if camera.is_linear else np.sqrt(x * x + y * y) < z * max_radius(camera)
        x, y = points[:, :2].T / np.where(is_seen, z, np.nan)
        if not camera.is_linear:
            r2, (p1, p2) = x * x + y * y, camera.distortion[2:4]
            scale = _radial(camera, r2) + 2 * (p1 * y + p2 * x)
            x, y = x * scale + p2 * r2, y * scale + p1 * r2
    return np.stack([x * camera.fx + camera.cx, y * camera.fy + camera.cy], axis=-1)
