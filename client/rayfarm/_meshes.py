"""Meshes too large for a JSON request are uploaded as binary PLY assets instead."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rayfarm._prepare import PreparedRequest
from rayfarm._scenes import MESH_ARRAYS, Json, sha256_of
from rayfarm_core.geometry.ply import write_ply
from rayfarm_core.resources import Asset
from rayfarm_core.scene import Mesh, Model, Scene
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.paths import PathError, Resolver, opened, with_value
from rayfarm_core.scene.values import JsonPath

MAX_INLINE_NUMBERS = (
    1_000_000  # At up to 20 bytes each, within a farm's default limit on a request.
)
_BLACK_ENVIRONMENT = {"environment": {"color": 0}}


def with_meshes_as_files(prepared: PreparedRequest, folder: Path) -> PreparedRequest:
    """Move the largest meshes into files in `folder`, until the rest fit in the request."""
    meshes = [
        (steps, item) for steps, item in walk(prepared.base.objects) if isinstance(item, Mesh)
    ]
    if sum(_number_count(mesh) for _, mesh in meshes) <= MAX_INLINE_NUMBERS:
        return prepared
    edited = _meshes_edited_by_variants(prepared)
    meshes = [(steps, mesh) for steps, mesh in meshes if steps not in edited]
    meshes.sort(key=lambda found: _number_count(found[1]))
    inline = sum(_number_count(mesh) for _, mesh in meshes)
    root = ("base",) if prepared.is_batch else ()
    body, assets = prepared.body, dict(prepared.assets)
    while inline > MAX_INLINE_NUMBERS:
        steps, mesh = meshes.pop()
        inline -= _number_count(mesh)
        path = folder / f"mesh-{len(meshes)}.ply"
        write_ply(path, mesh.vertices, mesh.faces, mesh.normals, mesh.uvs, "double")
        sha256 = sha256_of(path)
        name = f"mesh-{sha256[:16]}.ply"
        assets[name] = Asset(sha256, path)
        model = {key: value for key, value in opened(mesh).items() if key not in MESH_ARRAYS}
        model |= {"type": "model", "file": name, "smooth": False if mesh.normals is None else None}
        body = with_value(body, (*root, *steps), model)
        body = with_value(body, (*root, "assets", name), sha256)
    return (
        prepared
        if body is prepared.body
        else replace(prepared, body=_without_default_light(prepared, body), assets=assets)
    )


def _meshes_edited_by_variants(prepared: PreparedRequest) -> set[JsonPath]:
    """Find the meshes whose arrays a variant overrides. Only an inline mesh can be overridden."""
    resolver, found = Resolver(prepared.base), set()
    for path in {path for variant in prepared.body.get("variants", ()) for path in variant["set"]}:
        with suppress(PathError):  # The path is inside an object that the variant adds.
            steps = resolver.resolve(path)
            found |= {steps[:depth] for depth, step in enumerate(steps) if step in MESH_ARRAYS}
    return found


def _without_default_light(prepared: PreparedRequest, body: Json) -> Json:
    """Keep an unlit scene unlit: a model gets the default studio light, where a mesh does not."""
    if not prepared.is_batch:
        return body | _BLACK_ENVIRONMENT if _would_get_default_light(prepared.base) else body
    variants = [
        variant | {"set": variant["set"] | _BLACK_ENVIRONMENT}
        if _would_get_default_light(scene)
        else variant
        for variant, scene in zip(body["variants"], prepared.scenes, strict=True)
    ]
    return body | {"variants": variants}


def _would_get_default_light(scene: Scene) -> bool:
    if scene.environment or scene.lights:
        return False
    return not any(isinstance(item, Model) for _, item in walk(scene.objects))


def _number_count(mesh: Mesh) -> int:
    return sum(array.size for key in MESH_ARRAYS if (array := getattr(mesh, key)) is not None)
