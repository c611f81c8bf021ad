"""FBX's cameras. Their clipping planes are left out, since exporters disagree on the unit."""

from typing import Any

import ufbx

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.parts import ImportedCamera


def add_camera(builder: ModelBuilder, source: Any, name: str, matrix: Floats) -> None:
    orthographic = source.projection_mode == ufbx.ProjectionMode.ORTHOGRAPHIC
    if orthographic:
        scale = transforms.mean_scale(matrix)
        width, height = (side * scale / 2 for side in source.orthographic_size)
    else:
        angles = source.field_of_view_deg
        if not all(0 < angle < 180 for angle in angles):
            raise AssetError(f"has a field of view of {angles.x:g} by {angles.y:g} degrees")
        width, height = (float(deterministic_math.tan_degrees(angle / 2)) for angle in angles)
    aspect = width / height if height else None
    camera = ImportedCamera(
        name, transforms.rigid(matrix), height, width, orthographic, aspect=aspect
    )
    builder.add_camera(camera)
