"""STL, binary and text. Faces are flat, and the winding gives the front, not the stored normal."""

import re

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import vertices
from rayfarm_core.importers.bad_values import usable_faces
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import is_stray
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text

_HEADER = 84
_VERTEX = re.compile(rb"vertex\s+((?:(?!vertex|end)\S++[ \t]*){1,3})")
_NAME = rb"((?:(?!facet\s+normal)[^\n])*)"
_SOLID = re.compile(rb"(?:\s|#.*|\xef\xbb\xbf)*+solid" + _NAME)
_END_SOLID = re.compile(rb"end[ \t]*solid" + _NAME)
_TEXT_START = re.compile(r"(?im)^\s*(solid|facet\s)")
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "<u2")])


def read(file: SourceFile, builder: ModelBuilder) -> None:
    with file.path.open("rb") as stream:
        head = stream.read(512)
    text.refuse_utf16(head)
    count = int.from_bytes(head[80:_HEADER], "little")
    capacity = (file.path.stat().st_size - _HEADER) // _FACET.itemsize
    # Many binary files start with "solid" too.
    if count != capacity and b"\0" not in head and _TEXT_START.search(text.decode(head)):
        _read_text(text.read_text(file.path), builder)
        return
    count = count or max(capacity, 0)  # Exporters that stream leave the count at 0.
    if count > capacity or capacity < 0:
        raise AssetError(
            f"is truncated or not STL: it promises {count:,} triangles"
            f" and holds {max(capacity, 0):,}"
        )
    builder.ignore_count(capacity - count, "triangles beyond the count in the header")
    facets = np.fromfile(file.path, _FACET, count, offset=_HEADER)
    _place(facets["corners"].reshape(-1, 3), builder, colors=_colors(head[:80], facets["color"]))


def _read_text(data: bytes, builder: ModelBuilder) -> None:
    lower, at = data.lower(), 0
    spans = [found.span() for found in _END_SOLID.finditer(lower)]
    if not spans or _SOLID.match(lower, spans[-1][1]):
        raise AssetError("is truncated: a solid has no endsolid")
    for end, after in spans:
        header = _SOLID.match(lower, at, end)
        name = text.decode(data[slice(*header.span(1))]) if header else ""
        solid = lower[header.end() if header else at : end].replace(b"end facet", b"endfacet")
        _place(_text_corners(solid, lower), builder, name)
        at = after


def _text_corners(solid: bytes, whole_file: bytes) -> np.ndarray:
    """Return the (3 n, 3) corners of a solid's n facets. Those of a malformed facet are NaN."""
    corners = _VERTEX.findall(solid)
    if len(corners) != 3 * solid.count(b"endfacet"):
        facets = [_VERTEX.findall(facet) for facet in solid.split(b"endfacet")[:-1]]
        if not facets or not is_stray(sum(len(facet) != 3 for facet in facets), len(facets)):
            raise AssetError("has a facet that does not have three vertices")
        corners = [row for facet in facets for row in (facet if len(facet) == 3 else [b"nan"] * 3)]
    values, counts = text.number_rows(b"\n".join([*corners, b""]), whole_file)
    return text.padded_rows(values, counts, 3) if corners else np.empty((0, 3))


def _colors(header: bytes, words: np.ndarray) -> np.ndarray | None:
    """Decode 5-bit colours. Magics and VisCAM use opposite channel orders and validity bits."""
    _, magics, default = header.partition(b"COLOR=")
    has_color = (words >> 15) == (0 if magics else 1)
    if not (magics or has_color.any()):
        return None
    stored = (words[:, None] >> np.array([0, 5, 10] if magics else [10, 5, 0]) & 31) / 31
    stored[~has_color] = np.frombuffer(default.ljust(3, b"\xbc")[:3], np.uint8) / 255
    return np.repeat(vertices.linear_colors(stored, 1), 3, axis=0)


def _place(
    positions: np.ndarray, builder: ModelBuilder, name: str = "", colors: np.ndarray | None = None
) -> None:
    faces = np.arange(len(positions), dtype=np.int32).reshape(-1, 3)
    solid = f'solid "{name.strip()}", ' if name.strip() else ""
    faces = faces[usable_faces(builder, positions, faces, lambda n: f"{solid}facet {n // 3}")]
    if len(faces):
        mesh = builder.make_mesh(positions, faces, colors=colors)
        builder.add_part(mesh, builder.default_material(colors is not None), names=[name])
