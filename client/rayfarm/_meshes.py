"""Meshes too large for a JSON request travel as binary PLY files, and so only once."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from rayfarm._orders import Order
from rayfarm._scenes import TABLES, Json, sha256_of
from rayfarm_core.resources import Asset
from rayfarm_core.scene import Mesh, Model, Scene
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.paths import PathError, Resolver, opened, with_value
from rayfarm_core.scene.values import JsonPath

INLINE_NUMBERS = 1_000_000  # At up to 20 bytes each, within a farm's default limit on a request.
_BLACK_SKY = {"environment": {"color": 0}}
_FACE = np.dtype([("corners", "u1"), ("indices", "<i4", 3)])


def with_meshes_as_files(order: Order, folder: Path) -> Order:
    """Move the largest meshes into files in `folder`, until the rest fit in the request."""
    meshes = [(steps, item) for steps, item in walk(order.base.objects) if isinstance(item, Mesh)]
    if sum(_numbers(mesh) for _, mesh in meshes) <= INLINE_NUMBERS:
        return order
    reshaped = _reshaped(order)
    meshes = [(steps, mesh) for steps, mesh in meshes if steps not in reshaped]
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
    return order if body is order.body else replace(order, body=_unlit(order, body), assets=assets)


def _reshaped(order: Order) -> set[JsonPath]:
    """The meshes whose tables a variant sets. They stay in the request, since a file has none."""
    resolver, found = Resolver(order.base), set()
    for path in {path for variant in order.body.get("variants", ()) for path in variant["set"]}:
        with suppress(PathError):  # It leads into something that the variant itself adds.
            steps = resolver.resolve(path)
            found |= {steps[:depth] for depth, step in enumerate(steps) if step in TABLES}
    return found


def _unlit(order: Order, body: Json) -> Json:
    """A model in the dark gets the studio light, and a mesh does not: so spell the dark out."""
    if not order.is_batch:
        return body | _BLACK_SKY if _would_gain_light(order.base) else body
    variants = [
        variant | {"set": variant["set"] | _BLACK_SKY} if _would_gain_light(scene) else variant
        for variant, scene in zip(body["variants"], order.scenes, strict=True)
    ]
    return body | {"variants": variants}


def _would_gain_light(scene: Scene) -> bool:
    if scene.environment or scene.lights:
        return False
    return not any(isinstance(item, Model) for _, item in walk(scene.objects))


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
