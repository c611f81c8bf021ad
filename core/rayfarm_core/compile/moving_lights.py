"""The keys of the lights that move, and the space that each sweeps while the shutter is open."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.kernel.lights import LIGHT_TYPES
from rayfarm_core.kernel.lights.interface import LIGHT, MOVES, Reach
from rayfarm_core.kernel.lights.motion import LIGHT_MOTION

from .motion import MovingInstances, at_steps
from .struct import Array, KernelStruct

SWEEP = np.dtype([("low", "f4", 3), ("high", "f4", 3), ("turns", "?")])
_FIRST_OWN_FIELD = (LIGHT.names or ()).index("own")


class MovingLights(NamedTuple):
    """Lights of one type."""

    rows: Array  # In the table of lights.
    sweeps: Array
    keys: Array | None = None  # (keys, lights) LIGHTs. Triangles follow their instances instead.


def keyed_lights(rows: Array, keys: Array) -> MovingLights:
    light_type, sweeps = LIGHT_TYPES[keys["type"][0, 0]], np.zeros(len(rows), SWEEP)
    if light_type.reach == Reach.LOCAL and light_type.bounds:
        bounds = light_type.bounds(keys.reshape(-1).view(light_type.record))
        sweeps["low"] = bounds.low.reshape(*keys.shape, 3).min(axis=0)
        sweeps["high"] = bounds.high.reshape(*keys.shape, 3).max(axis=0)
        for direction in bounds.normal, bounds.axis:
            directions = np.broadcast_to(direction, (keys.size, 3)).reshape(*keys.shape, 3)
            sweeps["turns"] |= (directions != directions[0]).any(axis=(0, 2))
    return MovingLights(rows, sweeps, keys)


def moving_spheres(rows: Array, records: Array, spheres: MovingInstances) -> MovingLights:
    """`records` are the SPHERE_LIGHTs at the frame's own time."""
    keys = np.tile(records, (len(spheres.matrices), 1))
    keys["position"] = spheres.matrices[..., :3, 3]
    keys["radius"] = deterministic_math.length(spheres.matrices[..., :3, :3].swapaxes(-1, -2)).max(
        axis=-1
    )
    return keyed_lights(rows, keys.view(LIGHT))


def moving_triangles(first_row: int, faces: Array, meshes: MovingInstances) -> MovingLights:
    """Bound each face of each instance."""
    steps = max(len(meshes.matrices), len(meshes.vertices)) - 1
    low = high = None
    poses = at_steps(meshes.matrices, steps), at_steps(meshes.vertices["position"], steps)
    for matrices, points in zip(*poses, strict=True):
        placed = deterministic_math.matmul(points, matrices[:, :3, :3].swapaxes(1, 2))
        placed += matrices[:, None, :3, 3]
        low = placed if low is None else np.minimum(low, placed)
        high = placed if high is None else np.maximum(high, placed)
    assert low is not None and high is not None
    sweeps = np.zeros((len(low), len(faces)), SWEEP)
    sweeps["low"], sweeps["high"] = low[:, faces].min(axis=2), high[:, faces].max(axis=2)
    linear = meshes.matrices[..., :3, :3]
    sweeps["turns"] = (linear != linear[0]).any(axis=(0, 2, 3))[:, None] | (
        len(meshes.vertices) > 1
    )
    return MovingLights(first_row + np.arange(sweeps.size), sweeps.reshape(-1))


def store_light_motion(
    scene: KernelStruct, records: Array, groups: Sequence[MovingLights]
) -> Array:
    """Flag the LIGHTs that move, and store their keys. Return a SWEEP for every light."""
    motions, sweeps = np.zeros(len(records), LIGHT_MOTION), np.zeros(len(records), SWEEP)
    tables, first = [], 0
    for rows, own_sweeps, keys in groups:
        records["flags"][rows] |= MOVES
        sweeps[rows] = own_sweeps
        if keys is not None:
            names = LIGHT_TYPES[keys["type"][0, 0]].record.names or ()
            motions["has_axis"][rows] = names[_FIRST_OWN_FIELD] in ("axis", "toward_light")
            motions["first_key"][rows] = first + len(keys) * np.arange(len(rows))
            motions["steps"][rows], records["ray_offset"][rows] = (
                len(keys) - 1,
                keys["ray_offset"].max(axis=0),
            )
            tables.append(keys.T.reshape(-1))
            first += keys.size
    scene.set(light_motions=motions, light_keys=np.concatenate([*tables, np.zeros(2, LIGHT)]))
    return sweeps
