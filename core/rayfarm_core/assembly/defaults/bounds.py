"""The space that the objects occupy over a whole animation.

The automatic camera, the ground and the turntable's axis follow from it, and so do not move.
"""

import hashlib
import pickle
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.evaluate import EvaluatedScene, evaluate_for_framing
from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.assembly.hull import concatenate_points, hull_points, thin_points
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.shapes import SHAPE_TYPES
from rayfarm_core.assembly.visibility import is_transparent, without_specks
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Model, Scene
from rayfarm_core.scene.numbered_files import is_sequence
from rayfarm_core.scene.root import animated_paths
from rayfarm_core.scene.sequences import assets_of_frames, framing_frames, geometry_files

_MAX_SAMPLED_FRAMES = 48
_RINGS = 64


class AnimationBounds(NamedTuple):
    points: Floats  # (n, 3), and never empty.
    pivot: Floats  # On the turntable's axis.


def _is_planar(instances: ObjectInstances) -> bool:
    item = instances.source.item
    return not isinstance(item, Model) and SHAPE_TYPES[type(item)].is_planar


def _subjects(evaluated: EvaluatedScene) -> list[ObjectInstances]:
    """Select what to frame. Beside a model, a planar shape is a floor, a wall or a light."""
    assets, paths = evaluated.assets, animated_paths(evaluated.scene)
    # If these are keyframed, an object that is unseen now may be seen in another frame.
    fades = any({"opacity", "alpha_cutoff", "visible"} & set(path) for path in paths)
    subjects = [
        instances
        for instances in evaluated.instance_sets
        if not instances.shader.shadow_catcher
        if fades or (instances.shader.visible.camera and not is_transparent(instances, assets))
    ]
    if any(isinstance(instances.source.item, Model) for instances in subjects):
        subjects = [instances for instances in subjects if not _is_planar(instances)]
    return without_specks(subjects, assets)


def sweep(points: Floats, pivot: Floats) -> Floats:
    """Return rings of points that enclose `points` at every rotation about the pivot."""
    offsets, heights = points - pivot, points[:, 1]
    radii = np.sqrt(offsets[:, 0] * offsets[:, 0] + offsets[:, 2] * offsets[:, 2])
    ring = ((heights - heights.min()) / (np.ptp(heights) or 1) * (_RINGS - 0.5)).astype(np.intp)
    widest, lowest, highest = np.zeros(_RINGS), np.full(_RINGS, np.inf), np.full(_RINGS, -np.inf)
    np.maximum.at(widest, ring, radii)
    np.minimum.at(lowest, ring, heights)
    np.maximum.at(highest, ring, heights)
    used = np.unique(ring)
    radius, height = np.tile(widest[used], 2), np.concatenate([lowest[used], highest[used]])
    angles = np.arange(0.0, 360.0, 5.0)[:, None]
    x, z = (
        radius * deterministic_math.sin_degrees(angles),
        radius * deterministic_math.cos_degrees(angles),
    )
    return np.stack(np.broadcast_arrays(pivot[0] + x, height, pivot[2] + z), -1).reshape(-1, 3)


def _measure(scene: Scene, poses: Iterable[EvaluatedScene]) -> AnimationBounds:
    turntable = bool(scene.animation and scene.animation.turntable)
    still, spinning = [], []
    for posed in poses:
        subjects = _subjects(posed)
        turning = [instances for instances in subjects if turntable and instances.spins]
        others = [instances for instances in subjects if not (turntable and instances.spins)]
        spinning.append(thin_points(hull_points(turning, posed.assets)))
        still.append(thin_points(hull_points(others, posed.assets)))
    pivot, turned = np.zeros(3), concatenate_points(spinning)
    if len(turned):
        pivot = (turned.min(axis=0) + turned.max(axis=0)) / 2
        still.append(sweep(turned, pivot))
    points = concatenate_points(still)
    return AnimationBounds(points if len(points) else np.array([[-1.0] * 3, [1.0] * 3]), pivot)


def _changes_shape(source: FlatObject) -> bool:
    return source.inherited.keyframed or (
        isinstance(source.item, Model)
        and (source.item.clip is not None or (source.item.instances or "").lower().endswith(".npz"))
    )


def animation_bounds(scene: Scene, evaluated: EvaluatedScene) -> AnimationBounds:
    """Measure the bounds, which are the same for every frame of the scene."""
    animation = scene.animation
    if not animation or not any(map(_changes_shape, evaluated.objects)):
        return _measure(scene, [evaluated])
    poses = min(animation.frames, _MAX_SAMPLED_FRAMES)
    frames: set[float] = {1 + n * (animation.frames - 1) // max(poses - 1, 1) for n in range(poses)}
    keyframed = sorted({k.frame for k in animation.keyframes if 1 <= k.frame <= animation.frames})
    frames.update(keyframed[:: len(keyframed) // _MAX_SAMPLED_FRAMES + 1])
    assets, patterns = evaluated.assets, geometry_files(scene)
    shared = assets_of_frames(scene, [], assets.files)
    files = {file: asset.sha256 for file, asset in shared.items()}
    has_sequences = any(is_sequence(file, assets.files) for file in patterns)

    def pose_at(frame: float) -> EvaluatedScene:
        if frame == evaluated.frame and not has_sequences:
            return evaluated
        return evaluate_for_framing(scene, frame, assets)

    # Equal scenes may pickle differently, which costs only time.
    content = pickle.dumps(
        (scene.objects, scene.materials, animation, files, framing_frames(scene))
    )
    return evaluated.assets.cache.get(
        ("animation bounds", hashlib.sha256(content).digest()),
        lambda: _measure(scene, map(pose_at, sorted(frames))),
        lambda bounds: bounds.points.nbytes + 1000,
        evaluated.assets.sources,
    )
