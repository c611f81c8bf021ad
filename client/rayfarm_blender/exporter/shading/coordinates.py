"""Texture coordinates that are an affine function of a uv map or of the object's own space."""

from typing import Any, NamedTuple

import numpy as np
from mathutils import Euler

from ..context import Array
from .graph import BLACK, WHITE, Link, Node, Value, as_color, is_number


class Coordinates(NamedTuple):
    space: str  # "uv", "Object" or "Generated".
    uv_map: str
    matrix: Array  # 4 x 4.


def coordinates_of(texture: Node) -> Coordinates | None:
    """Return where a texture node is looked up, or None if that is no affine function."""
    vector = texture["Vector"]
    found = Coordinates("Generated", "", np.eye(4)) if vector is None else _follow(vector)
    return found and transformed(found, own_mapping(texture))


def transformed(found: Coordinates, matrix: Array | None) -> Coordinates | None:
    return None if matrix is None else found._replace(matrix=matrix @ found.matrix)


def own_mapping(texture: Node) -> Array | None:
    """The mapping that a texture node holds in its sidebar."""
    own = texture.settings["texture_mapping"]
    if own["use_min"] or own["use_max"]:
        return None
    axes = np.eye(4)
    axes[:3, :3] = [[own[f"mapping_{row}"] == column for column in "XYZ"] for row in "xyz"]
    matrix = _mapping(own["vector_type"], own["translation"], own["rotation"], own["scale"])
    return None if matrix is None else matrix @ axes


def _follow(vector: Value) -> Coordinates | None:
    if not isinstance(vector, Link) or is_number(vector):
        return None
    node, settings = vector.node, vector.node.settings
    if settings.get("from_instancer") or (vector.output == "Object" and "object" in settings):
        return None
    if node.kind == "UVMap":
        return Coordinates("uv", settings["uv_map"], np.eye(4))
    if node.kind == "TexCoord" and vector.output in ("Object", "Generated"):
        return Coordinates(vector.output, "", np.eye(4))
    inner, *others = node.inputs.values() or [None]
    if any(isinstance(each, Link) for each in others) or not (found := _follow(inner)):
        return None
    if node.kind == "Mapping":
        location = node.inputs.get("Location", BLACK)
        matrix = _mapping(settings["vector_type"], location, node["Rotation"], node["Scale"])
        return transformed(found, matrix)
    if node.kind == "VectorMath" and settings["operation"] in ("MULTIPLY", "SCALE"):
        return transformed(found, _mapping("POINT", BLACK, BLACK, as_color(others[0])))
    if node.kind == "VectorMath" and settings["operation"] == "ADD":
        return transformed(found, _mapping("POINT", others[0], BLACK, WHITE))
    return None


def _mapping(vector_type: str, location: Any, rotation: Any, scale: Any) -> Array | None:
    matrix, turn = np.eye(4), np.array(Euler(rotation).to_matrix(), float)
    if vector_type == "TEXTURE":
        matrix[:3, :3] = (turn * [1 / each if each else 0 for each in as_color(scale)]).T
        matrix[:3, 3] = -matrix[:3, :3] @ as_color(location)
    else:
        matrix[:3, :3] = turn * scale
        matrix[:3, 3] = location if vector_type == "POINT" else 0
    return None if vector_type == "NORMAL" else matrix
