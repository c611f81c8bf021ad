"""Finds toon outlines: single-sided shells, inside out, that closely enclose other parts.

The camera sees only the rim of such a shell. If it blocked light, as the single-sided walls of a
room do, the parts inside would be black. Unlike a room, it is mostly filled by what it encloses.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.hull import hull_points, mesh_stats
from rayfarm_core.assembly.object_instances import ObjectInstances

_MIN_FILLED_VOLUME = 0.5
_MIN_FILLED_WIDTH = 0.75


def unblock_toon_outlines(
    instance_sets: Sequence[ObjectInstances], assets: FrameAssets
) -> list[ObjectInstances]:
    """Make the outlines among each model's parts visible to the camera alone."""
    result: list[ObjectInstances] = []
    for _, group in itertools.groupby(instance_sets, lambda instances: id(instances.source)):
        parts = list(group)
        for index in _outlines(parts, assets) if len(parts) > 1 else ():
            shader = assets.with_culling(parts[index].shader, "outline")
            parts[index] = replace(parts[index], shader=shader)
        result += parts
    return result


def _outlines(parts: Sequence[ObjectInstances], assets: FrameAssets) -> list[int]:
    volumes = np.array([mesh_stats(part, assets).signed_volume for part in parts])
    shells = [
        index
        for index in np.flatnonzero(volumes < 0).tolist()
        if parts[index].shader.culling == "camera" and not parts[index].shader.is_emissive
    ]
    if not shells:
        return []
    firsts = [replace(part, to_world=part.to_world[:1]) for part in parts]
    volumes *= abs(deterministic_math.determinant(np.concatenate([p.to_world for p in firsts])))
    hulls = [hull_points([part], assets) for part in firsts]
    lows = np.array([hull.min(axis=0) for hull in hulls])
    highs = np.array([hull.max(axis=0) for hull in hulls])

    def is_filled(shell: int) -> bool:
        size = highs[shell] - lows[shell]
        low, high = lows[shell] - 0.01 * size, highs[shell] + 0.01 * size
        inside = (volumes > 0) & np.all((low <= lows) & (highs <= high), axis=1)
        if sum(volumes[inside].tolist()) <= -_MIN_FILLED_VOLUME * volumes[shell]:
            return False
        width = highs[inside].max(axis=0) - lows[inside].min(axis=0)
        return bool((width >= _MIN_FILLED_WIDTH * size).all())

    return list(filter(is_filled, shells))
