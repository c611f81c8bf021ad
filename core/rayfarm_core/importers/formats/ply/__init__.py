"""Stanford PLY: polygons or strips, with normals, colours and MeshLab's textures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.importers.bad_values import (
    faces_in_range,
    replace_bad_rows,
    triangulate_usable,
    usable_faces,
    white_level,
)
from rayfarm_core.importers.builder import DEFAULT_MATERIAL, ModelBuilder
from rayfarm_core.importers.errors import is_stray
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats.ply.elements import Column, Table, read_header, read_tables
from rayfarm_core.importers.formats.text import NOT_AN_INDEX
from rayfarm_core.importers.references import Reference

_UV_NAMES = [("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t")]
_COLOR_NAMES = [
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
]


def references(path: Path) -> Iterator[Reference]:
    return (Reference("image", name) for name in read_header(path).textures)


def read(file: SourceFile, builder: ModelBuilder) -> None:
    header = read_header(file.path)
    tables = read_tables(file.path, header, builder)
    vertex, face, strip = (tables.pop(name, {}) for name in ("vertex", "face", "tristrips"))
    positions = _take(vertex, [("x", "y", "z")])
    if positions is None:
        raise AssetError("has no vertices with x, y and z")
    arrays = {
        "positions": positions,
        "normals": _take(vertex, [("nx", "ny", "nz")]),
        "uvs": _take(vertex, _UV_NAMES),
        "colors": _colors(vertex, "vertex", builder),
    }
    shared = {name: values for name, values in arrays.items() if values is not None}
    for name, what in ("normals", "a normal"), ("uvs", "a texture coordinate"):
        if name in shared:
            shared[name] = replace_bad_rows(builder, shared[name], what, "vertex {}".format)
    if not (face or strip):
        builder.ignore_count(len(positions), "points, which have no surface")
    if strip:
        faces = _usable(_strip_faces(_index_list(strip)), positions, builder)
        if len(faces):
            material = _material(file, builder, header.textures[:1], shared)
            builder.add_part(builder.make_mesh(faces=faces, **shared), material)
    if face:
        for number, mesh in _polygon_meshes(face, shared, builder):
            material = _material(file, builder, header.textures[number : number + 1], mesh)
            builder.add_part(builder.make_mesh(**mesh), material)
    for name in tables:
        builder.ignore(f'the element "{name}"')
    if unused := [*vertex, *face, *strip]:
        builder.ignore(f"the properties {', '.join(unused)}")


def _usable(faces: np.ndarray, positions: np.ndarray, builder: ModelBuilder) -> np.ndarray:
    faces = faces[faces_in_range(builder, faces, len(positions), "face {}".format)]
    return faces[usable_faces(builder, positions, faces, "vertex {}".format)]


def _take(table: Table, choices: Sequence[Sequence[str]]) -> np.ndarray | None:
    """Remove and return the first of the sets of scalar columns that the table has."""
    for names in choices:
        if all(name in table and table[name].sizes is None for name in names):
            return np.stack([table.pop(name).values for name in names], axis=1)
    return None


def _colors(table: Table, element: str, builder: ModelBuilder) -> np.ndarray | None:
    declared = next((table[red].declared for red, *_ in _COLOR_NAMES if red in table), None)
    stored = _take(table, [(*_COLOR_NAMES[0], "alpha"), *_COLOR_NAMES])
    if stored is None or declared is None:
        return None
    locate = f"{element} {{}}".format
    stored = replace_bad_rows(builder, stored, "a colour", locate)
    # Text may hold fractions where the header says uchar.
    if declared.kind == "f" or (stored.dtype.kind == "f" and (stored != np.rint(stored)).any()):
        white = white_level(builder, stored, locate)
    else:
        white = 65535 if declared == "u2" else 255
    colors = vertices.linear_colors(stored, white)
    colors[:, 3] = 1  # Scanners write 0 for opaque, and viewers pay no attention to it.
    return colors


def _index_list(table: Table) -> Column:
    column = table.pop("vertex_indices", None) or table.pop("vertex_index", None)
    if column is None or column.sizes is None:
        raise AssetError("has faces with no list of vertex_indices")
    values = column.values
    if values.dtype.kind == "f":
        whole = (values == np.rint(values)) & (abs(values) < 2**31)
        if not whole.all() and not is_stray(np.count_nonzero(~whole), len(column.sizes)):
            raise AssetError("has a vertex index that is not a whole number")
        values = np.where(whole, values, NOT_AN_INDEX).astype(np.int64)
    return column._replace(values=values)


def _strip_faces(column: Column) -> np.ndarray:
    assert column.sizes is not None
    indices = np.insert(column.values.ravel().astype(np.int64), np.cumsum(column.sizes), -1)
    sizes = np.diff(np.flatnonzero(indices == -1), prepend=-1) - 1
    faces = indices[indices != -1][polygons.strips(sizes)]
    degenerate = (faces == faces[:, [1, 2, 0]]).any(axis=1)  # These only reverse a strip's winding.
    return faces[~degenerate]


def _polygon_meshes(
    face: Table, shared: dict[str, np.ndarray], builder: ModelBuilder
) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yield each texture number, with the arrays of the mesh that uses the texture."""
    indices, _, sizes = _index_list(face)
    assert sizes is not None
    colors, uvs = _colors(face, "face", builder), face.pop("texcoord", None)
    numbers = _take(face, [["texnumber"]])
    if indices.shape[1:] == (3,) and colors is None and uvs is None:
        if len(faces := _usable(indices, shared["positions"], builder)):
            yield 0, shared | {"faces": faces}
        return
    indices = indices.ravel().astype(np.int64)
    triangles, polygon = triangulate_usable(builder, sizes, indices, shared["positions"])
    labels = np.zeros_like(polygon) if numbers is None else numbers[polygon, 0].astype(np.int64)
    corner_uvs = None
    if uvs is not None and uvs.sizes is not None:
        textured = uvs.sizes > 0
        if (uvs.sizes != 2 * sizes * textured).any():
            raise AssetError("has a face whose texcoord list is not two numbers for each corner")
        corner_uvs = np.zeros((len(indices), 2), np.float32)
        corner_uvs[np.repeat(textured, sizes)] = uvs.values.reshape(-1, 2)
        corner_uvs = replace_bad_rows(
            builder,
            corner_uvs,
            "a texture coordinate",
            lambda n: f"face {np.searchsorted(np.cumsum(sizes), n, 'right')}",
        )
    for number, chosen in vertices.groups(labels):
        corners = triangles[chosen].ravel()
        rows = indices[corners]
        tables = {name: (values, rows) for name, values in shared.items()}
        if corner_uvs is not None:
            pairs = corner_uvs[corners].view(np.int64).ravel()
            distinct, uv_rows = np.unique(pairs, return_inverse=True)
            tables["uvs"] = distinct.view(np.float32).reshape(-1, 2), uv_rows
        if colors is not None and ("colors" not in shared or np.ptp(colors, axis=0).any()):
            tables["colors"] = colors, np.repeat(polygon[chosen], 3)
        yield number, vertices.weld(tables)


def _material(
    file: SourceFile, builder: ModelBuilder, names: list[str], mesh: dict[str, np.ndarray]
) -> str:
    if not (names and "uvs" in mesh):
        return builder.default_material("colors" in mesh)
    image = builder.image(file, names[0])
    return builder.add_material(
        names[0], DEFAULT_MATERIAL | {"color": {"file": image.key}} if image else DEFAULT_MATERIAL
    )
