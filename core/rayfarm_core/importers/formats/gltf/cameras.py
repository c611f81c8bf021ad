"""glTF's cameras."""

import math

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.limits import MAX_VALUE
from rayfarm_core.importers.parts import ImportedCamera


def add_camera(builder: ModelBuilder, source: Json, name: str, matrix: np.ndarray) -> None:
    orthographic = str(source.get("type")).lower() == "orthographic"
    lens = source["orthographic" if orthographic else "perspective"]
    if orthographic:
        half_height, aspect = abs(lens["ymag"]), abs(lens["xmag"] / (lens["ymag"] or 1))
    elif not 0 < lens["yfov"] < math.pi:
        raise AssetError(f"has a yfov of {lens['yfov']:g}, where 0 to pi radians is needed")
    else:
        half_height, aspect = deterministic_math.tan(lens["yfov"] / 2), lens.get("aspectRatio")
    camera = ImportedCamera(
        name,
        transforms.rigid(matrix),
        float(half_height),
        orthographic=orthographic,
        near=float(lens.get("znear", 0)),
        far=float(lens["zfar"]) if lens.get("zfar") and lens["zfar"] < MAX_VALUE else None,
        aspect=float(aspect) if aspect else None,
    )
    builder.add_camera(camera)
