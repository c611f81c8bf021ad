"""Splits a Blender mesh into indexed triangles for each material slot."""

from typing import Any

import numpy as np

from .arrays import attribute_or, positions_of, read
from .context import Array, MeshShading
from .glb import Triangles


def triangulate(mesh: Any, shading: MeshShading, offsets: list[Array]) -> dict[int, Triangles]:
    """Return the triangles of each slot in use. `offsets` move the vertices over the shutter."""
    corners = read(mesh.loop_triangles, "loops", 3, np.int32)
    if not len(corners):
        return {}
    loop_vertices = read(mesh.attributes[".corner_vert"].data, "value", dtype=np.int32)
    loop_values = _loop_values(mesh, shading)
    positions = positions_of(mesh)
    loop_rows, row_loops = _weld(loop_vertices, len(positions), list(loop_values.values()))
    faces = loop_rows[corners]

    face_slots = attribute_or(mesh, "material_index", len(mesh.polygons), 0)
    slots = face_slots.clip(0, len(shading.slots) - 1)
    slots = slots[read(mesh.loop_triangle_polygons, "value", dtype=np.int32)]
    parts = {}
    for slot in np.flatnonzero(np.bincount(slots)).tolist():
        part_faces, rows = compact(faces[slots == slot], len(row_loops))
        loops = row_loops[rows]
        vertices = loop_vertices[loops]
        attributes = {"POSITION": positions[vertices]}
        attributes |= {name: values[loops] for name, values in loop_values.items()}
        motion = [offset[vertices] for offset in offsets]
        parts[slot] = Triangles(part_faces, attributes, motion)
    return parts


def compact(faces: Array, count: int) -> tuple[Array, Array]:
    """Renumber faces over only the rows that they use. Return the faces, and those rows."""
    is_used = np.zeros(count, bool)
    is_used[faces] = True
    return (np.cumsum(is_used, dtype=np.int32) - 1)[faces], np.flatnonzero(is_used)


def _loop_values(mesh: Any, shading: MeshShading) -> dict[str, Array]:
    values = {f"TEXCOORD_{index}": uvs for index, uvs in enumerate(shading.uvs)}
    if shading.colors is not None:
        values["COLOR_0"] = shading.colors
    if mesh.normals_domain != "FACE":
        values["NORMAL"] = read(mesh.corner_normals, "vector", 3)
        if shading.tangent_uv_map is not None:
            values |= _tangents(mesh, shading.tangent_uv_map)
    return {name: np.asarray(array, np.float32) for name, array in values.items()}


def _tangents(mesh: Any, uv_map: str) -> dict[str, Array]:
    try:
        mesh.calc_tangents(uvmap=uv_map)
    except RuntimeError:  # It refuses n-gons. The renderer then derives tangents from the uvs.
        return {}
    columns = read(mesh.loops, "tangent", 3), read(mesh.loops, "bitangent_sign")
    return {"TANGENT": np.column_stack(columns)}


def _weld(loop_vertices: Array, vertex_count: int, values: list[Array]) -> tuple[Array, Array]:
    """Give loops with the same vertex and values one row. Return loops' rows, and rows' loops."""
    vertex_loops = np.zeros(vertex_count, np.int32)
    vertex_loops[loop_vertices] = np.arange(len(loop_vertices), dtype=np.int32)
    # Most loops equal one chosen loop of their vertex, so only those on seams need sorting.
    chosen = vertex_loops[loop_vertices]
    differs = np.zeros(len(loop_vertices), bool)
    for array in values:
        for column in (array != array[chosen]).T:
            differs |= column
    seams = np.flatnonzero(differs)
    bits = np.column_stack([loop_vertices[seams], *(each[seams].view(np.int32) for each in values)])
    keys = np.ascontiguousarray(bits).view(f"V{4 * bits.shape[1]}").ravel()
    _, first, ranks = np.unique(keys, return_index=True, return_inverse=True)
    loop_rows = loop_vertices.copy()
    loop_rows[seams] = vertex_count + ranks
    return loop_rows, np.concatenate([vertex_loops, seams[first]])
