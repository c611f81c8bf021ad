"""Estimates how much of the picture shapes cover, by projecting them and without tracing rays."""

import math
from collections.abc import Iterable

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.world import Camera
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Render

_SAMPLED_TRIANGLES = 64  # Of each instance set, in the first pass.
_MAX_TRIANGLES = 1_000_000
_MAX_INSTANCE_SETS = 1_000
_MAX_CLIPPED = 200
_EDGE_ON_AREA = 1e-20  # Tells a face that is seen edge-on from one that is out of view.


class _TooManyError(Exception):
    """Finding out would take longer than a warning is worth."""


class Frustum:
    """What a camera sees. Points are (x, y, z) in the camera's space."""

    def __init__(self, camera: Camera, render: Render, *, clip_depth: bool = True) -> None:
        self.camera = camera
        self._to_camera = deterministic_math.inverse(camera.to_world)
        crop = render.crop
        left, top = (crop.x, crop.y) if crop else (0, 0)
        right, bottom = left + (crop or render).width, top + (crop or render).height
        self.pixels = (right - left) * (bottom - top)
        sides = [
            (camera.fx, 0, camera.cx - left),
            (-camera.fx, 0, right - camera.cx),
            (0, -camera.fy, camera.cy - top),
            (0, camera.fy, bottom - camera.cy),
        ]
        # A point is inside if a x + b y + c z + d >= 0 for each row.
        planes = [(a, b, 0, c) if camera.orthographic else (a, b, -c, 0) for a, b, c in sides]
        planes.append((0, 0, -1, -camera.near if clip_depth else 0))
        if clip_depth and camera.far < math.inf:
            planes.append((0, 0, 1, camera.far))
        self._planes = np.array(planes, np.float64)
        self._planes /= deterministic_math.length(self._planes[:, :3])[:, None]
        self._triangles_left, self._clips_left = _MAX_TRIANGLES, _MAX_CLIPPED

    def covers(self, instance_sets: Iterable[ObjectInstances], pixels: float, cull: bool) -> bool:
        """Test whether the shapes may cover `pixels`. Only False is certain."""
        instance_sets = list(instance_sets)
        try:
            for sampled in True, False:
                total = 0.0
                for number, instances in enumerate(instance_sets):
                    total += self._area(instances, sampled, cull)
                    if not total < pixels or number > _MAX_INSTANCE_SETS:
                        return True
        except _TooManyError:
            return True
        return False

    def _area(self, instances: ObjectInstances, sampled: bool, cull: bool) -> float:
        mesh = instances.mesh
        count = len(instances.to_world) * (len(mesh.faces) if mesh else 1)
        stride = (count // _SAMPLED_TRIANGLES | 1) if sampled else 1
        self._triangles_left -= count // stride
        if self._triangles_left < 0:
            raise _TooManyError
        instance, face = np.divmod(np.arange(0, count, stride), len(mesh.faces) if mesh else 1)
        matrices = deterministic_math.matmul(self._to_camera, instances.to_world[instance])[:, :3]
        if not mesh:
            return stride * self._sphere_area(matrices)
        local = mesh.positions[mesh.faces[face]].astype(np.float64)
        corners = deterministic_math.dot(matrices[:, None, :, :3], local[:, :, None])
        corners += matrices[:, None, :, 3]
        if cull and instances.shader.culling in ("camera", "outline"):
            a, b, c = corners.swapaxes(0, 1)
            to_eye = np.array([0.0, 0.0, 1.0]) if self.camera.orthographic else -a
            facing = deterministic_math.dot(deterministic_math.cross(b - a, c - a), to_eye)
            corners = corners[facing * deterministic_math.determinant(matrices) > 0]
        inside = self._distances(corners) >= 0
        is_whole, is_out = inside.all(axis=(1, 2)), np.any(np.all(~inside, axis=1), axis=1)
        area = self._projected_area(corners[is_whole])
        if area * stride >= self.pixels:
            return area * stride
        for triangle in corners[~(is_whole | is_out)]:
            area += self._projected_area(self._clip(triangle)[None])
            if area >= 1:
                break
        return area * stride

    def _distances(self, points: Floats) -> Floats:
        return (
            deterministic_math.dot(points[..., None, :], self._planes[:, :3]) + self._planes[:, 3]
        )

    def _sphere_area(self, matrices: Floats) -> float:
        centers = matrices[..., 3]
        radii = np.sqrt(deterministic_math.dot(matrices, matrices).max(axis=1))
        in_view = (self._distances(centers) > -radii[:, None]).all(axis=1)
        depths = 1 if self.camera.orthographic else np.maximum(-centers[:, 2] - radii, 1e-30)
        sizes = (radii / depths)[in_view]
        return math.pi * self.camera.fx * self.camera.fy * float((sizes * sizes).sum())

    def _clip(self, polygon: Floats) -> Floats:
        """Clip a polygon to the frustum (Sutherland and Hodgman 1974)."""
        self._clips_left -= 1
        if self._clips_left < 0:
            raise _TooManyError
        for plane in range(len(self._planes)):
            distances, kept = self._distances(polygon)[:, plane].tolist(), []
            for index, after in enumerate(distances):
                before = distances[index - 1]
                if (before < 0) != (after < 0):
                    start = polygon[index - 1]
                    kept.append(start + (polygon[index] - start) * (before / (before - after)))
                if after >= 0:
                    kept.append(polygon[index])
            polygon = np.reshape(kept, (-1, 3))
        return polygon

    def _projected_area(self, polygons: Floats) -> float:
        """Sum the areas in pixels of (n, corners, 3) polygons."""
        depths = 1 if self.camera.orthographic else np.maximum(-polygons[..., 2], 1e-30)
        x, y = polygons[..., 0] / depths, polygons[..., 1] / depths
        twice = (x * np.roll(y, 1, axis=1) - y * np.roll(x, 1, axis=1)).sum(axis=1)
        return self.camera.fx * self.camera.fy * float(abs(twice).sum()) / 2 + _EDGE_ON_AREA * bool(
            polygons.size
        )
