"""Shades a mesh: each slot's material, and the uvs, colors and displacement that they need."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..arrays import read
from ..context import Array, Export, MeshShading
from ..options import Json
from .baking import bake_vertices
from .graph import Value, links_in
from .materials import DEFAULT_MATERIAL, outputs_for, slot_fields
from .shape import MADE_UVS, ShadedShape, TooManyUvSets, rounded_scale
from .slot_baker import SlotBaker, reads_world


def shade_mesh(export: Export, obj: Any, mesh: Any, materials: list[Any]) -> MeshShading:
    """Convert the materials of a mesh's slots. True displacement moves the mesh's vertices."""
    frame, shadings = export.memo.get("shadings", (None, None))
    if frame != export.frame:
        export.memo["shadings"] = export.frame, (shadings := {})
    key = mesh.session_uid, *materials, rounded_scale(export)
    if key in shadings:
        return shadings[key]
    shape, result = ShadedShape(export, obj, mesh), None
    with suppress(TooManyUvSets):
        result = _shade(shape, materials)
    if result is None:  # Keep a set for bakes, which then take over from the images that get none.
        shape = ShadedShape(export, obj, mesh)
        shape.uv_set(MADE_UVS)
        result = _shade(shape, materials)
    if not shape.reads_object:
        shadings[key] = result
    return result


def shade_without_mesh(export: Export, obj: Any, material: Any) -> Json:
    """Convert the material of hair or of points. Uv set 0 is that of a hair's root."""
    if material is None:
        return {"material": DEFAULT_MATERIAL}
    return _slot(SlotBaker(ShadedShape(export, obj, None), material), [])


def _shade(shape: ShadedShape, materials: list[Any]) -> MeshShading:
    slots: list[Json] = []
    displaced: list[tuple[SlotBaker, Value]] = []
    for index, material in enumerate(materials):
        baker = SlotBaker(shape, material, index, len(materials))
        is_used = material and baker.faces.any()
        slots.append(_slot(baker, displaced) if is_used else {"material": DEFAULT_MATERIAL})
    sources = [shape.uv_sources[index] for index in shape.normal_map_sets]
    has_tangents = (
        len(sources) == 1 and sources[0][0] == "uv" and sources[0][1] in shape.mesh.uv_layers
    )
    shading = MeshShading(
        slots,
        uvs=[shape.uvs(source) for source in shape.uv_sources],
        colors=shape.colors(),
        tangent_uv_map=sources[0][1] if has_tangents else None,
        is_animated=shape.is_animated,
        is_displaced=bool(displaced),
    )
    if displaced and not shape.mesh.get("rayfarm displaced"):  # Linked duplicates share the mesh.
        _displace(shape, displaced)
    return shading


def _slot(baker: SlotBaker, displaced: list[tuple[SlotBaker, Value]]) -> Json:
    try:
        outputs = outputs_for(baker)
        fields = slot_fields(baker, outputs)
    except (RuntimeError, KeyError, TypeError, ValueError) as error:
        # An operator failed, or a later Blender has changed a node.
        baker.warn(f"it could not be converted, and shows its viewport color: {error!r}")
        color = np.clip(baker.material.diffuse_color[:3], 0, 1).tolist()
        return {"material": DEFAULT_MATERIAL | {"base_color": color}}
    if outputs.displacement and baker.material.displacement_method != "BUMP":
        displaced.append((baker, outputs.displacement))
    return fields


def _displace(shape: ShadedShape, displaced: list[tuple[SlotBaker, Value]]) -> None:
    mesh, offsets = shape.mesh, np.zeros_like(shape.positions)
    for baker, vector in displaced:
        is_placed = any(map(reads_world, links_in(vector)))
        matrix = baker.placement(list(links_in(vector))) if is_placed else None
        in_world = bake_vertices(shape.export, mesh.copy(), vector, matrix)
        to_object: Array = np.array(matrix.inverted_safe())[:3, :3] if matrix else np.eye(3)
        vertices = shape.loop_vertices[np.repeat(baker.faces, shape.face_sizes)]
        offsets[vertices] = in_world[vertices] @ to_object.T
    normals = read(mesh.corner_normals, "vector", 3)
    mesh.vertices.foreach_set("co", (shape.positions + offsets).ravel())
    mesh.update()
    if all(baker.material.displacement_method == "BOTH" for baker, _ in displaced):
        mesh.shade_smooth()
        mesh.normals_split_custom_set(normals)  # The bump tilts the undisplaced normals.
    mesh["rayfarm displaced"] = True
