"""A mesh's points at a time: its samples, then blend shapes, a skeleton, and subdivision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry import transforms
from rayfarm_core.geometry.subdivision import ControlMesh, SubdivisionSurface
from rayfarm_core.importers.animation.stage.tracks import Track


@dataclass(frozen=True, eq=False)
class Skeleton:
    parents: np.ndarray  # -1 for a root. A parent comes before its children.
    rest: Floats  # From each joint's space to its parent's.
    inverse_binds: Floats
    animated: np.ndarray  # (n, 2): a joint, and its row in each sample of the tracks.
    tracks: Sequence[Track] = ()  # Of translations, rotations and scales.

    def skinning_matrices(self, time: float) -> Floats:
        matrices = self.rest.copy()
        if self.tracks:
            joints, rows = self.animated.T
            matrices[joints] = transforms.compose(*(each.at(time)[rows] for each in self.tracks))
        for joint, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                matrices[joint] = deterministic_math.matmul(matrices[parent], matrices[joint])
        return deterministic_math.matmul(matrices, self.inverse_binds)


@dataclass(frozen=True, eq=False)
class SkinWeights:
    skeleton: Skeleton
    to_bind_pose: Floats  # From the mesh's space.
    joints: np.ndarray  # (points, influences), into the skeleton's.
    weights: np.ndarray  # Each row sums to 1, or to 0 for a point that stays in the bind pose.

    def matrices(self, time: float) -> Floats:
        """Return each point's (3, 4) matrix into the skeleton's space."""
        joints = deterministic_math.matmul(self.skeleton.skinning_matrices(time), self.to_bind_pose)
        blend = np.zeros((len(self.joints), 3, 4))
        for joint, weight in zip(self.joints.T, self.weights.T, strict=True):
            blend += joints[joint, :3] * weight[:, None, None]
        blend[~self.weights.any(axis=1)] = self.to_bind_pose[:3]
        return blend


@dataclass(frozen=True, eq=False)
class BlendShape:
    weight: Track  # The weights of all of an animation's shapes.
    row: int  # This shape's row in `weight`.
    points: np.ndarray  # Those that it moves.
    stops: Floats  # The increasing weights of its in-between shapes, with 0 and 1.
    offsets: np.ndarray  # (stops, points, 6): of the position, and of the normal.

    def offsets_at(self, time: float) -> Floats | None:
        weights = self.weight.at(time)
        if not (weight := float(weights[self.row, 0]) if self.row < len(weights) else 0.0):
            return None
        after = int(np.searchsorted(self.stops, weight).clip(1, len(self.stops) - 1))
        low, high = self.stops[after - 1 : after + 1].tolist()
        start, end = self.offsets[after - 1 : after + 1].astype(np.float64)
        return start + (weight - low) / (high - low) * (end - start)


@dataclass(frozen=True, eq=False)
class Deformation:
    points: Track  # Every sample has the same length, as has every sample of `normals`.
    normals: Track | None = None
    normal_sources: np.ndarray | None = None  # (n, 2): each normal's row in `normals`, its point.
    blend_shapes: Sequence[BlendShape] = ()
    skin: SkinWeights | None = None
    control_mesh: ControlMesh | None = None
    levels: int = 0
    is_left_handed: bool = False  # Whether the control mesh's faces run clockwise.

    @property
    def varies(self) -> bool:
        tracks = [self.points, self.normals, *(shape.weight for shape in self.blend_shapes)]
        tracks += self.skin.skeleton.tracks if self.skin else ()
        return any(track and track.varies for track in tracks)

    @cached_property
    def surface(self) -> SubdivisionSurface | None:
        return SubdivisionSurface(self.control_mesh, self.levels) if self.control_mesh else None

    def control_points(self, time: float) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the points and the normals before any subdivision."""
        points, normals, at_points = self.points.at(time), None, None
        if self.normals and self.normal_sources is not None:
            rows, at_points = self.normal_sources.T
            normals = self.normals.at(time)[rows]
        if self.blend_shapes:
            total = np.zeros((len(points), 6))
            for shape in self.blend_shapes:
                if (offsets := shape.offsets_at(time)) is not None:
                    total[shape.points] += offsets
            points = points + total[:, :3]
            normals = None if normals is None else normals + total[at_points, 3:]
        if self.skin:
            matrices = self.skin.matrices(time)
            linear = matrices[..., :3]
            points = deterministic_math.dot(linear, points[:, None]) + matrices[..., 3]
            if normals is not None:  # The cofactor matrix: the inverse transpose, up to scale.
                cofactors = deterministic_math.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
                turned = deterministic_math.dot(cofactors[at_points], normals[:, None])
                normals = deterministic_math.unit(turned)
        return points, normals

    def at(self, time: float) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the tables of final positions and normals."""
        points, normals = self.control_points(time)
        if not self.surface:
            return points, normals
        points = self.surface.limit(points)
        return points, self.surface.normals(points) * (-1 if self.is_left_handed else 1)
