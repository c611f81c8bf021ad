"""A volume is a medium with its place in render space."""

from typing import Any, NamedTuple

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import VEC3, Ptr, pointer_to
from ..backend.simd import any_true, copysign, fma, where
from ..backend.structs import gather_uniform, replace
from ..math.vec import max_component, transform_vector
from ..shapes.motion import TRANSFORM_KEY, transform_at

# Flags. An empty volume has none.
HOMOGENEOUS, GRID = 1, 2
CASTS_SHADOW = 4

VOLUME = np.dtype(
    [
        ("to_box", VEC3, 3),  # Columns. Nothing of the volume lies outside the unit cube.
        ("box_offset", VEC3),
        ("extinction", VEC3),  # The coefficients are those at a density of 1.
        ("flags", "i4"),
        ("scattering", VEC3),
        ("anisotropy", "f4"),
        ("emission", VEC3),
        ("collision_rate", "f4"),  # Of a grid: no less than any channel's extinction.
        ("resolution", VEC3),  # Voxels along x, y and z.
        ("first_voxel", "i4"),
        ("cells", VEC3),  # Of the majorant grid, along each axis. The last may be a part of one.
        ("first_cell", "i4"),
    ]
)
VOLUME_MOTION = np.dtype([("first_key", "i4"), ("steps", "i4")])  # 0 steps, unless a grid moves.
VOLUMES = np.dtype(
    [
        ("table", pointer_to(VOLUME)),
        ("motions", pointer_to(VOLUME_MOTION)),  # In step with the table.
        ("keys", pointer_to(TRANSFORM_KEY)),  # Of `to_box`.
        ("voxels", pointer_to("f4")),
        ("majorants", pointer_to("f4")),
    ]
)
# The first two rows of the table: what is outside every object, and inside glass with no interior.
ATMOSPHERE, VACUUM = 0, 1

# An entry of a volume stack is a rank, above a row of the table. So the greatest fills the space.
VOLUME_INDEX_BITS = 12
VOLUME_INDEX_MASK = (1 << VOLUME_INDEX_BITS) - 1


class Segment(NamedTuple):
    """The part of a ray that is in a volume's box."""

    origin: Vec3
    direction: Vec3
    length: Floats  # 0 if there is none.
    start: Floats  # How far along the ray it begins.


@inline
def volume_of(volumes: Ptr, entry: Ints) -> Any:
    return gather_uniform(volumes.table, entry & VOLUME_INDEX_MASK)


@inline
def volume_at(scene: Ptr, entry: Ints, time: Floats) -> Any:
    """As `volume_of`, with each grid where its object has carried it at a time."""
    volume = volume_of(scene.volumes, entry)
    if scene.has_motion:
        motion = gather_uniform(scene.volumes.motions, entry & VOLUME_INDEX_MASK)
        if any_true(motion.steps > 0):
            columns, offset = transform_at(scene.volumes.keys, motion, time)
            moved = replace(replace(volume, "to_box", columns), "box_offset", offset)
            return where(motion.steps > 0, moved, volume)
    return volume


@inline
def safe_inverse(a: Vec3) -> Vec3:
    return 1 / copysign(max(abs(a), 1e-20), a)


@inline
def to_box(volume: Any, origin: Vec3, direction: Vec3) -> tuple[Vec3, Vec3]:
    local = transform_vector(volume.to_box, origin) + volume.box_offset
    return local, transform_vector(volume.to_box, direction)


@inline
def clip_to_box(volume: Any, origin: Vec3, direction: Vec3, t_max: Floats) -> Segment:
    local, along = to_box(volume, origin, direction)
    inverse = safe_inverse(along)
    low, high = -local * inverse, (1 - local) * inverse
    start = max(max_component(min(low, high)), 0)
    end = min(-max_component(-max(low, high)), t_max)
    return Segment(fma(direction, start, origin), direction, max(end - start, 0), start)
