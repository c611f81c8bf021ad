"""Counts what a glTF scene expands to from its JSON alone, before any buffer is read."""

import json
from collections.abc import Iterable
from functools import cache

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import Json
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.formats.gltf.document import GltfDocument, extension
from rayfarm_core.importers.limits import (
    MAX_ELEMENTS,
    MAX_INSTANCES,
    MAX_LIGHTS,
    MAX_PARTS,
    MAX_TRIANGLES,
    check_count,
)

_TRIANGLES = 4


def check_size(document: GltfDocument, nodes: Iterable[tuple[int, Json]]) -> None:
    """Raise AssetError if the given nodes are past a limit."""

    def count_of(index: int) -> int:
        count = document.item("accessors", index).get("count")
        if type(count) is not int or not 0 <= count <= MAX_ELEMENTS:
            raise AssetError(
                f"accessors[{index}]: has a count of {count!r}; the limit is {MAX_ELEMENTS:,}"
            )
        return count

    @cache
    def sizes(mesh: int) -> tuple[int, int]:
        """Return a mesh's triangles and morph offsets, and add its new triangles to `stored`."""
        triangles = offsets = 0
        for primitive in document.item("meshes", mesh)["primitives"]:
            corners = primitive.get("indices", primitive["attributes"].get("POSITION"))
            mode = primitive.get("mode", _TRIANGLES)
            if corners is not None and mode not in range(_TRIANGLES):
                key = json.dumps([primitive["attributes"], corners, mode], sort_keys=True)
                stored[key] = count_of(corners) // (3 if mode == _TRIANGLES else 1)
                triangles += stored[key]
                targets = primitive.get("targets", [])
                offsets += sum(count_of(index) for target in targets for index in target.values())
        morph_offsets.append(offsets)
        return triangles, offsets

    stored: dict[str, int] = {}
    morph_offsets: list[int] = []
    parts = instances = deformed = lights = 0
    for index, node in nodes:
        lights += ("camera" in node) + bool(extension(node, "KHR_lights_punctual"))
        if "mesh" not in node:
            continue
        with error_context(f"nodes[{index}]"):
            mesh = document.item("meshes", node["mesh"])
            triangles, offsets = sizes(node["mesh"])
            attributes = (extension(node, "EXT_mesh_gpu_instancing") or {}).get("attributes", {})
            parts += len(mesh["primitives"])
            instances += len(mesh["primitives"]) * max(
                map(count_of, attributes.values()), default=1
            )
            # A deformed mesh is a new one for each node.
            is_morphed = offsets and any(node.get("weights") or mesh.get("weights") or [])
            deformed += triangles * bool("skin" in node or is_morphed)
    check_count(parts, MAX_PARTS, "separately placed shapes")
    check_count(instances, MAX_INSTANCES, "placed shapes, counting instances")
    check_count(max(sum(stored.values()), deformed), MAX_TRIANGLES, "distinct triangles")
    check_count(sum(morph_offsets), MAX_TRIANGLES, "morph target offsets")
    check_count(lights, MAX_LIGHTS, "lights and cameras")
