"""Reads UsdSkel's skeletons, their animations, and a mesh's joint weights and blend shapes."""

from functools import cache
from typing import Any

import numpy as np
from pxr import UsdSkel

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.animation.stage.deformation import BlendShape, Skeleton, SkinWeights
from rayfarm_core.importers.animation.stage.placement import from_row_major
from rayfarm_core.importers.animation.stage.tracks import Track
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.errors import check_indices, is_finite
from rayfarm_core.importers.formats.usd.primvars import find_primvar, read_primvar
from rayfarm_core.importers.formats.usd.timeline import Timeline, integers, table


def inherited_target(prim: Any, relationship: str) -> Any:
    """Follow the nearest relationship of this name on or above a prim. Return a prim, or None."""
    while prim:
        found = prim.GetRelationship(relationship)
        if found and found.HasAuthoredTargets():
            targets = [path for path in found.GetForwardedTargets() if path.IsPrimPath()]
            return (prim.GetStage().GetPrimAtPath(targets[0]) if targets else None) or None
        prim = prim.GetParent()
    return None


def has_joint_weights(prim: Any) -> bool:
    return all(find_primvar(prim, f"skel:joint{name}") for name in ("Indices", "Weights"))


class SkeletonReader:
    def __init__(self, timeline: Timeline, builder: ModelBuilder) -> None:
        self._timeline, self._builder = timeline, builder
        self._skeleton = cache(self._read_skeleton)
        self._blend_weights = cache(
            lambda animation: timeline.track(animation.GetAttribute("blendShapeWeights"), 1)
        )

    def skin(self, prim: Any, skeleton_prim: Any, point_count: int) -> SkinWeights:
        timeline, skeleton = self._timeline, self._skeleton(skeleton_prim)
        joints, weights = (
            self._influences(prim, name, point_count) for name in ("Indices", "Weights")
        )
        if joints.shape != weights.shape or not is_finite(weights):
            raise AssetError("its joint weights do not match its joint indices, or are not finite")
        joints = np.where(weights != 0, integers(joints, "joint indices").reshape(joints.shape), 0)
        weights = weights.astype(np.float64)
        if own_order := self._own_joints(prim):
            check_indices(joints, len(own_order), "joint")
            index_of = {name: n for n, name in enumerate(timeline.tokens(skeleton_prim, "joints"))}
            joints = np.array([index_of.get(name, -1) for name in own_order])[joints]
            weights, joints = np.where(joints < 0, 0, weights), np.maximum(joints, 0)
        check_indices(joints, len(skeleton.parents), "joint")
        totals = np.add.accumulate(weights, axis=1)[:, -1:]
        weights = np.where(totals > 0, weights / totals, 0).astype(np.float32)
        method = find_primvar(prim, "skel:skinningMethod")
        if method and method.Get() == "dualQuaternion":
            self._builder.warn("dual quaternion skinning became linear blend skinning")
        bind = read_primvar(prim, "skel:geomBindTransform", timeline)
        has_bind = bind and bind.values.shape == (1, 16)
        to_bind_pose = from_row_major(bind.values)[0] if bind and has_bind else np.eye(4)
        return SkinWeights(skeleton, to_bind_pose, joints.astype(np.int32), weights)

    def blend_shapes(self, prim: Any, skeleton_prim: Any, point_count: int) -> list[BlendShape]:
        animation = inherited_target(skeleton_prim, "skel:animationSource")
        names = self._timeline.tokens(prim, "skel:blendShapes")
        targets = prim.GetRelationship("skel:blendShapeTargets")
        if not (names and targets and animation and (weights := self._blend_weights(animation))):
            return []
        rows = {name: n for n, name in enumerate(self._timeline.tokens(animation, "blendShapes"))}
        shapes = []
        for name, path in zip(names, targets.GetTargets(), strict=False):
            if not (path.IsPrimPath() and (target := prim.GetStage().GetPrimAtPath(path))):
                raise AssetError(f"its blend shape {path} does not exist")
            if name in rows:
                shapes.append(BlendShape(weights, rows[name], *self._offsets(target, point_count)))
        return shapes

    def _offsets(self, prim: Any, point_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a blend shape's points, the weights of its in-betweens, and their offsets."""
        timeline = self._timeline
        points = timeline.integers(prim, "pointIndices")
        check_indices(points, point_count, "point")
        points = points if len(points) else np.arange(point_count)
        names = {1.0: ("offsets", "normalOffsets")}
        for inbetween in UsdSkel.BlendShape(prim).GetAuthoredInbetweens():
            name, weight = inbetween.GetAttr().GetName(), inbetween.GetWeight()
            if weight and abs(weight) < 1e6:
                names.setdefault(weight, (name, f"{name}:normalOffsets"))
        stops = sorted([0.0, *names])
        decoded_size.reserve(len(stops) * len(points) * 24)
        offsets = np.zeros((len(stops), len(points), 6), np.float32)
        for index, stop in enumerate(stops):
            for first, name in zip((0, 3), names.get(stop, ()), strict=False):
                if len(rows := timeline.rows(prim, name, 3)) == len(points) and is_finite(rows):
                    offsets[index, :, first : first + 3] = rows
                elif len(rows):
                    raise AssetError(f"{prim.GetPath()} lacks finite {name} for its points")
        return points, np.array(stops), offsets

    def _influences(self, prim: Any, name: str, point_count: int) -> np.ndarray:
        """Read joint indices or weights, as a row for each point."""
        primvar = find_primvar(prim, f"skel:joint{name}")
        value = primvar.ComputeFlattened(self._timeline.time)
        values, width = table([] if value is None else value, 1, name), primvar.GetElementSize()
        if width < 1 or len(values) not in (width, width * point_count):
            raise AssetError(f"has {len(values):,} joint{name} for {point_count:,} points")
        decoded_size.reserve(width * point_count * 4)
        return np.broadcast_to(values.reshape(-1, width), (point_count, width))

    def _own_joints(self, prim: Any) -> list[str]:
        while prim and not (joints := self._timeline.tokens(prim, "skel:joints")):
            prim = prim.GetParent()
        return joints

    def _read_skeleton(self, prim: Any) -> Skeleton:
        names = self._timeline.tokens(prim, "joints")
        index_of, parents = dict[str, int](), []
        for index, name in enumerate(names):
            above = name
            while (above := above.rpartition("/")[0]) and above not in index_of:
                pass
            parents.append(index_of.get(above, -1))
            index_of[name] = index
        binds, rest = (
            from_row_major(self._timeline.rows(prim, name, 16))
            for name in ("bindTransforms", "restTransforms")
        )
        inverse_binds = deterministic_math.inverse(binds)
        if len(binds) != len(names) or not is_finite(inverse_binds):
            raise AssetError(f"{prim.GetPath()} lacks an invertible bind transform for each joint")
        if len(rest) != len(names):  # It then rests in its bind pose.
            to_parents = np.concatenate([inverse_binds, transforms.identities(1)])[parents]
            rest = deterministic_math.matmul(to_parents, binds)
        animation = inherited_target(prim, "skel:animationSource")
        animated = self._timeline.tokens(animation, "joints") if animation else []
        pairs = [(index_of[name], row) for row, name in enumerate(animated) if name in index_of]
        tracks = self._joint_tracks(animation, len(animated)) if pairs else []
        pair_table = np.array(pairs, np.int64).reshape(-1, 2)
        return Skeleton(np.array(parents, np.int64), rest, inverse_binds, pair_table, tracks)

    def _joint_tracks(self, animation: Any, count: int) -> list[Track]:
        translations, rotations, scales = (
            self._timeline.track(animation.GetAttribute("translations"), 3),
            self._timeline.track(animation.GetAttribute("rotations"), 4, "slerp"),
            self._timeline.track(animation.GetAttribute("scales"), 3),
        )
        if not (translations and rotations):
            return []
        tracks = [translations, rotations, scales or Track.constant(np.ones((count, 3)))]
        if any(
            (np.diff(each.starts) != count).any() or not is_finite(each.rows) for each in tracks
        ):
            raise AssetError(f"{animation.GetPath()} lacks a finite transform for each joint")
        return tracks
