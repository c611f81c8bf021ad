"""Meshes as the kernel reads them: transformed, merged, and with a BVH."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.backend.memory import aligned_zeros
from rayfarm_core.kernel.shapes.layout import FACE, VERTEX, VERTEX_ATTRIBUTES
from rayfarm_core.resources import Mesh
from rayfarm_core.scene.render import Accelerator

from .bvh import BVH, bvh_over_triangles
from .struct import Array
from .unindexed import MAX_TRIANGLES_WITHOUT_BVH, choose_unindexed, describe_unindexed

_CHUNK = 1 << 14  # Vertices that are moved at a time, so that the float64 copies stay in the cache.


class MeshCopies(NamedTuple):
    mesh: Mesh
    matrices: Array  # (copies, 4, 4)
    shader: int
    is_filtered: bool = False  # Whether hits on it must pass the hit filter.


class CompiledMesh(NamedTuple):
    vertices: Array
    faces: Array  # In the order of the meshes and their copies, with an unused one at the end.
    attributes: Array | None
    bvh: BVH | None
    unindexed: dict[str, Any]  # Fields of GEOMETRY.

    @property
    def face_count(self) -> int:
        return len(self.faces) - 1

    @property
    def arrays(self) -> list[Array]:
        more = [self.attributes, self.bvh.memory if self.bvh else None]
        return [self.vertices, self.faces, *(array for array in more if array is not None)]


def merge_meshes(
    parts: Sequence[MeshCopies],
    options: Accelerator,
    cache: Cache,
    sources: frozenset[str],
    extent: float = 0,
) -> CompiledMesh:
    """Merge meshes into one. Given the scene's extent, some faces may stay out of its BVH."""
    digest, candidates, first = hashlib.sha256(), [], 0
    for part in parts:
        digest.update(f"{part.mesh.key} {part.shader} {len(part.matrices)} ".encode())
        digest.update(part.matrices.tobytes())
        span = range(first, first := first + len(part.mesh.faces) * len(part.matrices))
        if (
            extent
            and options == Accelerator()
            and len(span) <= MAX_TRIANGLES_WITHOUT_BVH
            and not part.is_filtered
        ):
            candidates.append(span)

    def make() -> CompiledMesh:
        vertices, faces, attributes = bake(parts)
        unindexed, bvh = choose_unindexed(vertices, faces[:-1], candidates, extent), None
        if options.type != "none" and len(unindexed) < first:
            bvh = bvh_over_triangles(vertices, faces[:-1], unindexed, options)
        described = describe_unindexed(vertices, faces, unindexed, candidates, extent)
        return CompiledMesh(vertices, faces, attributes, bvh, described)

    key = "mesh", digest.digest(), options, extent, tuple(candidates)
    return cache.get(key, make, lambda mesh: 4000 + sum(a.nbytes for a in mesh.arrays), sources)


def bake(parts: Sequence[MeshCopies]) -> tuple[Array, Array, Array | None]:
    vertex_count = sum(len(part.mesh.positions) * len(part.matrices) for part in parts)
    face_count = sum(len(part.mesh.faces) * len(part.matrices) for part in parts)
    vertices, faces = aligned_zeros(vertex_count + 1, VERTEX), aligned_zeros(face_count + 1, FACE)
    meshes = [part.mesh for part in parts]
    attributes = None
    if any(m.colors is not None or m.tangents is not None or len(m.uvs) > 1 for m in meshes):
        attributes = aligned_zeros(vertex_count + 1, VERTEX_ATTRIBUTES)
    first_vertex = first_face = 0
    for mesh, matrices, shader, _ in parts:
        copies, signs = len(matrices), np.sign(deterministic_math.determinant(matrices))
        span = slice(first_vertex, first_vertex + copies * len(mesh.positions))
        place_vertices(mesh, matrices, vertices[span].reshape(copies, -1))
        if attributes is not None:
            _place_attributes(mesh, matrices, signs, attributes[span].reshape(copies, -1))
        placed = faces[first_face : first_face + copies * len(mesh.faces)].reshape(copies, -1)
        starts = first_vertex + np.arange(copies, dtype=np.int32) * len(mesh.positions)
        np.add(mesh.faces, starts[:, None, None], out=placed["indices"])
        if (signs < 0).any():  # Mirroring keeps the outside outside.
            placed["indices"][signs < 0] = placed["indices"][signs < 0][..., [0, 2, 1]]
        placed["shader"] = shader
        first_vertex, first_face = span.stop, first_face + placed.size
    return vertices, faces, attributes


