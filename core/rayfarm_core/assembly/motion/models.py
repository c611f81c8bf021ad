"""A model while the shutter is open: by its clip, its `instances` or its other frames' files."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.evaluate import load_model
from rayfarm_core.assembly.models import placements
from rayfarm_core.assembly.motion.shutter import MAX_STEPS, Shutter
from rayfarm_core.assembly.nodes import part_keys
from rayfarm_core.assembly.object_instances import PlacedModel
from rayfarm_core.assembly.sequences import sequence_fields
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers import ImportedModel, ModelPart
from rayfarm_core.matrix_blending import blend_matrices
from rayfarm_core.resources import Mesh
from rayfarm_core.scene.numbered_files import name_at

MAX_DEFORMED_FACES = 4_000_000  # Summed over the steps, unless there are only two.


def max_steps_for(face_count: int) -> int:
    return min(MAX_DEFORMED_FACES // max(face_count, 1), MAX_STEPS)


def vertex_rows(mesh: Mesh) -> Floats:
    """Return each vertex's position, and after it any normal, at unit length."""
    normals = [] if mesh.normals is None else [deterministic_math.unit(mesh.normals)]
    return np.hstack([mesh.positions, *normals], dtype=np.float64)


def _matching_vertices(own: Mesh, other: Mesh) -> Any:
    """Find the vertex of another pose for each of a mesh's. Return None if the faces differ."""
    if own.faces.shape != other.faces.shape:
        return None
    same_count = len(own.positions) == len(other.positions)
    if same_count and (own.faces is other.faces or (own.faces == other.faces).all()):
        return slice(None)
    indices = np.zeros(len(own.positions), np.intp)
    indices[own.faces] = other.faces
    if (other.positions[indices[own.faces]] == other.positions[other.faces]).all():
        return indices  # Only the seams, where vertices are split, lie elsewhere.
    shared = (own.faces[:, :, None] == other.faces[:, None]).any(axis=(1, 2))
    return slice(None) if same_count and shared.all() else None  # Polygons are cut differently.


def matched_rows(own: Mesh, other: Mesh | None) -> Floats | None:
    if other is None or (indices := _matching_vertices(own, other)) is None:
        return None
    rows, moved = vertex_rows(own), vertex_rows(other)[indices]
    width = min(rows.shape[1], moved.shape[1])
    rows[:, :width] = moved[:, :width]
    return rows


def _are_alike(first: ImportedModel, second: ImportedModel) -> bool:
    def arrays(model: ImportedModel) -> list[Any]:
        meshes = [part.mesh.positions for part in model.parts if part.mesh and part.moves]
        cameras = [camera.to_model for camera in model.cameras]
        lights = [np.array(vars(light).get("position", 0.0)) for light in model.lights]
        return [*(part.to_model for part in model.parts), *meshes, *cameras, *lights]

    return len(first.parts) == len(second.parts) and all(
        a.shape == b.shape and abs(a - b).max() <= 1e-3 * abs(a).max()
        for a, b in zip(arrays(first), arrays(second), strict=False)
    )


