"""STL, binary and text. Faces are flat, and the winding gives the front, not the stored normal."""

import re

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import vertices
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "<u2")])


def read(file: SourceFile, builder: ModelBuilder) -> None:
    with file.path.open("rb") as stream:
        head = stream.read(512)
    text.refuse_utf16(head)
    count = int.from_bytes(head[80:_HEADER], "little")
    capacity = (file.path.stat().st_size - _HEADER) // _FACET.itemsize
    # Many binary files start with "solid" too.
    if (
        count != capacity
        and b"\0" not in head
        and text.decode(head).lower().split()[:1] == ["solid"]
    ):
        _read_text(text.read_text(file.path), builder)
        return
    if count > capacity:
        raise AssetError(
            f"is truncated or not STL: it promises {count:,} triangles"
            f" and holds {max(capacity, 0):,}"
        )
    builder.ignore_count(capacity - count, "triangles beyond the count in the header")
    facets = np.fromfile(file.path, _FACET, count, offset=_HEADER)
    _place(facets["corners"].reshape(-1, 3), builder, colors=_colors(head[:80], facets["color"]))


def _read_text(data: bytes, builder: ModelBuilder) -> None:
    lower, at = data.lower(), 0
    while (start := lower.find(b"solid", at)) >= 0:
        body = lower.index(b"\n", start)
        end = lower.find(b"endsolid", body)
        if end < 0:
            raise AssetError("is truncated: a solid has no endsolid")
        solid = lower[body:end]
        corners = re.findall(rb"vertex\s+(\S+\s+\S+\s+\S+)", solid)
        if len(corners) != 3 * solid.count(b"endfacet"):
            raise AssetError("has a facet that does not have three vertices")
        positions = text.numbers(b" ".join(corners), whole_file=lower).reshape(-1, 3)
        _place(positions, builder, text.decode(data[start + len("solid") : body]))
        at = lower.index(b"\n", end)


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
    if len(positions):
        faces = np.arange(len(positions), dtype=np.int32).reshape(-1, 3)
        mesh = builder.make_mesh(positions, faces, colors=colors)
        builder.add_part(mesh, builder.default_material(colors is not None), names=[name])
