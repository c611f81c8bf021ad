"""Recognises the camera and the lamp of Blender's startup scene, which exports often keep."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import transforms

# Positions with Y up: since Blender 2.8, and before. Only their directions count, as units vary.
_CAMERAS = (7.3589, 4.9583, 6.9258), (7.4811, 5.3437, 6.5076)
_LAMPS = ((4.0762, 5.9039, -1.0055),)


def leftover_nodes(nodes: Sequence[Any], matrices: Floats, points: Floats) -> set[int]:
    """Find a startup camera that cuts off some of the model's `points`, and the lamp with it."""
    cameras = {
        node.typed_id
        for node in nodes
        if node.camera
        and _is_at(matrices[node.typed_id], _CAMERAS)
        and not _sees_all(node.camera, matrices[node.typed_id], points)
    }
    lamps = {n.typed_id for n in nodes if n.light and _is_at(matrices[n.typed_id], _LAMPS)}
    return cameras | lamps if cameras else set()


def _is_at(matrix: Floats, positions: Sequence[Sequence[float]]) -> bool:
    offsets = deterministic_math.unit(positions) - deterministic_math.unit(matrix[:3, 3])
    return bool(deterministic_math.length(offsets).min() < 1e-3)


def _sees_all(camera: Any, matrix: Floats, points: Floats) -> bool:
    x, y, z = deterministic_math.matmul(points - matrix[:3, 3], transforms.rigid(matrix)[:3, :3]).T
    half_width, half_height = camera.field_of_view_tan
    return bool(np.all((abs(x) <= -z * half_width) & (abs(y) <= -z * half_height)))
