"""COLLADA's meshes."""

from collections.abc import Iterator
from functools import cache
from xml.etree.ElementTree import Element

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.collada.document import ColladaDocument, floats, integers
from rayfarm_core.resources import Mesh

_FIELDS = {"POSITION": "positions", "NORMAL": "normals", "TEXCOORD": "uvs", "COLOR": "colors"}
_SURFACES = "triangles", "polylist", "polygons", "tristrips", "trifans"


def read_meshes(
    document: ColladaDocument, mesh: Element, builder: ModelBuilder
) -> Iterator[tuple[Mesh, str]]:
    """Yield each primitive's mesh, and the symbol of its material."""
    own = {source.get("id"): source for source in mesh.iterfind("source")}

    @cache
    def table(url: str, field: str) -> np.ndarray:
        name = url.removeprefix("#")
        return _read_source(own[name] if name in own else document.get("source", url), field)

    for primitive in mesh:
        if primitive.tag in ("lines", "linestrips"):
            builder.ignore_count(1, "sets of lines, which have no surface")
        if primitive.tag not in _SURFACES:
            continue
        inputs, stride = _inputs(primitive, mesh)
        url, column = inputs["positions"]
        sizes, rows = _read_corners(primitive, stride, table(url, "positions"), column, builder)
        if not (sizes >= 3).any():
            continue
        tables = {field: (table(url, field), rows[:, at]) for field, (url, at) in inputs.items()}
        for field, (values, indices) in list(tables.items()):
            if field != "positions":  # Exporters write -1 for a corner that has none.
                indices[indices == -1] = 0
                if not len(values):
                    del tables[field]
                    continue
            check_indices(indices, len(values), f"row of its {field},")
        if primitive.tag in ("tristrips", "trifans"):
            triangles = (polygons.strips if primitive.tag == "tristrips" else polygons.fans)(sizes)
        else:
            triangles = polygons.triangulate(sizes, *tables["positions"][::-1])
        corners = {field: (v, indices[triangles.ravel()]) for field, (v, indices) in tables.items()}
        yield builder.make_mesh(**vertices.weld(corners)), primitive.get("material", "")


def _inputs(primitive: Element, mesh: Element) -> tuple[dict[str, tuple[str, int]], int]:
    """Return each field's source and offset, positions first, and the indices per corner."""
    found: dict[str, tuple[str, int]] = {}
    stride = 1
    for each in sorted(primitive.iterfind("input"), key=lambda e: e.get("semantic") != "VERTEX"):
        offset = int(each.get("offset", 0))
        stride = max(stride, offset + 1)
        shared = each.get("semantic") == "VERTEX"
        for source in mesh.iterfind("vertices/input") if shared else [each]:
            if field := _FIELDS.get(source.get("semantic", "")):
                found.setdefault(field, (source.attrib["source"], offset))
    if "positions" not in found:
        raise AssetError(f"has <{primitive.tag}> with no positions")
    return found, stride


def _read_corners(
    primitive: Element, stride: int, positions: np.ndarray, column: int, builder: ModelBuilder
) -> tuple[np.ndarray, np.ndarray]:
    """Return each polygon's number of corners, and a row of indices for each corner."""
    lists = [integers(each) for each in primitive.iterfind("p")]
    for with_holes in primitive.iterfind("ph"):
        outline, *holes = (integers(ring).reshape(-1, stride) for ring in with_holes)
        for hole in holes:
            outline = polygons.bridge(
                outline, hole, *(positions[r[:, column]] for r in (outline, hole))
            )
        lists.append(outline.ravel())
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


def _read_source(source: Element, field: str) -> np.ndarray:
    width = 2 if field == "uvs" else 3
    array, accessor = source.find("float_array"), source.find("technique_common/accessor")
    layout = {} if accessor is None else accessor.attrib
    values = np.empty(0) if array is None else floats(array)[int(layout.get("offset", 0)) :]
    stride = int(layout.get("stride", width))
    if stride < width:
        raise AssetError(f"has {field} of {stride} numbers each")
    rows = values[: len(values) // stride * stride].reshape(-1, stride)[:, :width]
    return vertices.linear_colors(rows, 1) if field == "colors" else rows
