"""Makes the parts of each shape that a stage draws. Its instances share their meshes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.importers.animation.stage.placement import Placement, Placer, Visibility, extended
from rayfarm_core.importers.animation.stage.rig import StagePart
from rayfarm_core.importers.animation.stage.tracks import Track
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices
from rayfarm_core.importers.formats.usd import implicit_shapes, subdivision
from rayfarm_core.importers.formats.usd.errors import optional_prim
from rayfarm_core.importers.formats.usd.materials import MaterialReader, shared_path
from rayfarm_core.importers.formats.usd.meshes import (
    MeshReader,
    MeshSource,
    Shape,
    VertexData,
    material_subsets,
)
from rayfarm_core.importers.formats.usd.parts import stage_part
from rayfarm_core.importers.formats.usd.skeletons import SkeletonReader
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.formats.usd.traversal import Leaf
from rayfarm_core.resources import Mesh

_TOPOLOGY = "faceVertexCounts", "faceVertexIndices"


class _Piece(NamedTuple):
    shape: Shape
    material: str
    steps: Placement = ()  # Below its prim.
    names: tuple[str, ...] = ()


class ShapeReader:
    def __init__(
        self,
        leaves: Sequence[Leaf],
        materials: MaterialReader,
        timeline: Timeline,
        builder: ModelBuilder,
    ) -> None:
        self._leaves, self._materials = leaves, materials
        self._timeline, self._builder = timeline, builder
        self._placer, self._skeletons = Placer(timeline.time), SkeletonReader(timeline, builder)
        self._pieces: dict[Leaf, list[_Piece]] = {}
        self._shapes: dict[Hashable, list[tuple[int, Shape, Placement]]] = {}
        self._implicit_mesh = cache(self._tessellate)

    def parts(
        self, leaf: Leaf, placement: Placement, names: tuple[str, ...]
    ) -> Iterator[StagePart]:
        is_mesh = leaf.prim.GetTypeName() == "Mesh"
        if leaf not in self._pieces:
            self._pieces[leaf] = []  # If reading it fails, it is not read again.
            self._pieces[leaf] = (
                self._mesh_pieces(leaf) if is_mesh else [self._implicit_piece(leaf)]
            )
        for (mesh, deformed), material, steps, own_names in self._pieces[leaf]:
            where = extended(placement, steps), names + own_names, self._placer
            yield stage_part(mesh, material, *where, authored=is_mesh, deformed=deformed)

    def _implicit_piece(self, leaf: Leaf) -> _Piece:
        material = self._materials.bound(leaf.prim, None, leaf.color).name
        if leaf.prim.GetTypeName() == "Points":
            return _Piece(Shape(None), material)
        description, steps = implicit_shapes.describe(leaf.prim, self._timeline)
        return _Piece(Shape(self._implicit_mesh(*description)), material, steps)

    def _tessellate(self, *description: Hashable) -> Mesh | None:
        arrays = implicit_shapes.tessellate(*description)
        return self._builder.make_mesh(**arrays) if arrays and len(arrays["faces"]) else None

    def _mesh_pieces(self, leaf: Leaf) -> list[_Piece]:
        subsets: list[Any] = [None, *material_subsets(leaf.prim)]
        materials = [self._materials.bound(leaf.prim, each, leaf.color) for each in subsets[1:]]
        needs_own = len(subsets) == 1 or not self._covers(leaf.prim, subsets[1:])
        materials.insert(
            0, self._materials.bound(leaf.prim, None, leaf.color) if needs_own else materials[0]
        )
        data = tuple(each.vertex_data for each in materials)
        key = shared_path(leaf.prim), leaf.skeleton and leaf.prim.GetPath(), data
        if key not in self._shapes:
            self._shapes[key] = list(self._read_shapes(leaf, subsets, data))
        return [
            _Piece(
                shape, materials[index].name, steps, (subsets[index].GetName(),) if index else ()
            )
            for index, shape, steps in self._shapes[key]
        ]

    def _covers(self, prim: Any, subsets: Sequence[Any]) -> bool:
        """Test whether subsets leave no face to the mesh's own material."""
        if any(self._timeline.varies(prim.GetAttribute(name)) for name in _TOPOLOGY):
            return False
        count = len(self._timeline.integers(prim, "faceVertexCounts"))
        return bool(self._owners(count, subsets, self._timeline).all())

    def _owners(self, face_count: int, subsets: Sequence[Any], timeline: Timeline) -> np.ndarray:
        """Give each face the number of its subset, counting from 1, or 0 if it is in none."""
        owners = np.zeros(face_count, np.int32)
        for number, subset in enumerate(subsets, 1):
            with optional_prim(self._builder, subset, "its faces have the mesh's material"):
                faces = timeline.integers(subset, "indices")
                check_indices(faces, face_count, "face")
                owners[faces] = number
        return owners

    def _read_shapes(
        self, leaf: Leaf, subsets: Sequence[Any], data: Sequence[VertexData]
    ) -> Iterator[tuple[int, Shape, Placement]]:
        for timeline, steps in self._topologies(leaf.prim):
            if not len(timeline.integers(leaf.prim, "faceVertexIndices")):
                continue
            source = MeshSource(leaf.prim, timeline, leaf.skeleton, self._max_faces)
            reader = MeshReader(source, self._skeletons, self._builder)
            owners = self._owners(reader.face_count, subsets[1:], timeline)
            for index, each in enumerate(data):
                if shape := reader.shape(owners == index, each):
                    yield index, shape, steps

    def _topologies(self, prim: Any) -> Iterator[tuple[Timeline, Placement]]:
        """Yield the times at which to read a mesh, each with the step that shows that reading.

        A mesh whose faces change, such as a fluid, is a separate mesh at each of its samples.
        """
        attributes = [prim.GetAttribute(name) for name in _TOPOLOGY]
        if not any(map(self._timeline.varies, attributes)):
            yield self._timeline, ()
            return
        times = self._timeline.times([*attributes, prim.GetAttribute("points")])
        for index, time in enumerate(times):
            near = range(max(index - 1, 0), min(index + 2, len(times)))
            shown = Track.of([times[n] for n in near], [np.array([int(n == index)]) for n in near])
            yield self._timeline.frozen(time), (Visibility(replace(shown, interpolation="held")),)

    @cached_property
    def _max_faces(self) -> int:
        """The number of faces that subdivision may make of each mesh."""
        prims = {shared_path(leaf.prim): leaf.prim for leaf in self._leaves}
        counts = []
        for prim in prims.values():
            if prim.GetTypeName() == "Mesh" and subdivision.scheme_of(prim):
                with optional_prim(self._builder, prim, is_geometry=True):
                    for timeline, _ in self._topologies(prim):
                        counts.append(len(timeline.integers(prim, "faceVertexIndices")))
        max_faces = subdivision.faces_per_mesh(counts)
        if any(subdivision.levels_for(count, max_faces) == 0 for count in counts):
            self._builder.warn(
                "its densest subdivision surfaces were smoothed, but not divided into more faces"
            )
        return max_faces
