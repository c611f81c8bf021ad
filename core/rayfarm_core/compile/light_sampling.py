"""Divide the lights into sets, each of which gets one shadow ray at a bounce."""

import math
from itertools import pairwise

import numpy as np

from rayfarm_core.kernel.lights import BY_TREE, LIGHT_SET, LIGHT_TYPES
from rayfarm_core.kernel.lights.interface import Reach
from rayfarm_core.kernel.sampling.discrete import make_cdf, pad_cdf

from .light_tree import build_light_tree
from .lights import LightTable, by_type
from .struct import Array, KernelStruct

_HAS_NO_SURFACE = np.array([bool(each.packers) for each in LIGHT_TYPES])


def build_light_sets(
    scene: KernelStruct,
    lights: LightTable,
    selection: str,
    *,
    next_event: bool,
    samples_environment: bool,
) -> None:
    """Build the sets that `light_selection` asks for. `lights` are always sampled."""
    records, reach, powers = lights.records, lights.reach, lights.power(float(scene["radius"]))
    sampled = (powers > 0) & (next_event | _HAS_NO_SURFACE[records["type"]])
    sampled &= samples_environment | (reach != Reach.ENVIRONMENT)
    weights = _weights(lights, selection, powers, sampled) * sampled

    records["leaf_index"] = -1
    sets, cdfs, cdf_start = [], [np.zeros(0, np.float32)], 0
    for start, end in pairwise(_set_boundaries(lights, selection)):
        members = start + np.flatnonzero(weights[start:end])
        in_tree = len(members) > 0 and selection == "tree" and reach[start] == Reach.LOCAL
        along_segments = in_tree and scene["has_volumes"]
        if along_segments:
            scene.set(has_segment_light_tree=True)
        if len(members) == 1:
            records["pmf"][members] = 1
            sets.append((members[0], 1, 0))
            if along_segments:  # Its one leaf describes the light, whatever the type.
                scene.set(light_tree=build_light_tree(lights, members))
                records["leaf_index"][members] = -1
        elif in_tree:
            scene.set(light_tree=build_light_tree(lights, members))
            sets.append((start, end - start, BY_TREE))
        elif len(members):
            cdfs.append(make_cdf(weights[start:end]))
            records["pmf"][start:end] = np.diff(cdfs[-1])
            sets.append((start, end - start, cdf_start))
            cdf_start += len(cdfs[-1])
    scene.set(lights=records, light_count=len(records), power_cdf=pad_cdf(make_cdf(powers)))
    scene.set(light_sets=np.array(sets, LIGHT_SET), light_set_count=len(sets))
    scene.set(light_cdfs=pad_cdf(np.concatenate(cdfs)), environment={"pmf": records["pmf"][-1]})


def _set_boundaries(lights: LightTable, selection: str) -> list[int]:
    """Infinite lights stay out of the tree: a bright sky outside would starve the lamps within."""
    count = len(lights.records)
    if selection == "tree":
        return [*np.searchsorted(lights.reach, list(Reach)), count]
    if selection == "all":
        return [0, *(1 + np.flatnonzero(np.diff(lights.owner))), count]
    return [0, count]


def _weights(lights: LightTable, selection: str, powers: Array, sampled: Array) -> Array:
    if selection == "uniform":  # Among the objects, whatever their numbers of triangles.
        return powers / np.maximum(np.bincount(lights.owner, powers), 1e-300)[lights.owner]
    if selection == "area":  # The lights with no area share half of the samples.
        areas, others = np.zeros(len(powers)), sampled.copy()
        for light_type, rows, records in by_type(lights.records):
            if light_type.area:
                areas[rows], others[rows] = light_type.area(records), False
        return areas / (math.fsum(areas[sampled]) or 1) + others / max(others.sum(), 1)
    return powers
