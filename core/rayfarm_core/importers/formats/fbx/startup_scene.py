"""Recognises the camera and the lamp of Blender's startup scene, which exports often keep."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import transforms

# Their Z axes, with Y up. Scaling or moving a whole scene leaves these unchanged.
_CAMERA_AXIS = 0.6516, 0.4453, 0.6142
_LAMP_AXIS = 0.5664, 0.7947, -0.2184


def leftover_nodes(nodes: Sequence[Any], matrices: Floats, points: Floats) -> set[int]:
    """Find a startup camera that cuts off some of the model's `points`, and the lamp with it."""
    cameras = {
        node.typed_id
        for node in nodes
        if node.camera
        and _has_axis(matrices[node.typed_id], _CAMERA_AXIS)
        and not _sees_all(node.camera, matrices[node.typed_id], points)
    }
    lamps = {n.typed_id for n in nodes if n.light and _has_axis(matrices[n.typed_id], _LAMP_AXIS)}
    return cameras | lamps if cameras else set()


def _has_axis(matrix: Floats, axis: Sequence[float]) -> bool:
    return bool(deterministic_math.length(deterministic_math.unit(matrix[:3, 2]) - axis) < 0.01)


def _sees_all(camera: Any, matrix: Floats, points: Floats) -> bool:
    x, y, z = deterministic_math.matmul(points - matrix[:3, 3], transforms.rigid(matrix)[:3, :3]).T
    half_width, half_height = camera.field_of_view_tan
    return bool(np.all((abs(x) <= -z * half_width) & (abs(y) <= -z * half_height)))