def _transform(matrices: Array, vectors: Array, out: Array, *, are_points: bool) -> None:
    """Transform points or directions. Directions come out with a length of 1, or 0."""
    linear = matrices[:, :3, :3, None]
    for start in range(0, len(vectors), _CHUNK):
        x, y, z = vectors[start : start + _CHUNK].T.astype(float, order="C")
        moved = linear[:, :, 0] * x + linear[:, :, 1] * y + linear[:, :, 2] * z
        if are_points:
            moved += matrices[:, :3, 3:]
        else:
            moved /= np.maximum(np.sqrt((moved * moved).sum(axis=1, keepdims=True)), 1e-300)
        out[:, start : start + _CHUNK] = moved.transpose(0, 2, 1)


def place_vertices(mesh: Mesh, matrices: Array, vertices: Array) -> None:
    _transform(matrices, mesh.positions, vertices["position"], are_points=True)
    if mesh.normals is not None:
        inverse = deterministic_math.inverse(matrices[:, :3, :3]).transpose(0, 2, 1)
        _transform(inverse, mesh.normals, vertices["normal"], are_points=False)
    if mesh.uvs:
        vertices["uv"] = mesh.uvs[0]


def _place_attributes(mesh: Mesh, matrices: Array, signs: Array, attributes: Array) -> None:
    attributes["color"] = 1 if mesh.colors is None else np.clip(mesh.colors, 0, 1)
    if mesh.uvs:
        attributes["uv"] = mesh.uvs[-1]
    if mesh.tangents is not None:
        _transform(matrices, mesh.tangents[:, :3], attributes["tangent"][..., :3], are_points=False)
        attributes["tangent"][..., 3] = mesh.tangents[:, 3] * signs[:, None]


@functools.cache
def sphere_face() -> CompiledMesh:
    """The one face of an exact sphere: its first two barycentrics are u and v."""
    uvs = np.array([(1, 0), (0, 1), (0, 0)], np.float32)
    mesh = Mesh("sphere face", np.zeros((3, 3)), np.array([(0, 1, 2)], np.int32), uvs=(uvs,))
    return CompiledMesh(*bake([MeshCopies(mesh, np.eye(4)[None], 0)]), None, {})


@functools.cache
def tessellated_sphere(rows: int = 96) -> Mesh:
    """A mesh of the unit sphere, with an area within 0.03% of the exact one's."""
    u, v = np.meshgrid(np.arange(2 * rows + 1) / (2 * rows), np.arange(rows + 1) / rows)
    ring, turn = deterministic_math.sin_degrees(180 * v), 360 * u - 180
    columns = ring * deterministic_math.sin_degrees(turn), -deterministic_math.cos_degrees(180 * v)
    points = np.stack([*columns, ring * deterministic_math.cos_degrees(turn)], axis=-1).reshape(
        -1, 3
    )
    index = np.arange(u.size, dtype=np.int32).reshape(u.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    lower, upper = np.stack([a, b, c], axis=-1)[1:], np.stack([a, c, d], axis=-1)[:-1]
    mesh = Mesh(f"sphere {rows}", points, np.concatenate([lower, upper]).reshape(-1, 3))
    uvs = np.stack([u, v], axis=-1).reshape(-1, 2).astype(np.float32)
    return dataclasses.replace(mesh, normals=points.astype(np.float32), uvs=(uvs,))
