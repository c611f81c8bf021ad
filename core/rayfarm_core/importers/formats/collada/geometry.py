"""COLLADA's meshes."""

from collections.abc import Callable, Iterator
from functools import cache
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.importers.bad_values import (
    faces_in_range,
    replace_bad_rows,
    usable_faces,
    white_level,
)
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices, is_stray
from rayfarm_core.importers.formats.collada.document import (
    ColladaDocument,
    count_attribute,
    floats,
    integers,
    name_of,
)
from rayfarm_core.resources import Mesh

_FIELDS = {"POSITION": "positions", "NORMAL": "normals", "TEXCOORD": "uvs", "COLOR": "colors"}
SURFACES = "triangles", "polylist", "polygons", "tristrips", "trifans"
_STRIPS_AND_FANS = {"tristrips": polygons.strips, "trifans": polygons.fans}


def read_meshes(
    document: ColladaDocument, mesh: Element, name: str, builder: ModelBuilder
) -> Iterator[tuple[Mesh, str]]:
    """Yield each primitive's mesh, and the symbol of its material."""
    own = {source.get("id"): source for source in mesh.iterfind("source")}

    @cache
    def table(url: str, field: str) -> np.ndarray:
        key = url.removeprefix("#")
        source = own[key] if key in own else document.get("source", url)
        return _read_source(source, field, builder)

    for primitive in mesh:
        if primitive.tag in ("lines", "linestrips"):
            builder.ignore_count(1, "sets of lines, which have no surface")
        if primitive.tag in SURFACES:
            place, made = f'geometry "{name}"', None
            with builder.optional(place, "those faces were left out", is_geometry=True):
                made = _read_primitive(primitive, mesh, table, place, builder)
            if made:
                yield made, primitive.get("material", "")


def _read_primitive(
    primitive: Element,
    mesh: Element,
    table: Callable[[str, str], np.ndarray],
    place: str,
    builder: ModelBuilder,
) -> Mesh | None:
    """Read one set of faces. `table` gives a source's values, from its URL and its field."""
    inputs, stride = _inputs(primitive, mesh)
    url, column = inputs.pop("positions")
    positions = table(url, "positions")
    sizes, rows = _read_corners(primitive, stride, positions, column, builder)
    if not (sizes >= 3).any():
        return None
    tables = {"positions": (positions, rows[:, column])}
    for field, (url, at) in inputs.items():
        with builder.optional(place, f"its {field} were left out"):
            if len(values := table(url, field)):
                tables[field] = _without_stray_indices(values, rows[:, at], field, place, builder)
    triangles = _usable_triangles(primitive.tag, sizes, *tables["positions"], place, builder)
    if not len(triangles):
        return None
    corners = {field: (v, indices[triangles.ravel()]) for field, (v, indices) in tables.items()}
    return builder.make_mesh(**vertices.weld(corners))


def _without_stray_indices(
    values: np.ndarray, indices: np.ndarray, field: str, place: str, builder: ModelBuilder
) -> tuple[np.ndarray, np.ndarray]:
    """Point an attribute's stray indices at a new row of zeros."""
    indices = np.where(indices == -1, 0, indices)  # Exporters write -1 for a corner with none.
    bad = (indices < 0) | (indices >= len(values))
    if bad.any():
        if not is_stray(np.count_nonzero(bad), len(bad)):
            check_indices(indices, len(values), f"row of its {field},")
        builder.warn(
            f"{place}: corner {bad.argmax()} has a bad index of {field}, which was left out"
        )
        indices[bad], values = len(values), np.vstack([values, np.zeros_like(values[:1])])
    return values, indices


def _usable_triangles(
    tag: str,
    sizes: np.ndarray,
    positions: np.ndarray,
    indices: np.ndarray,
    place: str,
    builder: ModelBuilder,
) -> np.ndarray:
    """Triangulate a primitive, leaving out the triangles that have a bad vertex."""
    bad = np.count_nonzero((indices < 0) | (indices >= len(positions)))
    if not is_stray(bad, len(sizes) if tag not in _STRIPS_AND_FANS else len(indices)):
        check_indices(indices, len(positions), "row of its positions,")
    if tag in _STRIPS_AND_FANS:
        triangles = _STRIPS_AND_FANS[tag](sizes)
    else:
        triangles = polygons.triangulate(sizes, indices.clip(0, len(positions) - 1), positions)
    triangles = triangles[
        faces_in_range(
            builder, indices[triangles], len(positions), lambda n: f"{place}, triangle {n}"
        )
    ]
    return triangles[
        usable_faces(builder, positions, indices[triangles], lambda n: f"{place}, vertex {n}")
    ]


