"""glTF's cameras."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.names import unique_name
from rayfarm_core.importers.parts import ImportedCamera


def add_camera(builder: ModelBuilder, source: Json, name: str, matrix: np.ndarray) -> None:
    name = unique_name(name, {camera.name for camera in builder.cameras})
    orthographic = source["type"] == "orthographic"
    lens = source["orthographic" if orthographic else "perspective"]
    if orthographic:
        half_height, aspect = abs(lens["ymag"]), abs(lens["xmag"] / lens["ymag"])
    else:
        half_height, aspect = deterministic_math.tan(lens["yfov"] / 2), lens.get("aspectRatio")
    camera = ImportedCamera(
        name,
        transforms.rigid(matrix),
        float(half_height),
        orthographic=orthographic,
        near=float(lens.get("znear", 0)),
        far=float(lens["zfar"]) if lens.get("zfar") else None,
        aspect=float(aspect) if aspect else None,
    )
    builder.cameras.append(camera)
