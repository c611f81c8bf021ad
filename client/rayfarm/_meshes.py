"""Meshes too large for a JSON request travel as binary PLY files, and so only once."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rayfarm._orders import Order
from rayfarm._scenes import TABLES, sha256_of
from rayfarm_core.content import Asset
from rayfarm_core.scene import Mesh
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.paths import opened, with_value

INLINE_NUMBERS = 1_000_000  # At up to 20 bytes each, within a farm's default limit on a request.
_FACE = np.dtype([("corners", "u1"), ("indices", "<i4", 3)])


def with_meshes_as_files(order: Order, folder: Path) -> Order:
    """Move the largest meshes into files in `folder`, until the rest fit in the request."""
    meshes = [(steps, item) for steps, item in walk(order.base.objects) if isinstance(item, Mesh)]
    meshes.sort(key=lambda found: _numbers(found[1]))
    inline = sum(_numbers(mesh) for _, mesh in meshes)
    root = ("base",) if order.is_batch else ()
    body, assets = order.body, dict(order.assets)
    while inline > INLINE_NUMBERS:
        steps, mesh = meshes.pop()
        inline -= _numbers(mesh)
        path = folder / f"mesh-{len(meshes)}.ply"
        _write_ply(mesh, path)
        sha256 = sha256_of(path)
        name = f"mesh-{sha256[:16]}.ply"
        assets[name] = Asset(sha256, path)
        model = {key: value for key, value in opened(mesh).items() if key not in TABLES}
        model |= {"type": "model", "file": name, "smooth": False if mesh.normals is None else None}
        body = with_value(body, (*root, *steps), model)
        body = with_value(body, (*root, "assets", name), sha256)
    return replace(order, body=body, assets=assets)


def _numbers(mesh: Mesh) -> int:
    return sum(table.size for key in TABLES if (table := getattr(mesh, key)) is not None)


def _write_ply(mesh: Mesh, path: Path) -> None:
    tables = {"x y z": mesh.vertices, "nx ny nz": mesh.normals, "s t": mesh.uvs}
    given = {names: table for names, table in tables.items() if table is not None}
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *(f"property double {name}" for name in " ".join(given).split()),
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    faces = np.empty(len(mesh.faces), _FACE)
    faces["corners"], faces["indices"] = 3, mesh.faces
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        np.hstack(list(given.values())).astype("<f8", copy=False).tofile(file)
        faces.tofile(file)
