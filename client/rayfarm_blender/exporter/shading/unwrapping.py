"""Chooses the uvs that a bake is laid out on: the mesh's own if they suit, or else new ones."""

import math
from typing import Any

import bpy
import numpy as np

from ..arrays import read
from ..context import Array
from .baking import BAKE_UV_MAP, scratch_scene, selected
from .shape import ShadedShape

_MIN_COVERAGE = 0.3
_RASTER_SIZE = 256
_ISLAND_MARGIN = 2.5  # Texels.
_MIN_MADE_COVERAGE = 0.15
_MAX_SIZE = 4096


def signed_areas(triangles: Array) -> Array:
    u, v = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    return (u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]) / 2


def suits_baking(triangles: Array, areas: Array) -> bool:
    """Test that uv triangles fill enough of the unit square, evenly and without overlaps."""
    if not (triangles.min() >= -1e-4 and triangles.max() <= 1 + 1e-4):
        return False
    signed = signed_areas(triangles)
    coverage = abs(signed).sum()
    is_starved = abs(signed) * areas.sum() < 0.1 * coverage * areas
    if not _MIN_COVERAGE < coverage < 1.001 or areas[is_starved].sum() > 0.01 * areas.sum():
        return False
    return bool((_layer_counts(triangles, np.sign(signed)) > 1).mean() < 0.001)


def _layer_counts(triangles: Array, signs: Array) -> Array:
    """Count the triangles over each texel, from the edges that its row has crossed."""
    start = triangles.reshape(-1, 2).astype(float) * _RASTER_SIZE - 0.4999
    end = np.roll(start.reshape(-1, 3, 2), 1, axis=1).reshape(-1, 2)
    first, last = (np.ceil(each[:, 1]).astype(int) for each in (start, end))
    counts = abs(last - first)
    edge = np.repeat(np.arange(len(start)), counts)
    row = np.minimum(first, last)[edge] + np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    x = np.ceil(x0 + (x1 - x0) * (row - y0) / (y1 - y0)).astype(int)
    steps = np.zeros((_RASTER_SIZE + 1,) * 2)
    at = row.clip(0, _RASTER_SIZE), x.clip(0, _RASTER_SIZE)
    np.add.at(steps, at, np.sign(y1 - y0) * signs[edge // 3])
    return abs(steps.cumsum(axis=1))


def set_bake_uvs(mesh: Any, uvs: Array) -> None:
    if len(mesh.uv_layers) >= 8:  # Blender's limit.
        mesh.uv_layers.remove(mesh.uv_layers[-1])
    mesh.uv_layers.new(name=BAKE_UV_MAP, do_init=False).uv.foreach_set("vector", uvs.ravel())


def unwrap(shape: ShadedShape, is_wanted: Array, size: int) -> tuple[Array, int]:
    """Lay the wanted faces out over the unit square, for an image of at least `size` texels.

    Return a uv for each loop, and a size at which the islands are not lost among their margins.
    """
    is_own, (loops, areas) = np.repeat(is_wanted, shape.face_sizes), shape.triangles_of(is_wanted)
    uvs, side = np.zeros((len(is_own), 2), np.float32), math.sqrt(max(2 * areas.sum(), 1e-30))
    # At this scale the layout is about one unit wide, so that a margin is a share of the image.
    plain = _mesh(
        shape.positions * shape.scale / side,
        shape.loop_vertices[is_own],
        shape.face_sizes[is_wanted],
    )
    with scratch_scene(shape.export) as scene, selected(scene, plain) as obj:
        while True:
            _project(obj, _ISLAND_MARGIN / size)
            uvs[is_own] = read(plain.uv_layers[0].uv, "vector", 2)
            coverage = abs(signed_areas(uvs[loops])).sum()
            if coverage > _MIN_MADE_COVERAGE or size >= _MAX_SIZE or not areas.any():
                return uvs, size
            size *= 2


def _mesh(positions: Array, loop_vertices: Array, face_sizes: Array) -> Any:
    mesh = bpy.data.meshes.new("rayfarm")
    mesh.vertices.add(len(positions))
    mesh.vertices.foreach_set("co", positions.astype(np.float32).ravel())
    mesh.loops.add(len(loop_vertices))
    mesh.loops.foreach_set("vertex_index", loop_vertices)
    mesh.polygons.add(len(face_sizes))
    mesh.polygons.foreach_set("loop_start", (face_sizes.cumsum() - face_sizes).astype(np.int32))
    mesh.update(calc_edges=True)
    mesh.uv_layers.new()
    return mesh


def _project(obj: Any, margin: float) -> None:
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        with bpy.context.temp_override(edit_object=obj):
            bpy.ops.mesh.select_all(action="SELECT")
            bpy.ops.uv.smart_project(
                angle_limit=math.radians(66),
                margin_method="ADD",
                island_margin=margin,
                scale_to_bounds=True,
            )
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")
