"""The room that the objects take up over a whole animation.

The automatic camera, the ground and the turntable's axis follow from it, and so stand still.
"""

import hashlib
import pickle
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.leaves import Leaf
from rayfarm_core.assembly.outlines import joined, outline, thinned
from rayfarm_core.assembly.staging import Piece, Stage, set_stage
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Model, Quad, Scene

_MOST_POSES = 48
_RINGS = 64


class Extent(NamedTuple):
    points: Floats  # (n, 3), and never none.
    pivot: Floats  # On the turntable's axis.


def _subjects(pieces: Sequence[Piece]) -> list[Piece]:
    """What the picture is of. Beside a model, a quad is taken for a floor, a wall or a lamp."""
    subjects = [piece for piece in pieces if not piece.shader.shadow_catcher]
    if any(isinstance(piece.leaf.item, Model) for piece in subjects):
        return [piece for piece in subjects if not isinstance(piece.leaf.item, Quad)]
    return subjects


def _swept(points: Floats, pivot: Floats) -> Floats:
    """Rings that hold the points at every angle about the pivot."""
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


def _measure(scene: Scene, stage: Stage, frames: Sequence[int]) -> Extent:
    turntable = bool(scene.animation and scene.animation.turntable)
    still, spinning = [], []
    for frame in frames:
        posed = stage if frame == stage.frame else set_stage(scene, frame, stage.library)
        subjects = _subjects(posed.pieces)
        turning = [piece for piece in subjects if turntable and piece.spins]
        others = [piece for piece in subjects if not (turntable and piece.spins)]
        spinning.append(thinned(outline(turning, stage.library)))
        still.append(thinned(outline(others, stage.library)))
    pivot, turned = np.zeros(3), joined(spinning)
    if len(turned):
        pivot = (turned.min(axis=0) + turned.max(axis=0)) / 2
        still.append(_swept(turned, pivot))
    points = joined(still)
    return Extent(points if len(points) else np.array([[-1.0] * 3, [1.0] * 3]), pivot)


def _changes_shape(leaf: Leaf) -> bool:
    return leaf.traits.keyed or (isinstance(leaf.item, Model) and leaf.item.clip is not None)


def measure_extent(scene: Scene, stage: Stage) -> Extent:
    """The same for every frame of the scene."""
    animation = scene.animation
    if not animation or not any(map(_changes_shape, stage.leaves)):
        return _measure(scene, stage, [stage.frame])
    poses = min(animation.frames, _MOST_POSES)
    frames = {1 + n * (animation.frames - 1) // max(poses - 1, 1) for n in range(poses)}
    keyed = sorted({key.frame for key in animation.keyframes if key.frame <= animation.frames})
    frames.update(keyed[:: len(keyed) // _MOST_POSES + 1])
    files = {file: sorted(model.sources) for file, model in stage.library.models.items()}
    # Equal scenes may pickle differently, which costs only time.
    content = pickle.dumps((scene.objects, animation, files))
    return stage.library.cache.get(
        ("extent", hashlib.sha256(content).digest()),
        lambda: _measure(scene, stage, sorted(frames)),
        lambda extent: extent.points.nbytes + 1000,
        stage.library.sources,
    )