def _semantic(element: Element) -> str:
    return element.get("semantic", "").strip().upper()


def _inputs(primitive: Element, mesh: Element) -> tuple[dict[str, tuple[str, int]], int]:
    """Return each field's source and offset, positions first, and the indices per corner."""
    found: dict[str, tuple[str, int]] = {}
    stride = 1
    for each in sorted(primitive.iterfind("input"), key=lambda e: _semantic(e) != "VERTEX"):
        offset = count_attribute(each, "offset", 0)
        stride = max(stride, offset + 1)
        shared = _semantic(each) == "VERTEX"
        for source in mesh.iterfind("vertices/input") if shared else [each]:
            if field := _FIELDS.get(_semantic(source)):
                found.setdefault(field, (source.get("source", ""), offset))
    if "positions" not in found:
        raise AssetError(f"has <{primitive.tag}> with no positions")
    return found, stride


def _read_corners(
    primitive: Element, stride: int, positions: np.ndarray, column: int, builder: ModelBuilder
) -> tuple[np.ndarray, np.ndarray]:
    """Return each polygon's number of corners, and a row of indices for each corner."""
    lists = [integers(each, lenient=True) for each in primitive.iterfind("p")]
    lists += [_without_holes(each, stride, positions, column) for each in primitive.iterfind("ph")]
    indices = np.concatenate([*lists, np.empty(0, np.int64)])
    if (counts := primitive.find("vcount")) is not None:
        sizes = integers(counts)
    elif primitive.tag == "triangles":
        sizes = np.full(len(indices) // (3 * stride), 3)
    else:
        sizes = np.array([len(each) // stride for each in lists], np.int64)
    if sizes.sum() * stride != len(indices) or ((sizes < 0) | (sizes > len(indices))).any():
        raise AssetError(
            f"has <{primitive.tag}> whose {len(indices):,} indices do not fill its faces"
        )
    builder.ignore_count((sizes < 3).sum(), "faces with fewer than three corners")
    return sizes, indices.reshape(-1, stride)


def _without_holes(polygon: Element, stride: int, positions: np.ndarray, column: int) -> np.ndarray:
    """Join the holes of a <ph> to its outline, and return the indices of the one polygon."""
    rings = [integers(ring) for ring in polygon]
    if not rings or any(len(ring) % stride for ring in rings):
        raise AssetError("has a <ph> whose indices do not fill its corners")
    outline, *holes = (ring.reshape(-1, stride) for ring in rings)
    for hole in holes:
        if min(len(outline), len(hole)) >= 3:  # Fewer corners enclose no area.
            check_indices(np.r_[outline[:, column], hole[:, column]], len(positions))
            points = (positions[ring[:, column]] for ring in (outline, hole))
            outline = polygons.bridge(outline, hole, *points)
    return outline.ravel()


def _read_source(source: Element, field: str, builder: ModelBuilder) -> np.ndarray:
    width = 2 if field == "uvs" else 3
    array, accessor = source.find("float_array"), source.find("technique_common/accessor")
    values = (
        np.empty(0)
        if array is None
        else floats(array, lenient=True)[count_attribute(accessor, "offset", 0) :]
    )
    stride = count_attribute(accessor, "stride", width)
    if stride < width:
        raise AssetError(f"has {field} of {stride} numbers each")
    rows = values[: len(values) // stride * stride].reshape(-1, stride)[:, :width]
    if field == "positions":
        return rows
    place = f'source "{name_of(source)}", row'
    rows = replace_bad_rows(builder, rows, "a value", lambda n: f"{place} {n}", field == "colors")
    if field != "colors":
        return rows
    return vertices.linear_colors(rows, white_level(builder, rows, lambda n: f"{place} {n}"))
