"""Share the lights out into groups, each of which gets one shadow ray at a bounce."""

import math
from itertools import pairwise

import numpy as np

from rayfarm_core.kernel import lights

from .emitters import Emitters, power
from .light_tree import build_light_tree
from .sky import padded
from .struct import Array, KernelStruct

_STEPS = 2**24  # A random number is a whole number of these.


def running_sums(weights: Array) -> Array:
    """From 0 to 1, in whole steps, so that each share is exactly the chance of drawing it."""
    counted = np.r_[0, (weights > 0).cumsum()] * ((weights > 0).sum() < _STEPS // 2)
    sums = np.r_[0, weights.cumsum()]
    steps = np.floor(sums / (sums[-1] or 1) * (_STEPS - counted[-1])) + counted
    return (steps / _STEPS).astype(np.float32)


def group_lights(
    scene: KernelStruct, emitters: Emitters, selection: str, *, next_event: bool, samples_sky: bool
) -> None:
    table, kind = emitters.table, emitters.table["kind"]
    powers = power(emitters, float(scene["radius"]))
    sampled = powers > 0
    sampled &= next_event | (kind == lights.SPOT) | (kind == lights.SUN)
    sampled &= samples_sky | (kind != lights.SKY)
    weights = _weights(emitters, selection, powers, sampled) * sampled

    table["rank"] = -1
    groups, sums, sum_count = [], [np.zeros(0, np.float32)], 0
    for start, end in pairwise(_boundaries(emitters, selection)):
        members = start + np.flatnonzero(weights[start:end])
        if len(members) == 1:
            table["chance"][members] = 1
            groups.append((members[0], 1, 0))
        elif len(members) and selection == "tree" and kind[start] < lights.SUN:
            scene.set(clusters=build_light_tree(emitters, members))
            groups.append((start, end - start, lights.BY_TREE))
        elif len(members):
            sums.append(running_sums(weights[start:end]))
            table["chance"][start:end] = np.diff(sums[-1])
            groups.append((start, end - start, sum_count))
            sum_count += len(sums[-1])
    scene.set(lights=table, light_count=len(table), power_sums=padded(running_sums(powers)))
    scene.set(groups=np.array(groups, lights.GROUP), group_count=len(groups))
    scene.set(light_sums=padded(np.concatenate(sums)), sky={"chance": table["chance"][-1]})


def _boundaries(emitters: Emitters, selection: str) -> list[int]:
    """Distant lights stay out of the tree: a bright sky outside would starve the lamps within."""
    count = len(emitters.table)
    if selection == "tree":
        return [0, *np.searchsorted(emitters.table["kind"], [lights.SUN, lights.SKY]), count]
    if selection == "all":
        return [0, *(1 + np.flatnonzero(np.diff(emitters.owner))), count]
    return [0, count]


def _weights(emitters: Emitters, selection: str, powers: Array, sampled: Array) -> Array:
    if selection == "uniform":  # Among the objects, whatever their numbers of triangles.
        return powers / np.maximum(np.bincount(emitters.owner, powers), 1e-300)[emitters.owner]
    if selection == "area":  # The lights without one share half of the samples.
        kind, size = emitters.table["kind"], emitters.table["size"].astype(float)
        area = np.select(
            [kind == lights.PATCH, kind == lights.SPHERE], [size, 4 * math.pi * size * size]
        )
        others = (kind > lights.SPHERE) & sampled
        return area / (math.fsum(area[sampled]) or 1) + others / max(others.sum(), 1)
    return powers
