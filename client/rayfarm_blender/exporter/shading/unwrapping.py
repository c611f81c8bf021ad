"""Chooses the uvs that a bake is laid out on: the mesh's own if they suit, or else new ones."""

import math
from typing import Any

import bpy
import numpy as np

from ..arrays import read
from ..context import Array, Export
from .baking import BAKE_UV_MAP, scratch_scene, selected

_MIN_COVERAGE = 0.3
_RASTER_SIZE = 256
_ISLAND_MARGIN = 0.01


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


def unwrap(export: Export, mesh: Any, is_wanted: Array) -> Array:
    """Return a uv for each loop, with the wanted faces laid out over the unit square."""
    plain = bpy.data.meshes.new("rayfarm")
    sizes = read(mesh.polygons, "loop_total", dtype=np.int32)
    loops, sizes = np.repeat(is_wanted, sizes), sizes[is_wanted]
    plain.vertices.add(len(mesh.vertices))
    plain.vertices.foreach_set("co", read(mesh.vertices, "co", 3).ravel())
    plain.loops.add(int(sizes.sum()))
    plain.loops.foreach_set("vertex_index", read(mesh.loops, "vertex_index", 1, np.int32)[loops])
    plain.polygons.add(len(sizes))
    plain.polygons.foreach_set("loop_start", (sizes.cumsum() - sizes).astype(np.int32))
    plain.update(calc_edges=True)
    plain.uv_layers.new()
    with scratch_scene(export) as scene, selected(scene, plain) as obj:
        bpy.ops.object.mode_set(mode="EDIT")
        try:
            with bpy.context.temp_override(edit_object=obj):
                bpy.ops.mesh.select_all(action="SELECT")
                bpy.ops.uv.smart_project(
                    angle_limit=math.radians(66), island_margin=_ISLAND_MARGIN, scale_to_bounds=True
                )
        finally:
            bpy.ops.object.mode_set(mode="OBJECT")
        uvs = np.zeros((len(loops), 2), np.float32)
        uvs[loops] = read(plain.uv_layers[0].uv, "vector", 2)
    return uvs