class ModelMotion:
    """Answers for any offset. A part that another pose lacks stays as it is at the frame."""

    def __init__(self, shutter: Shutter, placed: PlacedModel) -> None:
        self._shutter, self._placed = shutter, placed
        self._evaluated = evaluated = shutter.evaluated
        self._source = source = evaluated.objects[placed.object_indices[0]]
        assert isinstance(source.item, fmt.Model)
        self._item = source.item
        written: Any = evaluated.scene
        for index in source.path[1::2]:
            written = written.objects[index]
        self._written: fmt.Model = written  # With the names of its sequences.
        is_sequence = "file" in sequence_fields(written, evaluated.assets.files)
        self._blends_files = is_sequence and not placed.time.clips
        self.changes = bool(placed.time.clips) or self._blends_files
        self.is_moved = bool(placed.copies and len(placed.copies.table.times) > 1) or any(
            map(shutter.moves, placed.object_indices)
        )
        self._keys = part_keys(placed.posed.parts)
        # Each pose of a clip deforms every mesh, so they all share one allowance.
        at_rest = {id(part.mesh) for part in placed.model.parts}
        deformed = [p.mesh for p in placed.posed.parts if p.mesh and id(p.mesh) not in at_rest]
        self.max_steps = max_steps_for(sum(len(mesh.faces) for mesh in deformed))
        self.matrices = functools.cache(self._matrices)
        self.posed = functools.cache(self._posed)
        self._parts_at = functools.cache(self._matching_parts)
        self._neighbor_rows = functools.lru_cache(2)(self._rows_at)

    def _matrices(self, offset: float) -> Floats:
        """Return the matrix of each copy of the whole model."""
        placed, shutter = self._placed, self._shutter
        matrices = shutter.matrices(placed.object_indices.tolist(), offset)
        frames = self._evaluated.frame, offset * shutter.frames
        return placements(self._item, placed.model, matrices, placed.copies, *frames)

    @functools.cached_property
    def _loops_smoothly(self) -> bool:
        time = self._placed.time
        assert time.cycle
        return _are_alike(*(self._without_steps.posed(time.clips, each) for each in time.cycle))

    @functools.cached_property
    def _without_steps(self) -> ImportedModel:
        return self._placed.model.with_steps_held(self._placed.time.seconds)

    def _posed(self, offset: float) -> ImportedModel:
        """Pose the clip. The jump from a loop's end to its start is a cut, and does not blur."""
        placed, animation = self._placed, self._evaluated.scene.animation
        if not (offset and placed.time.clips and animation):
            return placed.posed
        seconds = placed.time.seconds + offset * self._shutter.frames / animation.fps
        start = self._shutter.value_at(self._written, self._source.path, offset).clip_start
        if not (isinstance(start, str) or isinstance(self._item.clip_start, str)):
            seconds += start - self._item.clip_start
        first, end = placed.time.cycle or (-math.inf, math.inf)
        if placed.time.seconds >= first and not first <= seconds <= end and self._loops_smoothly:
            seconds = first + (seconds - first) % (end - first)
        return self._without_steps.posed(placed.time.clips, seconds)

    def _neighbor(self, side: float) -> ImportedModel | None:
        assets = self._evaluated.assets
        name = name_at(self._written.file, int(self._evaluated.frame + side))
        if name not in assets.files:
            return None
        model = load_model(self._source, name, assets.for_other_frame())
        assets.sources |= model.sources
        return model

    def _matching_parts(self, offset: float) -> Sequence[ModelPart | None]:
        """Find each of the frame's parts at an offset, or in the file on that side."""
        other = self._neighbor(offset) if self._blends_files else self.posed(offset)
        if other and len(other.parts) == len(self._keys):
            return other.parts
        by_key = dict(zip(part_keys(other.parts), other.parts, strict=True)) if other else {}
        return [by_key.get(key) for key in self._keys]

    def _sides(self, offset: float) -> list[tuple[float, float]]:
        """List the files to blend toward, with weights. The second one extrapolates."""
        side, weight = (1.0 if offset > 0 else -1.0), abs(offset) * self._shutter.frames
        return [(side, weight), (-side, -weight)]

    def part_matrices(self, index: int, offset: float) -> Floats:
        """Return the `to_model` of one of the frame's parts."""
        own = self._placed.posed.parts[index].to_model
        if not (offset and self.changes):
            return own
        for at, weight in self._sides(offset) if self._blends_files else [(offset, 1.0)]:
            if (other := self._parts_at(at)[index]) and other.to_model.shape == own.shape:
                return (
                    other.to_model if weight == 1 else blend_matrices(own, other.to_model, weight)
                )
        return own

    def copies_of(self, object_indices: NDArray[np.intp], offset: float) -> Floats:
        """Select the `matrices` that belong to some of the objects that place the model."""
        everyone, matrices = self._placed.object_indices, self.matrices(offset)
        if len(everyone) == 1:
            return matrices
        by_object = matrices.reshape(len(everyone), -1, 4, 4)
        return by_object[np.isin(everyone, object_indices)].reshape(-1, 4, 4)

    def may_deform(self, index: int) -> bool:
        if not (self.changes and (mesh := self._placed.posed.parts[index].mesh)):
            return False
        times = (-1.0, 1.0) if self._blends_files else (-0.5, 0.5)
        others = [part.mesh for at in times if (part := self._parts_at(at)[index]) and part.mesh]
        return any(other.key != mesh.key for other in others) or not (
            self._blends_files or any(part.mesh is mesh for part in self._placed.model.parts)
        )

    def _drawn(self, part: ModelPart | None) -> Mesh | None:
        mesh = part.mesh if part else None
        return self._evaluated.assets.with_smoothing(mesh, self._item.smooth, self._item.file)

    def _rows_at(self, index: int, offset: float) -> Floats | None:
        own = self._drawn(self._placed.posed.parts[index])
        assert own
        return matched_rows(own, self._drawn(self._parts_at(offset)[index]))

    def part_vertices(self, index: int, offset: float, own: Floats) -> Floats:
        """Move `own`, the `vertex_rows` of one of the frame's parts."""
        if not offset:
            return own
        for at, weight in self._sides(offset) if self._blends_files else [(offset, 1.0)]:
            if (other := self._neighbor_rows(index, at)) is not None:
                return other if weight == 1 else own + (other - own) * weight
        name = self._written.file
        self._evaluated.assets.warnings.append(
            f"{name}: a mesh's faces change with time, so its deformation does not blur"
        )
        return own

    def with_model_camera(self, camera: Any, offset: float) -> Any:
        """Move `EvaluatedScene.camera`, which is this model's."""
        index = [each is camera[0] for each in self._placed.posed.cameras].index(True)
        return self.posed(offset).cameras[index], self.matrices(offset)[0]
