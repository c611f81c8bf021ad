"""Writes a triangle mesh as a binary PLY file."""

from pathlib import Path
from typing import Literal

import numpy as np

_FLOAT_TYPES = {"float": "<f4", "double": "<f8"}
_FACE = np.dtype([("size", "u1"), ("corners", "<i4", 3)])


def write_ply(
    path: Path,
    positions: np.ndarray,
    faces: np.ndarray,
    normals: np.ndarray | None,
    uvs: np.ndarray | None,
    precision: Literal["float", "double"],
) -> None:
    tables = {"x y z": positions, "nx ny nz": normals, "u v": uvs}
    given = {names: table for names, table in tables.items() if table is not None}
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(positions)}",
        *(f"property {precision} {name}" for name in " ".join(given).split()),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    records = np.empty(len(faces), _FACE)
    records["size"], records["corners"] = 3, faces
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        np.hstack(list(given.values()), dtype=_FLOAT_TYPES[precision]).tofile(file)
        records.tofile(file)
