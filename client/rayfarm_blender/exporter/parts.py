"""Shades a captured shape, and writes its geometry: one scene object for each material."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import bmesh
import numpy as np

from . import shading
from .capture import Identity, Source
from .context import Array, Export, MeshShading
from .glb import CLIP, Triangles, write_glb
from .hair import tubes
from .meshes import triangulate
from .options import Json
from .shapes import Shape
from .shutter import Shutter
from .tracks import structure_of


@dataclass(eq=False)
class Part:
    slot: int
    material_name: str
    fields: Json  # Of a scene object, with no placement.
    to_object: Array | None = None  # A point cloud's spheres: (times, points, 4, 4).
    deforms: bool = False  # Whether its file's clip moves it within the shutter.

    @cached_property
    def structure(self) -> Hashable:
        return structure_of(self.fields)


@dataclass(eq=False)
class _ShapeCache:
    files: dict[Hashable, dict[int, str]] = field(default_factory=dict)  # By slot.
    parts: dict[tuple[Identity, Hashable], list[Part]] = field(default_factory=dict)


class PartMaker:
    def __init__(self, export: Export, shutter: Shutter) -> None:
        self._export, self._shutter = export, shutter
        self._caches: dict[Shape, _ShapeCache] = {}

    def keep_only(self, sources: list[Source]) -> None:
        """Forget what is not needed for this frame. A clip's times hold only for its own."""
        shapes = {source.shape for source in sources}
        self._caches = {s: c for s, c in self._caches.items() if s in shapes and not s.offsets}

    def parts(self, source: Source) -> list[Part]:
        names = [material.name_full if material else "default" for material in source.materials]
        self._export.instance_values = dict(source.values)
        if source.shape is None:
            return [Part(slot, names[0], fields) for slot, fields in enumerate(source.volumes())]
        shape, cache = source.shape, self._caches.setdefault(source.shape, _ShapeCache())
        key = source.identity, (*names, source.values)
        if key in cache.parts:
            return cache.parts[key]
        if not len(shape.positions) or (shape.mesh and not shape.mesh.polygons):
            return []
        shaded = self._shade(source, shape)
        shape.is_stale |= shaded.is_displaced and shaded.is_animated
        to_object = None if shape.radii is None else _point_matrices(shape)
        deforms = bool(shape.offsets) and to_object is None
        parts = [
            Part(slot, names[slot], {"type": "model", "file": file} | fields, to_object, deforms)
            for slot, file in self._files(shape, shaded, cache, source.obj.name).items()
            if (fields := shaded.slots[slot])
        ]
        if not shaded.is_animated:
            cache.parts[key] = parts
        return parts

    def _shade(self, source: Source, shape: Shape) -> MeshShading:
        export, obj = self._export, source.obj
        export.instance_matrices = source.matrices[len(source.matrices) // 2]
        if shape.mesh:
            return shading.shade_mesh(export, obj, shape.mesh, list(source.materials))
        used = set(
            np.unique(shape.strands.slots.clip(0, len(source.materials) - 1)).tolist()
            if shape.strands
            else [0]
        )
        slots = [
            shading.shade_without_mesh(export, obj, material) if slot in used else {}
            for slot, material in enumerate(source.materials)
        ]
        return MeshShading(slots, is_animated=True)

    def _files(
        self, shape: Shape, shaded: MeshShading, cache: _ShapeCache, label: str
    ) -> dict[int, str]:
        digest = hashlib.sha256()
        for array in *shaded.uvs, shaded.colors:
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        key = digest.digest(), shaded.tangent_uv_map, len(shaded.slots)
        if key not in cache.files:
            if shape.mesh:
                meshes = triangulate(shape.mesh, shaded, shape.offsets)
            elif shape.strands:
                meshes = tubes(shape.strands, len(shaded.slots), shape.offsets)
            else:
                meshes = {0: _unit_sphere()}
            cache.files[key] = {slot: self._write(mesh, label) for slot, mesh in meshes.items()}
        return cache.files[key]

    def _write(self, mesh: Triangles, label: str) -> str:
        seconds = [self._seconds(time) for time in self._shutter.times(self._export.frame)]
        return write_glb(self._export.files, mesh, seconds, label)

    def _seconds(self, frame: float) -> float:
        """Return the clips' time. It starts at frame -1, because glTF has no negative times."""
        return (frame + 1) / self._export.fps

    @property
    def clip_fields(self) -> Json:
        return {"clip": CLIP, "clip_start": self._seconds(1)}


def _unit_sphere() -> Triangles:
    sphere = bmesh.new()
    bmesh.ops.create_icosphere(sphere, subdivisions=4, radius=1)
    sphere.verts.index_update()
    positions = np.array([vertex.co[:] for vertex in sphere.verts])
    faces = np.array([[vertex.index for vertex in face.verts] for face in sphere.faces])
    return Triangles(faces, {"POSITION": positions, "NORMAL": positions})


def _point_matrices(shape: Shape) -> Array:
    assert shape.radii is not None
    centers = np.stack([shape.positions + offset for offset in shape.offsets] or [shape.positions])
    matrices = np.zeros((*centers.shape[:2], 4, 4), np.float32)
    matrices[..., :3, :3] = np.eye(3) * shape.radii[:, None, None]
    matrices[..., :3, 3], matrices[..., 3, 3] = centers, 1
    return matrices
