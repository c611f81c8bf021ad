"""Wavefront OBJ: one part for each object, group and material."""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.geometry.normals import smooth_normals
from rayfarm_core.importers.bad_values import replace_bad_rows, usable_faces, white_level
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.formats.obj import mtl
from rayfarm_core.importers.formats.obj.materials import MaterialLibrary
from rayfarm_core.importers.formats.obj.statements import Statements
from rayfarm_core.importers.references import Reference


class _PartKey(NamedTuple):
    object: str = ""
    group: str = ""
    material: str = ""


class _States(NamedTuple):
    """The object, group, material and smoothing group in force from each of `lines` on."""

    lines: list[int]
    keys: list[_PartKey]
    smoothing: list[int]  # 0 is flat.


def references(path: Path) -> Iterator[Reference]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # Much faster than one search that ignores case.
        for keyword in b"llib", b"LLIB", b"lLib":
            letter = keyword[1:2]  # Numbers have none, and one byte is found fastest of all.
            at, end = max(data.find(letter) - 2, -1), data.rfind(letter) + len(keyword)
            while (at := data.find(keyword, at + 1, end)) >= 0:
                before = re.split(rb"[\r\n]", data[max(at - 80, 0) : at])[-1]
                rest = re.split(rb"[\r\n]", data[at + len(keyword) : at + 4096])[0]
                if text.decode(before).strip().lower() == "mt":
                    names = _library_names(text.decode(rest))
                    yield from (Reference("materials", name) for name in names)


def _library_names(line: str) -> list[str]:
    """Split an mtllib line into file names. A space may separate names or be part of one."""
    names = re.split(r"(?i)(?<=\.mtl)\"?\s+", mtl.without_comment(line).replace("\\ ", " "))
    return [name.strip('"') for name in names if name]


def read(file: SourceFile, builder: ModelBuilder) -> None:
    statements = Statements(text.read_text(file.path), builder)
    points, value_counts = statements.table(b"v", 3, 7)
    if not len(points):
        raise AssetError("is not an OBJ model: it has no vertices")
    library = MaterialLibrary(builder)
    states = _follow_states(statements, file, library, builder)
    lines, sizes, corners = statements.faces()
    builder.ignore_count(len(statements.lines[b"l"]), "lines, which have no surface")
    point_count = len(statements.lines[b"p"]) if len(lines) else len(points)
    builder.ignore_count(point_count, "points, which have no surface")
    builder.ignore_count((sizes < 3).sum(), "faces with fewer than three corners")

    positions = points[:, :3]
    corners = corners[polygons.triangulate(sizes, corners[:, 0], positions)]
    state = np.repeat(np.searchsorted(states.lines, lines) - 1, polygons.triangle_counts(sizes))
    kept = usable_faces(builder, positions, corners[..., 0], statements.locator(b"v"))
    corners, state = corners[kept], state[kept]
    smoothing = np.array(states.smoothing)[state]
    shaded = (corners[..., 2] >= 0).any(axis=1) | (smoothing > 0)
    normals, _ = statements.table(b"vn", 3, 3)
    normals = replace_bad_rows(builder, normals, "a normal", statements.locator(b"vn"))
    if shaded.any():
        normals = _complete_normals(positions, normals, corners, smoothing)
    uvs = _uvs(statements, builder)
    colors = _colors(points, value_counts, statements, builder)

    numbers = {key: number for number, key in enumerate(dict.fromkeys(states.keys))}
    keys = list(numbers)
    groups = list(vertices.groups(np.array([numbers[key] for key in states.keys])[state]))
    library.prepare(keys[number].material for number, _ in groups)
    for number, chosen in groups:
        v, vt, vn = corners[chosen].reshape(-1, 3).T.copy()
        tables = {"positions": (positions, v)}
        if colors is not None:
            tables["colors"] = colors, v
        if vt.max() >= 0:
            tables["uvs"] = uvs, vt + 1
        if shaded[chosen].any():
            tables["normals"] = normals, vn
        key = keys[number]
        material = library.material(key.material, colors is not None)
        builder.add_part(
            builder.make_mesh(**vertices.weld(tables)), material, names=dict.fromkeys(key[:2])
        )


def _follow_states(
    statements: Statements, file: SourceFile, library: MaterialLibrary, builder: ModelBuilder
) -> _States:
    states = _States([-1], [_PartKey()], [0])
    smoothing_groups = {"off": 0, "0": 0, "": 0, "false": 0, "null": 0}
    for line, keyword, rest in statements.others():
        key, smoothing = states.keys[-1], states.smoothing[-1]
        name = mtl.display_name(rest)
        match keyword:
            case "o":
                key = key._replace(object=name, group="")
            case "g":
                key = key._replace(group=name)
            case "usemtl":
                key = key._replace(material=rest)
            case "s":
                smoothing = smoothing_groups.setdefault(
                    mtl.without_comment(rest).lower(), len(smoothing_groups)
                )
            case "mtllib":
                library.load(file, _library_names(rest))
            case _ if keyword:
                builder.ignore(f"{text.quote(keyword)} statements")
        states.lines.append(line)
        states.keys.append(key)
        states.smoothing.append(smoothing)
    return states


def _complete_normals(
    positions: np.ndarray, normals: np.ndarray, corners: np.ndarray, smoothing: np.ndarray
) -> np.ndarray:
    """Compute normals for the triangles that have none, and set their rows in `corners`."""
    missing = np.flatnonzero((corners[..., 2] < 0).any(axis=1))
    if not len(missing):
        return normals
    faces = corners[missing, :, 0]
    # Corners share a normal where they share a vertex and a group. A flat face is its own group.
    group = np.where(smoothing[missing] > 0, smoothing[missing], -missing)
    _, slots = vertices.distinct((group[:, None] * len(positions) + faces).ravel())
    derived, rows = smooth_normals(positions, faces, slots.reshape(-1, 3))
    corners[missing, :, 2] = len(normals) + rows
    return np.concatenate([normals, derived])


def _uvs(statements: Statements, builder: ModelBuilder) -> np.ndarray:
    """Return the texture coordinates, after a first row of zeros for corners that have none."""
    given, counts = statements.table(b"vt", 1, 2)
    uvs = np.zeros((len(given) + 1, 2))
    uvs[1:, : given.shape[1]] = given
    uvs[1:][counts == 1, 1] = 0
    uvs[1:] = replace_bad_rows(builder, uvs[1:], "a texture coordinate", statements.locator(b"vt"))
    return uvs


def _colors(
    points: np.ndarray, value_counts: np.ndarray, statements: Statements, builder: ModelBuilder
) -> np.ndarray | None:
    """Return the vertex colours that follow the positions, or else ZBrush's, or None."""
    if points.shape[1] >= 6:
        stored = points[:, 3:6]
        white = white_level(builder, stored, statements.locator(b"v"))
        stored = np.where(value_counts[:, None] < 6, white, stored)
        stored = replace_bad_rows(builder, stored, "a colour", statements.locator(b"v"), white)
        return vertices.linear_colors(stored, white)
    painted = statements.polypaint()
    if len(painted) == len(points):
        return vertices.linear_colors(painted, 255)
    if len(painted):
        builder.ignore(f"the {len(painted):,} #MRGB colours, as there are {len(points):,} vertices")
    return None
